"""Finding and reading the other files that a STEP assembly refers to."""

import re
from pathlib import Path, PurePosixPath

from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.io.archives import read_bytes, sibling_names, status_of
from geojax.mesh.io.formats import UNREAD, format_of, is_shape_file
from geojax.mesh.io.limits import check_placements, check_unpacked_size

# The entities whose first attribute is a file's name, by the CAx-IF's recommended practices for
# external references. Group 1 is the text before the name, and group 2 the name.
REFERENCE = re.compile(
    rb"((?:DOCUMENT_FILE|APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT|EXTERNAL_SOURCE\s*\(\s*IDENTIFIER"
    rb")\s*\(\s*)'((?:[^']|'')*)'"
)
# STEP's escapes for characters outside ASCII, in UTF-16 or in one byte.
_ESCAPE = re.compile(r"\\X2\\((?:[0-9A-F]{4})+)\\X0\\|\\X\\([0-9A-F]{2})")


def read_parts(path: Path, content: bytes) -> dict[str, bytes]:
    """Read all STEP files that the assembly at `path` refers to, directly or through others.

    The result maps each file's path, relative to the assembly's folder, to its bytes.

    Raises:
        ShapeError: One is missing, unreadable or in another format.
    """
    found: dict[str, bytes] = {}
    pending, size = [(PurePosixPath(), content)], 0
    while pending:
        folder, text = pending.pop()
        for name in filter(None, referenced_files(text).values()):
            if (relative := folder / name).as_posix() not in found:
                found[relative.as_posix()] = other = _read_part(path, relative)
                check_placements(len(found))
                check_unpacked_size(size := size + len(other))
                pending.append((relative.parent, other))
    return found


def referenced_files(content: bytes) -> dict[bytes, str | None]:
    """Map each file reference in a STEP file's `content`, as written, to its relative path.

    A reference to something other than a shape, such as a drawing, maps to None.
    """
    if b"DOCUMENT_FILE" not in content and b"EXTERNAL_IDENTIFICATION" not in content:
        return {}
    return {written: _relative_path(written) for _, written in REFERENCE.findall(content)}


def _relative_path(written: bytes) -> str | None:
    """Decode a STEP file reference into a relative path, or return None if it names no shape."""
    text = re.sub(r"[\r\n]", "", decode(written)).replace("''", "'")
    text = _ESCAPE.sub(lambda m: bytes.fromhex(m[1] or f"00{m[2]}").decode("utf-16-be"), text)
    path = PurePosixPath(text.strip().replace("\\", "/"))
    if not (is_shape_file(path) or format_of(path) in UNREAD):
        return None  # a drawing, a standard, or a number
    # A path outside the folder is valid only on the author's machine, so use the bare file name.
    is_elsewhere = path.is_absolute() or ".." in path.parts or ":" in path.parts[0]
    return path.name if is_elsewhere else path.as_posix()


def _read_part(assembly: Path, relative: PurePosixPath) -> bytes:
    """Return the bytes of the STEP file at a path `relative` to the folder of the `assembly`.

    If there is none, a file of that name in any letter case beside the assembly is used.
    """
    quoted = repr(str(relative))
    if format_of(relative) not in ("step", "stp"):
        raise ShapeError(f"is an assembly whose part {quoted} is not STEP: export it as one")
    path = assembly.parent / relative
    if not status_of(path):  # most assemblies come from Windows, which ignores case
        beside = {name.casefold(): name for name in sibling_names(assembly)}
        if relative.name.casefold() not in beside:
            raise ShapeError(f"is an assembly whose file {quoted} is missing")
        path = assembly.with_name(beside[relative.name.casefold()])
    try:
        return read_bytes(path)
    except ShapeError as error:
        raise type(error)(f"its part {quoted}: {error}") from error
