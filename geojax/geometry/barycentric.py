"""Locating points on a mesh, so that values at its vertices can be interpolated to them."""

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from geojax.geometry.registration.closest import BoxTree
from geojax.mesh.records import Faces, Points, face_areas


def locate(
    vertices: Points, faces: Faces, points: Float[np.ndarray, "points 3"]
) -> tuple[Int[np.ndarray, "points 3"], Float[np.ndarray, "points 3"]]:
    """Find the closest point of a mesh to each of the `points`.

    Returns:
        The three vertices of the face that holds it, and its barycentric coordinates there. On a
        cloud, which has no `faces`, all three are the nearest vertex.
    """
    if not len(faces):
        finite = np.flatnonzero(np.isfinite(vertices).all(axis=1))
        nearest = finite[KDTree(vertices[finite]).query(points)[1]]
        return nearest[:, None].repeat(3, axis=1), np.full((len(points), 3), 1 / 3)
    faces = faces[face_areas(vertices, faces) > 0]
    offsets, nearest = BoxTree.of(vertices, faces).nearest(points)
    spokes = vertices[faces[nearest]] - (points + offsets)[:, None]
    areas = np.linalg.norm(np.cross(spokes[:, [1, 2, 0]], spokes[:, [2, 0, 1]]), axis=2)
    areas += np.finfo(float).tiny  # so that a sliver whose parts round to zero gets thirds
    return faces[nearest], areas / areas.sum(axis=1, keepdims=True)
