"""Surface reconstruction: triangulating a point cloud."""

import numpy as np
import potpourri3d
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax._base.errors import ShapeError
from geojax.mesh.records import Faces, Points, principal_spreads
from geojax.mesh.topology import Edges, Labels, components, group_means, unique_rows

# The thresholds were set by judgement. The tests check them on points sampled from known surfaces.
MIN_POINTS = 50  # a cloud with fewer distinct points is refused
_MAX_POINTS = 50_000  # a larger cloud is downsampled before it is triangulated
_MAX_COORDINATE = 1e70  # the product of four such coordinates is still finite
_NEIGHBOURS = 12  # a point's spacing is the distance to the last of this many nearest neighbours
_MERGE_RADIUS = 0.08  # points closer than this share of the spacing are one point, measured twice
_JITTER = 0.02  # the noise that breaks ties between triangulations, as a share of the spacing
_OUTLIER_SPACING = 4  # a point with this many times the median spacing may be an outlier
_MAX_PLANE_THICKNESS = 0.25  # a neighbourhood is planar if its thickness over its width is less
_MAX_LINE_WIDTH = 0.2  # a neighbourhood is a line if its width over its length is less
_MAX_LINE_SHARE = 0.3  # a cloud consists of scan lines if more of its neighbourhoods are lines
_MAX_BOUNDARY_SHARE = 0.15  # the share of half-edges that may be open, beyond a normal boundary


def triangulate_cloud(points: Points, *, opaque: bool) -> tuple[Points, Faces]:
    """Reconstruct a triangle surface from a point cloud.

    Each point's neighbourhood is triangulated in its tangent plane, and a triangle is kept if at
    least two of its corners propose it.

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
        needed = f"a cloud needs {MIN_POINTS}"
        raise ShapeError(f"has no faces and only {len(points)} distinct points; {needed}")
    if np.abs(points).max() > _MAX_COORDINATE:
        raise ShapeError("has coordinates too large to compute with")
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spreads[1] <= 1e-6 * spreads[0]:
        raise ShapeError("has no area: all its points lie on a line")

    count = _MAX_POINTS
    while len(kept := _clean_cloud(_downsample(points, count))) >= MIN_POINTS:
        count = len(kept) // 2
        distances, near = KDTree(kept).query(kept, _NEIGHBOURS + 1)
        if _has_scan_lines(kept, near):
            continue
        proposed, votes = _propose_faces(kept, distances[:, -1:])
        faces = proposed[votes >= 2]
        # A surface of n points has about 2n triangles, and a boundary that grows as √n.
        excess_boundary = np.sum(Edges.of(faces).is_open) - 6 * np.sqrt(len(kept))
        if len(faces) > len(kept) and excess_boundary < _MAX_BOUNDARY_SHARE * faces.size:
            return kept, proposed if opaque else faces
    raise ShapeError("has no faces, and its points do not lie on a surface")


def _downsample(points: Points, count: int) -> Points:
    """Reduce the cloud to at most `count` points, by averaging those in each cell of a grid.

    The grid is coarsened until few enough cells are occupied. Averaging also reduces noise.
    """
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    cell = (np.linalg.norm(high - low) or np.ptp(points)) / 1000
    thinned = points
    while len(thinned) > count:
        thinned = group_means(unique_rows(np.floor((points - low) / cell))[1], points)
        cell *= max(1.1, np.sqrt(len(thinned) / count))
    return thinned


def _clean_cloud(points: Points) -> Points:
    """Drop outliers, and merge points that were measured more than once."""
    if len(points) <= _NEIGHBOURS:
        return points
    distances, near = KDTree(points).query(points, _NEIGHBOURS + 1)
    kept = _find_inliers(points, distances[:, -1], near)
    is_close = distances < _MERGE_RADIUS * distances[:, -1:]
    row, column = np.nonzero(is_close & kept[:, None] & kept[near])
    groups = components(len(points), np.column_stack([row, near[row, column]]))
    return group_means(np.unique(groups[kept], return_inverse=True)[1], points[kept])


def _find_inliers(
    points: Points, spacing: Float[np.ndarray, " points"], near: np.ndarray
) -> Bool[np.ndarray, " points"]:
    """Return whether each point is on the surface, as opposed to being an outlier.

    A point in a dense region always is. A sparse one is only if its neighbours, whose indices are
    in `near`, are about as sparse and mostly have planar neighbourhoods.
    """
    spreads = principal_spreads(points[near])
    planar = spreads[:, 0] < _MAX_PLANE_THICKNESS**2 * spreads[:, 1]
    even = np.median(spacing[near], axis=1) > spacing / 2
    on_sheet = even & ((even & planar)[near].mean(axis=1) > 0.5)
    return (spacing < _OUTLIER_SPACING * np.median(spacing)) | on_sheet


def _has_scan_lines(points: Points, near: np.ndarray) -> bool:
    """Return whether the neighbours, `near`, of many points lie along a line and not in a plane."""
    spreads = principal_spreads(points[near])
    return bool(np.mean(spreads[:, 1] < _MAX_LINE_WIDTH**2 * spreads[:, 2]) > _MAX_LINE_SHARE)


def _propose_faces(points: Points, spacing: Float[np.ndarray, "points 1"]) -> tuple[Faces, Labels]:
    """Triangulate each point's neighbourhood. Return the distinct triangles and their vote counts.

    A triangle gets one vote from each corner whose local triangulation holds it.
    """
    # On a grid, both diagonals of a cell are equally good. Jitter makes its corners choose alike.
    jittered = points + _JITTER * spacing * np.random.default_rng(0).standard_normal(points.shape)
    local = potpourri3d.PointCloudLocalTriangulation((jittered - points[0]) / spacing.mean(), False)
    proposed = np.sort(local.get_local_triangulation().reshape(-1, 3), axis=1).astype(np.int64)
    proposed = proposed[(proposed[:, 0] >= 0) & np.diff(proposed).all(axis=1)]
    distinct, inverse = unique_rows(proposed)
    return proposed[distinct], np.bincount(inverse)
