"""The other files that a STEP assembly names, which are read with it or not at all."""

import re
from pathlib import Path, PurePosixPath

from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.io.archives import read_bytes, siblings, status_of
from geojax.mesh.io.formats import UNREAD, format_of, is_shape_file
from geojax.mesh.io.limits import check_placements, check_unpacked_size

# The first attribute of each is a file's name (the CAx-IF's practices for external references).
REFERENCE = re.compile(
    rb"((?:DOCUMENT_FILE|APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT|EXTERNAL_SOURCE\s*\(\s*IDENTIFIER"
    rb")\s*\(\s*)'((?:[^']|'')*)'"
)
_ESCAPE = re.compile(r"\\X2\\((?:[0-9A-F]{4})+)\\X0\\|\\X\\([0-9A-F]{2})")


def read_parts(path: Path, content: bytes) -> dict[str, bytes]:
    """The bytes of all STEP files that the one at `path` needs, by their places in its folder.

    Raises:
        ShapeError: One is missing, unreadable or in another format.
    """
    found: dict[str, bytes] = {}
    pending, size = [(PurePosixPath(), content)], 0
    while pending:
        folder, text = pending.pop()
        for name in filter(None, named_files(text).values()):
            if (place := folder / name).as_posix() not in found:
                found[place.as_posix()] = other = _read_part(path, place)
                check_placements(len(found))
                check_unpacked_size(size := size + len(other))
                pending.append((place.parent, other))
    return found


def named_files(content: bytes) -> dict[bytes, str | None]:
    """Each reference as it is written, with its relative path, or None if it names no shape."""
    if b"DOCUMENT_FILE" not in content and b"EXTERNAL_IDENTIFICATION" not in content:
        return {}
    return {written: _relative_path(written) for _, written in REFERENCE.findall(content)}


def _relative_path(written: bytes) -> str | None:
    text = re.sub(r"[\r\n]", "", decode(written)).replace("''", "'")
    text = _ESCAPE.sub(lambda m: bytes.fromhex(m[1] or f"00{m[2]}").decode("utf-16-be"), text)
    path = PurePosixPath(text.strip().replace("\\", "/"))
    if not (is_shape_file(path) or format_of(path) in UNREAD):
        return None  # a drawing, a standard, or a number
    # A full path is one on its author's machine, and the files are passed on together.
    is_elsewhere = path.is_absolute() or ".." in path.parts or ":" in path.parts[0]
    return path.name if is_elsewhere else path.as_posix()


def _read_part(assembly: Path, place: PurePosixPath) -> bytes:
    if format_of(place) not in ("step", "stp"):
        raise ShapeError(f"is an assembly whose part {str(place)!r} is not STEP: export it as one")
    path = assembly.parent / place
    if not status_of(path):  # Windows, where most are written, ignores case
        beside = {name.casefold(): name for name in siblings(assembly)}
        if place.name.casefold() not in beside:
            raise ShapeError(f"is an assembly whose file {str(place)!r} is missing")
        path = assembly.with_name(beside[place.name.casefold()])
    try:
        return read_bytes(path)
    except ShapeError as error:
        raise type(error)(f"its part {str(place)!r}: {error}") from error
