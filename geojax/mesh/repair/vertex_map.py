"""Mapping the vertices as a file numbers them to those of the repaired mesh."""

import numpy as np
from jaxtyping import Int
from scipy.spatial import KDTree

from geojax.mesh.records import Faces, Mesh, Points, RawMesh, face_areas, pair_lengths
from geojax.mesh.repair.pipeline import GAP
from geojax.mesh.topology import group_sums, half_edges

# The weight of the direction that tells coincident vertices apart, as a share of the mesh's size.
# It is below the welding radius, so it never outweighs a difference in position.
_TIE_BREAK = 1e-7
# A cloud is downsampled, so its points map to the nearest vertex within this many median edge
# lengths. Set by judgement.
_CLOUD_REACH = 3


def vertex_map(raw: RawMesh, mesh: Mesh) -> Int[np.ndarray, " raw_vertices"]:
    """Find the vertex of the repaired surface that each stored vertex became.

    Args:
        raw: The shape as it was stored, in the units of `mesh`.
        mesh: The surface that repair made of it.

    Returns:
        An index into `mesh.vertices` for each of `raw.vertices`. It is -1 for a vertex that is
        not on the surface: one that no face uses, one of a dropped piece, or one that is NaN.
    """
    size, finite = np.sqrt(mesh.area), np.isfinite(raw.vertices).all(axis=1)
    reach = 2 * GAP * size  # closing a crack moves a vertex
    if not len(raw.faces):
        reach = _CLOUD_REACH * np.median(pair_lengths(mesh.vertices, half_edges(mesh.faces)))

    # Surfaces that only touch keep separate vertices at the same position. To tell those apart, the
    # search has three more coordinates: the direction in which a vertex's faces lie.
    stored, repaired = (
        np.hstack([vertices, _TIE_BREAK * size * _towards_faces(vertices, faces)])
        for vertices, faces in ((raw.vertices, raw.faces), (mesh.vertices, mesh.faces))
    )
    distances, nearest = KDTree(repaired).query(stored[finite], distance_upper_bound=reach)
    indices = np.full(len(raw.vertices), -1)
    indices[finite] = np.where(np.isfinite(distances), nearest, -1)
    return indices


def _towards_faces(vertices: Points, faces: Faces) -> Points:
    """Return the unit vector from each vertex towards the centroid of the faces around it."""
    corners = vertices[faces]
    steps = corners.mean(axis=1, keepdims=True) - corners
    weighted = steps * face_areas(vertices, faces)[:, None, None]
    sums = group_sums(faces.ravel(), weighted.reshape(-1, 3), len(vertices))
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
