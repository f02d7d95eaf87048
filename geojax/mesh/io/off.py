"""Reading OFF, Geomview's Object File Format."""

import re
from itertools import repeat

import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.text import check_last_face, content_lines, group_face_lines, read_columns
from geojax.mesh.records import RawMesh

# The keyword and the counts of vertices and faces. The keyword is optional, and some ModelNet files
# have no line break after it.
_HEADER = re.compile(r"(?:(?:ST)?[CN]{0,2}OFF)?(\s*)(-?\d+)[ \t]+(-?\d+)", re.IGNORECASE)


def parse_off(content: bytes) -> RawMesh:
    """Parse the bytes of a text OFF file into a mesh. Colours and normals are ignored."""
    lines = content_lines(content)
    header = _HEADER.match("\n".join(lines[:2]))
    if header is None:
        raise ShapeError("is not a text OFF file: it does not start with OFF and two counts")
    vertex_count, face_count = int(header[2]), int(header[3])
    check_counts(vertices=vertex_count, faces=face_count)

    body = lines[1 + header[1].count("\n") :]
    if len(body) < vertex_count + face_count:
        raise ShapeError(
            f"ends early: {vertex_count:,} vertices and {face_count:,} faces are declared, "
            f"but only {len(body):,} lines follow"
        )
    # Edges may be listed after the faces, but more faces mean that the counts are wrong.
    if any(re.match(r"[3-9](\s+\d+){3}", line) for line in body[vertex_count + face_count :]):
        raise ShapeError(f"holds more than the {face_count:,} faces that it declares")

    vertices = read_columns(body[:vertex_count], range(3), "vertex")
    faces = body[vertex_count : vertex_count + face_count]
    groups, sizes = _read_polygons(faces)
    raw = make_raw_mesh(vertices, groups, sizes=sizes)
    check_last_face(content, raw)
    return raw


def _read_polygons(faces: list[str]) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Parse OFF face lines into one array of vertex indices for each number of corners.

    Unless all faces are triangles, each line's number of corners is returned too.
    """
    if all(map(str.startswith, faces, repeat("3 "))):  # the usual case, in one pass
        return [read_columns(faces, range(1, 4), "face", int)], None
    sizes, groups = read_columns(faces, range(1), "face", int)[:, 0], []
    for size, _, group in group_face_lines(faces, sizes):
        if not 0 < size < len(group[0]):
            raise ShapeError(f"the face line {group[0][:60]!r} does not have {size} corners")
        groups.append(read_columns(group, range(1, size + 1), "face", int))
    return groups, sizes
