"""Validating arrays of vertices and polygons, and triangulating them into a `RawMesh`."""

from collections.abc import Iterable
from typing import Any

import mapbox_earcut
import numpy as np
from jaxtyping import Bool, Float, Int

from geojax._base.compiled import kernel
from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.precision import binary_rounding
from geojax.mesh.records import Faces, Points, RawMesh, no_faces

Polygons = Int[np.ndarray, "_polygons _corners"]

_PLANARITY_TOLERANCE = 0.01  # of a polygon's width: how far its corners may lie from a plane
_MAX_NON_PLANAR_CORNERS = 64  # the work grows with their cube
_AREA_TOLERANCE = 1e-6  # relative; keeps rounding from choosing between equal triangulations
_MAX_BROKEN_SHARE = 0.001  # of the faces may use a vertex that is not finite; more is damage


def make_raw_mesh(vertices: Any, groups: Iterable[Any] = ()) -> RawMesh:
    """Validate vertices and polygons, and triangulate the polygons.

    Args:
        vertices: Positions, of shape `(n, 3)`.
        groups: Arrays of faces, each with one number of corners. A point cloud has none.

    Returns:
        The mesh, with its vertices in the order given.

    Raises:
        ShapeError: An array has the wrong shape or is too large, an index is out of range, or one
            face in a thousand uses a vertex that is not finite.
    """
    points = np.asarray(vertices, dtype=np.float64)
    if points.size == 0:
        raise ShapeError("holds no vertices")
    if points.ndim != 2 or points.shape[1] != 3:
        raise ShapeError(f"vertices must have the shape (n, 3), not {points.shape}")
    given = [np.asarray(group) for group in groups if np.size(group)]
    triangles = triangulate(points, given)
    if given and not any(group.shape[1] >= 3 for group in given):
        raise ShapeError("holds only lines and points, which have no area")
    triangles, broken = _without_non_finite(points, triangles)
    polygons = sum(len(group) for group in given if group.shape[1] > 3)
    return RawMesh(
        points, triangles, polygons, non_finite_faces=broken, rounding=binary_rounding(points)
    )


def triangulate(vertices: Points, groups: Iterable[Any]) -> Faces:
    """Cut `groups` of polygons, each with one number of corners, into triangles on the `vertices`.

    Faces of one or two corners are stray points and lines, and are left out.
    """
    checked = [_checked_indices(group, len(vertices)) for group in groups if np.size(group)]
    faces = [group for group in checked if group.shape[1] >= 3]
    check_counts(vertices=len(vertices), faces=sum(len(f) * (f.shape[1] - 2) for f in faces))
    return np.concatenate([no_faces(), *(_triangulate(vertices, group) for group in faces)])


def triangulate_with_holes(vertices: Points, rings: list[Int[np.ndarray, " _corners"]]) -> Faces:
    """Cut one flat polygon into triangles. The first of its `rings` is its outline."""
    corners = _checked_indices(np.concatenate(rings)[None], len(vertices))[0]
    local = vertices[corners] - vertices[corners[0]]
    flat = local @ np.linalg.eigh(local.T @ local)[1][:, 1:]
    ends = np.cumsum(list(map(len, rings)), dtype=np.uint32)
    return corners[mapbox_earcut.triangulate_float64(flat, ends)].reshape(-1, 3)


def by_corner_count(corners: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> list[Polygons]:
    """Group polygons by their `sizes`. Each is the run of `corners` from one of the `starts`."""
    return [corners[starts[sizes == n, None] + np.arange(n)] for n in np.unique(sizes)]


def _checked_indices(group: Any, vertex_count: int) -> Polygons:
    indices = np.asarray(group)
    if indices.ndim != 2:
        raise ShapeError(f"faces must have the shape (n, corners), not {indices.shape}")
    if indices.dtype.kind not in "iu" and np.any(indices != np.round(indices)):
        raise ShapeError("a face has a vertex index that is not a whole number")
    for index in (indices.min(), indices.max()):
        if not 0 <= index < vertex_count:
            raise ShapeError(
                f"a face has vertex index {index:.0f}, out of range for {vertex_count} vertices"
            )
    return indices.astype(np.int64)


def _without_non_finite(points: Points, faces: Faces) -> tuple[Faces, int]:
    """Collapse the few `faces` that use a vertex which is not finite, and count them.

    Repair then drops them for having no area. Until then every face keeps its number, by which
    parts refer to it. Depth cameras mark missing pixels with NaN too, but no face uses those.
    """
    is_finite = np.isfinite(points).all(axis=1)
    if not is_finite.any():
        raise ShapeError("has no vertex whose coordinates are finite numbers")
    if is_finite.all() or not len(broken := np.flatnonzero(~is_finite[faces].all(axis=1))):
        return faces, 0
    if len(broken) >= _MAX_BROKEN_SHARE * len(faces):
        index = faces[~is_finite[faces]].min()
        raise ShapeError(f"vertex {index} has a coordinate that is not a finite number")
    # Each goes to its first finite corner or, without one, to that of a face that follows.
    usable = np.flatnonzero(is_finite[faces])
    corners = usable[np.searchsorted(usable, 3 * broken).clip(max=len(usable) - 1)]
    collapsed = faces.copy()
    collapsed[broken] = faces.ravel()[corners, None]
    return collapsed, len(broken)


def _triangulate(vertices: Points, polygons: Polygons) -> Faces:
    corners = polygons.shape[1]
    if corners == 3:
        return polygons
    is_finite = np.isfinite(vertices[polygons]).all(axis=(1, 2))
    broken, polygons = _fans(polygons[~is_finite]), _canonical(vertices, polygons[is_finite])
    non_planar = _is_non_planar(vertices[polygons]) & (corners <= _MAX_NON_PLANAR_CORNERS)
    spanned = _least_area(vertices, polygons[non_planar]) if non_planar.any() else no_faces()
    return np.concatenate([_triangulate_planar(vertices, polygons[~non_planar]), spanned, broken])


def _fans(polygons: Polygons) -> Faces:
    fan = [(0, corner, corner + 1) for corner in range(1, polygons.shape[1] - 1)]
    return polygons[:, np.array(fan)].reshape(-1, 3)


def _is_non_planar(
    corners: Float[np.ndarray, "polygons corners 3"],
) -> Bool[np.ndarray, " polygons"]:
    centred = corners - corners.mean(axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(centred.mT @ centred)
    return variances[:, 0] > _PLANARITY_TOLERANCE**2 * variances[:, 1]


@kernel
def _least_area(vertices: Points, polygons: Polygons) -> Faces:
    """The triangles that span each polygon with the least area (Klincsek 1980).

    A non-planar polygon has no plane to be projected on, and other triangulations can fold over.
    """
    count, made = polygons.shape[1], 0
    faces = np.empty((len(polygons) * (count - 2), 3), np.int64)
    least, apex = np.zeros((count, count)), np.zeros((count, count), np.int64)
    for polygon in polygons:
        points = vertices[polygon]
        for span in range(2, count):
            for first in range(count - span):
                last = first + span
                least[first, last], base = np.inf, points[last] - points[first]
                for middle in range(first + 1, last):
                    area = np.sqrt(np.sum(np.cross(base, points[middle] - points[first]) ** 2))
                    area += least[first, middle] + least[middle, last]
                    if area < (1 - _AREA_TOLERANCE) * least[first, last]:
                        least[first, last], apex[first, last] = area, middle
        chords = [(0, count - 1)]
        while chords:
            first, last = chords.pop()
            if last - first > 1:
                middle = apex[first, last]
                faces[made] = polygon[first], polygon[middle], polygon[last]
                chords += [(first, middle), (middle, last)]
                made += 1
    return faces


def _triangulate_planar(vertices: Points, polygons: Polygons) -> Faces:
    """Convex polygons become fans. The rest go through ear clipping."""
    corners = polygons.shape[1]
    outlines = _project(vertices[polygons])
    sides = np.roll(outlines, -1, axis=1) - outlines
    following = np.roll(sides, -1, axis=1)
    crosses = sides[..., 0] * following[..., 1] - sides[..., 1] * following[..., 0]
    convex = (crosses >= 0).all(axis=1) | (crosses <= 0).all(axis=1)

    ring = np.array([corners], np.uint32)
    clipped = [
        polygon[mapbox_earcut.triangulate_float64(outline, ring)].reshape(-1, 3)
        for polygon, outline in zip(polygons[~convex], outlines[~convex], strict=True)
    ]
    return np.concatenate([_fans(polygons[convex]), *clipped])


def _canonical(vertices: Points, polygons: Polygons) -> Polygons:
    """Start and direct each polygon by position, so that its back side is cut the same way."""
    corners = polygons.shape[1]
    order = np.lexsort(np.moveaxis(vertices[polygons], -1, 0))
    rank, first = np.argsort(order), order[:, :1]
    after = np.take_along_axis(rank, (first + 1) % corners, axis=1)
    before = np.take_along_axis(rank, (first - 1) % corners, axis=1)
    walk = first + np.where(after < before, 1, -1) * np.arange(corners)
    return np.take_along_axis(polygons, walk % corners, axis=1)


def _project(
    corners: Float[np.ndarray, "polygons corners 3"],
) -> Float[np.ndarray, "polygons corners 2"]:
    """Look at each polygon along the axis that is closest to its normal."""
    local = corners - corners[:, :1]
    normals = np.cross(local, np.roll(local, -1, axis=1)).sum(axis=1)
    axes = (np.abs(normals).argmax(axis=1)[:, None, None] + np.array([1, 2])) % 3
    return np.take_along_axis(local, axes, axis=2)
