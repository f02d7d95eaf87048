"""Laying a scan on a reference in whatever unit and hand it is, and whether that fit is unique.

Lengths are in the reference's frame, where its radius of gyration is 1.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geojax._base.errors import ShapeError
from geojax.geometry.registration.alignment import Poses, Similarity, icp_step
from geojax.geometry.registration.overlay import from_original, overlay
from geojax.geometry.registration.scans.changes import Residuals
from geojax.geometry.registration.scans.locating import Locator, roughness
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

_UNIT_CHANGES = (1.0, 1000.0, 25.4, 10.0, 1 / 10, 1 / 25.4, 1 / 1000)  # the likeliest first
# A scan's width, if it is in the right unit, as a share of the reference's circumradius.
_LEAST_SIZE, _USUAL_SIZES = 0.005, (0.06, 1.1)
_MIN_NOISE = 2e-4  # that the search assumes
_ON_SURFACE = 5  # times the noise
_MAX_WAVINESS = 0.01  # of the scan's width
_GOOD_SHARE = 0.95  # with so many points on the surface, no other unit or hand is tried
_SAME_SCALE = 2e-3
_BETTER = 0.8  # another must bring the cost down to this share
_COST_SCALE = 2e-3  # of the scan's width: distances under this hardly count
_AS_GOOD = 1.1  # another pose may have this many times the noise, and the points that are off
_REFIT_POINTS, _REFIT_STEPS = 20_000, 6
_RIM = 1.0  # times the depth of the deepest change: so far around a change its rim may reach
_ASYMMETRIC_SHARE = 1e-3  # of a surface may miss itself under a symmetry

Uniqueness = Literal["unique", "symmetric", "ambiguous"]


class _Reading(NamedTuple):
    """A way to take a scan's coordinates: a `linear` map, and perhaps a pose to `start` from."""

    linear: np.ndarray
    start: Similarity | None = None


def best_poses(reference: Surface, points: Points, as_surface: Callable[[], Surface]) -> Poses:
    """Find the poses of a scan that fit a reference best.

    Args:
        reference: The surface.
        points: The scan's points, in millimetres and in random order.
        as_surface: Gives the scan as a surface, which is needed only if it is scaled freely.

    Returns:
        Transforms from the scan's millimetres into the reference's frame, the best first.
    """
    locator, centre = Locator(reference), np.median(points, axis=0)
    tried: list[tuple[float, Poses]] = []
    for linear, start in _readings(reference, points - centre, as_surface):
        local = (points - centre) @ linear
        noise = max(roughness(local), _MIN_NOISE)
        known = None
        if start is not None:
            starts = Poses((np.linalg.inv(linear) @ start.linear)[None], start(centre[None]))
            scaled = locator.polished(local, starts, noise, rescale=True).poses.pick(0)
            change = start.factor * scaled.factor / tried[-1][1].pick(0).factor
            if abs(np.log(change)) < _SAME_SCALE:  # that scale has been searched already
                break
            linear, local = linear @ scaled.linear, local @ scaled.linear
            known = Poses(np.eye(3)[None], scaled.shift[None])
        found = locator.locate(local, noise, known).poses
        poses = Poses(linear @ found.linear, found.shift - centre @ linear @ found.linear)
        distances = reference.tree.distances(placed := poses.pick(0)(points))
        # A scan that is shrunk fits anything, so distances count against its own size.
        cost = float(np.log1p(distances / (_COST_SCALE * _width(placed))).mean())
        if not tried or cost < _BETTER * tried[-1][0]:
            tried.append((cost, poses))
        # A real scanner's error is wavy, and so larger than its roughness.
        error = max(noise, min(1.5 * float(np.median(distances)), _MAX_WAVINESS * _width(placed)))
        allowed = _ON_SURFACE * error + 2 * reference.tessellation.sags.mean()
        is_tiny = _width(placed) < _USUAL_SIZES[0] * _reach(reference)
        if np.mean(distances < allowed) > _GOOD_SHARE and not is_tiny:
            break
    return tried[-1][1]


def without_changes(reference: Surface, points: Points, fit: Similarity, found: Residuals) -> Poses:
    """Refine the `fit` of a scan's `points` on those that are far from what was `found` changed.

    A robust loss is not enough: the shallow rim of a change pulls where little else holds the scan.
    """
    changed, poses = fit(points[found.is_changed]), Poses(np.eye(3)[None], np.zeros((1, 3)))
    placed = fit(points[:_REFIT_POINTS])
    margin = _RIM * float(found.distances.max())
    kept = placed[KDTree(changed).query(placed, distance_upper_bound=margin)[0] > margin]
    if len(kept) > len(placed) / 4:
        for _ in range(_REFIT_STEPS):
            poses = icp_step(
                kept, poses, reference, lambda gaps, _: 1 / (4 * found.noise**2 + gaps**2), False
            )[0]
    return Poses(fit.linear @ poses.linear, poses(fit.shift[None])[:, 0])


def uniqueness_of(
    reference: Surface,
    points: Points,
    poses: Poses,
    best: Residuals,
    test: Callable[[Points], Residuals],
) -> Uniqueness:
    """Say whether the first of some poses of a scan is the only one that fits.

    Args:
        reference: The surface.
        points: The scan's points.
        poses: Those that `best_poses` gave.
        best: The residuals under the first of them.
        test: Gives the residuals of the points, once they are placed.

    Returns:
        `ambiguous` if another pose moves the scan and leaves no more of it off the surface.
        `symmetric` if every such pose differs from the first by a symmetry of the reference.
    """
    fit, probes = poses.pick(0), reference.probe_points(len(reference.samples.points))
    placed = fit(points)
    verdict: Uniqueness = "unique"
    for other in map(poses.pick, range(1, len(poses))):
        moved = other(points)
        if np.linalg.norm(moved - placed, axis=1).max() < 2 * best.noise:
            continue
        found = test(moved)
        counts = found.is_changed.sum(), best.is_changed.sum()
        if found.noise > _AS_GOOD * best.noise or counts[0] > _AS_GOOD * counts[1]:
            continue
        gaps = reference.tree.distances(other(fit.inverse()(probes.points)))
        allowed = 2 * (best.noise + reference.tessellation.sags[probes.faces])
        if np.mean(gaps > allowed) > _ASYMMETRIC_SHARE:
            return "ambiguous"
        verdict = "symmetric"
    return verdict


def _readings(
    reference: Surface, centred: Points, as_surface: Callable[[], Surface]
) -> Iterator[_Reading]:
    """Yield the ways to take a scan's coordinates: in each plausible unit, and then mirrored.

    The last is for a scan of any scale, as photogrammetry gives. It holds if the scan is complete.
    """
    ratio, (low, high) = _width(centred) / reference.radius / _reach(reference), _USUAL_SIZES
    units = [unit for unit in _UNIT_CHANGES if low < unit * ratio < high][:2]
    units = [1.0] * (_LEAST_SIZE < ratio <= low or not units) + units  # it may be a small patch
    for hand in (1, -1):
        yield from (_Reading(np.diag([hand, 1, 1]) * unit / reference.radius) for unit in units)
    try:
        own = as_surface()
    except ShapeError:  # its points make no surface
        return
    start = from_original(own, overlay(reference, own))
    yield _Reading(np.eye(3) * start.factor, start)


def _reach(surface: Surface) -> float:
    return float(np.linalg.norm(surface.vertices, axis=1).max())


def _width(points: Points) -> float:
    """Return the distance from their centre within which most `points` lie."""
    return float(np.quantile(np.linalg.norm(points - points.mean(axis=0), axis=1), 0.75))
