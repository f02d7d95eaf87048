"""The words in queries, in the names of classes and in the names of files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from geojax._base.errors import UsageError

MAX_CHARACTERS = 400

_BREAKS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_")
_LITTLE_WORDS = frozenset(
    ["a", "an", "and", "for", "in", "like", "of", "on", "that", "the", "this", "to", "with"]
)
_FOLDER_WEIGHT = 0.6


def as_words(name: str) -> str:
    """A `name` as it would be said.

    >>> as_words("DeskLamp"), as_words("night_stand"), as_words("wine-bottle")
    ('desk lamp', 'night stand', 'wine bottle')
    """
    return " ".join(re.sub(r"[-/]", " ", _BREAKS.sub(" ", name)).lower().split())


def check_words(text: str) -> None:
    """Refuse a `text` that has no word, or is far too long."""
    if not any(map(str.isalnum, text)):
        raise UsageError("the words are empty: say what to look for, as in --text 'fan duct'")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(
            f"the words are too long: {len(text):,} characters, past the limit of {MAX_CHARACTERS}"
        )


class NameSearch:
    """Finds words in the paths of shapes and the names of their parts."""

    def __init__(self, paths: Sequence[str], parts: Sequence[str | None]) -> None:
        self._count, self._found = len(paths), defaultdict[str, dict[int, float]](dict)
        for place, (path, part) in enumerate(zip(paths, parts, strict=True)):
            folder, _, name = path.rpartition("/")
            name = name.rpartition(".")[0] or name
            # A part is what its own name says. Its file's name is that of the whole.
            own, above = (name, folder) if part is None else (part, "")
            for text, weight in ((above, _FOLDER_WEIGHT), (own, 1.0)):
                for term in _terms(text, with_pairs=True):
                    self._found[term][place] = weight

    def shares(self, text: str) -> Float[np.ndarray, " shapes"]:
        """For each shape, how much of the `text` its names have. Rare words count most."""
        scores, total = np.zeros(self._count), 0.0
        for term in _terms(text, with_pairs=False):
            holders = self._found.get(term, {})
            total += (rarity := np.log(1 + self._count / (1 + len(holders))))
            scores[list(holders)] += rarity * np.array(list(holders.values()))
        # `fanduct` finds `fan_duct`, and the reverse.
        together = self._found.get(_stem(re.sub(r"\W", "", _plain(text))), {})
        scores /= total or 1
        scores[list(together)] = np.maximum(scores[list(together)], list(together.values()))
        return scores


def _terms(text: str, *, with_pairs: bool) -> set[str]:
    words = re.findall(r"[^\W\d_]+|\d+", _plain(text))
    pairs = map(str.__add__, words, words[1:]) if with_pairs else ()
    return {_stem(word) for word in (*words, *pairs) if word not in _LITTLE_WORDS}


def _plain(text: str) -> str:
    return "".join(
        c for c in unicodedata.normalize("NFKD", as_words(text)) if not unicodedata.combining(c)
    )


def _stem(word: str) -> str:
    """Enough that a plural finds its singular."""
    return re.sub(r"(?<=\w{3})(ies|es|e|y|(?<!s)s)$", "", word)
