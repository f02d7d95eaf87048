"""Wavefront OBJ. Only positions and faces are read, so texture seams split nothing."""

import re
from collections import defaultdict

import numpy as np

from geojax.errors import ShapeError
from geojax.mesh.formats.text import check_last_face, content_lines, read_columns
from geojax.mesh.limits import check_counts
from geojax.mesh.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh
from geojax.mesh.topology import Edges

_TEXTURE_AND_NORMAL = re.compile(r"/\S*")


def parse_obj(content: bytes) -> RawMesh:
    lines = content_lines(re.sub(rb"(?<=[\d\s])\\[ \t]*\r?\n(?=\s*[-+.\d])", b" ", content))
    vertex_lines: list[str] = []
    face_lines: dict[int, list[str]] = defaultdict(list)
    vertices_so_far: dict[int, list[int]] = defaultdict(list)
    for line in lines:
        keyword = line[:2].rstrip()
        if keyword == "v":
            vertex_lines.append(line)
        elif keyword == "f":
            corners = len(line.split()) - 1
            face_lines[corners].append(_TEXTURE_AND_NORMAL.sub("", line) if "/" in line else line)
            vertices_so_far[corners].append(len(vertex_lines))
    if not vertex_lines:
        raise ShapeError("is not an OBJ mesh: it has no vertex lines")
    if not face_lines:
        raise ShapeError(
            "has no faces: it ends early or holds only curves (save a point cloud as XYZ or PLY)"
        )
    if lines[-1][:2].rstrip() == "f" and len(lines[-1].split()) < 4:
        raise ShapeError("ends early, in the middle of a face")
    check_counts(faces=sum(map(len, face_lines.values())))

    groups = []
    for corners, group in face_lines.items():
        indices = read_columns(group, range(1, corners + 1), "face", int)
        # A negative index counts back from the last vertex before its line.
        behind = np.array(vertices_so_far[corners])[:, None]
        groups.append(np.where(indices < 0, indices + behind, indices - 1))
    raw = make_raw_mesh(read_columns(vertex_lines, range(1, 4), "vertex"), groups)
    check_last_face(content, raw, first_index=1)
    if content[-1:].strip(b"\r\n\0") and (lines[-1].startswith("v") or _lacks_faces(raw)):
        raise ShapeError(
            "ends early, with vertices that no face uses; if it is whole, add a line ending"
        )
    return raw


def _lacks_faces(raw: RawMesh) -> bool:
    """OBJ declares no counts, so a lost end shows only as an open surface with spare vertices."""
    unused = 1 - len(np.unique(raw.faces)) / len(raw.vertices)
    return unused > 0.02 and bool(Edges.of(raw.faces).is_open.any())
