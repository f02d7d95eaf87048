"""Grey pictures from depth images."""

import numpy as np

from geojax._base.compiled import kernel
from geojax.geometry.rendering.raster import Heights

_LIGHT = (-0.35, 0.4, 0.85)  # from the upper left, behind the camera
_AMBIENT, _DIFFUSE = 0.1, 0.75
_BACKDROP = -9  # so far behind that every silhouette gets a dark outline


@kernel
def shade(heights: Heights) -> Heights:
    """A shade from 0 to 1 for each pixel of the `heights`. The background is white.

    Normals come from the depth image, so winding plays no part and steps are drawn as lines.
    """
    size = len(heights)
    shades = np.ones((size, size), np.float32)
    for row in range(size):
        above, below = max(row - 1, 0), min(row + 1, size - 1)
        for column in range(size):
            if heights[row, column] == -np.inf:
                continue
            before, after = max(column - 1, 0), min(column + 1, size - 1)
            down = _depth(heights[below, column]) - _depth(heights[above, column])
            right = _depth(heights[row, after]) - _depth(heights[row, before])
            down, right = down * size / (2 * (below - above)), right * size / (2 * (after - before))
            light = _LIGHT[2] - _LIGHT[0] * right + _LIGHT[1] * down
            facing = light / np.sqrt(1 + right**2 + down**2)
            shades[row, column] = _AMBIENT + _DIFFUSE * min(max(facing, 0.0), 1.0)
    return shades


@kernel
def _depth(height: float) -> float:
    return _BACKDROP if height == -np.inf else height
