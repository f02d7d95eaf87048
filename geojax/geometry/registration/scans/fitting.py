"""Registering a scan of unknown unit and hand to a reference, and testing that the fit is unique.

Lengths are in the reference's frame, where its radius of gyration is 1.
"""

from collections.abc import Callable, Iterator
from typing import Literal, cast

import numpy as np
from scipy.spatial import KDTree

from geojax._base.errors import ShapeError
from geojax.geometry.registration.icp import cauchy_weighting, icp
from geojax.geometry.registration.robust_alignment import align_robustly
from geojax.geometry.registration.scans.changes import ScanResiduals
from geojax.geometry.registration.scans.localisation import OFF_SURFACE, ScanLocator, roughness
from geojax.geometry.registration.surface import Surface
from geojax.geometry.registration.transforms import Poses, Similarity
from geojax.mesh.records import Points

# The factors between the usual units of length, the likeliest first.
_UNIT_CHANGES = (1.0, 1000.0, 25.4, 10.0, 1 / 10, 1 / 25.4, 1 / 1000)

# These were set by judgement while the method was developed, on simulated scans of printed parts
# and of the FreeCAD library.
_USUAL_SIZES = (0.06, 1.1)  # a scan's width in the right unit, over the reference's circumradius
_MIN_PATCH_SIZE = 0.005  # down to this ratio, a smaller scan may still be a patch in the right unit
_MIN_NOISE = 2e-4  # the lowest noise that the search assumes
_MAX_WAVINESS = 0.01  # the largest smooth error of a scanner, as a share of the scan's width
_GOOD_SHARE = 0.95  # with this share of the points on the surface, no other unit or hand is tried
_SAME_SCALE = 2e-3  # two scales count as one if their logarithms are this close
_REQUIRED_COST_RATIO = 0.8  # another unit, hand or scale must bring the cost down to this share
_COST_SCALE = 2e-3  # distances under this share of the scan's width hardly add to the cost
_AS_GOOD_RATIO = 1.1  # a pose fits as well with up to this many times the noise and changed points
_REFIT_POINTS = 20_000  # the most points on which a fit is refined away from the changes
_REFIT_STEPS = 6  # the number of ICP iterations in that refinement
_MAX_ASYMMETRIC_SHARE = 1e-3  # this share of a surface may miss itself under one of its symmetries

Uniqueness = Literal["unique", "symmetric", "ambiguous"]


def best_poses(reference: Surface, points: Points, as_surface: Callable[[], Surface]) -> Poses:
    """Find the poses of a scan that fit a reference best.

    Args:
        reference: The surface.
        points: The scan's points, in millimetres and in random order.
        as_surface: Returns the scan as a surface, which is needed only if it is scaled freely.

    Returns:
        Transforms from the scan's millimetres into the reference's frame, the best first.
    """
    locator, centre = ScanLocator(reference), np.median(points, axis=0)
    best, best_cost = None, np.inf
    for linear, start in _interpretations(reference, points - centre, as_surface):
        to_local, known = Similarity(linear, -centre @ linear), None
        noise = max(roughness(local := (points - centre) @ linear), _MIN_NOISE)
        if start is not None and best is not None:
            starts = Poses.of(to_local.inverse().then(start))
            scaled = locator.polish(local, starts, noise, rescale=True).poses.at(0)
            if abs(np.log(start.factor * scaled.factor / best.at(0).factor)) < _SAME_SCALE:
                break  # that scale has been searched already
            linear, local = linear @ scaled.linear, local @ scaled.linear
            known = Poses.of(Similarity(np.eye(3), scaled.shift))
        found = locator.locate(local, noise, known).poses
        poses = Poses(linear @ found.linear, found.shift - centre @ linear @ found.linear)
        placed = poses.at(0)(points)
        distances, width = reference.tree.distances(placed), _width(placed)
        # A scan that is shrunk fits anything, so distances count against its own size.
        cost = float(np.log1p(distances / (_COST_SCALE * width)).mean())
        if best is None or cost < _REQUIRED_COST_RATIO * best_cost:
            best, best_cost = poses, cost
        # A real scanner's error is wavy, and so larger than its roughness.
        error = max(noise, min(1.5 * float(np.median(distances)), _MAX_WAVINESS * width))
        allowed = OFF_SURFACE * error + 2 * reference.tessellation.sags.mean()
        is_tiny = width < _USUAL_SIZES[0] * reference.circumradius
        if np.mean(distances < allowed) > _GOOD_SHARE and not is_tiny:
            break
    return cast(Poses, best)


def refit_unchanged(
    reference: Surface, points: Points, fit: Similarity, found: ScanResiduals
) -> Poses:
    """Refine the `fit` of a scan on those of its `points` that are far from every change.

    A robust loss is not enough: the shallow rim of a change pulls where little else holds the scan.
    So points are left out around a change as far as the deepest change in `found` is deep.
    """
    changed, sample = KDTree(fit(points[found.is_changed])), points[:_REFIT_POINTS]
    margin = float(found.distances.max())
    kept = sample[changed.query(fit(sample), distance_upper_bound=margin)[0] > margin]
    steps = _REFIT_STEPS if len(kept) > len(sample) / 4 else 0
    return icp(kept, Poses.of(fit), reference.closest, [cauchy_weighting(2 * found.noise)] * steps)


def judge_uniqueness(
    reference: Surface,
    points: Points,
    poses: Poses,
    best: ScanResiduals,
    test: Callable[[Points], ScanResiduals],
) -> Uniqueness:
    """Decide whether the first of a scan's `poses` is the only one that fits.

    Args:
        reference: The surface.
        points: The scan's points.
        poses: Those that `best_poses` returned.
        best: The residuals under the first of them.
        test: Returns the residuals of the points, once they are placed.

    Returns:
        `ambiguous` if another pose moves the scan and leaves no more of it off the surface.
        `symmetric` if every such pose differs from the first by a symmetry of the reference.
        `unique` if there is no such pose.
    """
    fit, probes = poses.at(0), reference.probe_points(len(reference.samples.points))
    placed = fit(points)
    verdict: Uniqueness = "unique"
    for other in map(poses.at, range(1, len(poses))):
        moved = other(points)
        if np.linalg.norm(moved - placed, axis=1).max() < 2 * best.noise:
            continue
        found = test(moved)
        has_more_changes = found.is_changed.sum() > _AS_GOOD_RATIO * best.is_changed.sum()
        if has_more_changes or found.noise > _AS_GOOD_RATIO * best.noise:
            continue
        gaps = reference.tree.distances(other(fit.inverse()(probes.points)))
        allowed = 2 * (best.noise + reference.tessellation.sags[probes.faces])
        if np.mean(gaps > allowed) > _MAX_ASYMMETRIC_SHARE:
            return "ambiguous"
        verdict = "symmetric"
    return verdict


def _interpretations(
    reference: Surface, centred: Points, as_surface: Callable[[], Surface]
) -> Iterator[tuple[np.ndarray, Similarity | None]]:
    """Yield the linear maps that may give a scan the reference's scale and hand, likeliest first.

    They are for each plausible unit, and then for each unit mirrored. The last is for a complete
    scan of any scale, as photogrammetry gives, and only that one comes with a pose to start from.
    """
    ratio, (low, high) = _width(centred) / reference.radius / reference.circumradius, _USUAL_SIZES
    units = [unit for unit in _UNIT_CHANGES if low < unit * ratio < high][:2]
    if _MIN_PATCH_SIZE < ratio <= low or not units:
        units.insert(0, 1.0)
    for hand in (1, -1):
        yield from ((np.diag([hand, 1, 1]) * unit / reference.radius, None) for unit in units)
    try:
        own = as_surface()
    except ShapeError:  # its points make no surface
        return
    start = own.to_original.inverse().then(align_robustly(reference, own))
    yield np.eye(3) * start.factor, start


def _width(points: Points) -> float:
    """Return the distance from their centroid within which three quarters of the `points` lie."""
    return float(np.quantile(np.linalg.norm(points - points.mean(axis=0), axis=1), 0.75))
