"""Which files a name in a label file means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath


class NameIndex:
    """Looks a name up by ever looser rules, and stops at the first that finds anything."""

    def __init__(self, root: Path, shapes: Sequence[Path]) -> None:
        self._found: dict[tuple[str, str], list[Path]] = defaultdict(list)
        above = root.resolve().parts[1:]
        for shape in shapes:
            for key in set(_keys_of_file(above, shape.relative_to(root).parts)):
                self._found[key].append(shape)

    def find(self, name: str) -> list[Path]:
        return next((self._found[key] for key in _keys_of_name(name) if key in self._found), [])


def _keys_of_file(above: tuple[str, ...], parts: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    unzipped = re.sub(r"(?i)\.gz$", "", parts[-1])
    stem = PurePosixPath(unzipped).stem
    for name in (parts[-1], unzipped, stem):
        yield "path", _plain("/".join((*parts[:-1], name)))
        whole = (*above, *parts[:-1], name)
        for start in range(len(whole)):
            ending = _plain("/".join(whole[start:]))
            yield "ending", ending
            yield "any case", ending.casefold()
    # ShapeNet gives each model a folder, and benchmarks number theirs T137.off or m137.off.
    yield from (("folder", _plain(folder)) for folder in parts[:-1])
    if number := re.fullmatch(r"\D*0*(\d+)", stem):
        yield "number", number[1]


def _keys_of_name(name: str) -> Iterator[tuple[str, str]]:
    name = _plain(name).replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    joined = "/".join(parts)
    yield from (("path", joined), ("ending", joined), ("any case", joined.casefold()))
    yield "folder", joined
    if number := re.fullmatch(r"0*(\d+)", name):
        yield "number", number[1]
    if re.match(r"/|[A-Za-z]:/", name):  # a full path, from before the collection was moved
        yield from (("path", "/".join(parts[start:])) for start in range(len(parts)))


def _plain(text: str) -> str:
    """macOS stores an accent apart from its letter; spreadsheets do not."""
    return unicodedata.normalize("NFC", text)
