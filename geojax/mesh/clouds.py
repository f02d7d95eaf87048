"""A point cloud → triangles on the surface that it was sampled from."""

import numpy as np
import potpourri3d
from jaxtyping import Int
from scipy.spatial import KDTree

from geojax.errors import ShapeError
from geojax.mesh.records import Faces, Points
from geojax.mesh.topology import unique_rows

_MIN_POINTS = 50
_MAX_POINTS = 50_000
_NEIGHBOURS = 8
_OUTLIER_SPACING = 4  # times the spacing that nine points in ten stay under
_JITTER = 0.02  # of the spacing


def triangulate_cloud(points: Points) -> tuple[Points, Faces]:
    """Triangulate around each point in its tangent plane, and keep what two corners agree on."""
    points = points[np.isfinite(points).all(axis=1)]
    points, counts = _thin(points[unique_rows(points)[0]])
    if len(points) < _MIN_POINTS:
        raise ShapeError(
            f"has no faces and only {len(points)} distinct points; a cloud needs {_MIN_POINTS}"
        )
    spacing = KDTree(points).query(points, [_NEIGHBOURS + 1])[0]
    usual = np.quantile(spacing[:, 0], 0.9, method="inverted_cdf", weights=counts)
    inliers = spacing[:, 0] <= _OUTLIER_SPACING * usual
    points, spacing = points[inliers], spacing[inliers]
    centred = points - points.mean(axis=0)
    spreads = np.linalg.svd(centred, compute_uv=False)
    if spreads[1] <= 1e-6 * spreads[0]:
        raise ShapeError("has no area: all its points lie on a line")

    # On a grid both diagonals of a cell are equally good; this makes its corners pick the same.
    centred += _JITTER * spacing * np.random.default_rng(0).standard_normal(points.shape)
    local = potpourri3d.PointCloudLocalTriangulation(centred / usual, False)
    proposed = np.sort(local.get_local_triangulation().reshape(-1, 3), axis=1).astype(np.int64)
    proposed = proposed[proposed[:, 0] >= 0]
    distinct, places = unique_rows(proposed)
    agreed = proposed[distinct[np.bincount(places) >= 2]]
    if not len(agreed):
        raise ShapeError("has no faces, and its points do not lie on a surface")
    return points, agreed


def _thin(points: Points) -> tuple[Points, Int[np.ndarray, " _points"]]:
    """Average a dense cloud over a grid, which also takes out the scanner's noise.

    Also returns how many points each one stands for.
    """
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    cell = (np.linalg.norm(high - low) or np.ptp(points)) / 1000
    thinned, counts = points, np.ones(len(points), np.int64)
    while len(thinned) > _MAX_POINTS:
        cells = unique_rows(np.floor((points - low) / cell))[1]
        sums = np.column_stack([np.bincount(cells, axis) for axis in points.T])
        counts = np.bincount(cells)
        thinned = sums / counts[:, None]
        cell *= max(1.1, np.sqrt(len(thinned) / _MAX_POINTS))
    return thinned, counts
