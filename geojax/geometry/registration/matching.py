"""Deciding whether two surfaces are the same shape up to a similarity transform, or nearly so.

Candidate rotations are refined by iterative closest points (ICP), and each fit is tested against
what rounding and sag explain. A face's sag (sagitta, or chordal deviation) is how far it may lie
from the curved surface that it approximates.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from geojax.geometry.registration.alignment import coarse_fit, initial_rotations, robust_fit
from geojax.geometry.registration.cad_matching import match_to_cad
from geojax.geometry.registration.deviation import (
    one_sided_distances,
)
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.symmetries import Symmetries
from geojax.geometry.registration.transforms import Matrices, Similarity
from geojax.geometry.registration.trials import QUICK_POINTS, Trial, full_trial, measure_trial
from geojax.mesh.records import Points

# These were set by judgement while the test was developed, on the FreeCAD library and on the
# printed parts of the Original Prusa i3. Lengths are shares of the radius of gyration.

# The widths along the principal axes may differ by the sum of the sag and these two.
_RELATIVE_WIDTH_TOLERANCE = 0.05  # a share of the width itself
_ABSOLUTE_WIDTH_TOLERANCE = 2e-3  # a length

_INLIER_DISTANCE = 0.01  # surfaces without sag are near if most of each is within this distance
_INLIER_DISTANCE_PER_SAG = 3  # it grows by this many times their mean sag
_MAX_INLIER_DISTANCE = 0.04  # and it never grows beyond this
_SAMPLING_ERROR = 0.04  # two standard errors of the share of the samples that is that near

_MAX_INITIAL_DISTANCE = 0.2  # a rotation that leaves its points this far off is not tried
_MAX_LOG_SCALE = 0.05  # up to this logarithm of the scale, a fit without scaling is tried too
_COARSE_ANGLES = 72  # the number of starts about an axis of symmetry, at first
_FINE_ANGLES = 720  # that number after a fit has failed
_SCREENING_POINTS = 12  # the area samples, and the face centres, on which rotations are ranked
_SCREENING_BATCHES = 4  # the number of batches that those points are measured in
_WORST_POINTS = 4  # the number of points that are kept from each surface after a fit has failed
_ATTEMPTS = 6  # the most fits that are tried without a reflection, and again with one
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
        fit: The transform from the second's frame to the first's: three rows of its matrix, and
            then its shift.
    """

    same: bool
    exact: bool
    scale: float
    mirrored: bool
    residual: float
    deviation: float
    radius: float
    fit: list[list[float]]


# The match of a surface with an exact copy of itself.
IDENTICAL = Match(True, True, 1.0, False, 0.0, 0.0, 1.0, np.eye(4, 3).tolist())


class _Outlier(NamedTuple):
    """A `point` that a fit left far off, on the moved surface (`side` 0) or the fixed one (1)."""

    distance: float
    side: int
    point: Points


def match(fixed: Surface, moved: Surface, tolerance: float = 1.0) -> Match | None:
    """Find the best fit of one surface on another, by rotation, reflection, shift and scale.

    A symmetric shape fits its mirror image too, and is then not called mirrored.

    Args:
        fixed: The first surface.
        moved: The second, which is moved onto the first.
        tolerance: A factor on every distance that is allowed.

    Returns:
        The match, or None if a tenth of either surface lies well off the other.
    """
    trial = _best_trial(fixed, moved, tolerance)
    return None if trial is None else _summarise(fixed, moved, trial)


def _best_trial(fixed: Surface, moved: Surface, tolerance: float) -> Trial | None:
    """Search for an alignment under which two surfaces coincide, or else return the closest one.

    Return None if there is neither, or if their widths along the principal axes already differ.
    """
    sag = sum(s.tessellation.sags[s.samples.faces].mean() for s in (fixed, moved))
    widths = np.sqrt([fixed.variances, moved.variances])
    allowed = tolerance * (_RELATIVE_WIDTH_TOLERANCE * widths[0] + _ABSOLUTE_WIDTH_TOLERANCE + sag)
    if np.any(np.ptp(widths, axis=0) > allowed):
        return None
    near = tolerance * min(_INLIER_DISTANCE + _INLIER_DISTANCE_PER_SAG * sag, _MAX_INLIER_DISTANCE)
    trials: list[Trial] = []
    for trial in _generate_trials(fixed, moved, near, tolerance):
        if trial.same:
            return trial
        trials += [trial] if trial.is_near(near, _SAMPLING_ERROR) else []
    close = [trial for trial in trials if trial.is_near(near)]
    if trials and not close:
        # A robust fit puts all of a change on one side. Least squares shares it, and may be near.
        centred = coarse_fit(moved, fixed, trials[0].fit)
        trial = measure_trial(fixed, moved, centred, tolerance, QUICK_POINTS)
        close = [trial] * trial.is_near(near)
    if not close:
        return None
    best = min(close, key=lambda trial: trial.largest * (2 if trial.fit.mirrors else 1))
    return full_trial(fixed, moved, best.fit, tolerance, stop_early=False)


def _generate_trials(
    fixed: Surface, moved: Surface, near: float, tolerance: float
) -> Iterator[Trial]:
    """Align two surfaces from one initial rotation after another, and yield each with its errors.

    A nearly symmetric part fits almost as well in many ways. So after a fit that fails, only those
    rotations are tried that bring its worst points nearer, and that no symmetry of `fixed` makes
    equal to one that was tried.
    """
    worst: list[_Outlier] = []
    candidates = cache(partial(initial_rotations, moved, fixed))
    symmetries, tried = cache(partial(Symmetries.of, fixed)), np.empty((0, 3, 3))
    for mirrored in (False, True):
        for _ in range(_ATTEMPTS):
            rotations = candidates(_FINE_ANGLES if worst else _COARSE_ANGLES)
            rotations = rotations[(np.linalg.det(rotations) < 0) == mirrored]
            if len(tried):
                rotations = rotations[~symmetries().equates(rotations, tried).any(axis=1)]
            if (start := _best_rotation(fixed, moved, rotations, worst)) is None:
                break
            tried = np.concatenate([tried, start[None]])
            trial = _fit_from(fixed, moved, Similarity(start, np.zeros(3)), near, tolerance)
            yield trial
            worst = _worst_points(trial) + worst


def _best_rotation(
    fixed: Surface, moved: Surface, rotations: Matrices, worst: list[_Outlier]
) -> np.ndarray | None:
    """Choose the next initial rotation for ICP, or return None if no rotation is promising.

    A rotation must reduce the errors of the `worst` points, which earlier fits left far off.

    Each batch of points that is measured rules out the worse half of the rotations.
    """
    # An initial rotation is not yet a fit, so a short list is judged leniently.
    slack = _SHORTLIST_SLACK if len(rotations) <= _SHORTLIST_SIZE else 0
    probes = [(m.side, m.point, _REQUIRED_ERROR_RATIO * worst[0].distance + slack) for m in worst]
    batches = np.array_split(moved.probe_points(_SCREENING_POINTS).points, _SCREENING_BATCHES)
    probes += [(0, points, _MAX_INITIAL_DISTANCE) for points in batches]
    misfits = np.zeros(len(rotations))
    for side, points, limit in probes:
        other, applied = (moved, rotations.mT) if side else (fixed, rotations)
        squares = other.tree.distances(points @ applied) ** 2
        misfits = misfits + squares.sum(axis=1)
        kept = np.flatnonzero(squares.mean(axis=1) < limit**2)
        count = max(_SHORTLIST_SIZE, len(kept) // 2)
        kept = kept[np.argsort(misfits[kept], kind="stable")[:count]]
        rotations, misfits = rotations[kept], misfits[kept]
    return rotations[0] if len(rotations) else None


def _worst_points(trial: Trial) -> list[_Outlier]:
    """Return the few points that an alignment leaves farthest from the other surface, worst first.

    If some points are off by more than rounding and tessellation explain, only those count.
    """
    found = [
        _Outlier(float(side.distances[row]), number, side.points[row, None])
        for number, side in enumerate(trial.sides)
        for row in np.lexsort((side.distances, side.unexplained))[-_WORST_POINTS:]
        if side.unexplained[row] or not trial.has_unexplained
    ]
    return sorted(found, key=lambda outlier: -outlier.distance)


def _fit_from(
    fixed: Surface, moved: Surface, start: Similarity, near: float, tolerance: float
) -> Trial:
    """Run ICP from `start` and test the fit, which is scaled only if that is clearly better.

    `near` is the inlier distance. A fit that is far from that is not refined.
    """
    coarse = coarse_fit(moved, fixed, start)
    quick = measure_trial(fixed, moved, coarse, tolerance, QUICK_POINTS)
    if not quick.is_near(2 * near):
        return quick
    scaled = full_trial(fixed, moved, robust_fit(moved, fixed, coarse, rescale=True), tolerance)
    scale = _size_ratio(fixed, moved, scaled.fit)
    if abs(np.log(scale)) > _MAX_LOG_SCALE:
        return scaled
    differs = abs(scale - 1) * fixed.circumradius > tolerance * (fixed.rounding + moved.rounding)
    if differs and _is_exact(fixed, moved, scaled):
        return scaled
    unscaled = Similarity(scaled.fit.linear * scale, scaled.fit.shift)
    rigid = full_trial(fixed, moved, robust_fit(moved, fixed, unscaled, rescale=False), tolerance)
    if rigid.same:
        return rigid
    if rigid.is_near(near) and (by_cad := _cad_trial(fixed, moved, rigid, tolerance)):
        return by_cad
    if not differs:
        return scaled._replace(fit=unscaled)
    return rigid if not scaled.same and rigid.is_near(near) else scaled


def _cad_trial(fixed: Surface, moved: Surface, trial: Trial, tolerance: float) -> Trial | None:
    """Test whether one surface is a tessellation of the other's CAD surface, from a trial's fit.

    Return a trial that says so, or None if it is not, or if neither is from a CAD file.
    """
    if fixed.solids and (found := match_to_cad(moved, fixed, trial.fit, tolerance)):
        return Trial(*found, True)
    if moved.solids and (found := match_to_cad(fixed, moved, trial.fit.inverse(), tolerance)):
        return Trial(found[0].inverse(), found[1][::-1], True)
    return None


def _is_exact(fixed: Surface, moved: Surface, trial: Trial) -> bool:
    """Return whether a `trial` shows the same surface, with no distance beyond the rounding."""
    return trial.same and trial.largest <= fixed.rounding + moved.rounding


def _size_ratio(fixed: Surface, moved: Surface, fit: Similarity) -> float:
    """Return the size of `moved` over that of `fixed`, in their original units, under a `fit`."""
    return moved.radius / fixed.radius / fit.factor


def _summarise(fixed: Surface, moved: Surface, trial: Trial) -> Match:
    """Return the scale, mirroring and errors of the best alignment, `trial`, as a `Match`."""
    largest = trial.largest
    if not trial.same:  # the farthest point may be the middle of a hole, which was not sampled
        worst = (side.points[np.argsort(side.distances)[-_WORST_POINTS:]] for side in trial.sides)
        largest = max(one_sided_distances(fixed, moved, trial.fit, *worst))
    return Match(
        trial.same,
        _is_exact(fixed, moved, trial),
        # To nine digits, a fit without scaling gives exactly 1, despite the rounding of its steps.
        float(f"{_size_ratio(fixed, moved, trial.fit):.9g}"),
        trial.fit.mirrors,
        float(np.sqrt(np.mean(np.square(trial.area_distances)))),
        largest * fixed.radius,
        fixed.radius,
        np.vstack(trial.fit).tolist(),
    )
