"""The contents of the page on explanations: each shape, painted by the support for its class."""

from typing import Any

import numpy as np

from geojax.api.report.colouring import Style, paint
from geojax.api.report.markup import css_ramp
from geojax.api.report.portraits import DEFAULT_CAMERA, picture_uri, stand_upright
from geojax.geometry.rendering.cameras import Axis
from geojax.methods.models.explanations import Explanation, Explanations

# The width of a picture, in pixels.
_SIZE = 280
# The colour map, which is red for support and blue for the opposite.
_COLOURS = "coolwarm"
# The colours span at least this many log odds each way, so that slight effects stay pale.
_MIN_RANGE = 0.25


def explanation_page(result: Explanations, up: Axis | None) -> dict[str, Any]:
    """Return what the template `explanation.html` shows. `up` is the shapes' up axis, or None."""
    return {
        "ramp": css_ramp(_COLOURS),
        "shapes": [(shape, *_pictures(shape, up)) for shape in result.shapes],
        "notes": [*map(str, result.failures), *result.notes],
    }


def _pictures(shape: Explanation, up: Axis | None) -> tuple[float, list[str]]:
    """Return the range of the colours, and four pictures of which the first faces the peak."""
    limit = max(float(np.abs(shape.mesh_support).max()), _MIN_RANGE)
    style = Style("numbers", "vertex", "mesh", _COLOURS, (-limit, limit))
    painting = paint(shape.mesh, shape.mesh_support, style)
    vertices = stand_upright(painting.mesh, up)
    x, y, z = vertices[np.linalg.norm(painting.mesh.vertices - shape.peak, axis=1).argmin()]
    # The first camera looks past the peak at a slant, so that a limb is not foreshortened.
    first, elevation = np.degrees(np.arctan2(y, x)) + 45, np.copysign(DEFAULT_CAMERA[1], z)
    cameras = [(first - 90 * turn, elevation * (-1) ** (turn // 2)) for turn in range(4)]
    return limit, [picture_uri(painting, vertices, camera, _SIZE) for camera in cameras]
