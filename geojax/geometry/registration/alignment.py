"""Aligning one surface with another: initial rotations, then iterative closest points (ICP).

Both surfaces are centred, lie along their principal axes, and have a radius of gyration of 1. A
face's sag (sagitta, or chordal deviation) is how far it may lie from the curved surface that it
approximates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

# If two variances are closer than this, their axes could lie anywhere in their plane.
_AMBIGUOUS_VARIANCE_RATIO = 0.85
_RANDOM_ROTATIONS = 400  # tried when all three axes are ambiguous
_COSINE_TOLERANCE = 0.01  # within which two pairs of planes meet at the same angle
_MAX_PLANE_COSINE = 0.9  # planes that are more nearly parallel do not fix a rotation
_COARSE_POINTS = 128
_FINE_POINTS = 512
_MAX_ITERATIONS = 20
_COARSE_NOISE = 5e-3  # the error that the coarse fit assumes on a flat face
_COARSE_STEP_TOLERANCE = 1e-4  # it stops once a step changes no residual by more
_AXIS_FLIPS = np.array([np.diag(signs) for signs in product((1.0, -1.0), repeat=3)])

Matrices = Float[np.ndarray, "_rotations 3 3"]


class Similarity(NamedTuple):
    """The similarity transform x → x @ linear + shift.

    Attributes:
        linear: An orthogonal matrix times a scale factor.
        shift: The translation.
    """

    linear: Float[np.ndarray, "3 3"]
    shift: Float[np.ndarray, "3"]

    def __call__(self, points: Points) -> Points:
        return points @ self.linear + self.shift

    @property
    def factor(self) -> float:
        """The factor by which lengths are scaled."""
        return float(np.cbrt(abs(np.linalg.det(self.linear))))

    @property
    def mirrors(self) -> bool:
        """Whether the transform includes a reflection."""
        return bool(np.linalg.det(self.linear) < 0)

    def inverse(self) -> "Similarity":
        """The transform that undoes this one."""
        linear = np.linalg.inv(self.linear)
        return Similarity(linear, -self.shift @ linear)

    def rotate(self, directions: Points) -> Points:
        """Apply only the rotation or reflection, as for normals."""
        return directions @ self.linear / self.factor


@dataclass(frozen=True, eq=False)
class Poses:
    """Many similarity transforms, each with one of the matrices `linear` and one `shift`."""

    linear: Matrices
    shift: Points

    @classmethod
    def joined(cls, parts: Sequence["Poses"]) -> "Poses":
        """Return all the poses of some `parts`."""
        return cls(np.concatenate([p.linear for p in parts]), np.vstack([p.shift for p in parts]))

    def __len__(self) -> int:
        return len(self.shift)

    def __getitem__(self, rows: np.ndarray) -> "Poses":
        return Poses(self.linear[rows], self.shift[rows])

    def __call__(self, points: Points) -> Float[np.ndarray, "_poses _points 3"]:
        return points @ self.linear + self.shift[:, None]

    def pick(self, row: int) -> Similarity:
        """Return the one in that `row`."""
        return Similarity(self.linear[row], self.shift[row])


def initial_rotations(moved: Surface, fixed: Surface, angle_count: int) -> Matrices:
    """Rotations and reflections from which to start ICP.

    They match the principal axes. Where two of those are ambiguous, they also rotate about the
    third, and match the largest flat faces. Where all are, they include random rotations.

    Args:
        moved: The surface to be transformed.
        fixed: The surface to lay it on.
        angle_count: The number of angles in a full circle about an axis of symmetry.

    Returns:
        Orthogonal matrices, for row vectors.
    """
    ambiguous = fixed.variances[:2] > _AMBIGUOUS_VARIANCE_RATIO * fixed.variances[1:]
    rotations = [np.eye(3)[None]]
    if ambiguous.any():
        angles = np.linspace(0, np.pi, angle_count // 2, endpoint=False)[1:]
        axes = np.eye(3)[[2, 0]][ambiguous]
        rotations += [Rotation.from_rotvec(np.outer(angles, axis)).as_matrix() for axis in axes]
    if ambiguous.all():
        rotations.append(Rotation.random(_RANDOM_ROTATIONS, rng=0).as_matrix())
    by_axes = (np.concatenate(rotations)[:, None] @ _AXIS_FLIPS).reshape(-1, 3, 3)
    return (
        np.concatenate([by_axes, rotations_by_planes(moved, fixed)]) if ambiguous.any() else by_axes
    )


def coarse_fit(moved: Surface, fixed: Surface, start: Similarity) -> Similarity:
    """The least-squares fit of `moved` on `fixed` near `start`, in rotation, shift and scale."""
    return _icp(*_probes(moved, _COARSE_POINTS), fixed, start, None, True)


def robust_fit(
    moved: Surface,
    fixed: Surface,
    start: Similarity,
    *,
    rescale: bool,
    noise: float | None = None,
    centre_weight: float = 1.0,
) -> Similarity:
    """Refine the fit `start` of `moved` on `fixed`, with little weight on where they differ.

    The scale changes only with `rescale`. Distances up to the `noise` count in full; by default
    that is the surfaces' rounding. The fit is of points that are spread by area, and of faces'
    centres, which crowd on small features and count by the `centre_weight`.
    """
    noise = noise or moved.rounding + fixed.rounding
    points, sags = _probes(moved, _FINE_POINTS)
    shares = np.where(np.arange(len(points)) < _FINE_POINTS, 1, centre_weight)
    return _icp(points, sags, fixed, start, noise, rescale, shares)


def fit_vertices(moved: Surface, fixed: Surface, start: Similarity) -> Similarity:
    """Refine the fit `start` so that the vertices of `moved` lie on `fixed`, without scaling."""
    points = moved.vertices[:: 1 + len(moved.vertices) // (2 * _FINE_POINTS)]
    return _icp(points, np.zeros(len(points)), fixed, start, moved.rounding + fixed.rounding, False)


def _probes(surface: Surface, count: int) -> tuple[Points, Lengths]:
    points, faces = surface.probe_points(count)
    return points, surface.tessellation.sags[faces]


def _icp(
    points: Points,
    own_sags: Lengths,
    fixed: Surface,
    fit: Similarity,
    noise: float | None,
    rescale: bool,
    shares: Lengths | float = 1.0,
) -> Similarity:
    """Run point-to-plane ICP from a `fit`, until it stops moving."""

    def weigh(residuals: np.ndarray, faces: np.ndarray) -> np.ndarray:
        return shares * _weights(residuals[0], own_sags + fixed.tessellation.sags[faces], noise)

    poses = Poses(fit.linear[None], fit.shift[None])
    for _ in range(_MAX_ITERATIONS):
        poses, change = icp_step(points, poses, fixed, weigh, rescale)
        if change < (_COARSE_STEP_TOLERANCE if noise is None else noise / 10):
            break
    return poses.pick(0)


def icp_step(
    points: Points,
    poses: Poses,
    fixed: Surface,
    weigh: Callable[[np.ndarray, np.ndarray], np.ndarray],
    rescale: bool,
) -> tuple[Poses, float]:
    """Take one damped Gauss-Newton step of point-to-plane ICP, from each of many poses.

    Args:
        points: The points that are moved.
        poses: Where they are now.
        fixed: The surface to lay them on.
        weigh: Gives the points' weights from their residuals and their nearest faces. All three
            have a row for each pose.
        rescale: Whether the scale may change.

    Returns:
        The new poses, and the largest change of any residual.
    """
    placed = poses(points)
    offsets, faces = fixed.tree.nearest(placed.reshape(-1, 3))
    offsets, faces = offsets.reshape(placed.shape), faces.reshape(placed.shape[:2])
    lengths = np.linalg.norm(offsets, axis=2, keepdims=True)
    normals = np.where(
        lengths > 1e-9, offsets / lengths.clip(min=1e-9), fixed.tessellation.normals[faces]
    )
    residuals = (offsets * normals).sum(axis=2)
    growth = [(placed * normals).sum(axis=2, keepdims=True)] * rescale
    jacobian = np.concatenate([np.cross(placed, normals), normals, *growth], axis=2)
    weights = weigh(residuals, faces)
    weighted = jacobian.mT * weights[:, None]
    # The damping holds still what the surface leaves free, as a cylinder does its spin.
    damping = np.sum(weights * (np.abs(residuals) / 10 + 1e-6), axis=1)
    steps = np.linalg.solve(
        weighted @ jacobian + damping[:, None, None] * np.eye(6 + rescale),
        weighted @ residuals[..., None],
    )
    changes = Rotation.from_rotvec(steps[:, :3, 0]).as_matrix().mT
    changes *= np.exp(steps[:, 6:]) if rescale else 1
    shifts = (poses.shift[:, None] @ changes)[:, 0] + steps[:, 3:6, 0]
    return Poses(poses.linear @ changes, shifts), float(np.abs(jacobian @ steps).max())


def _weights(residuals: Lengths, sags: np.ndarray, noise: float | None) -> np.ndarray:
    """Flat faces count most, unless they too are off. With `noise`, outliers hardly count."""
    if noise is None:
        return 1 / (_COARSE_NOISE + 2 * sags) ** 2
    return 1 / ((noise + 4 * np.quantile(np.abs(residuals), 0.1) + 2 * sags) ** 2 + residuals**2)


def rotations_by_planes(moved: Surface, fixed: Surface) -> Matrices:
    """Lay two of one surface's flat faces on each two of the other's that meet at that angle."""
    own, others = moved.tessellation.planes, fixed.tessellation.planes
    oblique = np.flatnonzero(np.abs(own @ own[0]) < _MAX_PLANE_COSINE)
    if not len(oblique):
        return np.empty((0, 3, 3))
    others = np.concatenate([others, -others])
    first, second = np.nonzero(
        np.abs(others @ others.T - own[0] @ own[oblique[0]]) < _COSINE_TOLERANCE
    )
    source, targets = frames(own[:1], own[oblique[:1]]), frames(others[first], others[second])
    rotations = np.concatenate([source.mT @ targets, source.mT @ _AXIS_FLIPS[1] @ targets])
    return rotations[np.unique(rotations.round(2) + 0.0, axis=0, return_index=True)[1]]


def frames(first: Points, second: Points) -> Matrices:
    """Orthonormal rows: each `first` unit vector, one towards the `second`, and their product."""
    third = np.cross(first, second)
    third /= np.linalg.norm(third, axis=1, keepdims=True)
    return np.stack([first, np.cross(third, first), third], axis=1)
