"""The similarity transforms that may put a specimen on a template, from any pose and side."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.icp import Correspondences, cauchy_weighting, icp
from geojax.geometry.registration.templates.samples import OrientedPoints, PointSearch
from geojax.geometry.registration.transforms import PlacedPoints, Poses, Similarity, best_distinct

# These were chosen on the mouse skulls that are meant for tuning, whole and halved.
_TARGET_POINTS = 4000  # the number of the template's points that ICP pairs with
_PLANE_RADIUS = 0.15  # a nearer point is fitted to the tangent plane, and a farther to the point
_SCREENING_POINTS = 96  # the number of the specimen's points with which every start is tried
_SCREENING = [cauchy_weighting(width) for width in (0.3, 0.3, 0.2, 0.1, 0.1)]  # those iterations
_REFINED = 6  # the number of distinct poses that are then refined
_REFINING_POINTS = 600  # the number of points for that
_REFINING = [cauchy_weighting(width) for width in np.geomspace(0.15, 0.04, 8)]  # its iterations
_MAX_RESCALING = (
    1.3  # the factor by which ICP may change the size, which is first that of the radii
)
_SAME_ROTATION = 0.5  # two poses are one if their matrices are nearer, which is about 20°
_KEPT = 3  # the most poses that are returned
_MAX_COST_RATIO = 1.4  # a pose that fits this many times worse than the best is not returned


def likely_poses(
    template: OrientedPoints, specimen: OrientedPoints, mirror: bool
) -> list[Similarity]:
    """Return a few distinct transforms that put a `specimen` on a `template`, the best first.

    Both must be in their standard pose. ICP starts from each way to match their principal axes,
    and from 60 evenly spread rotations in case those axes are unclear. With `mirror`, every
    transform includes a reflection, and otherwise none does.
    """
    targets = template.select(slice(_TARGET_POINTS))
    tree, search = KDTree(targets.points), PointSearch(targets)

    def correspond(placed: PlacedPoints, _: object) -> Correspondences:
        rows = tree.query(placed, eps=0.5)[1]
        offsets = targets.points[rows] - placed
        return Correspondences.of(offsets, targets.normals[rows], rows, _PLANE_RADIUS)

    def best_of(poses: Poses, points: OrientedPoints, count: int, ratio: float) -> Poses:
        """Return up to `count` distinct `poses`, whose cost is within a `ratio` of the lowest."""
        turns = poses.linear / np.linalg.norm(poses.linear[:, :1], axis=2, keepdims=True)
        costs = search.nearest(OrientedPoints(poses(points.points), points.normals @ turns))[0]
        costs = costs.mean(axis=1)

        def is_similar(row: int) -> np.ndarray:
            return np.linalg.norm(turns - turns[row], axis=(1, 2)) < _SAME_ROTATION

        affordable = np.where(costs / ratio <= costs.min(), costs, np.inf)
        return poses[best_distinct(affordable, count, is_similar)]

    rotations = np.concatenate([Rotation.create_group(name).as_matrix() for name in "OI"])
    few, many = (specimen.select(slice(n)) for n in (_SCREENING_POINTS, _REFINING_POINTS))
    poses = Poses.without_shifts(-rotations if mirror else rotations)
    poses = best_of(icp(few.points, poses, correspond, _SCREENING), few, _REFINED, np.inf)
    poses = icp(
        many.points,
        poses,
        correspond,
        _REFINING,
        rescale=True,
        max_rescaling=_MAX_RESCALING,
        in_source_frame=True,
    )
    poses = best_of(poses, many, _KEPT, _MAX_COST_RATIO)
    return [poses.at(row) for row in range(len(poses))]
