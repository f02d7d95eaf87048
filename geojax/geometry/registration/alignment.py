"""Laying one surface on another by a similarity: where to start, and iterated closest points."""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

_ALIKE = 0.85  # of two variances; their axes could then lie anywhere in their plane
_TUMBLES = 400
_SAME_ANGLE, _APART = 0.01, 0.9  # cosines between planes
_ROUGH_POINTS, _FINE_POINTS = 128, 512
_STEPS, _ROUGH, _ROUGH_STEP = 20, 5e-3, 1e-4
_FLIPS = np.array([np.diag(signs) for signs in product((1.0, -1.0), repeat=3)])

Matrices = Float[np.ndarray, "_turns 3 3"]


class Similarity(NamedTuple):
    """The map x → x @ linear + shift, where `linear` is orthogonal but for one factor."""

    linear: Float[np.ndarray, "3 3"]
    shift: Float[np.ndarray, "3"]

    def __call__(self, points: Points) -> Points:
        return points @ self.linear + self.shift

    @property
    def factor(self) -> float:
        return float(np.cbrt(abs(np.linalg.det(self.linear))))

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.linear) < 0)

    def inverse(self) -> "Similarity":
        linear = np.linalg.inv(self.linear)
        return Similarity(linear, -self.shift @ linear)

    def turn(self, directions: Points) -> Points:
        return directions @ self.linear / self.factor


def starts(moved: Surface, fixed: Surface, spins: int) -> Matrices:
    """Rotations and reflections from which to look for a fit.

    They match the principal axes. Where two of those are ambiguous, they also try that many
    `spins` about the third, and match the largest flat faces; where all are, any rotation.
    """
    alike = fixed.variances[:2] > _ALIKE * fixed.variances[1:]
    turns = [np.eye(3)[None]]
    if alike.any():
        angles = np.linspace(0, np.pi, spins // 2, endpoint=False)[1:]
        axes = np.eye(3)[[2, 0]][alike]
        turns += [Rotation.from_rotvec(np.outer(angles, axis)).as_matrix() for axis in axes]
    if alike.all():
        turns.append(Rotation.random(_TUMBLES, rng=0).as_matrix())
    by_axes = (np.concatenate(turns)[:, None] @ _FLIPS).reshape(-1, 3, 3)
    return np.concatenate([by_axes, _by_planes(moved, fixed)]) if alike.any() else by_axes


def settle(moved: Surface, fixed: Surface, start: Similarity) -> Similarity:
    """The nearest least-squares fit in rotation, shift and scale."""
    return _iterate(moved, fixed, start, _ROUGH_POINTS, None, True)


def polish(moved: Surface, fixed: Surface, start: Similarity, *, rescale: bool) -> Similarity:
    """A fit that trusts each place as far as its meshing allows, and that ignores what differs."""
    return _iterate(moved, fixed, start, _FINE_POINTS, moved.rounding + fixed.rounding, rescale)


def _iterate(
    moved: Surface, fixed: Surface, fit: Similarity, count: int, noise: float | None, rescale: bool
) -> Similarity:
    """Gauss-Newton steps on the weighted distances."""
    points, faces = moved.spots(count)
    free = 7 if rescale else 6
    for _ in range(_STEPS):
        placed = fit(points)
        offsets, met = fixed.tree.nearest(placed)
        gaps = np.linalg.norm(offsets, axis=1, keepdims=True)
        normals = np.where(
            gaps > 1e-9, offsets / gaps.clip(min=1e-9), fixed.tessellation.normals[met]
        )
        gaps = (offsets * normals).sum(axis=1)
        slopes = np.column_stack([np.cross(placed, normals), normals, (placed * normals).sum(1)])
        sags = moved.tessellation.sags[faces] + fixed.tessellation.sags[met]
        weights = _weights(gaps, sags, noise)
        weighted = slopes[:, :free].T * weights
        # The damping holds still what the surface leaves free, as a cylinder does its spin.
        damping = weights @ (np.abs(gaps) / 10 + 1e-6) * np.eye(free)
        step = np.zeros(7)
        step[:free] = np.linalg.solve(weighted @ slopes[:, :free] + damping, weighted @ gaps)
        change = np.exp(step[6]) * Rotation.from_rotvec(step[:3]).as_matrix().T
        fit = Similarity(fit.linear @ change, fit.shift @ change + step[3:6])
        if np.abs(slopes @ step).max() < (_ROUGH_STEP if noise is None else noise / 10):
            break
    return fit


def _weights(gaps: Lengths, sags: Lengths, noise: float | None) -> Lengths:
    """Flat faces count most, unless they too are off. With `noise`, outliers hardly count."""
    if noise is None:
        return 1 / (_ROUGH + 2 * sags) ** 2
    return 1 / ((noise + 4 * np.quantile(np.abs(gaps), 0.1) + 2 * sags) ** 2 + gaps**2)


def _by_planes(moved: Surface, fixed: Surface) -> Matrices:
    """Lay two of one surface's flat faces on each two of the other's that meet at that angle."""
    own, others = moved.tessellation.planes, fixed.tessellation.planes
    apart = np.flatnonzero(np.abs(own @ own[0]) < _APART)
    if not len(apart):
        return np.empty((0, 3, 3))
    others = np.concatenate([others, -others])
    first, second = np.nonzero(np.abs(others @ others.T - own[0] @ own[apart[0]]) < _SAME_ANGLE)
    source, targets = _frames(own[:1], own[apart[:1]]), _frames(others[first], others[second])
    turns = np.concatenate([source.mT @ targets, source.mT @ _FLIPS[1] @ targets])
    return turns[np.unique(turns.round(2) + 0.0, axis=0, return_index=True)[1]]


def _frames(first: Points, second: Points) -> Matrices:
    third = np.cross(first, second)
    third /= np.linalg.norm(third, axis=1, keepdims=True)
    return np.stack([first, np.cross(third, first), third], axis=1)
