"""Validating arrays of vertices and polygons, and triangulating them into a `RawMesh`."""

from collections.abc import Iterable
from typing import Any

import mapbox_earcut
import numpy as np
from jaxtyping import Float, Int

from geojax._base.compiled import kernel
from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts
from geojax.mesh.io.precision import binary_rounding
from geojax.mesh.records import FaceGroup, Faces, Points, RawMesh, no_faces, principal_spreads
from geojax.mesh.units import Unit

Polygons = Int[np.ndarray, "_polygons _corners"]

# These thresholds were set by judgement, not tuned.
# A polygon is planar if its corners lie this close to a plane, as a share of its width.
_PLANARITY_TOLERANCE = 0.01
# A polygon with more corners is treated as planar, since the minimum-area search takes cubic time.
_MAX_NON_PLANAR_CORNERS = 64
# The relative gain by which one triangulation must beat another, so that rounding decides no tie.
_AREA_TOLERANCE = 1e-6
# A file is refused as damaged if this share of its faces use a vertex that is not finite.
_MAX_BROKEN_SHARE = 0.001


def make_raw_mesh(
    vertices: Any,
    groups: Iterable[Any] = (),
    unit: Unit | None = None,
    sizes: Int[np.ndarray, " _faces"] | None = None,
) -> RawMesh:
    """Validate vertices and polygons, and triangulate the polygons.

    Args:
        vertices: Positions, of shape `(n, 3)`.
        groups: Arrays of faces, each with one number of corners. A point cloud has none.
        unit: The unit of length that the file declares, if any.
        sizes: The number of corners of each face, in the file's order. With it, or if there is
            only one group, the mesh remembers the file's own faces.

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
    triangles, broken = _collapse_non_finite(points, triangles)
    polygons = sum(len(group) for group in given if group.shape[1] > 3)
    return RawMesh(
        points,
        triangles,
        polygons,
        unit=unit,
        non_finite_faces=broken,
        rounding=binary_rounding(points),
        listed_faces=_listed_faces(given, sizes),
    )


def triangulate(vertices: Points, groups: Iterable[Any]) -> Faces:
    """Cut `groups` of polygons, each with one number of corners, into triangles on the `vertices`.

    Faces of one or two corners are stray points and lines, and are left out.
    """
    checked = [_check_indices(group, len(vertices)) for group in groups if np.size(group)]
    faces = [group for group in checked if group.shape[1] >= 3]
    check_counts(vertices=len(vertices), faces=sum(len(f) * (f.shape[1] - 2) for f in faces))
    return np.concatenate([no_faces(), *(_triangulate_group(vertices, group) for group in faces)])


def triangulate_with_holes(vertices: Points, rings: list[Int[np.ndarray, " _corners"]]) -> Faces:
    """Triangulate a flat polygon whose `rings` are its outline followed by its holes."""
    corners = _check_indices(np.concatenate(rings)[None], len(vertices))[0]
    local = vertices[corners] - vertices[corners[0]]
    flat = local @ np.linalg.eigh(local.T @ local)[1][:, 1:]
    ends = np.cumsum(list(map(len, rings)), dtype=np.uint32)
    return corners[mapbox_earcut.triangulate_float64(flat, ends)].reshape(-1, 3)


def group_by_corner_count(
    corners: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> list[Polygons]:
    """Split a flat array of polygon `corners` into one 2D array for each polygon size.

    Polygon i has the `sizes[i]` corners that begin at `starts[i]`.
    """
    return [corners[starts[sizes == n, None] + np.arange(n)] for n in np.unique(sizes)]


def fan_triangles(fans: np.ndarray) -> np.ndarray:
    """Return the triangles that join the first index of each row of `fans` to each later edge."""
    second = np.arange(1, fans.shape[-1] - 1)
    return fans[..., np.column_stack([0 * second, second, second + 1])].reshape(-1, 3)


def strip_triangles(strips: np.ndarray) -> np.ndarray:
    """Return every three consecutive indices in each row of `strips` as a triangle.

    The winding alternates along a strip. Formats correct that differently, so the caller does it.
    """
    return strips[..., np.arange(strips.shape[-1] - 2)[:, None] + np.arange(3)].reshape(-1, 3)


def _listed_faces(groups: list[np.ndarray], sizes: np.ndarray | None) -> tuple[FaceGroup, ...]:
    """Return each of the `groups` of polygons together with its faces' positions in the file.

    `sizes` holds the number of corners of each face, in the file's order. The result is empty if
    all faces are triangles, or if there are several groups and `sizes` is None.
    """
    if all(group.shape[1] == 3 for group in groups) or (sizes is None and len(groups) > 1):
        return ()
    sizes = np.full(len(groups[0]), groups[0].shape[1]) if sizes is None else sizes
    return tuple(FaceGroup(np.flatnonzero(sizes == g.shape[1]), g.astype(np.int64)) for g in groups)


def _check_indices(group: Any, vertex_count: int) -> Polygons:
    """Return a `group` of faces as int64, or raise `ShapeError` if an index is not valid."""
    indices = np.asarray(group)
    if indices.ndim != 2:
        raise ShapeError(f"faces must have the shape (n, corners), not {indices.shape}")
    if indices.dtype.kind not in "iu" and np.any(indices != np.round(indices)):
        raise ShapeError("a face has a vertex index that is not a whole number")
    for index in (indices.min(), indices.max()):
        if not 0 <= index < vertex_count:
            allowed = f"{vertex_count} vertices"
            raise ShapeError(f"a face has vertex index {index:.0f}, out of range for {allowed}")
    return indices.astype(np.int64)


def _collapse_non_finite(points: Points, faces: Faces) -> tuple[Faces, int]:
    """Collapse each face that uses a NaN or infinite vertex to a point, and count those faces.

    They are not removed, because parts refer to faces by their numbers. Repair drops them later, as
    they have no area. Unused NaN vertices, such as a depth camera's missing pixels, are allowed.

    Raises:
        ShapeError: No vertex is finite, or too many faces are affected.
    """
    is_finite = np.isfinite(points).all(axis=1)
    if not is_finite.any():
        raise ShapeError("has no vertex whose coordinates are finite numbers")
    if is_finite.all() or not len(broken := np.flatnonzero(~is_finite[faces].all(axis=1))):
        return faces, 0
    if len(broken) >= _MAX_BROKEN_SHARE * len(faces):
        index = faces[~is_finite[faces]].min()
        raise ShapeError(f"vertex {index} has a coordinate that is not a finite number")
    # A face collapses to its first finite corner. If it has none, that of a later face is used.
    usable = np.flatnonzero(is_finite[faces])
    corners = usable[np.searchsorted(usable, 3 * broken).clip(max=len(usable) - 1)]
    collapsed = faces.copy()
    collapsed[broken] = faces.ravel()[corners, None]
    return collapsed, len(broken)


def _triangulate_group(vertices: Points, polygons: Polygons) -> Faces:
    """Triangulate `polygons` that all have the same number of corners, planar or not."""
    corners = polygons.shape[1]
    if corners == 3:
        return polygons
    is_finite = np.isfinite(vertices[polygons]).all(axis=(1, 2))
    broken = fan_triangles(polygons[~is_finite])
    polygons = _canonical_order(vertices, polygons[is_finite])
    spreads = principal_spreads(vertices[polygons])
    non_planar = spreads[:, 0] > _PLANARITY_TOLERANCE**2 * spreads[:, 1]
    non_planar &= corners <= _MAX_NON_PLANAR_CORNERS
    bent = _min_area_triangles(vertices, polygons[non_planar]) if non_planar.any() else no_faces()
    return np.concatenate([_triangulate_planar(vertices, polygons[~non_planar]), bent, broken])


@kernel
def _min_area_triangles(vertices: Points, polygons: Polygons) -> Faces:
    """Return the triangulation of each polygon that has the smallest area.

    This is the dynamic programme of Klincsek (1980). It is used for non-planar polygons, which have
    no plane to be projected on, and whose other triangulations can fold over.
    """
    count, made = polygons.shape[1], 0
    faces = np.empty((len(polygons) * (count - 2), 3), np.int64)
    best, apex = np.zeros((count, count)), np.zeros((count, count), np.int64)
    for polygon in polygons:
        points = vertices[polygon]
        for span in range(2, count):
            for first in range(count - span):
                last = first + span
                best[first, last], base = np.inf, points[last] - points[first]
                for middle in range(first + 1, last):
                    area = np.sqrt(np.sum(np.cross(base, points[middle] - points[first]) ** 2))
                    area += best[first, middle] + best[middle, last]
                    if area < (1 - _AREA_TOLERANCE) * best[first, last]:
                        best[first, last], apex[first, last] = area, middle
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
    """Triangulate planar polygons: convex ones as fans, and the others by ear clipping."""
    corners = polygons.shape[1]
    outlines = _project_to_plane(vertices[polygons])
    sides = np.roll(outlines, -1, axis=1) - outlines
    following = np.roll(sides, -1, axis=1)
    crosses = sides[..., 0] * following[..., 1] - sides[..., 1] * following[..., 0]
    convex = (crosses >= 0).all(axis=1) | (crosses <= 0).all(axis=1)

    ring = np.array([corners], np.uint32)
    clipped = [
        polygon[mapbox_earcut.triangulate_float64(outline, ring)].reshape(-1, 3)
        for polygon, outline in zip(polygons[~convex], outlines[~convex], strict=True)
    ]
    return np.concatenate([fan_triangles(polygons[convex]), *clipped])


def _canonical_order(vertices: Points, polygons: Polygons) -> Polygons:
    """Reorder each polygon's corners so that their order depends only on their positions.

    A polygon starts at its lexicographically lowest corner, and continues to the lower neighbour.
    The front and the back of a two-sided polygon are then cut into the same triangles.
    """
    corners = polygons.shape[1]
    order = np.lexsort(np.moveaxis(vertices[polygons], -1, 0))
    rank, first = np.argsort(order), order[:, :1]
    after = np.take_along_axis(rank, (first + 1) % corners, axis=1)
    before = np.take_along_axis(rank, (first - 1) % corners, axis=1)
    walk = first + np.where(after < before, 1, -1) * np.arange(corners)
    return np.take_along_axis(polygons, walk % corners, axis=1)


def _project_to_plane(
    corners: Float[np.ndarray, "n corners 3"],
) -> Float[np.ndarray, "n corners 2"]:
    """Project each polygon to 2D, by dropping the coordinate axis that is closest to its normal."""
    local = corners - corners[:, :1]
    normals = np.cross(local, np.roll(local, -1, axis=1)).sum(axis=1)
    axes = (np.abs(normals).argmax(axis=1)[:, None, None] + np.array([1, 2])) % 3
    return np.take_along_axis(local, axes, axis=2)
