"""Whether two surfaces are one, up to a similarity, or nearly so."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geojax.geometry.registration.alignment import Matrices, Similarity, polish, settle, starts
from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.deviation import (
    Deviation,
    deviation,
    knots_agree,
    largest_distance,
)
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

# Lengths are shares of the radius of gyration.
_WIDTH, _FLAT = 0.05, 2e-3  # how far the widths along the principal axes may differ
_NEAR_SHARE, _NEAR, _NEAR_PER_SAG, _NEAREST_LIMIT = 0.9, 0.01, 3, 0.04
_FAR = 0.2  # a start that leaves its points this far off is not tried
_SAME_SIZE = 0.05
_SPINS, _FINE_SPINS = 72, 720
_START_POINTS, _BATCHES, _QUICK_POINTS, _WORST_POINTS = 12, 4, 256, 4
_ATTEMPTS, _GAIN = 6, 0.7
_FEW_STARTS, _START_ERROR = 24, 0.005


class Match(NamedTuple):
    """How one surface lies on another.

    They are the `same` if the meshing explains every difference, and `exact` if rounding alone
    does. `scale` is the second's size over the first's, and is 1 if they fit without scaling.
    `residual` is the root mean square distance as a share of the first's `radius` of gyration,
    and `deviation` the largest distance in the first's units.
    """

    same: bool
    exact: bool
    scale: float
    mirrored: bool
    residual: float
    deviation: float
    radius: float


IDENTICAL = Match(True, True, 1.0, False, 0.0, 0.0, 1.0)


class _Trial(NamedTuple):
    """A fit, and the deviations of the moved surface and of the fixed one under it."""

    fit: Similarity
    sides: tuple[Deviation, Deviation]
    same: bool

    @property
    def largest(self) -> float:
        return max(float(side.distances.max()) for side in self.sides)


class _Miss(NamedTuple):
    """A point of the moved surface (side 0) or of the fixed one, which a fit left this far off."""

    distance: float
    side: int
    point: Points


def match(fixed: Surface, moved: Surface, tolerance: float = 1.0) -> Match | None:
    """The best fit of `moved` on `fixed`, or None if a tenth of either lies well off the other.

    A symmetric shape fits its mirror image too, and is then not called mirrored. `tolerance`
    multiplies every distance that is allowed.
    """
    sag = sum(s.tessellation.sags[s.samples.faces].mean() for s in (fixed, moved))
    widths = np.sqrt([fixed.variances, moved.variances])
    if np.any(np.ptp(widths, axis=0) > tolerance * (_WIDTH * widths[0] + _FLAT + sag)):
        return None
    near = tolerance * min(_NEAR + _NEAR_PER_SAG * sag, _NEAREST_LIMIT)
    trials: list[_Trial] = []
    for trial in _trials(fixed, moved, near, tolerance):
        if trial.same:
            return _result(fixed, moved, trial)
        trials += [trial] if _is_near(trial, near) else []
    if not trials:
        return None
    best = min(trials, key=lambda trial: trial.largest * (2 if trial.fit.mirrors else 1))
    return _result(fixed, moved, _tested(fixed, moved, best.fit, tolerance, True))


def _trials(fixed: Surface, moved: Surface, near: float, tolerance: float) -> Iterator[_Trial]:
    """One start after another, and reflections last.

    A nearly symmetric part fits almost as well in many ways. So after a fit that fails, only
    those starts are tried that bring its worst points nearer.
    """
    worst: list[_Miss] = []
    for mirrored in (False, True):
        tried = np.empty((0, 3, 3))
        for _ in range(_ATTEMPTS):
            turns = starts(moved, fixed, _FINE_SPINS if worst else _SPINS)
            turns = turns[(np.linalg.det(turns) < 0) == mirrored]
            turns = turns[~(np.abs(turns[:, None] - tried).max(axis=(2, 3)) < 0.02).any(axis=1)]
            if (start := _best_start(fixed, moved, turns, worst)) is None:
                break
            tried = np.concatenate([tried, start[None]])
            trial = _from_start(fixed, moved, Similarity(start, np.zeros(3)), near, tolerance)
            yield trial
            worst = _worst_points(trial) + worst


def _best_start(
    fixed: Surface, moved: Surface, turns: Matrices, worst: list[_Miss]
) -> np.ndarray | None:
    """Of the turns that bring the worst points nearer, the one that fits best, if any does well.

    Each point that is measured rules out the worse part of them.
    """
    # A start is not yet a fit, so a few get the benefit of the doubt.
    slack = _START_ERROR if len(turns) <= _FEW_STARTS else 0
    probes = [(m.side, m.point, _GAIN * worst[0].distance + slack) for m in worst]
    probes += [
        (0, points, _FAR) for points in np.split(moved.spots(_START_POINTS).points, _BATCHES)
    ]
    misfits = np.zeros(len(turns))
    for side, points, limit in probes:
        other, applied = (moved, turns.mT) if side else (fixed, turns)
        squares = other.tree.distances((points @ applied).reshape(-1, 3)) ** 2
        squares = squares.reshape(len(turns), len(points))
        misfits = misfits + squares.sum(axis=1)
        kept = np.flatnonzero(squares.mean(axis=1) < limit**2)
        kept = kept[np.argsort(misfits[kept], kind="stable")][: max(_FEW_STARTS, len(kept) // 2)]
        turns, misfits = turns[kept], misfits[kept]
    return turns[0] if len(turns) else None


def _worst_points(trial: _Trial) -> list[_Miss]:
    """The worst first. If only the knots disagree, they are the points that are farthest off."""
    found = [
        _Miss(float(side.distances[row]), number, side.points[row, None])
        for number, side in enumerate(trial.sides)
        for row in np.lexsort((side.distances, side.unexplained))[-_WORST_POINTS:]
        if side.unexplained[row] or not any(s.unexplained.any() for s in trial.sides)
    ]
    return sorted(found, key=lambda miss: -miss.distance)


def _from_start(
    fixed: Surface, moved: Surface, start: Similarity, near: float, tolerance: float
) -> _Trial:
    """At their true sizes if they fit so, unless scaling makes the fit exact."""
    rough = settle(moved, fixed, start)
    quick = _sampled(fixed, moved, rough, tolerance)
    if not _is_near(quick, 2 * near):
        return quick
    scaled = _tested(fixed, moved, polish(moved, fixed, rough, rescale=True), tolerance)
    scale = _scale(fixed, moved, scaled.fit)
    if abs(np.log(scale)) > _SAME_SIZE:
        return scaled
    reach = np.linalg.norm(fixed.vertices, axis=1).max()
    differs = abs(scale - 1) * reach > tolerance * _rounding(fixed, moved)
    if differs and _is_exact(fixed, moved, scaled):
        return scaled
    unscaled = Similarity(scaled.fit.linear * scale, scaled.fit.shift)
    true = _tested(fixed, moved, polish(moved, fixed, unscaled, rescale=False), tolerance)
    if not differs and not true.same:
        return scaled._replace(fit=unscaled)
    return true if true.same or (not scaled.same and _is_near(true, near)) else scaled


def _sampled(fixed: Surface, moved: Surface, fit: Similarity, tolerance: float) -> _Trial:
    there = deviation(moved, fixed, fit, tolerance, _QUICK_POINTS)
    return _Trial(
        fit, (there, deviation(fixed, moved, fit.inverse(), tolerance, _QUICK_POINTS)), False
    )


def _tested(
    fixed: Surface, moved: Surface, fit: Similarity, tolerance: float, in_full: bool = False
) -> _Trial:
    """Unless it is wanted `in_full`, the test stops at a sample that already differs."""
    if not in_full:
        quick = _sampled(fixed, moved, fit, tolerance)
        if any(side.unexplained.any() for side in quick.sides):
            return quick
    ways = (moved, fixed, fit, tolerance), (fixed, moved, fit.inverse(), tolerance)
    trial = _Trial(fit, (deviation(*ways[0]), deviation(*ways[1])), False)
    if any(side.unexplained.any() for side in trial.sides):
        return trial
    exact = trial.largest <= _rounding(fixed, moved)
    return trial._replace(same=exact or all(knots_agree(*way) for way in ways))


def _by_area(trial: _Trial) -> list[Lengths]:
    return [side.distances[:_QUICK_POINTS] for side in trial.sides]


def _is_near(trial: _Trial, near: float) -> bool:
    return all(np.mean(distances <= near) >= _NEAR_SHARE for distances in _by_area(trial))


def _rounding(fixed: Surface, moved: Surface) -> float:
    return fixed.rounding + moved.rounding


def _is_exact(fixed: Surface, moved: Surface, trial: _Trial) -> bool:
    return trial.same and trial.largest <= _rounding(fixed, moved)


def _scale(fixed: Surface, moved: Surface, fit: Similarity) -> float:
    return round(moved.radius / fixed.radius / fit.factor, 12)


def _result(fixed: Surface, moved: Surface, trial: _Trial) -> Match:
    largest = trial.largest
    if not trial.same:  # the middle of a hole is no vertex, and may be no sample
        own, other = (
            side.points[np.argsort(side.distances)[-_WORST_POINTS:]] for side in trial.sides
        )
        fit, back = trial.fit, trial.fit.inverse()
        there = largest_distance(moved, fixed, fit, np.vstack([own, back(other)]))
        largest = max(there, largest_distance(fixed, moved, back, np.vstack([other, fit(own)])))
    return Match(
        trial.same,
        _is_exact(fixed, moved, trial),
        _scale(fixed, moved, trial.fit),
        trial.fit.mirrors,
        float(np.sqrt(np.mean(np.square(_by_area(trial))))),
        largest * fixed.radius,
        fixed.radius,
    )
