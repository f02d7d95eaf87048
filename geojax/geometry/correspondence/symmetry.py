"""The rotations that map a surface onto itself.

Each turns a map into another that fits exactly as well, whether or not the search finds that one.
"""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax.geometry.correspondence.sampled import SampledSurface
from geojax.geometry.frames import flat_face_frame
from geojax.geometry.pose import covariance
from geojax.geometry.registration.closest import BoxTree

# These were set by judgement. Lengths are at unit area.
_ORDERS = (2, 3, 5, 7)  # the fractions of a full turn that are tried about each axis
_MAX_GAP = 0.005  # a symmetry puts every sample within this distance of the surface
_MAX_MOMENT_CHANGE = 0.02  # and it changes the covariance by less than this share
_MAX_LANDMARK_SHIFT = 0.05  # a symmetry that moves a given landmark farther is ruled out


def symmetric_shifts(surface: SampledSurface, landmarks: int) -> Float[np.ndarray, " _samples"]:
    """Return how far each sample of a `surface` is moved by its rotational symmetries, at most.

    The axes that are tried are the principal ones, and those of its flat faces. The first
    `landmarks` samples must stay in place.
    """
    vertices, faces = surface.mesh.vertices, surface.mesh.faces
    moments, samples = covariance(vertices, faces), vertices[surface.samples]
    axes = np.vstack([np.linalg.eigh(moments).eigenvectors.T, flat_face_frame(vertices, faces)])
    turns = np.vstack([2 * np.pi / order * axes for order in _ORDERS])
    rotations = Rotation.from_rotvec(turns).as_matrix()
    changes = np.linalg.norm(rotations @ moments @ rotations.mT - moments, axis=(1, 2))
    images = samples @ rotations[changes < _MAX_MOMENT_CHANGE * np.linalg.norm(moments)].mT
    shifts = np.linalg.norm(images - samples, axis=2)
    is_symmetry = BoxTree.of(vertices, faces).distances(images).max(axis=1) < _MAX_GAP
    is_symmetry &= (shifts[:, :landmarks] < _MAX_LANDMARK_SHIFT).all(axis=1)
    return shifts[is_symmetry].max(axis=0, initial=0)
