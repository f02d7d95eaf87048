"""Aligning one whole surface with another: the initial rotations, and their refinement by ICP.

Both surfaces are centred, lie along their principal axes, and have a radius of gyration of 1. A
face's sag (sagitta, or chordal deviation) is how far it may lie from the curved surface that it
approximates.
"""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.icp import Correspondences, icp
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import Matrices, Poses, Similarity, orthonormal_frames
from geojax.mesh.records import Points

# These were set by judgement while the test for duplicates was developed, on the FreeCAD library
# and on the printed parts of the Original Prusa i3.

# If the ratio of two principal variances is above this, their axes may lie anywhere in their plane.
AMBIGUOUS_VARIANCE_RATIO = 0.85
_RANDOM_ROTATIONS = 400  # the number that is tried when all three axes are ambiguous
_COSINE_TOLERANCE = 0.01  # two pairs of planes meet at the same angle if their cosines are so close
_MAX_PLANE_COSINE = 0.9  # planes that are more nearly parallel do not fix a rotation
_COARSE_POINTS = 128  # the number of area samples, and of face centres, in a coarse fit
_FINE_POINTS = 512  # the same number in a robust fit
_MAX_ITERATIONS = 20  # of one run of ICP
_COARSE_NOISE = 5e-3  # the error that the coarse fit assumes on a flat face
_COARSE_STEP_TOLERANCE = 1e-4  # the coarse fit stops once a step changes no residual by this much
# The eight ways to reverse some of the three axes.
AXIS_FLIPS = np.array([np.diag(signs) for signs in product((1.0, -1.0), repeat=3)])


def initial_rotations(moved: Surface, fixed: Surface, angle_count: int) -> Matrices:
    """Return the rotations and reflections from which to start ICP.

    They match the principal axes. Where two of those are ambiguous, they also rotate about the
    third, and match the largest flat faces. Where all are, they include random rotations.

    Args:
        moved: The surface to be transformed.
        fixed: The surface to align it with.
        angle_count: The number of angles in a full circle about an axis of symmetry.

    Returns:
        Orthogonal matrices, for row vectors.
    """
    axes = fixed.symmetry_axes(AMBIGUOUS_VARIANCE_RATIO)
    angles = np.linspace(0, np.pi, angle_count // 2, endpoint=False)[1:]
    rotations = [np.eye(3)[None]]
    rotations += [Rotation.from_rotvec(np.outer(angles, axis)).as_matrix() for axis in axes]
    if len(axes) == 2:
        rotations.append(Rotation.random(_RANDOM_ROTATIONS, rng=0).as_matrix())
    by_axes = (np.concatenate(rotations)[:, None] @ AXIS_FLIPS).reshape(-1, 3, 3)
    return np.concatenate([by_axes, rotations_by_planes(moved, fixed)]) if len(axes) else by_axes


def rotations_by_planes(moved: Surface, fixed: Surface) -> Matrices:
    """Return the rotations and reflections that align large flat faces of two surfaces.

    Two flat faces of `moved` are aligned with every two of `fixed` that meet at the same angle.
    """
    own, others = moved.tessellation.planes, fixed.tessellation.planes
    oblique = np.flatnonzero(np.abs(own @ own[0]) < _MAX_PLANE_COSINE)
    if not len(oblique):
        return np.empty((0, 3, 3))
    others, cosine = np.concatenate([others, -others]), own[0] @ own[oblique[0]]
    first, second = np.nonzero(np.abs(others @ others.T - cosine) < _COSINE_TOLERANCE)
    source = orthonormal_frames(own[:1], own[oblique[:1]])
    targets = orthonormal_frames(others[first], others[second])
    rotations = np.concatenate([source.mT @ targets, source.mT @ AXIS_FLIPS[1] @ targets])
    return rotations[np.unique(rotations.round(2) + 0.0, axis=0, return_index=True)[1]]


def coarse_fit(moved: Surface, fixed: Surface, start: Similarity) -> Similarity:
    """Fit `moved` to `fixed` from `start` by least squares, in rotation, shift and scale."""
    points, faces = moved.probe_points(_COARSE_POINTS)
    return _fit_points(points, moved.tessellation.sags[faces], fixed, start, None, rescale=True)


def robust_fit(
    moved: Surface,
    fixed: Surface,
    start: Similarity,
    *,
    rescale: bool,
    noise: float | None = None,
    centre_weight: float = 1.0,
) -> Similarity:
    """Refine the fit `start` of `moved` to `fixed`, with little weight on where they differ.

    The scale changes only with `rescale`. Distances up to the `noise` count in full; by default
    that is the surfaces' rounding. The fit is of points that are spread by area, and of faces'
    centres, which crowd on small features and are weighted by `centre_weight`.
    """
    noise = noise or moved.rounding + fixed.rounding
    points, faces = moved.probe_points(_FINE_POINTS)
    weights = np.where(np.arange(len(points)) < _FINE_POINTS, 1, centre_weight)
    sags = moved.tessellation.sags[faces]
    return _fit_points(points, sags, fixed, start, noise, rescale, weights)


def fit_vertices(moved: Surface, fixed: Surface, start: Similarity) -> Similarity:
    """Refine the fit `start` so that the vertices of `moved` lie on `fixed`, without scaling."""
    points = moved.vertices[:: 1 + len(moved.vertices) // (2 * _FINE_POINTS)]
    return _fit_points(points, 0.0, fixed, start, moved.rounding + fixed.rounding, rescale=False)


def _fit_points(
    points: Points,
    own_sags: Lengths | float,
    fixed: Surface,
    start: Similarity,
    noise: float | None,
    rescale: bool,
    weights: Lengths | float = 1.0,
) -> Similarity:
    """Fit `points` to a surface by ICP, with less weight where either mesh is coarse.

    Without a `noise` this is weighted least squares. With one it is a Cauchy loss, whose width
    also grows with the smallest residuals, so that a poor start does not make every point an
    outlier.
    """

    def weigh(found: Correspondences) -> np.ndarray:
        sags, residuals = own_sags + fixed.tessellation.sags[found.indices], found.residuals
        if noise is None:
            return weights / (_COARSE_NOISE + 2 * sags) ** 2
        tenth = len(points) // 10
        widths = noise + 4 * np.partition(np.abs(residuals[0]), tenth)[tenth] + 2 * sags
        return weights / (widths**2 + residuals**2)

    tolerance = _COARSE_STEP_TOLERANCE if noise is None else noise / 10
    poses, schedule = Poses.of(start), [weigh] * _MAX_ITERATIONS
    return icp(points, poses, fixed.closest, schedule, rescale=rescale, tolerance=tolerance).at(0)
