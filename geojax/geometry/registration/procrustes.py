"""Procrustes analysis: superimposing sets of points that correspond one to one."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from geojax.geometry.registration.transforms import Poses
from geojax.mesh.records import best_rotations

# The iteration ends when the mean, whose centroid size is 1, moves by less than this.
_TOLERANCE = 1e-10
_MAX_ITERATIONS = 50  # far more than the three to ten that are usual
# A configuration is of one side if it lies this many times as far from the other. Set by judgement.
_MIRROR_RATIO = 2

Configurations = Float[np.ndarray, "_specimens _points 3"]


class Superimposition(NamedTuple):
    """The result of a generalised Procrustes analysis.

    Attributes:
        coordinates: The Procrustes coordinates. Each configuration is centred, has a centroid size
            of 1, and is rotated onto the mean.
        poses: The similarity transform that takes each given configuration to those coordinates.
        centroid_sizes: The root of each given configuration's sum of squares about its centroid.
    """

    coordinates: Configurations
    poses: Poses
    centroid_sizes: Float[np.ndarray, " _specimens"]


def generalised_procrustes(configurations: Configurations) -> Superimposition:
    """Remove position, size and orientation from `configurations` of points (Gower 1975).

    The mean ends along its principal axes, the longest first, so the pose in which the specimens
    were given does not matter. Nothing is reflected.
    """
    centres = configurations.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(configurations - centres, axis=(1, 2))
    scaled = (configurations - centres) / sizes[:, None, None]
    mean = scaled[0]
    for _ in range(_MAX_ITERATIONS):
        previous, mean = mean, (scaled @ best_rotations(scaled.mT @ mean)).mean(axis=0)
        mean /= np.linalg.norm(mean)
        if np.linalg.norm(mean - previous) < _TOLERANCE:
            break
    rotations = best_rotations(scaled.mT @ (mean @ principal_axes(mean)))
    linear = rotations / sizes[:, None, None]
    return Superimposition(scaled @ rotations, Poses(linear, -(centres @ linear)[:, 0]), sizes)


def are_mirrored(configurations: Configurations) -> Bool[np.ndarray, " _specimens"]:
    """Return which `configurations` fit the majority clearly better when they are reflected."""
    centred = configurations - configurations.mean(axis=1, keepdims=True)
    scaled = centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True)
    left, _, right = np.linalg.svd(scaled.mT @ scaled[0])
    mean = (scaled @ left @ right).mean(axis=0)  # with reflections allowed, so of one side
    covariances = scaled.mT @ (mean / np.linalg.norm(mean))
    values = np.linalg.svd(covariances, compute_uv=False)
    # These are the squared Procrustes distances under the better handedness, and under the other.
    best = 2 * (1 - values.sum(axis=1))
    is_clear = best + 4 * values[:, 2] > _MIRROR_RATIO**2 * best + _TOLERANCE
    hands = np.sign(np.linalg.det(covariances)) * is_clear
    return hands == (-1 if hands.sum() >= 0 else 1)


def principal_axes(centred: Float[np.ndarray, "_points 3"]) -> Float[np.ndarray, "3 3"]:
    """Return the rotation that lays `centred` points along their principal axes, the longest first.

    The two axes along which the points are most skewed point towards the longer tail, and the third
    makes the frame right-handed. On a bilateral shape that third one is left to right.
    """
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    along = centred @ axes
    skews = (along**3).mean(axis=0) / ((along**2).mean(axis=0) ** 1.5).clip(min=1e-30)
    axes = np.where(skews < 0, -axes, axes)
    axes[:, np.abs(skews).argmin()] *= np.sign(np.linalg.det(axes))
    return axes
