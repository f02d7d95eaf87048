"""The backs of two-sided faces, where they were cut into other triangles than the fronts."""

import numpy as np
from jaxtyping import Bool

from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.topology import Edges, components, unique_rows

_FOLDED = np.cos(np.radians(5))
_MAX_POLYGON_FACES = 1000
_SAME_AREA = 0.05


def second_layers(vertices: Points, faces: Faces, edges: Edges) -> Bool[np.ndarray, " faces"]:
    """The patches that have the same vertices and about the same area as an earlier one.

    A polygon's front and back each end where the surface branches, or folds back on itself.
    """
    if edges.sharing.max() <= 2 and len(faces) > _MAX_POLYGON_FACES:
        return np.zeros(len(faces), bool)
    pairs = edges.twin_pairs()
    start, end = vertices.take(edges.ends[pairs[:, 0]].T, axis=0)
    apexes = vertices.take(faces[pairs // 3, (pairs + 2) % 3].T, axis=0)
    first, second = (_unit(np.cross(end - start, apex - start)) for apex in apexes)
    patches = components(len(faces), pairs[np.einsum("ij,ij->i", first, second) < _FOLDED] // 3)

    # A sum of random numbers, one for each of its vertices, identifies a set.
    members = np.sort((patches[:, None] << 32 | faces).ravel())
    members = members[np.diff(members, prepend=-1) > 0]
    tags = np.random.default_rng(0).integers(2**62, size=len(vertices))
    sums = np.zeros(patches.max() + 1, np.int64)
    np.add.at(sums, members >> 32, tags[members & 0xFFFFFFFF])
    firsts, places = unique_rows(sums[:, None])
    earlier, areas = firsts[places], np.bincount(patches, face_areas(vertices, faces))
    repeats = (earlier != np.arange(len(sums))) & (np.abs(areas / areas[earlier] - 1) < _SAME_AREA)
    return repeats[patches]


def _unit(vectors: Points) -> Points:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
