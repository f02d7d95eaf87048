"""A point cloud → triangles on the surface that it was sampled from."""

import numpy as np
import potpourri3d

from geojax.errors import ShapeError
from geojax.mesh.records import Faces, Points
from geojax.mesh.topology import unique_rows

_MIN_POINTS = 50
_MAX_POINTS = 50_000


def triangulate_cloud(points: Points) -> tuple[Points, Faces]:
    """Triangulate around each point in its tangent plane, and keep what two corners agree on."""
    points = points[np.isfinite(points).all(axis=1)]
    points = _thin(points[unique_rows(points)[0]])
    if len(points) < _MIN_POINTS:
        raise ShapeError(
            f"has no faces and only {len(points)} distinct points; a cloud needs {_MIN_POINTS}"
        )
    centred = points - points.mean(axis=0)
    spreads = np.linalg.svd(centred, compute_uv=False)
    if spreads[1] <= 1e-6 * spreads[0]:
        raise ShapeError("has no area: all its points lie on a line")
    local = potpourri3d.PointCloudLocalTriangulation(centred / np.abs(centred).max())
    proposed = np.sort(local.get_local_triangulation().reshape(-1, 3), axis=1).astype(np.int64)
    proposed = proposed[proposed[:, 0] >= 0]
    distinct, places = unique_rows(proposed)
    agreed = proposed[distinct[np.bincount(places) >= 2]]
    if not len(agreed):
        raise ShapeError("has no faces, and its points do not lie on a surface")
    return points, agreed


def _thin(points: Points) -> Points:
    """Average a dense cloud over a grid, which also takes out the scanner's noise."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    cell = np.linalg.norm(high - low) / 1000
    thinned = points
    while len(thinned) > _MAX_POINTS:
        cells = unique_rows(np.floor((points - low) / cell))[1]
        sums = np.column_stack([np.bincount(cells, axis) for axis in points.T])
        thinned = sums / np.bincount(cells)[:, None]
        cell *= max(1.1, np.sqrt(len(thinned) / _MAX_POINTS))
    return thinned
