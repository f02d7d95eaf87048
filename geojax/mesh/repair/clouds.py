"""Surface reconstruction: triangulating a point cloud."""

import numpy as np
import potpourri3d
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax._base.errors import ShapeError
from geojax.mesh.records import Faces, Points
from geojax.mesh.topology import Edges, Labels, components, unique_rows

MIN_POINTS = 50
_MAX_POINTS = 50_000
_MAX_COORDINATE = 1e70  # a product of four is still finite
_NEIGHBOURS = 12  # the distance to the last of them is a point's spacing
_MERGE_RADIUS = 0.08  # of the spacing: closer points are one point, measured twice
_JITTER = 0.02  # of the spacing
_OUTLIER_SPACING = 4  # times the median spacing: sparser points may be outliers
_MAX_PLANE_THICKNESS = 0.25  # of a neighbourhood, over its width
_MAX_LINE_WIDTH = 0.2  # of a neighbourhood, over its length
_MAX_BOUNDARY_SHARE = 0.15  # the share of the triangles' sides that may be open


def triangulate_cloud(points: Points, *, opaque: bool) -> tuple[Points, Faces]:
    """Triangulate around each point in its tangent plane, and keep what two corners agree on.

    Scan lines and noise hide the tangent planes, so the cloud is downsampled until its triangles
    form a surface.

    Args:
        points: The cloud. Points that are not finite are ignored.
        opaque: Whether to keep the triangles that one corner alone proposes, too. They overlap, but
            leave no holes in a rendering.

    Returns:
        The downsampled points, and triangles of them.

    Raises:
        ShapeError: The points are too few, or do not lie on a surface.
    """
    points = points[np.isfinite(points).all(axis=1)]
    points = points[unique_rows(points)[0]]
    if len(points) < MIN_POINTS:
        raise ShapeError(
            f"has no faces and only {len(points)} distinct points; a cloud needs {MIN_POINTS}"
        )
    if np.abs(points).max() > _MAX_COORDINATE:
        raise ShapeError("has coordinates too large to compute with")
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spreads[1] <= 1e-6 * spreads[0]:
        raise ShapeError("has no area: all its points lie on a line")

    count = _MAX_POINTS
    while len(kept := _clean(_downsample(points, count))) >= MIN_POINTS:
        count = len(kept) // 2
        distances, near = KDTree(kept).query(kept, _NEIGHBOURS + 1)
        if _is_in_lines(kept, near):
            continue
        proposed, votes = _proposed_faces(kept, distances[:, -1:])
        faces = proposed[votes >= 2]
        # A surface of n points has about 2n triangles, and a boundary that grows as √n.
        excess_boundary = np.sum(Edges.of(faces).is_open) - 6 * np.sqrt(len(kept))
        if len(faces) > len(kept) and excess_boundary < _MAX_BOUNDARY_SHARE * faces.size:
            return kept, proposed if opaque else faces
    raise ShapeError("has no faces, and its points do not lie on a surface")


def _downsample(points: Points, count: int) -> Points:
    """Average over the finest grid that leaves `count` points, which also takes out noise."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    cell = (np.linalg.norm(high - low) or np.ptp(points)) / 1000
    thinned = points
    while len(thinned) > count:
        thinned = _means(points, unique_rows(np.floor((points - low) / cell))[1])
        cell *= max(1.1, np.sqrt(len(thinned) / count))
    return thinned


def _clean(points: Points) -> Points:
    """Drop outliers, and merge points that were measured more than once."""
    if len(points) <= _NEIGHBOURS:
        return points
    distances, near = KDTree(points).query(points, _NEIGHBOURS + 1)
    kept = _on_surface(points, distances[:, -1], near)
    own, column = np.nonzero(
        (distances < _MERGE_RADIUS * distances[:, -1:]) & kept[:, None] & kept[near]
    )
    groups = components(len(points), np.column_stack([own, near[own, column]]))
    return _means(points[kept], np.unique(groups[kept], return_inverse=True)[1])


def _on_surface(
    points: Points, spacing: Float[np.ndarray, " points"], near: np.ndarray
) -> Bool[np.ndarray, " points"]:
    """A sparse point belongs only if its neighbours are as sparse, and lie in a plane with it."""
    variances = _variances(points, near)
    planar = variances[:, 0] < _MAX_PLANE_THICKNESS**2 * variances[:, 1]
    even = np.median(spacing[near], axis=1) > spacing / 2
    on_sheet = even & ((even & planar)[near].mean(axis=1) > 0.5)
    return (spacing < _OUTLIER_SPACING * np.median(spacing)) | on_sheet


def _is_in_lines(points: Points, near: np.ndarray) -> bool:
    """Whether many points see only their own scan line around them."""
    variances = _variances(points, near)
    return bool(np.mean(variances[:, 1] < _MAX_LINE_WIDTH**2 * variances[:, 2]) > 0.3)


def _variances(points: Points, near: np.ndarray) -> Float[np.ndarray, "points 3"]:
    """The spread of each point's neighbours along their principal axes, the least first."""
    local = points[near] - points[near].mean(axis=1, keepdims=True)
    return np.linalg.eigvalsh(local.mT @ local)


def _proposed_faces(points: Points, spacing: Float[np.ndarray, "points 1"]) -> tuple[Faces, Labels]:
    """The distinct triangles of the local triangulations, and how many corners propose each."""
    # On a grid both diagonals of a cell are equally good; this makes its corners pick the same.
    jittered = points + _JITTER * spacing * np.random.default_rng(0).standard_normal(points.shape)
    local = potpourri3d.PointCloudLocalTriangulation((jittered - points[0]) / spacing.mean(), False)
    proposed = np.sort(local.get_local_triangulation().reshape(-1, 3), axis=1).astype(np.int64)
    proposed = proposed[(proposed[:, 0] >= 0) & np.diff(proposed).all(axis=1)]
    distinct, places = unique_rows(proposed)
    return proposed[distinct], np.bincount(places)


def _means(points: Points, groups: Labels) -> Points:
    sums = np.column_stack([np.bincount(groups, axis) for axis in points.T])
    return sums / np.bincount(groups)[:, None]
