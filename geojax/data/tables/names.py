"""Match the names in a label file to shape files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from geojax.mesh.io.archives import on_disk

# The rules that match something other than the file's own name, and so are weaker evidence.
_INDIRECT_RULES = ("folder", "number")


class NameIndex:
    """An index of the `shapes` under `root`, by every name that a label file may give them.

    A name is tried, in order, as the relative path, the end of the path, the end of the path in any
    letter case, the name of a folder, and the number in a file's name. The extension is optional.
    """

    def __init__(self, root: Path, shapes: Sequence[Path]) -> None:
        self._shapes_by_key: dict[tuple[str, str], list[Path]] = defaultdict(list)
        root_parts = root.resolve().parts[1:]
        for shape in shapes:
            for key in set(_keys_of_file(root_parts, shape.relative_to(root).parts)):
                self._shapes_by_key[key].append(shape)

    def find(self, name: str) -> list[Path]:
        """Return the files that match `name` under the first rule that matches any, or none.

        Files in archives count only if no other matches, since an archive is often kept beside
        what was unpacked from it.
        """
        found = next(filter(None, map(self._shapes_by_key.get, _keys_of_name(name))), [])
        return [path for path in found if len(found) == 1 or on_disk(path) == path] or found

    def strength(self, name: str) -> int:
        """Return 2 if `name` is a file's own name, 1 if it is its number or folder, else 0."""
        rule = next((key[0] for key in _keys_of_name(name) if key in self._shapes_by_key), None)
        return 0 if rule is None else 1 if rule in _INDIRECT_RULES else 2


def _keys_of_file(root_parts: tuple[str, ...], parts: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield the (matching rule, text) keys under which a file is indexed for lookup by name.

    `root_parts` are the parts of the collection's absolute path, and `parts` those of the file's
    path below it.
    """
    unzipped = re.sub(r"(?i)\.gz$", "", parts[-1])
    stem = PurePosixPath(unzipped).stem
    for name in (parts[-1], unzipped, stem):
        yield "path", _compose_accents("/".join((*parts[:-1], name)))
        whole = (*root_parts, *parts[:-1], name)
        for start in range(len(whole)):
            ending = _compose_accents("/".join(whole[start:]))
            yield "ending", ending
            yield "any case", ending.casefold()
    # ShapeNet gives each model a folder, and benchmarks number theirs T137.off or m137.off.
    yield from (("folder", _compose_accents(folder)) for folder in parts[:-1])
    if number := re.fullmatch(r"\D*0*(\d+)", stem):
        yield "number", number[1]


def _keys_of_name(name: str) -> Iterator[tuple[str, str]]:
    """Yield the (matching rule, text) keys to look a `name` up by, the strictest rule first."""
    # Undo the escapes that geojax writes for the bytes of a name that is not valid Unicode.
    name = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda code: chr(int(code[1], 16)), name)
    name = _compose_accents(name).replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    joined = "/".join(parts)
    yield from (("path", joined), ("ending", joined), ("any case", joined.casefold()))
    yield "folder", joined
    if number := re.fullmatch(r"0*(\d+)", name):
        yield "number", number[1]
    if re.match(r"/|[A-Za-z]:/", name):  # a full path, from before the collection was moved
        yield from (("path", "/".join(parts[start:])) for start in range(len(parts)))


def _compose_accents(text: str) -> str:
    """Normalise `text` to NFC, since macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)
