"""The gradient of a function at each vertex, in a frame of that vertex's tangent plane."""

import numpy as np
from jaxtyping import Float
from scipy.sparse import coo_array

from geojax.geometry.differential import hat_gradients, normalised
from geojax.mesh.records import Mesh, Points, face_areas


def tangent_frames(normals: Points) -> Float[np.ndarray, "2 _vertices 3"]:
    """Return two unit tangents at each vertex, which form a right-handed frame with its normal."""
    first = normalised(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return np.stack([first, np.cross(normals, first)])


def tangent_gradients(
    mesh: Mesh,
    normals: Points,
    functions: Float[np.ndarray, "_vertices functions"],
    at: np.ndarray | slice = slice(None),
) -> Float[np.ndarray, "2 _vertices functions"]:
    """Return the gradient of each of the `functions` along the `tangent_frames` of the `normals`.

    At a vertex it is the area-weighted mean of the gradients on the faces around it. It is given
    for the vertices `at`, which by default are all.
    """
    faces, size = mesh.faces, len(mesh.vertices)
    shares = face_areas(mesh.vertices, faces)[:, None] / (3 * mesh.vertex_areas[faces])
    hats = hat_gradients(mesh.vertices, faces)
    positions = faces.repeat(3, axis=1).ravel(), np.tile(faces, 3).ravel()
    entries = (shares[..., None] * (t[faces] @ hats.mT) for t in tangent_frames(normals))
    matrices = (coo_array((own.ravel(), positions), (size, size)).tocsr() for own in entries)
    return np.stack([matrix[at] @ functions for matrix in matrices])
