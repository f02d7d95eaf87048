"""Handling the words in queries, in the names of classes and in the names of files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from geojax._base.errors import UsageError

# The longest text that is accepted. It is well above the 40 or so words that SigLIP reads.
_MAX_CHARACTERS = 400

# Where words meet in an identifier: at underscores, and at the capitals of CamelCase.
_WORD_BREAKS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_")
# Words that are ignored when names are searched.
_STOP_WORDS = frozenset(
    ["a", "an", "and", "for", "in", "like", "of", "on", "that", "the", "this", "to", "with"]
)
# The weight of a word in a folder's name, where one in a file's name has 1. Set by judgement.
_FOLDER_WEIGHT = 0.6


def split_into_words(name: str) -> str:
    """Split a `name` into lower-case words with spaces between them.

    >>> tuple(map(split_into_words, ["DeskLamp", "night_stand", "wine-bottle"]))
    ('desk lamp', 'night stand', 'wine bottle')
    """
    return " ".join(re.sub(r"[-/]", " ", _WORD_BREAKS.sub(" ", name)).lower().split())


def check_words(text: str) -> None:
    """Raise a `UsageError` if a `text` has no word, or is far too long."""
    if not any(map(str.isalnum, text)):
        raise UsageError("the words are empty: say what to look for, as in --text 'fan duct'")
    if len(text) > _MAX_CHARACTERS:
        raise UsageError(
            f"the words are too long: {len(text):,} characters, past the limit of {_MAX_CHARACTERS}"
        )


class NameSearch:
    """An inverted index of the words in shapes' file names, folders and part names.

    Args:
        paths: Each shape's path, with forward slashes.
        parts: The name of each shape that is a part of its file, and None for a whole file.
    """

    def __init__(self, paths: Sequence[str], parts: Sequence[str | None]) -> None:
        self._count, self._postings = len(paths), defaultdict[str, dict[int, float]](dict)
        for index, (path, part) in enumerate(zip(paths, parts, strict=True)):
            folder, _, name = path.rpartition("/")
            name = name.rpartition(".")[0] or name
            # A part is found by its own name alone, since its file's name describes the whole.
            own, above = (name, folder) if part is None else (part, "")
            for text, weight in ((above, _FOLDER_WEIGHT), (own, 1.0)):
                for term in _terms(text, with_pairs=True):
                    self._postings[term][index] = weight

    def shares(self, text: str) -> Float[np.ndarray, " shapes"]:
        """Return the share of the `text`'s words that each shape's names contain, from 0 to 1.

        Words are weighted by their inverse document frequency, so rare ones count most.
        """
        scores, total = np.zeros(self._count), 0.0
        for term in _terms(text, with_pairs=False):
            weights = self._postings.get(term, {})
            total += (rarity := np.log(1 + self._count / (1 + len(weights))))
            scores[list(weights)] += rarity * np.array(list(weights.values()))
        # The text without spaces also matches, so that `fan duct` finds `fanduct`.
        joined = self._postings.get(_stem(re.sub(r"\W", "", _fold(text))), {})
        scores /= total or 1
        scores[list(joined)] = np.maximum(scores[list(joined)], list(joined.values()))
        return scores


def _terms(text: str, *, with_pairs: bool) -> set[str]:
    """Return the stems of the words in a `text`, without stop words.

    With `with_pairs`, each two adjacent words are also joined into a term, so that `fanduct` finds
    `fan_duct`.
    """
    words = re.findall(r"[^\W\d_]+|\d+", _fold(text))
    pairs = map(str.__add__, words, words[1:]) if with_pairs else ()
    return {_stem(word) for word in (*words, *pairs) if word not in _STOP_WORDS}


def _fold(text: str) -> str:
    """Return a `text` as lower-case words without accents."""
    decomposed = unicodedata.normalize("NFKD", split_into_words(text))
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def _stem(word: str) -> str:
    """Strip plural endings and a final e or y, so that a `word` and its plural have one stem."""
    return re.sub(r"(?<=\w{3})(ies|es|e|y|(?<!s)s)$", "", word)
