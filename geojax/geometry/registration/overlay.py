"""Laying one surface on another of which a part has changed, so that the rest coincides.

A change moves the centroid and the principal axes, so these only give some of the starts.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.geometry.registration.alignment import (
    Matrices,
    Similarity,
    frames,
    initial_rotations,
    robust_fit,
    rotations_by_planes,
)
from geojax.geometry.registration.matching import Match
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

# Lengths are shares of the radius of gyration.
_ANNEALING = (0.05, 0.01, 0.002)  # the noise that ICP assumes, from a rough start
_CLOSE = 1e-3  # the misfit tells distances apart down to about this
_SCREENING_POINTS, _JUDGING_POINTS = 24, 1024
_REFINED = 5  # starts of each kind
_TRIANGLES, _PARTNERS = 150, 4
_ANGLES = 24
_LEVEL = 0.004  # flat faces this close are in one plane
_MAX_RIGID_RATIO, _MIN_SCALED_RATIO = 4, 1.02
# The simplest account wins unless another fits better by these factors.
_MOVED, _MIRRORED, _SCALED = 1.05, 1.3, 1.6
_LEAST_MISFIT = 1e-3
# Faces crowd on small features. They tell poses apart that the area leaves open, but a few holes
# that have changed must not outweigh a plate's edges.
_CENTRE_WEIGHT = 0.02

_refined = partial(robust_fit, centre_weight=_CENTRE_WEIGHT)


def overlay(fixed: Surface, moved: Surface, matched: Match | None = None) -> Similarity:
    """Lay `moved` on `fixed`. It is mirrored, scaled or moved at all only if that fits better.

    If the two have been `matched`, that fit is one of the starts, and stands if they are the same.
    """
    known = [Similarity(np.array(matched.fit[:3]), np.array(matched.fit[3]))] if matched else []
    own_size = moved.radius / fixed.radius
    in_place = Similarity(
        own_size * moved.axes.T @ fixed.axes,
        (moved.centre - fixed.centre) @ fixed.axes / fixed.radius,
    )
    if matched and matched.same:
        (fit,) = known
        is_alike = not fit.mirrors and np.isclose(fit.factor, own_size, 1e-9)
        is_as_good = _misfit(fixed, moved, in_place) <= _MOVED * _misfit(fixed, moved, fit)
        return in_place if is_alike and is_as_good else fit

    def cost(fit: Similarity) -> float:
        is_scaled = not np.isclose(fit.factor, own_size)
        factors = _MOVED, _MIRRORED if fit.mirrors else 1, _SCALED if is_scaled else 1
        return _misfit(fixed, moved, fit) * (1 if fit is in_place else np.prod(factors))

    fits = [in_place, *known]
    if abs(np.log(own_size)) < np.log(_MAX_RIGID_RATIO):
        starts = [
            in_place,
            *(Similarity(f.linear * own_size / f.factor, f.shift) for f in fits[1:]),
        ]
        starts += _most_promising(fixed, moved, own_size * _rotations(fixed, moved), None)
        fits += (_annealed(fixed, moved, start, rescale=False) for start in starts)
        exact = _most_promising(fixed, moved, *_by_equal_triangles(fixed, moved, own_size))
        fits += (_refined(moved, fixed, start, rescale=False) for start in exact)
        flush = _most_promising(fixed, moved, *_by_flush_planes(fixed, moved, own_size))
        fits += (_refined(moved, fixed, start, rescale=False) for start in flush)
    if abs(np.log(own_size)) > np.log(_MIN_SCALED_RATIO):
        starts = list(_most_promising(fixed, moved, _rotations(fixed, moved), None))
        scaled = (_annealed(fixed, moved, start, rescale=True) for start in starts)
        fits += (fit for fit in scaled if 0.5 < fit.factor < 2)  # ICP can shrink it to a point
    return min(fits, key=cost)


def from_original(moved: Surface, fit: Similarity) -> Similarity:
    """Return a `fit` from the frame of a `moved` surface as one from its original coordinates."""
    linear = moved.axes @ fit.linear / moved.radius
    return Similarity(linear, fit.shift - moved.centre @ linear)


def _rotations(fixed: Surface, moved: Surface) -> Matrices:
    """By the principal axes in any order, since a change may swap two, and by flat faces."""
    cube = Rotation.create_group("O").as_matrix()
    by_axes = initial_rotations(moved, fixed, _ANGLES)
    return np.concatenate([cube, -cube, by_axes, rotations_by_planes(moved, fixed)])


def _by_equal_triangles(fixed: Surface, moved: Surface, factor: float) -> tuple[Matrices, Points]:
    """The transforms that lay a large triangle on one with the same sides.

    A program meshes what has not changed as it did before, so one of these is often exact.
    """
    (own, own_sides), (others, other_sides) = (_sorted_triangles(s) for s in (moved, fixed))
    heights = moved.tessellation.heights
    chosen = np.argsort(-heights)[:: 1 + len(heights) // (20 * _TRIANGLES)][:_TRIANGLES]
    reach = fixed.rounding + moved.rounding
    gaps, partners = KDTree(other_sides).query(factor * own_sides[chosen], _PARTNERS, 0, 2, reach)
    rows, ranks = np.nonzero(np.isfinite(gaps))
    own, others = own[chosen[rows]], others[partners[rows, ranks]]
    sources, targets = (frames(_unit(t[:, 1] - t[:, 0]), t[:, 2] - t[:, 0]) for t in (own, others))
    linear = factor * np.concatenate([sources.mT @ (targets * [[1], [1], [s]]) for s in (1, -1)])
    own_centres, centres = (np.tile(t.mean(axis=1), (2, 1)) for t in (own, others))
    return linear, centres - np.einsum("ni,nij->nj", own_centres, linear)


def _by_flush_planes(fixed: Surface, moved: Surface, factor: float) -> tuple[Matrices, Points]:
    """The transforms under which the most flat area coincides, along three directions."""
    planes, rotations = fixed.tessellation.planes, rotations_by_planes(moved, fixed)
    spanning = (rows for rows in combinations(planes, 3) if abs(np.linalg.det(rows)) > 0.5)
    if (directions := next(map(np.array, spanning), None)) is None:
        return np.empty((0, 3, 3)), np.empty((0, 3))

    def levels(surface: Surface, direction: np.ndarray, scale: float) -> tuple[np.ndarray, ...]:
        points, faces = surface.samples
        is_square = np.abs(surface.tessellation.normals[faces] @ direction) > 0.999
        steps = np.round(scale * points[is_square] @ direction / _LEVEL).astype(int)
        return np.unique(steps, return_counts=True)

    linear, shifts = list[np.ndarray](), []
    targets = [levels(fixed, direction, 1) for direction in directions]
    for rotation in rotations:
        offsets = []
        for direction, (theirs, their_counts) in zip(directions, targets, strict=True):
            ours, counts = levels(moved, rotation @ direction, factor)
            gaps, places = np.unique(np.subtract.outer(theirs, ours), return_inverse=True)
            votes = np.bincount(places.ravel(), np.minimum.outer(their_counts, counts).ravel())
            offsets.append(_LEVEL * gaps[np.argsort(-votes)[:2]])
        shifts += [np.linalg.solve(directions, chosen) for chosen in product(*offsets)]
        linear += [factor * rotation] * (len(shifts) - len(linear))
    return np.reshape(linear, (-1, 3, 3)), np.reshape(shifts, (-1, 3))


def _sorted_triangles(surface: Surface) -> tuple[np.ndarray, Points]:
    """Each face's corners and the lengths of the sides opposite them, the shortest first."""
    corners = surface.vertices[surface.faces]
    sides = np.linalg.norm(corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]], axis=2)
    order = np.argsort(sides, axis=1)
    return np.take_along_axis(corners, order[..., None], 1), np.take_along_axis(sides, order, 1)


def _most_promising(
    fixed: Surface, moved: Surface, linear: Matrices, shifts: Points | None
) -> Iterator[Similarity]:
    """Of many starts, a few that differ and that leave a sample of points nearest."""
    shifts = np.zeros((len(linear), 3)) if shifts is None else shifts
    points = moved.probe_points(_SCREENING_POINTS).points
    distances = fixed.tree.distances((points @ linear + shifts[:, None]).reshape(-1, 3))
    misfits = np.log1p(distances / (10 * _CLOSE)).reshape(-1, len(points)).mean(axis=1)
    misfits[np.linalg.det(linear) < 0] *= _MOVED
    flat = np.column_stack([linear.reshape(-1, 9), shifts])
    for _ in range(_REFINED):
        if not np.isfinite(misfits).any():
            return
        best = misfits.argmin()
        yield Similarity(linear[best], shifts[best])
        misfits[np.abs(flat - flat[best]).max(axis=1) < 10 * _CLOSE] = np.inf


def _annealed(fixed: Surface, moved: Surface, fit: Similarity, *, rescale: bool) -> Similarity:
    for noise in (*_ANNEALING, None):
        fit = _refined(moved, fixed, fit, rescale=rescale, noise=noise)
    return fit


def _misfit(fixed: Surface, moved: Surface, fit: Similarity) -> float:
    """It grows slowly with distance, so it is least where the most of the surface coincides."""
    there = fixed.tree.distances(fit(moved.probe_points(_JUDGING_POINTS).points))
    back = moved.tree.distances(fit.inverse()(fixed.probe_points(_JUDGING_POINTS).points))
    costs = [np.log1p(distances / _CLOSE) for distances in (there, back * fit.factor)]
    by_area = np.mean([own[:_JUDGING_POINTS].mean() for own in costs])
    by_face = np.mean([own[_JUDGING_POINTS:].mean() for own in costs])
    return _LEAST_MISFIT + float(by_area + _CENTRE_WEIGHT * by_face)


def _unit(vectors: Points) -> Points:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
