"""Laying one shape on another. `diff` and `duplicates` both do it here, so that they agree."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geojax.copies.prepared import Prepared, which_is_scan
from geojax.geometry.registration.alignment import Similarity
from geojax.geometry.registration.deviation import hausdorff_distance
from geojax.geometry.registration.matching import IDENTICAL, Match, match
from geojax.geometry.registration.overlay import from_original, overlay
from geojax.geometry.registration.scans.comparing import ScanComparison, compare_scan
from geojax.geometry.registration.surface import Surface


class Laid(NamedTuple):
    """How a second shape lies on a first.

    Attributes:
        verdict: Whether they are the same or variants, or None if they are neither.
        transform: From the second's millimetres to the first's.
        deviation: Their largest distance, in the first's millimetres.
        fit: The transform between their surfaces' frames, unless one is a scan.
        scan: If one is a scan of the other, what that shows.
        scan_is_first: Whether that is the first.
    """

    verdict: Match | None
    transform: Similarity
    deviation: float
    fit: Similarity | None = None
    scan: ScanComparison | None = None
    scan_is_first: bool = False

    @property
    def scale(self) -> float:
        """The second's size over the first's."""
        return round(1 / self.transform.factor, 9)


def verdict_on(first: Prepared, second: Prepared, tolerance: float) -> Match | None:
    """Test whether two shapes are the same or variants, within some `tolerance`.

    Where they are variants, the match's figures are only rough: `lay` gives the true ones.
    """
    if (found := match(first.surface, second.surface, tolerance)) is None:
        return None
    if first.raw.has_cutters or second.raw.has_cutters:  # their surfaces are not all
        return found._replace(same=False, exact=False)
    if not (first.is_cloud or second.is_cloud):
        return found
    if _same_points(first, second):
        return IDENTICAL._replace(fit=found.fit)
    return found._replace(same=False, exact=False)


def lay(
    first: Prepared, second: Prepared, verdict: Match | None, least: float | None = None
) -> Laid:
    """Lay the `second` shape on the `first`, so that what is unchanged coincides.

    Args:
        first: The shape that stays.
        second: The shape that is moved.
        verdict: What `verdict_on` says of them.
        least: For a scan, the least distance in millimetres that counts as a change.
    """
    if (verdict and verdict.same) or (number := which_is_scan(first, second)) is None:
        fixed, moved = first.surface, second.surface
        fit = overlay(fixed, moved, verdict)
        transform = _in_original(fixed, from_original(moved, fit))
        return Laid(verdict, transform, hausdorff_distance(fixed, moved, fit) * fixed.radius, fit)
    scan, other = (first, second) if number == 0 else (second, first)
    reference = other.surface
    least = least and least / reference.radius
    found = compare_scan(reference, scan.scan, least, from_cloud=other.is_cloud)
    transform, deviation = _in_original(reference, found.fit), found.largest * reference.radius
    if number == 0:
        transform, deviation = transform.inverse(), deviation / transform.factor
    return Laid(verdict, transform, deviation, None, found, number == 0)


def _in_original(surface: Surface, fit: Similarity) -> Similarity:
    """Return a `fit` into a `surface`'s frame as one into its original coordinates."""
    linear = surface.radius * fit.linear @ surface.axes.T
    return Similarity(linear, surface.in_original(fit.shift[None])[0])


def _same_points(first: Prepared, second: Prepared) -> bool:
    """A cloud's triangles are a guess, so only the same points in the same place make a copy."""
    if not (first.is_cloud and second.is_cloud):
        return False
    limit = (first.surface.rounding + second.surface.rounding) * first.surface.radius
    return all(
        KDTree(own.mesh[0]).query(other.mesh[0], distance_upper_bound=limit)[0].max() < np.inf
        for own, other in ((first, second), (second, first))
    )
