"""Pose normalisation: centring, scaling and aligning a surface, whatever its triangulation."""

import numpy as np
from jaxtyping import Float

from geojax.geometry.integrals import moment_tensor, surface_moments
from geojax.mesh.records import Faces, Mesh, Points


def centre_and_radius(mesh: Mesh) -> tuple[Float[np.ndarray, "3"], float]:
    """Return the surface's centroid and its radius of gyration, the RMS distance from that."""
    centre = mesh.vertex_areas @ mesh.vertices / mesh.area
    return centre, float(np.sqrt(np.trace(covariance(mesh.vertices - centre, mesh.faces))))


def covariance(vertices: Points, faces: Faces) -> Float[np.ndarray, "3 3"]:
    """Return the mean of xxᵀ over a surface, which is its covariance if it is centred."""
    return moment_tensor(surface_moments(vertices, faces, 2), 2)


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
    moments = surface_moments(vertices, mesh.faces, 3)
    second, third = moment_tensor(moments, 2), moment_tensor(moments, 3)
    axes = np.linalg.eigh(second).eigenvectors[:, ::-1]
    skews = np.einsum("ijk,ia,ja,ka->a", third, axes, axes, axes)
    axes = np.where(skews < 0, -axes, axes)
    return vertices @ (axes * [1, 1, np.linalg.det(axes)] if keep_hand else axes)
