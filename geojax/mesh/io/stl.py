"""Reading STL, as text or binary."""

import re
from dataclasses import replace

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.files import decode
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.text import with_decimal_points, with_plain_nans
from geojax.mesh.records import Part, RawMesh

# A binary file starts with 80 bytes of free text and a 4-byte count of its faces.
_HEADER_BYTES = 84
# The layout of one face in a binary file.
_FACE_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])
_FACE_BYTES = _FACE_RECORD.itemsize


def parse_stl(content: bytes) -> RawMesh:
    """Parse the bytes of an STL file into a mesh in which each face has its own vertices."""
    # A binary file may start with "solid" too, so look for the keywords of a facet instead.
    start = content[:2048].replace(b"\0", b"")
    if re.search(rb"facet.*loop\s+vertex", start, re.IGNORECASE | re.DOTALL):
        text = decode(content)
        return replace(_parse_text(text.lower()), parts=_named_solids(text))
    if start.isascii() and b"\0" not in content[:2048]:
        raise ShapeError("is not an STL file, or ends early: it is text without a facet")
    return _parse_binary(content)


def _parse_binary(content: bytes) -> RawMesh:
    """Parse a binary STL file, after checking its declared number of faces against its size."""
    if len(content) < _HEADER_BYTES:
        raise ShapeError("ends early, in its header")
    present, spare = divmod(len(content) - _HEADER_BYTES, _FACE_BYTES)
    # A program that streams its faces may never come back to fill in the count.
    declared = int.from_bytes(content[80:_HEADER_BYTES], "little") or (0 if spare else present)
    check_counts(faces=declared)
    if present < declared:
        raise ShapeError(f"ends early: {declared:,} faces are declared, but {present:,} follow")
    size = _HEADER_BYTES + declared * _FACE_BYTES
    if present > declared and len(set(content[size:])) > 2:  # more than padding
        raise ShapeError(f"holds more than the {declared:,} faces that it declares")
    if declared and not any(content[size - 2 * _FACE_BYTES : size]):
        raise ShapeError("ends early, in zero bytes, as an unfinished download does")
    return _from_corners(np.frombuffer(content, _FACE_RECORD, declared, _HEADER_BYTES)["corners"])


def _parse_text(text: str) -> RawMesh:
    """Parse the lower-case `text` of an ASCII STL file."""
    if not re.search(r"end\s*solid", text[text.rfind("facet") :]):
        raise ShapeError("ends early: endsolid is missing")
    body = with_plain_nans(text[text.find("loop") :])
    # The pattern starts with its keyword, which lets the search skip ahead to each one.
    vertices = re.findall(r"vertex(?<=\svertex)\s+([-+.\dni]\S*\s+\S+\s+\S+)", body)
    check_counts(faces=len(vertices) // 3)
    if len(vertices) != 3 * len(re.findall(r"end\s*loop", body)):
        raise ShapeError("has a facet that is not three vertices of three numbers")
    try:
        return _from_corners(np.fromstring(with_decimal_points(" ".join(vertices)), sep=" "))
    except ValueError:
        raise ShapeError("has a vertex that is not three numbers") from None


def _named_solids(text: str) -> tuple[Part, ...]:
    """Return a part for each `solid` block of an ASCII STL file, or none if it has only one."""
    if text.lower().count("solid") < 4:  # a quick test, to skip the slow pattern
        return ()
    _, *pieces = re.split(r"(?im)^[ \t]*solid\b[ \t]*([^\r\n]*)", text)
    ends = np.cumsum([0, *(len(re.findall(r"(?i)end\s*loop", body)) for body in pieces[1::2])])
    names = enumerate(name.strip(' \t"') for name in pieces[::2])
    return tuple(Part(name, n, name, n, range(ends[n], ends[n + 1])) for n, name in names)


def _from_corners(corners: np.ndarray) -> RawMesh:
    """Return a mesh in which every three consecutive points of `corners` form a triangle."""
    return make_raw_mesh(corners.reshape(-1, 3), [np.arange(corners.size // 3).reshape(-1, 3)])
