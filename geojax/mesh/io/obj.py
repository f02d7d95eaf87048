"""Reading Wavefront OBJ.

Texture coordinates and normals are ignored, so their seams do not split the surface.
"""

import re
from dataclasses import replace
from itertools import compress

import numpy as np

from geojax._base.compiled import kernel
from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.text import check_last_face, content_lines, group_face_lines, read_columns
from geojax.mesh.records import FaceGroup, Part, RawMesh
from geojax.mesh.topology import Edges

# A backslash that continues a line of numbers. One that ends a folder's name does not match.
_LINE_CONTINUATION = re.compile(rb"\\(?<=[\d\s]\\)[ \t]*\r?\n(?=\s*[-+.\d])")
# The codes of two characters. White space has codes up to the second.
_SLASH, _SPACE = b"/ "
# An open surface with a larger share of unused vertices looks cut short. Set by judgement.
_MAX_UNUSED_SHARE = 0.02


def parse_obj(content: bytes) -> RawMesh:
    """Parse the bytes of an OBJ file into a mesh, or a point cloud if it has no faces."""
    lines = content_lines(_LINE_CONTINUATION.sub(b" ", content))
    keywords = np.strings.rstrip(np.array(lines, "U2"))
    is_vertex, is_face = keywords == "v", keywords == "f"
    vertex_lines = list(compress(lines, is_vertex.tolist()))
    face_lines = list(compress(lines, is_face.tolist()))
    if not vertex_lines:
        raise ShapeError("is not an OBJ mesh: it has no vertex lines")
    if not face_lines:
        _check_is_cloud(content, keywords)
        return make_raw_mesh(read_columns(vertex_lines, range(1, 4), "vertex"))
    if is_face[-1] and len(lines[-1].split()) < 4:
        raise ShapeError("ends early, in the middle of a face")
    check_counts(faces=len(face_lines))

    sizes = np.fromiter(map(len, map(str.split, face_lines)), int) - 1
    plain = _without_suffixes(np.frombuffer("\n".join(face_lines).encode(), np.uint8))
    face_lines = plain.tobytes().decode().split("\n")
    vertices_so_far, groups = np.cumsum(is_vertex)[is_face], []
    objects, owners = np.cumsum(keywords == "o")[is_face], np.zeros(len(vertex_lines), int)
    for corners, rows, group in group_face_lines(face_lines, sizes):
        indices = read_columns(group, range(1, corners + 1), "face", int)
        # A negative index counts back from the last vertex before its line.
        defined = vertices_so_far[rows, None]
        groups.append(np.where(indices < 0, indices + defined, indices - 1))
        owners.put(groups[-1], objects[rows].repeat(corners), mode="clip")
    raw = make_raw_mesh(read_columns(vertex_lines, range(1, 4), "vertex"), groups, sizes=sizes)
    check_last_face(content, raw, first_index=1)
    if content[-1:].strip(b"\r\n\0") and (lines[-1].startswith("v") or _seems_truncated(raw)):
        remedy = "if it is whole, add a line ending"
        raise ShapeError(f"ends early, with vertices that no face uses; {remedy}")
    if objects[0] == objects[-1]:
        return raw
    names = ["", *(lines[row][2:].strip() for row in np.flatnonzero(keywords == "o"))]
    return _split_into_objects(raw, owners[raw.faces], names)


@kernel
def _without_suffixes(text: np.ndarray) -> np.ndarray:
    """Return the bytes of face lines without texture and normal indices, so `7/2/5` becomes `7`."""
    kept, size, is_suffix = np.empty_like(text), 0, False
    for code in text:
        is_suffix = code == _SLASH or (is_suffix and code > _SPACE)
        kept[size] = code
        size += not is_suffix
    return kept[:size]


def _split_into_objects(raw: RawMesh, owners: np.ndarray, names: list[str]) -> RawMesh:
    """Return the mesh with its faces sorted by `o` object, and with a part for each object.

    `owners` gives the object of each face's corners, as an index into `names`. If some face has
    corners in different objects, the objects share vertices, and the mesh is returned unchanged.
    """
    if np.ptp(owners, axis=1).any():
        return raw
    order = np.argsort(owners[:, 0], kind="stable")
    numbers, starts = np.unique(owners[order, 0], return_index=True)
    spans = map(range, starts, [*starts[1:], len(order)])
    parts = (Part(names[n], n, names[n], n, faces) for n, faces in zip(numbers, spans, strict=True))
    listed = raw.listed_faces or (FaceGroup(np.arange(len(order)), raw.faces),)
    return replace(raw, faces=raw.faces[order], parts=tuple(parts), listed_faces=listed)


def _check_is_cloud(content: bytes, keywords: np.ndarray) -> None:
    """Raise `ShapeError` if an OBJ file without faces seems not to be a point cloud.

    The signs are lines or curves, texture coordinates, a comment that counts faces, and a last line
    without an ending.
    """
    if np.isin(keywords, ("l", "cu", "su")).any():
        raise ShapeError("has no faces: it holds only lines or curves")
    declared = re.search(rb"(?i)#\s*(faces\W+[1-9]|.*\b[1-9]\d* (faces|triangles))", content[:1024])
    if declared or "vt" in keywords or content[-1:].strip(b"\r\n\0"):
        remedy = "if it is a whole point cloud, save it as XYZ or PLY"
        raise ShapeError(f"has no faces, and seems to end early; {remedy}")


def _seems_truncated(raw: RawMesh) -> bool:
    """Return whether the mesh is open and has many unused vertices.

    OBJ declares no counts, so this is the only sign that its last faces are lost.
    """
    unused = 1 - len(np.unique(raw.faces)) / len(raw.vertices)
    return unused > _MAX_UNUSED_SHARE and bool(Edges.of(raw.faces).is_open.any())
