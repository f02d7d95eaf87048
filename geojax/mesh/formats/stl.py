"""STL, as text or binary."""

import io
import re

from trimesh.exchange import stl

from geojax.errors import ShapeError
from geojax.files import decode
from geojax.mesh.limits import check_counts
from geojax.mesh.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh

_HEADER_BYTES = 84
_FACE_BYTES = 50


def parse_stl(content: bytes) -> RawMesh:
    # Binary files may start with "solid" too, so the keywords of a face decide.
    start = content[:2048].replace(b"\0", b"")
    if re.search(rb"facet.*loop\s+vertex", start, re.IGNORECASE | re.DOTALL):
        return _parse_text(decode(content).lower())
    if start.isascii() and b"\0" not in content[:2048]:
        raise ShapeError("is not an STL file, or ends early: it is text without a facet")
    return _parse_binary(content)


def _parse_binary(content: bytes) -> RawMesh:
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
    if not any(content[size - 2 * _FACE_BYTES : size]):
        raise ShapeError("ends early, in zero bytes, as an unfinished download does")
    counted = content[:80] + declared.to_bytes(4, "little") + content[_HEADER_BYTES:size]
    loaded = stl.load_stl_binary(io.BytesIO(counted))
    return make_raw_mesh(loaded.get("vertices", []), [loaded.get("faces", [])])


def _parse_text(text: str) -> RawMesh:
    if not re.search(r"end\s*solid", text[text.rfind("endfacet") :]):
        raise ShapeError("ends early: endsolid is missing")
    # One unnamed solid of the vertices alone: names and normals confuse trimesh, and go unused.
    vertices = re.findall(r"(?<=\s)vertex\s+[-+.\dni][^\s]*\s+\S+\s+\S+", text[text.find("loop") :])
    check_counts(faces=len(vertices) // 3)
    if len(vertices) != 3 * text.count("endloop"):
        raise ShapeError("has a facet that is not three vertices of three numbers")
    solid = "\n".join(["solid", *vertices, "endsolid"])
    try:
        loaded = stl.load_stl_ascii(io.BytesIO(solid.encode()))
    except ValueError:
        raise ShapeError("has a vertex that is not three numbers with decimal points") from None
    return make_raw_mesh(loaded.get("vertices", []), [loaded.get("faces", [])])
