"""Deciding whether two surfaces are the same shape up to a similarity transform, or nearly so.

Candidate rotations are refined by iterative closest points (ICP), and each fit is tested against
what rounding and sag explain. A face's sag (sagitta, or chordal deviation) is how far it may lie
from the curved surface that it approximates.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from geojax.geometry.registration.alignment import (
    Matrices,
    Similarity,
    coarse_fit,
    initial_rotations,
    robust_fit,
)
from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.deviation import (
    Deviation,
    deviation,
    knots_agree,
    largest_distance,
)
from geojax.geometry.registration.inscribed import as_tessellation
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

# Lengths are shares of the radius of gyration.

# The widths along the principal axes may differ by the sum of these two and the sag.
_RELATIVE_WIDTH_TOLERANCE = 0.05
_ABSOLUTE_WIDTH_TOLERANCE = 2e-3

# Surfaces are near if this share of each is within the inlier distance, which grows with the sag.
_MIN_INLIER_SHARE = 0.9
_INLIER_DISTANCE = 0.01
_INLIER_DISTANCE_PER_SAG = 3
_MAX_INLIER_DISTANCE = 0.04

_MAX_INITIAL_DISTANCE = 0.2  # a rotation that leaves its points this far off is not tried
_MAX_LOG_SCALE = 0.05  # up to this, a fit without scaling is tried too
_COARSE_ANGLES = 72  # about an axis of symmetry, at first
_FINE_ANGLES = 720  # after a fit has failed
_SCREENING_POINTS = 12  # on which the initial rotations are ranked
_SCREENING_BATCHES = 4
_QUICK_POINTS = 256  # on which a fit is tested before it is tested in full
_WORST_POINTS = 4  # kept from each surface after a fit has failed
_ATTEMPTS = 6  # fits without a reflection, and again with one
_REQUIRED_ERROR_RATIO = 0.7  # the next rotation must bring the worst distance down to this share
_SHORTLIST_SIZE = 24  # screening halves the rotations, but not below this many
_SHORTLIST_SLACK = 0.005  # the extra distance that is allowed when there are no more than that


class Match(NamedTuple):
    """How well one surface fits on another.

    Attributes:
        same: Whether tessellation and rounding explain every difference.
        exact: Whether rounding alone does.
        scale: The second's size over the first's. It is 1 if they fit without scaling.
        mirrored: Whether the fit needs a reflection.
        residual: The root mean square distance, as a share of `radius`.
        deviation: The largest distance, in the first's units.
        radius: The first's radius of gyration, in its units.
        fit: The transform from the second's frame to the first's: its linear part, over its shift.
    """

    same: bool
    exact: bool
    scale: float
    mirrored: bool
    residual: float
    deviation: float
    radius: float
    fit: list[list[float]]


IDENTICAL = Match(True, True, 1.0, False, 0.0, 0.0, 1.0, np.eye(4, 3).tolist())


class _Trial(NamedTuple):
    """A fit, and the deviations of the moved surface and of the fixed one under it."""

    fit: Similarity
    sides: tuple[Deviation, Deviation]
    same: bool

    @property
    def largest(self) -> float:
        """The largest distance that was measured, on either side."""
        return max(float(side.distances.max()) for side in self.sides)


class _Outlier(NamedTuple):
    """A point of the moved surface (side 0) or of the fixed one, which a fit left this far off."""

    distance: float
    side: int
    point: Points


def match(fixed: Surface, moved: Surface, tolerance: float = 1.0) -> Match | None:
    """Find the best fit of one surface on another, by rotation, reflection, shift and scale.

    A symmetric shape fits its mirror image too, and is then not called mirrored.

    Args:
        fixed: The first surface.
        moved: The second, which is laid on the first.
        tolerance: A factor on every distance that is allowed.

    Returns:
        The match, or None if a tenth of either surface lies well off the other.
    """
    trial = _best_trial(fixed, moved, tolerance)
    return None if trial is None else _result(fixed, moved, trial)


def _best_trial(fixed: Surface, moved: Surface, tolerance: float) -> _Trial | None:
    sag = sum(s.tessellation.sags[s.samples.faces].mean() for s in (fixed, moved))
    widths = np.sqrt([fixed.variances, moved.variances])
    if np.any(
        np.ptp(widths, axis=0)
        > tolerance * (_RELATIVE_WIDTH_TOLERANCE * widths[0] + _ABSOLUTE_WIDTH_TOLERANCE + sag)
    ):
        return None
    near = tolerance * min(_INLIER_DISTANCE + _INLIER_DISTANCE_PER_SAG * sag, _MAX_INLIER_DISTANCE)
    trials: list[_Trial] = []
    for trial in _trials(fixed, moved, near, tolerance):
        if trial.same:
            return trial
        trials += [trial] if _is_near(trial, near) else []
    if not trials:
        return None
    best = min(trials, key=lambda trial: trial.largest * (2 if trial.fit.mirrors else 1))
    return _full_trial(fixed, moved, best.fit, tolerance, True)


def _trials(fixed: Surface, moved: Surface, near: float, tolerance: float) -> Iterator[_Trial]:
    """Yield a tested fit from one initial rotation after another, with reflections last.

    A nearly symmetric part fits almost as well in many ways. So after a fit that fails, only those
    rotations are tried that bring its worst points nearer.
    """
    worst: list[_Outlier] = []
    candidates = cache(partial(initial_rotations, moved, fixed))
    for mirrored in (False, True):
        tried = np.empty((0, 3, 3))
        for _ in range(_ATTEMPTS):
            rotations = candidates(_FINE_ANGLES if worst else _COARSE_ANGLES)
            rotations = rotations[(np.linalg.det(rotations) < 0) == mirrored]
            rotations = rotations[
                ~(np.abs(rotations[:, None] - tried).max(axis=(2, 3)) < 0.02).any(axis=1)
            ]
            if (start := _best_rotation(fixed, moved, rotations, worst)) is None:
                break
            tried = np.concatenate([tried, start[None]])
            trial = _fit_from(fixed, moved, Similarity(start, np.zeros(3)), near, tolerance)
            yield trial
            worst = _worst_points(trial) + worst


def _best_rotation(
    fixed: Surface, moved: Surface, rotations: Matrices, worst: list[_Outlier]
) -> np.ndarray | None:
    """Of the rotations that bring the worst points nearer, the one that fits best, or None.

    Each batch of points that is measured rules out the worse half of them.
    """
    # An initial rotation is not yet a fit, so a short list is judged leniently.
    slack = _SHORTLIST_SLACK if len(rotations) <= _SHORTLIST_SIZE else 0
    probes = [(m.side, m.point, _REQUIRED_ERROR_RATIO * worst[0].distance + slack) for m in worst]
    probes += [
        (0, points, _MAX_INITIAL_DISTANCE)
        for points in np.array_split(
            moved.probe_points(_SCREENING_POINTS).points, _SCREENING_BATCHES
        )
    ]
    misfits = np.zeros(len(rotations))
    for side, points, limit in probes:
        other, applied = (moved, rotations.mT) if side else (fixed, rotations)
        squares = other.tree.distances((points @ applied).reshape(-1, 3)) ** 2
        squares = squares.reshape(len(rotations), len(points))
        misfits = misfits + squares.sum(axis=1)
        kept = np.flatnonzero(squares.mean(axis=1) < limit**2)
        kept = kept[np.argsort(misfits[kept], kind="stable")][
            : max(_SHORTLIST_SIZE, len(kept) // 2)
        ]
        rotations, misfits = rotations[kept], misfits[kept]
    return rotations[0] if len(rotations) else None


def _worst_points(trial: _Trial) -> list[_Outlier]:
    """The points that differ most, worst first. If none is unexplained, the farthest ones."""
    found = [
        _Outlier(float(side.distances[row]), number, side.points[row, None])
        for number, side in enumerate(trial.sides)
        for row in np.lexsort((side.distances, side.unexplained))[-_WORST_POINTS:]
        if side.unexplained[row] or not any(s.unexplained.any() for s in trial.sides)
    ]
    return sorted(found, key=lambda outlier: -outlier.distance)


def _fit_from(
    fixed: Surface, moved: Surface, start: Similarity, near: float, tolerance: float
) -> _Trial:
    """Run ICP from `start`. A fit without scaling is preferred, unless scaling makes it exact."""
    coarse = coarse_fit(moved, fixed, start)
    quick = _quick_trial(fixed, moved, coarse, tolerance)
    if not _is_near(quick, 2 * near):
        return quick
    scaled = _full_trial(fixed, moved, robust_fit(moved, fixed, coarse, rescale=True), tolerance)
    scale = _scale(fixed, moved, scaled.fit)
    if abs(np.log(scale)) > _MAX_LOG_SCALE:
        return scaled
    reach = np.linalg.norm(fixed.vertices, axis=1).max()
    differs = abs(scale - 1) * reach > tolerance * _rounding(fixed, moved)
    if differs and _is_exact(fixed, moved, scaled):
        return scaled
    unscaled = Similarity(scaled.fit.linear * scale, scaled.fit.shift)
    rigid = _full_trial(fixed, moved, robust_fit(moved, fixed, unscaled, rescale=False), tolerance)
    if not rigid.same and (inscribed := _cad_trial(fixed, moved, rigid, near, tolerance)):
        return inscribed
    if not differs and not rigid.same:
        return scaled._replace(fit=unscaled)
    return rigid if rigid.same or (not scaled.same and _is_near(rigid, near)) else scaled


def _cad_trial(
    fixed: Surface, moved: Surface, trial: _Trial, near: float, tolerance: float
) -> _Trial | None:
    """A trial that shows one surface to be a tessellation of the other, if that is from CAD."""
    if not _is_near(trial, near):
        return None
    if fixed.solids and (found := as_tessellation(moved, fixed, trial.fit, tolerance)):
        return _Trial(*found, True)
    if moved.solids and (found := as_tessellation(fixed, moved, trial.fit.inverse(), tolerance)):
        return _Trial(found[0].inverse(), found[1][::-1], True)
    return None


def _quick_trial(fixed: Surface, moved: Surface, fit: Similarity, tolerance: float) -> _Trial:
    """Test a fit on a sample of points, which can never show that the surfaces are the same."""
    there = deviation(moved, fixed, fit, tolerance, _QUICK_POINTS)
    return _Trial(
        fit, (there, deviation(fixed, moved, fit.inverse(), tolerance, _QUICK_POINTS)), False
    )


def _full_trial(
    fixed: Surface, moved: Surface, fit: Similarity, tolerance: float, in_full: bool = False
) -> _Trial:
    """Test a fit everywhere. Unless `in_full`, stop at a sample that already differs."""
    if not in_full:
        quick = _quick_trial(fixed, moved, fit, tolerance)
        if any(side.unexplained.any() for side in quick.sides):
            return quick
    ways = (moved, fixed, fit, tolerance), (fixed, moved, fit.inverse(), tolerance)
    trial = _Trial(fit, (deviation(*ways[0]), deviation(*ways[1])), False)
    if any(side.unexplained.any() for side in trial.sides):
        return trial
    exact = trial.largest <= _rounding(fixed, moved)
    return trial._replace(same=exact or all(knots_agree(*way) for way in ways))


def _area_sample_distances(trial: _Trial) -> list[Lengths]:
    return [side.distances[:_QUICK_POINTS] for side in trial.sides]


def _is_near(trial: _Trial, near: float) -> bool:
    return all(
        np.mean(distances <= near) >= _MIN_INLIER_SHARE
        for distances in _area_sample_distances(trial)
    )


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
        float(np.sqrt(np.mean(np.square(_area_sample_distances(trial))))),
        largest * fixed.radius,
        fixed.radius,
        np.vstack(trial.fit).tolist(),
    )
