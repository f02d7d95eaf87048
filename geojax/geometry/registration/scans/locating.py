"""Finding where a scan lies on a reference surface, and which other poses fit nearly as well.

A partial scan has neither the reference's centroid nor its axes. So poses are guessed from pairs of
points, and many are refined at once by ICP, with ever fewer poses on ever more points. Lengths are
shares of the reference's radius of gyration.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.alignment import Poses, Similarity, icp_step
from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.scans.point_pairs import (
    DistanceGrid,
    Indices,
    Oriented,
    PairTable,
    suggested_poses,
)
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points


class _Stage(NamedTuple):
    """One round of ICP.

    Attributes:
        poses: How many poses enter it.
        points: How many points they are refined on.
        steps: How many steps they take.
        first: The noise that the first step assumes, unless the scan's own is more.
        last: That of the last step.
    """

    poses: int
    points: int
    steps: int
    first: float
    last: float


# These were chosen on simulated scans of printed parts and of fasteners.
_STAGES = (
    _Stage(480, 48, 6, 0.08, 0.01),
    _Stage(64, 256, 8, 0.02, 0.0),
    _Stage(10, 1500, 8, 0.004, 0.0),
)
_FINAL = _Stage(4, 8000, 6, 0.0, 0.0)
_SCREENING_POINTS = 32
_NORMAL_POINTS, _NORMAL_NEIGHBOURS = 8000, (16, 64, 256)
_FLAT = 0.08  # the variance across a flat neighbourhood, as a share of the least along it
_SEARCHES = 3  # the first, and further ones that are led by the points which are still off
_OFF = 5  # times the noise: a point that is farther from the surface is off it
_MIN_OFF = 4  # so many points that are off, and lie together, are worth another search
_SHIFTS = np.geomspace(0.01, 0.5, 8)  # from the best pose, which cross walls and slide along beams
_SPINS = np.linspace(0, 2 * np.pi, 72, endpoint=False)[1:]


class Located(NamedTuple):
    """The `poses` of a scan that fit best, the best first, and the `costs` of each."""

    poses: Poses
    costs: Lengths


class Locator:
    """Finds scans on one `reference`, for which it prepares the tables once."""

    def __init__(self, reference: Surface) -> None:
        self.reference = reference
        self._table, self._grid = PairTable.of(reference), DistanceGrid.of(reference)

    def locate(self, points: Points, noise: float, known: Poses | None = None) -> Located:
        """Find the rigid motions that lay some `points` with about that `noise` on the reference.

        The points must be in random order, and centred. Any `known` poses compete with the rest.
        """
        rng, (oriented, rows) = np.random.default_rng(0), _with_normals(points)
        suggested = suggested_poses(self._table, oriented, np.arange(len(rows)), rng)
        found = self._refined(points, points, self._screened(suggested, points), noise, known)
        for search in range(1, _SEARCHES + 1):
            best = found.poses.pick(0)
            is_off = self._is_off(points, best, noise)
            if search > 1 and not is_off.any():
                break
            # A nearly symmetric part fits well in many ways, and only these few points tell which.
            probes, starts = _mixed(points, is_off), list(self._variations(best, points, noise))
            if is_off[rows].any():
                suggested += suggested_poses(
                    self._table, oriented, np.flatnonzero(is_off[rows]), rng
                )
            starts += [self._screened(suggested, probes)] * bool(is_off.any())
            again = self._refined(points, probes, Poses.joined(starts), noise, found.poses)
            has_gained = again.costs[0] < found.costs[0] - _MIN_OFF / len(points)
            found = again
            if not has_gained:
                break
        return found

    def polished(
        self, points: Points, starts: Poses, noise: float, *, rescale: bool = False
    ) -> Located:
        """Refine some `starts` that are nearly right, on many of the `points`."""
        poses = self._icp(points, starts, _FINAL, noise, rescale)
        return _ranked(poses, self._costs(points, poses, noise))

    def _screened(self, suggested: list[Poses], points: Points) -> Poses:
        """Return those of each pair's `suggested` poses that leave the first `points` nearest."""
        kept, probes = [], points[:_SCREENING_POINTS]
        for poses in suggested:
            misfits = np.log1p(self._grid(poses(probes)) / self._grid.step).mean(axis=1)
            kept.append(poses[np.argsort(misfits)[: max(_STAGES[0].poses // len(suggested), 1)]])
        return Poses.joined([Poses(np.eye(3)[None], np.zeros((1, 3))), *kept])

    def _refined(
        self, points: Points, probes: Points, poses: Poses, noise: float, known: Poses | None = None
    ) -> Located:
        """Take the `poses` through the stages on the `probes`; rank the best on all `points`."""
        for stage, following in zip(_STAGES, (*_STAGES[1:], _FINAL), strict=True):
            own = probes[: stage.points]
            poses = self._icp(own, poses, stage, noise)
            ranked = _ranked(poses, self._costs(own, poses, max(stage.last / 2, noise))).poses
            poses = _distinct(ranked, own, max(stage.last, 2 * noise), following.poses)
        found = self.polished(points, poses, noise)
        if known is None:
            return found
        poses = Poses.joined([found.poses, known])
        return _ranked(poses, np.append(found.costs, self._costs(points, known, noise)))

    def _icp(
        self, points: Points, poses: Poses, stage: _Stage, noise: float, rescale: bool = False
    ) -> Poses:
        widths = np.geomspace(max(stage.first, 2 * noise), max(stage.last, 2 * noise), stage.steps)
        for width in widths:
            poses = icp_step(
                points[: stage.points],
                poses,
                self.reference,
                lambda residuals, _, width=width: 1 / (width**2 + residuals**2),  # type: ignore[misc]
                rescale,
            )[0]
        return poses

    def _costs(self, points: Points, poses: Poses, noise: float) -> Lengths:
        """Return the mean Cauchy loss of the `points` under each of the `poses`."""
        distances = self.reference.tree.distances(poses(points).reshape(-1, 3))
        return np.log1p((distances.reshape(len(poses), -1) / (2 * noise)) ** 2).mean(axis=1)

    def _is_off(
        self, points: Points, pose: Similarity, noise: float
    ) -> Bool[np.ndarray, " points"]:
        """Return which `points` are off the surface together with others, as no stray point is."""
        offsets, faces = self.reference.tree.nearest(pose(points))
        allowed = _OFF * noise + self.reference.tessellation.sags[faces]
        is_off = np.linalg.norm(offsets, axis=1) > allowed
        neighbours = KDTree(points).query(points[is_off], min(2 * _MIN_OFF, len(points)))[1]
        is_off[is_off] = is_off[neighbours].sum(axis=1) >= _MIN_OFF - 1
        return is_off

    def _variations(self, pose: Similarity, points: Points, noise: float) -> Iterator[Poses]:
        """Yield poses that the reference's near symmetries and walls make like this `pose`."""
        variances = self.reference.variances
        round_axes = np.eye(3)[[2, 0]][variances[:2] > 0.7 * variances[1:]]
        spins = Rotation.from_rotvec(np.multiply.outer(_SPINS, round_axes).reshape(-1, 3))
        turns = np.concatenate([Rotation.create_group("O").as_matrix(), spins.as_matrix()])
        yield Poses(pose.linear @ turns, pose.shift @ turns)

        faces = self.reference.tree.nearest(pose(points[: _STAGES[-1].points]))[1]
        normals = self.reference.tessellation.normals[faces]
        lengths = np.append(_SHIFTS, 4 * noise)
        shifts = np.multiply.outer([*lengths, *-lengths], np.linalg.eigh(normals.T @ normals)[1].T)
        shifts = pose.shift + shifts.reshape(-1, 3)
        yield Poses(np.tile(pose.linear, (len(shifts), 1, 1)), shifts)


def roughness(points: Points) -> float:
    """Estimate the noise of some `points` from how far they lie from local planes."""
    variances = _local_axes(points, points[:2000])[0]
    return float(np.sqrt(np.quantile(variances[:, 0], 0.4).clip(min=0) * 1.4))


def _with_normals(points: Points) -> tuple[Oriented, Indices]:
    """Return those of the first `points` that lie on flat ground, and their indices."""
    sample = points[:_NORMAL_POINTS]
    variances, axes = _local_axes(sample, sample)
    bends = _bends(variances)
    rows = np.flatnonzero(bends <= max(np.quantile(bends, 0.6), 0.02))
    return Oriented(sample[rows], axes[rows, :, 0]), rows


def _local_axes(points: Points, centres: Points) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances and principal axes of the `points` around each of the `centres`.

    Points that lie closer together than their noise show a plane only in wide neighbourhoods. So
    these are the narrowest that are flat, or else the flattest.
    """
    tree = KDTree(points)

    def around(some: Points, count: int) -> tuple[np.ndarray, np.ndarray]:
        near = points[tree.query(some, min(count, len(points)))[1]]
        near -= near.mean(axis=1, keepdims=True)
        return np.linalg.eigh(near.mT @ near / near.shape[1])

    def bend(count: int) -> float:
        return max(float(np.quantile(_bends(around(centres[:300], count)[0]), 0.4)), _FLAT)

    return around(centres, min(_NORMAL_NEIGHBOURS, key=bend))


def _bends(variances: np.ndarray) -> Lengths:
    return variances[:, 0] / variances[:, 1].clip(min=1e-300)


def _mixed(points: Points, is_off: Bool[np.ndarray, " points"]) -> Points:
    """Return some of the `points`, of which every fourth is one that `is_off`, if any is."""
    mixed = points[: _STAGES[-1].points].copy()
    if is_off.any():
        mixed[::4] = np.resize(points[is_off], mixed[::4].shape)
    return mixed


def _ranked(poses: Poses, costs: Lengths) -> Located:
    order = np.argsort(costs, kind="stable")
    return Located(poses[order], costs[order])


def _distinct(poses: Poses, points: Points, apart: float, count: int) -> Poses:
    """Return the first `count` of the `poses` that put some of the `points` that far `apart`."""
    placed, is_open, kept = poses(points[:12]), np.ones(len(poses), bool), list[int]()
    while is_open.any() and len(kept) < count:
        kept.append(int(is_open.argmax()))
        is_open &= np.linalg.norm(placed - placed[kept[-1]], axis=2).max(axis=1) > apart
    return poses[np.array(kept)]
