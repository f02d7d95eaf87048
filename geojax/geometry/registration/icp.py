"""Iterative closest points (ICP), from many starting poses at once.

The caller gives what varies: a function that finds correspondences on the target, the weights of
each iteration, and whether the scale may change.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.transforms import PlacedPoints, Poses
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
        lengths = np.linalg.norm(offsets, axis=-1, keepdims=True)
        normals = np.where(lengths > plane_radius, offsets / lengths.clip(min=1e-12), normals)
        return cls(np.vecdot(offsets, normals), normals, indices)


Weighting = Callable[[Correspondences], PointValues]


def cauchy_weighting(width: float) -> Weighting:
    """Return the weighting of a Cauchy loss, in which residuals far over `width` hardly count."""
    return lambda found: 1 / (width**2 + found.residuals**2)


def icp(
    points: Points | PlacedPoints,
    poses: Poses,
    correspond: Callable[[PlacedPoints], Correspondences],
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
        correspond: Finds the counterparts of the points, as each pose has placed them.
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
    log_scales, limit = np.zeros((len(poses), 1)), np.log(max_rescaling)
    for weigh in schedule:
        found = correspond(placed := poses(points))
        pivots, units = np.zeros_like(poses.shift), np.ones_like(log_scales)
        if in_source_frame:
            pivots, units = poses.shift, np.linalg.norm(poses.linear[:, :1], axis=2)
        arms, residuals = (placed - pivots[:, None]) / units[..., None], found.residuals / units
        columns = [np.cross(arms, found.normals), found.normals]
        if rescale:  # the second term is there because a change of scale changes the unit too
            columns.append(np.vecdot(arms, found.normals) + in_source_frame * residuals)
        jacobian = np.dstack(columns)
        steps = _damped_least_squares(jacobian, residuals, weigh(found), damping)

        changes = Rotation.from_rotvec(steps[:, :3]).as_matrix().mT
        if rescale:
            previous, log_scales = log_scales, (log_scales + steps[:, 6:]).clip(-limit, limit)
            changes *= np.exp(log_scales - previous)[..., None]
        shifts = ((poses.shift - pivots)[:, None] @ changes)[:, 0] + pivots + units * steps[:, 3:6]
        poses = Poses(poses.linear @ changes, shifts)
        if tolerance and np.abs(jacobian @ steps[..., None]).max() < tolerance:
            break
    return poses


def _damped_least_squares(
    jacobian: np.ndarray, residuals: PointValues, weights: PointValues, damping: float | None
) -> Float[np.ndarray, "poses parameters"]:
    """Solve each pose's weighted normal equations for its step. `damping` is as for `icp`."""
    diagonal = np.sum(weights * (np.abs(residuals) / 10 + 1e-6 if damping is None else damping), 1)
    weighted = jacobian.mT * weights[:, None]
    matrices = weighted @ jacobian + diagonal[:, None, None] * np.eye(jacobian.shape[2])
    return np.linalg.solve(matrices, weighted @ residuals[..., None])[..., 0]
