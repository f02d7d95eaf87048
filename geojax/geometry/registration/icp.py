"""Iterative closest points (ICP), from many starting poses at once.

The caller gives what varies: a function that finds correspondences on the target, the weights of
each iteration, and whether the scale may change.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from geojax._base.compiled import kernel
from geojax.geometry.registration.transforms import Matrices, PlacedPoints, Poses
from geojax.mesh.records import Points

PointValues = Float[np.ndarray, "..."]


class Correspondences(NamedTuple):
    """How far each point is from its counterpart on the target.

    Attributes:
        residuals: Each point's signed distance to its counterpart, measured along its normal.
        normals: The unit vectors along which the residuals are measured.
        indices: The face or the point of the target that each counterpart belongs to.
    """

    residuals: PointValues
    normals: Float[np.ndarray, "... 3"]
    indices: Int[np.ndarray, "..."]

    @classmethod
    def of(
        cls, offsets: np.ndarray, normals: np.ndarray, indices: np.ndarray, plane_radius: float
    ) -> Self:
        """Turn the `offsets` from points to their counterparts into residuals.

        An offset no longer than `plane_radius` gives a point-to-plane residual, along the target's
        `normals`. A longer one gives a point-to-point residual, along the offset itself.
        """
        residuals, normals = _project(offsets.reshape(-1, 3), normals.reshape(-1, 3), plane_radius)
        return cls(residuals.reshape(offsets.shape[:-1]), normals.reshape(offsets.shape), indices)


Weighting = Callable[[Correspondences], PointValues]


def cauchy_weighting(width: float) -> Weighting:
    """Return the weighting of a Cauchy loss, in which residuals far over `width` hardly count."""
    return lambda found: 1 / (width**2 + found.residuals**2)


def icp(
    points: Points | PlacedPoints,
    poses: Poses,
    correspond: Callable[[PlacedPoints, Correspondences | None], Correspondences],
    schedule: Iterable[Weighting],
    *,
    rescale: bool = False,
    max_rescaling: float = np.inf,
    tolerance: float = 0.0,
    damping: float | None = None,
    in_source_frame: bool = False,
) -> Poses:
    """Refine the poses that align some points with a target.

    Each iteration finds correspondences, and takes one damped Gauss-Newton step of the weighted
    least-squares fit in rotation, translation and perhaps scale. A reflection is kept as it is.

    Args:
        points: The points to move: one set for all the poses, or a set for each.
        poses: The poses to start from.
        correspond: Finds the counterparts of the points, as each pose has placed them. It is also
            given those of the last iteration, from which it may start its search.
        schedule: For each iteration, the function that gives the points' weights. A weight of zero
            trims a point.
        rescale: Whether the scale may change.
        max_rescaling: The largest factor by which it may grow or shrink in all.
        tolerance: Stop after a step that changes every residual by less than this.
        damping: The Levenberg-Marquardt damping, as a multiple of the sum of the weights. It holds
            still what the target leaves free, such as a cylinder's spin. By default it is a tenth
            of the weighted mean residual, so that it fades as the fit converges.
        in_source_frame: Whether to rotate about the origin of the points and measure residuals in
            their unit, so that shrinking them gains nothing. Otherwise the target's origin and unit
            are used. The origin and the unit should be about the centre and the size of the shape.

    Returns:
        The refined poses, in the same order.
    """
    log_scales, limit, found = np.zeros(len(poses)), np.log(max_rescaling), None
    for weigh in schedule:
        found = correspond(placed := poses(points), found)
        pivots, units = np.zeros((len(poses), 3)), np.ones(len(poses))
        if in_source_frame:
            pivots, units = poses.shift, np.linalg.norm(poses.linear[:, 0], axis=1)
        residuals = found.residuals / units[:, None]
        jacobian = _jacobian(placed, pivots, units, found.normals, residuals * in_source_frame)
        jacobian = jacobian[:, : 7 if rescale else 6]
        steps = _damped_least_squares(jacobian, residuals, weigh(found), damping)

        changes = _rotations(steps)
        if rescale:
            previous, log_scales = log_scales, (log_scales + steps[:, 6]).clip(-limit, limit)
            changes *= np.exp(log_scales - previous)[:, None, None]
        shifts = ((poses.shift - pivots)[:, None] @ changes)[:, 0] + pivots
        poses = Poses(poses.linear @ changes, shifts + units[:, None] * steps[:, 3:6])
        if tolerance and np.abs(steps[:, None] @ jacobian).max() < tolerance:
            break
    return poses


def _damped_least_squares(
    jacobian: np.ndarray, residuals: PointValues, weights: PointValues, damping: float | None
) -> Float[np.ndarray, "poses parameters"]:
    """Solve each pose's weighted normal equations for its step. `damping` is as for `icp`."""
    diagonal = (weights * (np.abs(residuals) / 10 + 1e-6 if damping is None else damping)).sum(1)
    weighted = jacobian * weights[:, None]
    matrices = weighted @ jacobian.mT + diagonal[:, None, None] * np.eye(jacobian.shape[1])
    return np.linalg.solve(matrices, weighted @ residuals[..., None])[..., 0]


@kernel
def _jacobian(
    placed: PlacedPoints, pivots: Points, units: np.ndarray, normals: np.ndarray, drift: PointValues
) -> Float[np.ndarray, "poses 7 points"]:
    """Return how fast each point moves along its normal under a rotation, a shift and a scaling.

    Each pose rotates and scales about its pivot, and measures in its unit. `drift` is added for the
    scaling, which may change that unit too.
    """
    found = np.empty((placed.shape[0], 7, placed.shape[1]))
    for pose in range(placed.shape[0]):
        for row in range(placed.shape[1]):
            x = (placed[pose, row, 0] - pivots[pose, 0]) / units[pose]
            y = (placed[pose, row, 1] - pivots[pose, 1]) / units[pose]
            z = (placed[pose, row, 2] - pivots[pose, 2]) / units[pose]
            a, b, c = normals[pose, row, 0], normals[pose, row, 1], normals[pose, row, 2]
            found[pose, 0, row], found[pose, 3, row] = y * c - z * b, a
            found[pose, 1, row], found[pose, 4, row] = z * a - x * c, b
            found[pose, 2, row], found[pose, 5, row] = x * b - y * a, c
            found[pose, 6, row] = x * a + y * b + z * c + drift[pose, row]
    return found


@kernel
def _rotations(steps: Float[np.ndarray, "poses parameters"]) -> Matrices:
    """Return the matrix, for row vectors, of the rotation vector with which each step begins.

    This is Rodrigues' formula. SciPy's takes longer to call than the rest of a step does.
    """
    found = np.empty((len(steps), 3, 3))
    for pose in range(len(steps)):
        angle = max(np.sqrt(steps[pose, 0] ** 2 + steps[pose, 1] ** 2 + steps[pose, 2] ** 2), 1e-30)
        along, across = 2 * (np.sin(angle / 2) / angle) ** 2, np.sin(angle) / angle
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            found[pose, i, i] = np.cos(angle) + along * steps[pose, i] ** 2
            product = along * steps[pose, i] * steps[pose, j]
            found[pose, i, j] = product + across * steps[pose, k]
            found[pose, j, i] = product - across * steps[pose, k]
    return found


@kernel
def _project(offsets: Points, normals: Points, plane_radius: float) -> tuple[np.ndarray, Points]:
    """Return the residuals and their directions, as `Correspondences.of` describes them."""
    residuals, directions = np.zeros(len(offsets)), np.empty((len(offsets), 3))
    for row in range(len(offsets)):
        length = np.sqrt(offsets[row, 0] ** 2 + offsets[row, 1] ** 2 + offsets[row, 2] ** 2)
        for axis in range(3):
            own = offsets[row, axis] / max(length, 1e-12)
            directions[row, axis] = own if length > plane_radius else normals[row, axis]
            residuals[row] += offsets[row, axis] * directions[row, axis]
    return residuals, directions
