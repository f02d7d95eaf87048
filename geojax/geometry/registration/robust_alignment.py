"""Aligning two surfaces of which a part has changed, so that the rest coincides.

A change moves the centroid and the principal axes, so these give only some of the starting poses.
Others come from the files' own placement, from equal triangles and from coplanar faces. Lengths are
shares of the radius of gyration.
"""

from functools import partial
from itertools import combinations, product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from geojax.geometry.registration import alignment
from geojax.geometry.registration.matching import Match
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.symmetries import Symmetries
from geojax.geometry.registration.transforms import (
    Matrices,
    Poses,
    Similarity,
    best_distinct,
    orthonormal_frames,
    unit_vectors,
)
from geojax.mesh.records import Points

# These were set by judgement, and no tuning is on record.
_ANNEALING = (0.05, 0.01, 0.002)  # the noise that successive runs of ICP assume, from a rough start
_MISFIT_RESOLUTION = 1e-3  # the misfit tells distances apart down to about this
_MIN_MISFIT = 1e-3  # added to every misfit, so that the penalties count between perfect fits too
_SCREENING_POINTS = 24  # the area samples, and the face centres, on which starts are ranked
_JUDGING_POINTS = 1024  # the same, for the refined fits
_SHORTLIST_SIZE = 64  # of more starts than this, an eighth is chosen first on fewer points
_ROUGH_STEP = 4  # those are one in so many of the screening points
_MAX_VARIANT_MISFIT = 2.0  # a variant's start is dropped above this, which is a distance of 0.06
_REFINED_STARTS = 5  # the number of starts of each kind that ICP refines
_TRIANGLES = 150  # the number of large triangles for which congruent ones are sought
_PARTNERS = 4  # the most congruent triangles that are tried for each
_ANGLES = 24  # the number of starts in a full circle about an axis of symmetry
_PLANE_STEP = 0.004  # parallel faces whose offsets round to one multiple of this are coplanar
_MAX_RIGID_RATIO = 4  # a rigid fit is tried if the radii differ by less than this factor
_MIN_SCALED_RATIO = 1.02  # a fit with scaling is tried if they differ by more than this one
_MOVE_PENALTY = 1.05  # multiplies the misfit of a fit that leaves the files' own placement
_MIRROR_PENALTY = 1.3  # multiplies that of a fit with a reflection
_SCALE_PENALTY = 1.6  # multiplies that of a fit with a change of scale
# The weight of face centres, against area samples. They crowd on small features, and so tell poses
# apart that the area leaves open, but a few changed holes must not outweigh a plate's edges.
_CENTRE_WEIGHT = 0.02

# The 24 rotations that map the axes onto the axes.
_CUBE = Rotation.create_group("O").as_matrix()

_refine = partial(alignment.robust_fit, centre_weight=_CENTRE_WEIGHT)


def align_robustly(fixed: Surface, moved: Surface, matched: Match | None = None) -> Similarity:
    """Return the fit of `moved` to `fixed` under which the most of their surface coincides.

    It is mirrored, scaled or moved at all only if that fits better. If the two have been `matched`,
    that fit is one of the starts, and no other is sought if they are the same.
    """
    known = [Similarity(np.array(matched.fit[:3]), np.array(matched.fit[3]))] if matched else []
    own_size = moved.radius / fixed.radius
    in_place = moved.to_original.then(fixed.to_original.inverse())
    if matched and matched.same:
        (fit,) = known
        is_rigid = not fit.mirrors and np.isclose(fit.factor, own_size, 1e-9)
        is_as_good = _misfit(fixed, moved, in_place) <= _MOVE_PENALTY * _misfit(fixed, moved, fit)
        return in_place if is_rigid and is_as_good else fit

    def cost(fit: Similarity) -> float:
        applies = fit is not in_place, fit.mirrors, not np.isclose(fit.factor, own_size)
        penalty = np.prod([_MOVE_PENALTY, _MIRROR_PENALTY, _SCALE_PENALTY], where=applies)
        return _misfit(fixed, moved, fit) * penalty

    symmetries = Symmetries.of(fixed)
    best_starts = partial(_best_starts, fixed, moved, symmetries, is_variant=bool(matched))
    by_planes = symmetries.distinct(alignment.rotations_by_planes(moved, fixed))
    rotations = symmetries.distinct(np.concatenate([_rotations_by_axes(fixed, moved), by_planes]))
    fits = [in_place, *known]
    if abs(np.log(own_size)) < np.log(_MAX_RIGID_RATIO):
        starts = [in_place, *(Similarity(f.linear * own_size / f.factor, f.shift) for f in known)]
        starts += best_starts(Poses.without_shifts(own_size * rotations))
        fits += _anneal(fixed, moved, symmetries, starts, rescale=False)
        starts = best_starts(_poses_by_equal_triangles(fixed, moved, own_size))
        starts += best_starts(_poses_by_coplanar_faces(fixed, moved, by_planes, own_size))
        fits += (_refine(moved, fixed, start, rescale=False) for start in starts)
    if abs(np.log(own_size)) > np.log(_MIN_SCALED_RATIO):
        starts = best_starts(Poses.without_shifts(rotations))
        scaled = _anneal(fixed, moved, symmetries, starts, rescale=True)
        fits += (fit for fit in scaled if 0.5 < fit.factor < 2)  # ICP can shrink it to a point
    return min(fits, key=cost)


def _rotations_by_axes(fixed: Surface, moved: Surface) -> Matrices:
    """Return the rotations and reflections that align the principal axes.

    The axes are matched in every order, since a change to the shape may swap two of them.
    """
    return np.concatenate([_CUBE, -_CUBE, alignment.initial_rotations(moved, fixed, _ANGLES)])


def _poses_by_equal_triangles(fixed: Surface, moved: Surface, factor: float) -> Poses:
    """Return the poses that put a large triangle, scaled by `factor`, on a congruent one.

    A program meshes what has not changed as it did before, so one of these is often exact.
    """
    (own, own_sides), (others, other_sides) = (_sorted_triangles(s) for s in (moved, fixed))
    heights = moved.tessellation.heights
    chosen = np.argsort(-heights)[:: 1 + len(heights) // (20 * _TRIANGLES)][:_TRIANGLES]
    reach = fixed.rounding + moved.rounding
    gaps, partners = KDTree(other_sides).query(factor * own_sides[chosen], _PARTNERS, 0, 2, reach)
    rows, ranks = np.nonzero(np.isfinite(gaps))
    both = own[chosen[rows]], others[partners[rows, ranks]]
    sources, targets = (
        orthonormal_frames(unit_vectors(t[:, 1] - t[:, 0]), t[:, 2] - t[:, 0]) for t in both
    )
    linear = factor * np.concatenate([sources.mT @ (targets * [[1], [1], [s]]) for s in (1, -1)])
    own_centres, centres = (np.tile(t.mean(axis=1), (2, 1)) for t in both)
    return Poses(linear, centres - np.einsum("ni,nij->nj", own_centres, linear))


def _poses_by_coplanar_faces(
    fixed: Surface, moved: Surface, rotations: Matrices, factor: float
) -> Poses:
    """Return poses that make the most flat area coplanar, in three directions.

    Each has one of the `rotations`, and the scale `factor`.
    """
    triples = combinations(fixed.tessellation.planes, 3)
    spanning = (rows for rows in triples if abs(np.linalg.det(rows)) > 0.5)
    if (directions := next(map(np.array, spanning), None)) is None:
        return Poses.without_shifts(np.empty((0, 3, 3)))

    def levels(surface: Surface, direction: np.ndarray, scale: float) -> tuple[np.ndarray, ...]:
        """Return the offsets of the planes across a `direction`, and the samples on each."""
        points, faces = surface.samples
        is_across = np.abs(surface.tessellation.normals[faces] @ direction) > 0.999
        steps = np.round(scale * points[is_across] @ direction / _PLANE_STEP).astype(int)
        return np.unique(steps, return_counts=True)

    linear, shifts = list[np.ndarray](), []
    targets = [levels(fixed, direction, 1) for direction in directions]
    for rotation in rotations:
        offsets = []
        for direction, (theirs, their_counts) in zip(directions, targets, strict=True):
            ours, counts = levels(moved, rotation @ direction, factor)
            gaps, indices = np.unique(np.subtract.outer(theirs, ours), return_inverse=True)
            votes = np.bincount(indices.ravel(), np.minimum.outer(their_counts, counts).ravel())
            offsets.append(_PLANE_STEP * gaps[np.argsort(-votes)[:2]])
        shifts += [np.linalg.solve(directions, chosen) for chosen in product(*offsets)]
        linear += [factor * rotation] * (len(shifts) - len(linear))
    return Poses(np.reshape(linear, (-1, 3, 3)), np.reshape(shifts, (-1, 3)))


def _sorted_triangles(surface: Surface) -> tuple[np.ndarray, Points]:
    """Return each face's corners and the lengths of the sides opposite them, the shortest first."""
    corners = surface.vertices[surface.faces]
    sides = np.linalg.norm(corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]], axis=2)
    order = np.argsort(sides, axis=1)
    return np.take_along_axis(corners, order[..., None], 1), np.take_along_axis(sides, order, 1)


def _best_starts(
    fixed: Surface, moved: Surface, symmetries: Symmetries, poses: Poses, *, is_variant: bool
) -> list[Similarity]:
    """Return a few distinct `poses` that put a sample of `moved` nearest to `fixed`.

    A variant is known to fit closely in some pose, so its poses that are far off are left out.
    """
    points = moved.probe_points(_SCREENING_POINTS).points
    if len(poses) > _SHORTLIST_SIZE:
        rough = _log_distances(fixed, poses(points[::_ROUGH_STEP])).mean(axis=1)
        poses = poses[np.sort(np.argsort(rough)[: max(_SHORTLIST_SIZE, len(poses) // 8)])]
    costs = _log_distances(fixed, poses(points))
    misfits = costs.mean(axis=1) * np.where(np.linalg.det(poses.linear) < 0, _MOVE_PENALTY, 1)
    misfits[is_variant & (misfits > _MAX_VARIANT_MISFIT)] = np.inf
    is_similar = partial(symmetries.equates_poses, poses, tolerance=10 * _MISFIT_RESOLUTION)
    return [poses.at(row) for row in best_distinct(misfits, _REFINED_STARTS, is_similar)]


def _log_distances(fixed: Surface, points: np.ndarray) -> np.ndarray:
    """Return the cost of each of the `points` in screening, from its distance to `fixed`."""
    return np.log1p(fixed.tree.distances(points) / (10 * _MISFIT_RESOLUTION))


def _anneal(
    fixed: Surface, moved: Surface, symmetries: Symmetries, fits: list[Similarity], *, rescale: bool
) -> list[Similarity]:
    """Refine rough `fits` by several runs of robust ICP, each of which assumes less noise.

    Fits that have met after a run go on as one.
    """
    for noise in (*_ANNEALING, None) if fits else ():
        poses = Poses.of(*fits)
        is_similar = partial(symmetries.equates_poses, poses, tolerance=_MISFIT_RESOLUTION)
        rows = best_distinct(np.arange(len(fits)), len(fits), is_similar)
        fits = [_refine(moved, fixed, fits[row], rescale=rescale, noise=noise) for row in rows]
    return fits


def _misfit(fixed: Surface, moved: Surface, fit: Similarity) -> float:
    """Return the mean logarithmic distance between two surfaces under a `fit`, taken both ways.

    It grows slowly with distance, so it is lowest where the most of the surface coincides.
    """
    there = fixed.tree.distances(fit(moved.probe_points(_JUDGING_POINTS).points))
    back = moved.tree.distances(fit.inverse()(fixed.probe_points(_JUDGING_POINTS).points))
    costs = [np.log1p(distances / _MISFIT_RESOLUTION) for distances in (there, back * fit.factor)]
    by_area = np.mean([own[:_JUDGING_POINTS].mean() for own in costs])
    by_face = np.mean([own[_JUDGING_POINTS:].mean() for own in costs])
    return _MIN_MISFIT + float(by_area + _CENTRE_WEIGHT * by_face)
