"""Finding the backs of two-sided faces that were triangulated differently from their fronts."""

import numpy as np
from jaxtyping import Bool

from geojax.mesh.records import Faces, Points, face_areas
from geojax.mesh.topology import Edges, components, unique_rows

# These were set by judgement, not tuned.
_FOLD_COSINE = np.cos(np.radians(5))  # neighbouring faces at a smaller angle are folded together
_MAX_POLYGON_FACES = 1000  # a manifold mesh with more faces is not searched for back faces
_AREA_TOLERANCE = 0.05  # the relative difference in area that a front and its back may have


def find_back_faces(vertices: Points, faces: Faces, edges: Edges) -> Bool[np.ndarray, " faces"]:
    """Return whether each face belongs to a patch that repeats an earlier patch.

    A patch, such as a polygon's front or back, ends where the surface branches or folds back on
    itself. It repeats another if it has the same vertices and about the same area.
    """
    if edges.sharing.max() <= 2 and len(faces) > _MAX_POLYGON_FACES:
        return np.zeros(len(faces), bool)
    pairs = edges.twin_pairs()
    start, end = vertices.take(edges.ends[pairs[:, 0]].T, axis=0)
    apexes = vertices.take(faces[pairs // 3, (pairs + 2) % 3].T, axis=0)
    first, second = (_normalise(np.cross(end - start, apex - start)) for apex in apexes)
    is_unfolded = np.einsum("ij,ij->i", first, second) < _FOLD_COSINE
    patches = components(len(faces), pairs[is_unfolded] // 3)

    # Hash each patch's set of vertices, as the sum of a random number for each vertex.
    members = np.sort((patches[:, None] << 32 | faces).ravel())
    members = members[np.diff(members, prepend=-1) > 0]
    hashes = np.random.default_rng(0).integers(2**62, size=len(vertices))
    sums = np.zeros(patches.max() + 1, np.int64)
    np.add.at(sums, members >> 32, hashes[members & 0xFFFFFFFF])
    firsts, inverse = unique_rows(sums[:, None])
    earlier, areas = firsts[inverse], np.bincount(patches, face_areas(vertices, faces))
    has_same_area = np.abs(areas / areas[earlier] - 1) < _AREA_TOLERANCE
    return ((earlier != np.arange(len(sums))) & has_same_area)[patches]


def _normalise(vectors: Points) -> Points:
    """Scale each of the `vectors` to length 1."""
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
