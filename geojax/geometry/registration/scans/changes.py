"""Detecting the points of a scan that lie farther from a reference than their noise explains.

A scan has thousands of points, so some lie far off by chance. A place counts as changed only if the
median of its nearest points does, by a limit that allows for the number of places. Lengths are
shares of the reference's radius of gyration.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy.spatial import KDTree
from scipy.special import betaincinv, ndtri

from geojax.geometry.registration.closest import Lengths, PointMask
from geojax.geometry.registration.deviation import SAG_MARGIN
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

# The share of scans of an unchanged part that get any change, if their noise is Gaussian.
FALSE_ALARM_RATE = 1e-3

_MAD_TO_DEVIATION = 1.4826  # a Gaussian's standard deviation over its median absolute deviation

# These were set by judgement while the method was developed, on simulated scans of printed parts
# and of the FreeCAD library.

# The numbers of nearest points whose median is tested. The first finds small deep changes, and the
# second finds wide shallow ones.
_NEIGHBOURHOODS = (5, 25)
# The smallest change that is reported, as a multiple of the noise. Scanners have systematic errors
# too, which no median removes.
_MIN_CHANGE = 2.5
_MAX_NOISE = 0.02  # a larger scatter is taken for a difference in shape
# The lowest limit. Points without noise come from a mesh, whose facets are off by about this much.
_MIN_LIMIT = 1e-3
_STRAY_SPACING = 5  # a point is a stray if its neighbours are this many times as far as is usual
_SHARP_EDGE_ANGLE = np.radians(30)  # a point is by a sharp edge if nearby normals differ by more

Neighbours = Int[np.ndarray, "_points _neighbours"]


class ScanResiduals(NamedTuple):
    """How the points of a scan lie against a reference.

    Attributes:
        closest: The closest point of the reference to each.
        normals: The reference's normal there.
        distances: The distance of each, with the noise partly smoothed away. A stray has 0.
        noise: The standard deviation of the noise.
        limit: The smallest distance at which a small change is detected, on a flat face.
        is_changed: Whether each is surely off the reference.
        may_be_changed: Whether each is off by more than the noise, as at the rim of a change.
    """

    closest: Points
    normals: Points
    distances: Lengths
    noise: float
    limit: float
    is_changed: PointMask
    may_be_changed: PointMask


def neighbourhoods(points: Points) -> tuple[Lengths, Neighbours]:
    """Return the local spacing at each of the `points`, and the indices of its neighbours.

    The spacing is the side of a square with the area that one point covers there.
    """
    count = min(_NEIGHBOURHOODS[-1], len(points))
    gaps, neighbours = KDTree(points).query(points, count)
    near = min(2 * _NEIGHBOURHOODS[0], count - 1)
    return gaps[:, near] * np.sqrt(np.pi / near), neighbours


def scan_residuals(
    reference: Surface,
    points: Points,
    nearest: tuple[Lengths, Neighbours],
    *,
    min_change: float | None = None,
    edge_rounding: float = 0.0,
) -> ScanResiduals:
    """Test each point of a scan against a reference.

    Args:
        reference: The surface.
        points: The scan, aligned with it.
        nearest: What `neighbourhoods` returns for those.
        min_change: The smallest distance that counts as a change. By default the noise sets it.
        edge_rounding: How far either may fall short of a sharp edge, as a meshed scan does.
    """
    (spacings, neighbours), (offsets, faces) = nearest, reference.tree.nearest(points)
    normals, lengths = reference.tessellation.normals[faces], np.linalg.norm(offsets, axis=1)
    signed = np.copysign(lengths, -np.sum(offsets * normals, axis=1))
    medians = [np.median(signed[neighbours[:, :count]], axis=1) for count in _NEIGHBOURHOODS]
    is_inlier = spacings < _STRAY_SPACING * np.median(spacings)
    scatter = np.abs(signed - medians[-1])

    noise = float(np.clip(_robust_deviation(signed), reference.rounding, _MAX_NOISE))
    # Noise grows with distance and with the angle of view, and the noisiest parts set the limit.
    local = np.sqrt(np.mean(np.minimum(scatter, 4 * noise)[neighbours] ** 2, axis=1))
    highest = max(noise, float(np.quantile(local, 0.9)))
    limits = [
        _detection_limit(count, own[is_inlier], scatter[is_inlier], highest)
        for count, own in zip(_NEIGHBOURHOODS, medians, strict=True)
    ]
    limits = limits if min_change is None else [min_change] * len(limits)
    explained = SAG_MARGIN * reference.sag_near(points, lengths)
    if edge_rounding:
        cosines = np.abs(np.einsum("pnx,px->pn", normals[neighbours], normals))
        explained += edge_rounding * (cosines.min(axis=1) < np.cos(_SHARP_EDGE_ANGLE))
    excess = [np.abs(own) - explained for own in medians]
    is_changed = is_inlier & np.any(np.greater(excess, np.array(limits)[:, None]), axis=0)
    may_be_changed = is_changed | (is_inlier & (excess[0] > min(*limits, _MIN_CHANGE * highest)))
    smoothed = np.abs(np.clip(medians[0], signed - 2 * noise, signed + 2 * noise))
    smoothed = np.where(is_changed, smoothed, np.abs(medians[0]) * is_inlier)
    closest = points + offsets
    return ScanResiduals(closest, normals, smoothed, noise, limits[0], is_changed, may_be_changed)


def _detection_limit(count: int, medians: Lengths, scatter: Lengths, noise: float) -> float:
    """Return the distance that no median of `count` points exceeds by chance, anywhere in the scan.

    A median exceeds it only if most of its points do, which is a binomial tail. The limit is the
    highest of those for Gaussian `noise`, for the tails that the points' `scatter` about their
    neighbours really has, and for the spread of the medians, which correlated noise widens.
    """
    each = FALSE_ALARM_RATE / (2 * len(_NEIGHBOURHOODS) * len(medians))  # for one place and sign
    tail = float(betaincinv((count + 1) / 2, (count + 1) / 2, each))
    return max(
        noise * max(-ndtri(tail), _MIN_CHANGE),
        min(float(np.quantile(scatter, 1 - 2 * tail)), _MAX_NOISE),
        min(_robust_deviation(medians), noise) * -ndtri(each),
        _MIN_LIMIT,
    )


def _robust_deviation(values: Lengths) -> float:
    """Estimate the standard deviation of `values` around 0 from their median absolute value."""
    return _MAD_TO_DEVIATION * float(np.median(np.abs(values)))
