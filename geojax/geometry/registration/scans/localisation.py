"""Finding where a scan lies on a reference surface, and which other poses fit nearly as well.

A partial scan has neither the reference's centroid nor its axes. So poses are guessed from pairs of
points, and many are refined at once by ICP, with ever fewer poses on ever more points. Lengths are
shares of the reference's radius of gyration.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.closest import Lengths, PointMask
from geojax.geometry.registration.icp import cauchy_weighting, icp
from geojax.geometry.registration.scans.point_pairs import DistanceGrid, OrientedPoints, PairTable
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import IDENTITY, Poses, Similarity, best_distinct
from geojax.mesh.records import Points


class _IcpStage(NamedTuple):
    """One round of ICP.

    Attributes:
        poses: How many poses enter it.
        points: How many points they are refined on.
        steps: How many steps they take.
        first: The width of the Cauchy loss in the first step, unless twice the noise is more.
        last: That width in the last step.
    """

    poses: int
    points: int
    steps: int
    first: float
    last: float


# These were chosen on simulated scans of printed parts and of fasteners.

# The rounds that narrow the suggested poses down.
_STAGES = (
    _IcpStage(480, 48, 6, 0.08, 0.01),
    _IcpStage(64, 256, 8, 0.02, 0.0),
    _IcpStage(10, 1500, 8, 0.004, 0.0),
)
_FINAL = _IcpStage(4, 8000, 6, 0.0, 0.0)  # the round that polishes the few that are left
_SCREENING_POINTS = 32  # the number of points on which suggested poses are ranked before ICP
_NORMAL_POINTS = 8000  # the number of points at which normals are estimated
_NORMAL_NEIGHBOURS = (16, 64, 256)  # the sizes of neighbourhood that are tried for a normal
_FLAT_VARIANCE_RATIO = 0.08  # a neighbourhood is flat if `_variance_ratios` gives at most this
_MAX_RETRIES = 3  # the most further searches, which are led by the points that are still off
OFF_SURFACE = 5  # a point is off the surface if it is farther than this many times the noise
_MIN_OFF_POINTS = 4  # this many points that are off, and lie together, are worth another search
_ROUND_VARIANCE_RATIO = 0.7  # spins are tried about an axis if the variances across it are so alike
_SPINS = np.linspace(0, 2 * np.pi, 72, endpoint=False)[1:]  # the angles of those spins
# The lengths of the shifts that are tried from the best pose. They cross walls, and slide along
# beams.
_SHIFTS = np.geomspace(0.01, 0.5, 8)


class RankedPoses(NamedTuple):
    """The `poses` of a scan that fit best, the best first, and the `costs` of each."""

    poses: Poses
    costs: Lengths


class ScanLocator:
    """The search for scans on one `reference`, whose tables are computed once."""

    def __init__(self, reference: Surface) -> None:
        self.reference = reference
        self._table, self._grid = PairTable.of(reference), DistanceGrid.of(reference)

    def locate(self, points: Points, noise: float, known: Poses | None = None) -> RankedPoses:
        """Find the rigid motions that put `points` with about that `noise` on the reference.

        The points must be in random order, and centred. Any `known` poses compete with the rest.
        """
        rng, (oriented, rows) = np.random.default_rng(0), _estimate_normals(points)
        suggested = self._table.suggest_poses(oriented, np.arange(len(rows)), rng)
        found = self._refine(points, points, self._screen(suggested, points), noise, known)
        for search in range(1, _MAX_RETRIES + 1):
            best = found.poses.at(0)
            is_off = self._is_off(points, best, noise)
            if search > 1 and not is_off.any():
                break
            # A nearly symmetric part fits well in many poses, and only the points that are off
            # tell those apart.
            probes = _oversample_outliers(points, is_off)
            starts = self._variations(best, points, noise)
            if len(firsts := np.flatnonzero(is_off[rows])):
                suggested += self._table.suggest_poses(oriented, firsts, rng)
            if is_off.any():
                starts.append(self._screen(suggested, probes))
            again = self._refine(points, probes, Poses.concatenate(starts), noise, found.poses)
            has_gained = again.costs[0] < found.costs[0] - _MIN_OFF_POINTS / len(points)
            found = again
            if not has_gained:
                break
        return found

    def polish(self, points: Points, starts: Poses, noise: float, *, rescale: bool) -> RankedPoses:
        """Refine `starts` that are nearly right by ICP on many of the `points`, and rank them."""
        poses = self._icp(points, starts, _FINAL, noise, rescale)
        return _rank(poses, self._costs(points, poses, noise))

    def _screen(self, suggested: list[Poses], points: Points) -> Poses:
        """Keep the few poses of each `suggested` set that put the `points` nearest to the surface.

        The identity is kept too, since the scan may be in place already.
        """
        kept, probes = [], points[:_SCREENING_POINTS]
        for poses in suggested:
            misfits = np.log1p(self._grid(poses(probes)) / self._grid.step).mean(axis=1)
            kept.append(poses[np.argsort(misfits)[: max(_STAGES[0].poses // len(suggested), 1)]])
        return Poses.concatenate([Poses.of(IDENTITY), *kept])

    def _refine(
        self, points: Points, probes: Points, poses: Poses, noise: float, known: Poses | None = None
    ) -> RankedPoses:
        """Narrow `poses` down by rounds of ICP on the `probes`, and rank the rest on all `points`.

        Any `known` poses join that ranking as they are.
        """
        for stage, following in zip(_STAGES, (*_STAGES[1:], _FINAL), strict=True):
            own = probes[: stage.points]
            poses = self._icp(own, poses, stage, noise)
            costs = self._costs(own, poses, max(stage.last / 2, noise))
            poses = _distinct_poses(poses, costs, own, max(stage.last, 2 * noise), following.poses)
        found = self.polish(points, poses, noise, rescale=False)
        if known is None:
            return found
        poses = Poses.concatenate([found.poses, known])
        return _rank(poses, np.append(found.costs, self._costs(points, known, noise)))

    def _icp(
        self, points: Points, poses: Poses, stage: _IcpStage, noise: float, rescale: bool = False
    ) -> Poses:
        """Run one `stage` of ICP from all the `poses`, with a Cauchy loss that narrows each
        step.
        """
        widths = np.geomspace(max(stage.first, 2 * noise), max(stage.last, 2 * noise), stage.steps)
        schedule = map(cauchy_weighting, widths)
        return icp(points[: stage.points], poses, self.reference.closest, schedule, rescale=rescale)

    def _costs(self, points: Points, poses: Poses, noise: float) -> Lengths:
        """Return the mean Cauchy loss of the `points` under each of the `poses`."""
        distances = self.reference.tree.distances(poses(points))
        return np.log1p((distances / (2 * noise)) ** 2).mean(axis=1)

    def _is_off(self, points: Points, pose: Similarity, noise: float) -> PointMask:
        """Return which `points` are off the surface under a `pose`, apart from isolated strays."""
        offsets, faces = self.reference.tree.nearest(pose(points))
        allowed = OFF_SURFACE * noise + self.reference.tessellation.sags[faces]
        is_off = np.linalg.norm(offsets, axis=1) > allowed
        neighbours = KDTree(points).query(points[is_off], min(2 * _MIN_OFF_POINTS, len(points)))[1]
        is_off[is_off] = is_off[neighbours].sum(axis=1) >= _MIN_OFF_POINTS - 1
        return is_off

    def _variations(self, pose: Similarity, points: Points, noise: float) -> list[Poses]:
        """Return poses that are easily confused with this `pose`.

        They are its rotations by the reference's possible symmetries, and its shifts along and
        across the faces that the `points` lie on.
        """
        round_axes = self.reference.symmetry_axes(_ROUND_VARIANCE_RATIO)
        spins = Rotation.from_rotvec(np.multiply.outer(_SPINS, round_axes).reshape(-1, 3))
        turns = np.concatenate([Rotation.create_group("O").as_matrix(), spins.as_matrix()])
        rotated = Poses(pose.linear @ turns, pose.shift @ turns)

        normals = self.reference.normals_near(pose(points[: _STAGES[-1].points]))
        lengths = np.append(_SHIFTS, 4 * noise)
        shifts = np.multiply.outer([*lengths, *-lengths], np.linalg.eigh(normals.T @ normals)[1].T)
        shifts = pose.shift + shifts.reshape(-1, 3)
        return [rotated, Poses(np.tile(pose.linear, (len(shifts), 1, 1)), shifts)]


def roughness(points: Points) -> float:
    """Estimate the noise of some `points` from how far they lie from local planes."""
    variances = _local_axes(points, points[:2000])[0]
    return float(np.sqrt(np.quantile(variances[:, 0], 0.4).clip(min=0) * 1.4))


def _estimate_normals(points: Points) -> tuple[OrientedPoints, np.ndarray]:
    """Return those of the first `points` that lie on flat patches, with normals and indices."""
    sample = points[:_NORMAL_POINTS]
    variances, axes = _local_axes(sample, sample)
    ratios = _variance_ratios(variances)
    rows = np.flatnonzero(ratios <= max(np.quantile(ratios, 0.6), 0.02))
    return OrientedPoints(sample[rows], axes[rows, :, 0]), rows


def _local_axes(points: Points, centres: Points) -> tuple[np.ndarray, np.ndarray]:
    """Run PCA on the `points` nearest to each of the `centres`, and return the variances and axes.

    Points that lie closer together than their noise show a plane only in wide neighbourhoods. So
    the size of neighbourhood is the smallest that is usually flat, or else the flattest.
    """
    tree = KDTree(points)

    def around(some: Points, count: int) -> tuple[np.ndarray, np.ndarray]:
        near = points[tree.query(some, min(count, len(points)))[1]]
        near -= near.mean(axis=1, keepdims=True)
        return np.linalg.eigh(near.mT @ near / near.shape[1])

    def usual_ratio(count: int) -> float:
        ratios = _variance_ratios(around(centres[:300], count)[0])
        return max(float(np.quantile(ratios, 0.4)), _FLAT_VARIANCE_RATIO)

    return around(centres, min(_NORMAL_NEIGHBOURS, key=usual_ratio))


def _variance_ratios(variances: np.ndarray) -> Lengths:
    """Return each neighbourhood's smallest variance over its middle one, which is 0 on a plane."""
    return variances[:, 0] / variances[:, 1].clip(min=1e-300)


def _oversample_outliers(points: Points, is_off: PointMask) -> Points:
    """Return a sample of the `points` for ICP, of which a quarter are the outliers in `is_off`."""
    mixed = points[: _STAGES[-1].points].copy()
    if is_off.any():
        mixed[::4] = np.resize(points[is_off], mixed[::4].shape)
    return mixed


def _rank(poses: Poses, costs: Lengths) -> RankedPoses:
    """Sort `poses` by their `costs`, the lowest first."""
    order = np.argsort(costs, kind="stable")
    return RankedPoses(poses[order], costs[order])


def _distinct_poses(poses: Poses, costs: Lengths, points: Points, gap: float, count: int) -> Poses:
    """Return the `count` cheapest `poses` of which no two put the `points` within that `gap`."""
    placed = poses(points[:12])

    def is_similar(row: int) -> np.ndarray:
        return np.linalg.norm(placed - placed[row], axis=2).max(axis=1) <= gap

    return poses[best_distinct(costs, count, is_similar)]
