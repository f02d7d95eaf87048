"""Finding the backs of two-sided faces that were triangulated differently from their fronts."""

import numpy as np
from jaxtyping import Bool

from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.topology import Edges, components, unique_rows

_FOLD_COSINE = np.cos(np.radians(5))  # neighbours at a smaller angle are folded onto each other
_MAX_POLYGON_FACES = 1000  # a manifold mesh with more is not one two-sided polygon
_AREA_TOLERANCE = 0.05  # relative, between a front and its back


def second_layers(vertices: Points, faces: Faces, edges: Edges) -> Bool[np.ndarray, " faces"]:
    """Mark the faces of each patch with the vertices, and about the area, of an earlier one.

    A patch, such as a polygon's front or back, ends where the surface branches or folds back on
    itself.
    """
    if edges.sharing.max() <= 2 and len(faces) > _MAX_POLYGON_FACES:
        return np.zeros(len(faces), bool)
    pairs = edges.twin_pairs()
    start, end = vertices.take(edges.ends[pairs[:, 0]].T, axis=0)
    apexes = vertices.take(faces[pairs // 3, (pairs + 2) % 3].T, axis=0)
    first, second = (_unit(np.cross(end - start, apex - start)) for apex in apexes)
    patches = components(
        len(faces), pairs[np.einsum("ij,ij->i", first, second) < _FOLD_COSINE] // 3
    )

    # A sum of random numbers, one for each of its vertices, identifies a set.
    members = np.sort((patches[:, None] << 32 | faces).ravel())
    members = members[np.diff(members, prepend=-1) > 0]
    hashes = np.random.default_rng(0).integers(2**62, size=len(vertices))
    sums = np.zeros(patches.max() + 1, np.int64)
    np.add.at(sums, members >> 32, hashes[members & 0xFFFFFFFF])
    firsts, places = unique_rows(sums[:, None])
    earlier, areas = firsts[places], np.bincount(patches, face_areas(vertices, faces))
    repeats = (earlier != np.arange(len(sums))) & (
        np.abs(areas / areas[earlier] - 1) < _AREA_TOLERANCE
    )
    return repeats[patches]


def _unit(vectors: Points) -> Points:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
