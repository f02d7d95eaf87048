"""Shading depth images into grey pictures."""

import numpy as np

from geojax._base.compiled import kernel
from geojax.geometry.rendering.raster import Heights

# These were set by judgement. The view descriptors depend on them, so a change needs new versions.
_LIGHT = (-0.35, 0.4, 0.85)  # the direction to the light: to the upper left, behind the camera
_AMBIENT = 0.1  # the brightness of a face that the light does not reach
_DIFFUSE = 0.75  # the brightness that is added where the light falls squarely
_BACKDROP = -9  # the background's height: so far behind that every silhouette gets a dark outline


@kernel
def shade(heights: Heights) -> Heights:
    """Return a brightness from 0 to 1 for each pixel of the `heights`. The background is white.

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
    """Return a pixel's `height`, or that of the backdrop if the pixel is empty."""
    return _BACKDROP if height == -np.inf else height
