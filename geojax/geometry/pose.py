"""Pose normalisation: centring, scaling and aligning a surface, whatever its triangulation."""

import numpy as np
from jaxtyping import Float

from geojax.mesh.records import Faces, Mesh, Points, face_areas

# Corners, midpoints and the centre of a triangle: with these weights they integrate cubics exactly.
_NODES = np.vstack([np.eye(3), (1 - np.eye(3)) / 2, np.full(3, 1 / 3)])
_WEIGHTS = np.array([3, 3, 3, 8, 8, 8, 27]) / 60


def centre_and_radius(mesh: Mesh) -> tuple[Float[np.ndarray, "3"], float]:
    """The surface's centroid, and the root mean square distance from it."""
    centre = mesh.vertex_areas @ mesh.vertices / mesh.area
    return centre, float(np.sqrt(np.trace(covariance(mesh.vertices - centre, mesh.faces))))


def covariance(vertices: Points, faces: Faces) -> Float[np.ndarray, "3 3"]:
    """The mean of xxᵀ over the surface: its covariance, if it is centred.

    The midpoints of the triangles' sides integrate it exactly.
    """
    corners, areas = vertices[faces], face_areas(vertices, faces)
    midpoints = ((corners + corners[:, [1, 2, 0]]) / 2).reshape(-1, 3)
    return (midpoints.T * np.repeat(areas / areas.sum() / 3, 3)) @ midpoints


def in_unit_ball(mesh: Mesh, *, align: bool, keep_hand: bool = False) -> Points:
    """Centre a surface on its centroid, and scale its farthest vertex to distance 1.

    Args:
        mesh: The surface.
        align: Whether to rotate the principal axes onto x, y and z, the longest first, each
            directed so that the skewness along it is positive. A mirror image then comes to the
            same pose too.
        keep_hand: Whether to preserve handedness instead, by flipping the last axis if needed.

    Returns:
        The moved vertices.
    """
    vertices = mesh.vertices - mesh.vertex_areas @ mesh.vertices / mesh.area
    vertices /= np.linalg.norm(vertices, axis=1).max()
    if not align:
        return vertices
    corners, areas = vertices[mesh.faces.T], face_areas(vertices, mesh.faces)
    second, third = np.zeros((3, 3)), np.zeros((3, 3, 3))
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        points = np.tensordot(node, corners, 1)
        weighted = points.T * (weight * areas)
        second += weighted @ points
        third += (weighted[:, None] * points.T) @ points
    axes = np.linalg.eigh(second).eigenvectors[:, ::-1]
    skews = np.einsum("ijk,ia,ja,ka->a", third, axes, axes, axes)
    axes = np.where(skews < 0, -axes, axes)
    return vertices @ (axes * [1, 1, np.linalg.det(axes)] if keep_hand else axes)
