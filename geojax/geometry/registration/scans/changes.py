"""Which points of a scan lie off a reference surface by more than their noise explains.

A scan has thousands of points, so some lie far off by chance. A place counts as changed only if the
median of its nearest points does, by a limit that allows for the number of places. Lengths are
shares of the reference's radius of gyration.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from scipy.spatial import KDTree
from scipy.special import betaincinv, ndtri

from geojax.geometry.registration.closest import Lengths
from geojax.geometry.registration.surface import Surface
from geojax.mesh.records import Points

# The share of scans of an unchanged part that get any change, if their noise is Gaussian.
FALSE_ALARM_RATE = 1e-3

_NEIGHBOURHOODS = (5, 25)  # points: for small changes that are deep, and wide ones that are shallow
_MIN_CHANGE = 2.5  # times the noise: scanners have systematic errors too, which no median removes
_MAX_NOISE = 0.02  # a worse fit is a difference in shape
_MIN_LIMIT = 1e-3  # points without noise come from a mesh, whose facets are off by this much
_STRAY = 5  # a point whose neighbours are this many times as far as is usual is on no surface
_SAG_MARGIN = 1.5
_MAD_TO_DEVIATION = 1.4826

Marks = Bool[np.ndarray, " _points"]
Neighbours = Int[np.ndarray, "_points _neighbours"]


class Residuals(NamedTuple):
    """How the points of a scan lie against a reference.

    Attributes:
        feet: The nearest point of the reference to each.
        normals: The reference's normal there.
        distances: The distance of each, with the noise partly smoothed away. A stray has 0.
        noise: The standard deviation of the noise.
        limit: The least distance at which a small change is told, on a flat face.
        is_changed: Whether each is surely off the reference.
        is_raised: Whether it is off by more than the noise, as the edge of a change is.
    """

    feet: Points
    normals: Points
    distances: Lengths
    noise: float
    limit: float
    is_changed: Marks
    is_raised: Marks


def nearest_points(points: Points) -> tuple[Lengths, Neighbours]:
    """Return the side of the square of area that each of the `points` has, and its neighbours."""
    count = min(_NEIGHBOURHOODS[-1], len(points))
    gaps, neighbours = KDTree(points).query(points, count)
    near = min(2 * _NEIGHBOURHOODS[0], count - 1)
    return gaps[:, near] * np.sqrt(np.pi / near), neighbours


def residuals_of(
    reference: Surface,
    points: Points,
    nearest: tuple[Lengths, Neighbours],
    *,
    least: float | None = None,
    edge_rounding: float = 0.0,
) -> Residuals:
    """Test each point of a scan against a reference.

    Args:
        reference: The surface.
        points: The scan, laid on it.
        nearest: The `nearest_points` of those.
        least: The least distance that counts as a change. By default it follows from the noise.
        edge_rounding: How far either may fall short of a sharp edge, as a meshed scan does.
    """
    (spacings, neighbours), (offsets, faces) = nearest, reference.tree.nearest(points)
    normals, lengths = reference.tessellation.normals[faces], np.linalg.norm(offsets, axis=1)
    signed = np.copysign(lengths, -np.sum(offsets * normals, axis=1))
    medians = [np.median(signed[neighbours[:, :count]], axis=1) for count in _NEIGHBOURHOODS]
    is_solid = spacings < _STRAY * np.median(spacings)
    scatter = np.abs(signed - medians[-1])

    noise = float(np.clip(_deviation(signed), reference.rounding, _MAX_NOISE))
    # Noise grows with distance and with the angle of view, and the noisiest parts set the limit.
    local = np.sqrt(np.mean(np.minimum(scatter, 4 * noise)[neighbours] ** 2, axis=1))
    highest = max(noise, float(np.quantile(local, 0.9)))
    limits = [
        _limit(count, own[is_solid], scatter[is_solid], highest) if least is None else least
        for count, own in zip(_NEIGHBOURHOODS, medians, strict=True)
    ]
    explained = _SAG_MARGIN * reference.tree.widest_margin(
        points, lengths, reference.tessellation.sags
    )
    if edge_rounding:
        cosines = np.abs(np.einsum("pnx,px->pn", normals[neighbours], normals))
        explained += edge_rounding * (cosines.min(axis=1) < np.cos(np.radians(30)))
    excess = [np.abs(own) - explained for own in medians]
    is_changed = is_solid & np.any(np.greater(excess, np.array(limits)[:, None]), axis=0)
    is_raised = is_changed | (is_solid & (excess[0] > min(*limits, _MIN_CHANGE * highest)))
    smoothed = np.abs(np.clip(medians[0], signed - 2 * noise, signed + 2 * noise))
    smoothed = np.where(is_changed, smoothed, np.abs(medians[0]) * is_solid)
    return Residuals(points + offsets, normals, smoothed, noise, limits[0], is_changed, is_raised)


def _limit(count: int, medians: Lengths, scatter: Lengths, noise: float) -> float:
    """Return what no median of `count` points exceeds by chance, among as many as the `medians`.

    A median exceeds it only if most of its points do, which is a binomial tail. The limit is the
    highest of those for Gaussian `noise`, for the tails that the points' `scatter` about their
    neighbours really has, and for the spread of the medians, which correlated noise widens.
    """
    each = FALSE_ALARM_RATE / (2 * len(_NEIGHBOURHOODS) * len(medians))  # for one place and sign
    tail = float(betaincinv((count + 1) / 2, (count + 1) / 2, each))
    return max(
        noise * max(-ndtri(tail), _MIN_CHANGE),
        min(float(np.quantile(scatter, 1 - 2 * tail)), _MAX_NOISE),
        min(_deviation(medians), noise) * -ndtri(each),
        _MIN_LIMIT,
    )


def _deviation(values: Lengths) -> float:
    """Return the standard deviation of `values` around 0, as their median size shows it."""
    return _MAD_TO_DEVIATION * float(np.median(np.abs(values)))
