"""Matching and registering two shapes, in the one way that `diff` and `duplicates` share."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geojax.copies.prepared import PreparedShape, which_is_scan
from geojax.geometry.pose import centre_and_radius
from geojax.geometry.registration.deviation import hausdorff_distance
from geojax.geometry.registration.matching import IDENTICAL, Match, match
from geojax.geometry.registration.robust_alignment import align_robustly
from geojax.geometry.registration.scans.comparing import ScanComparison, compare_scan
from geojax.geometry.registration.surface import MIN_ROUNDING
from geojax.geometry.registration.transforms import Similarity
from geojax.mesh.records import Mesh, rigid_offsets


class Registration(NamedTuple):
    """The alignment of a second shape with a first.

    Attributes:
        verdict: Whether they are the same or variants, or None if they are neither.
        transform: The transform from the second's millimetres to the first's.
        deviation: Their largest distance, in the first's millimetres.
        fit: The transform between their surfaces' frames, unless one is a scan.
        scan: If one is a scan of the other, the result of comparing them.
        scan_is_first: Whether the scan is the first shape.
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


def match_shapes(first: PreparedShape, second: PreparedShape, tolerance: float) -> Match | None:
    """Return the match of two shapes that are the same or variants, and otherwise None.

    The `tolerance` is a factor on every distance that is allowed. The figures of a variant are only
    rough here, and `register` gives the true ones.
    """
    if (found := match(first.surface, second.surface, tolerance)) is None:
        return None
    if first.raw.has_cutters or second.raw.has_cutters:  # a slicer would still cut the surface
        return found._replace(same=False, exact=False)
    if not (first.is_cloud or second.is_cloud):
        return found
    if first.is_cloud and second.is_cloud and _same_points(first, second):
        return IDENTICAL._replace(fit=found.fit)
    return found._replace(same=False, exact=False)


def match_face_by_face(first: PreparedShape, second: PreparedShape) -> Match | None:
    """Return the match of two meshes whose corners a rigid motion pairs in order, or else None.

    Most copies are of this kind, and need no search. The match's `fit` is left as the
    identity, so it must not be passed to `register`.
    """
    own, other = first.raw, second.raw
    if (
        first.is_cloud
        or own.faces.shape != other.faces.shape
        or own.has_cutters
        or other.has_cutters
    ):
        return None
    corners = [raw.vertices.take(raw.faces.ravel(), axis=0) for raw in (own, other)]
    if not all(np.isfinite(points).all() for points in corners):
        return None
    radius = centre_and_radius(Mesh(*first.mesh))[1]
    gaps = np.linalg.norm(rigid_offsets(*corners), axis=1)
    if gaps.max() > MIN_ROUNDING * radius:
        return None
    residual = float(np.sqrt(np.mean(gaps**2))) / radius
    return IDENTICAL._replace(residual=residual, deviation=float(gaps.max()), radius=radius)


def register(
    first: PreparedShape,
    second: PreparedShape,
    verdict: Match | None,
    min_change: float | None = None,
) -> Registration:
    """Align the `second` shape with the `first`, so that what is unchanged coincides.

    Args:
        first: The shape that stays.
        second: The shape that is moved.
        verdict: What `match_shapes` returned for them.
        min_change: For a scan, the smallest distance in millimetres that counts as a change.
    """
    if (verdict and verdict.same) or (number := which_is_scan(first, second)) is None:
        fixed, moved = first.surface, second.surface
        fit = align_robustly(fixed, moved, verdict)
        transform = moved.to_original.inverse().then(fit).then(fixed.to_original)
        deviation = hausdorff_distance(fixed, moved, fit) * fixed.radius
        return Registration(verdict, transform, deviation, fit)
    scan, other = (first, second) if number == 0 else (second, first)
    reference = other.surface
    min_change = min_change and min_change / reference.radius
    found = compare_scan(reference, scan.scan, min_change, from_cloud=other.is_cloud)
    transform, deviation = found.fit.then(reference.to_original), found.largest * reference.radius
    if number == 0:
        transform, deviation = transform.inverse(), deviation / transform.factor
    return Registration(verdict, transform, deviation, None, found, number == 0)


def _same_points(first: PreparedShape, second: PreparedShape) -> bool:
    """Return whether two clouds have the same points in the same positions, up to rounding.

    A cloud's triangles are only a guess, so nothing less makes one cloud a copy of another.
    """
    limit = (first.surface.rounding + second.surface.rounding) * first.surface.radius
    return all(
        KDTree(own.mesh[0]).query(other.mesh[0], distance_upper_bound=limit)[0].max() < np.inf
        for own, other in ((first, second), (second, first))
    )
