"""The contents of the page on a match: both shapes painted alike, and the confidence."""

from typing import Any

import numpy as np

from geojax.api.report.colouring import Style, paint
from geojax.api.report.markup import css_ramp, figure_uri
from geojax.api.report.plots import plot_error_curve
from geojax.api.report.portraits import picture_uri, stand_upright, within_unit_ball
from geojax.correspondence.pairs.results import Correspondence
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.records import Mesh, Points, best_rotations

# The width of a picture, in pixels.
_SIZE = 320
# The cameras: three that stand evenly around the upright shapes.
_CAMERAS = ((-70.0, 15.0), (50.0, 15.0), (170.0, 15.0))
# The colour map of the confidence.
_CONFIDENCE_COLOURS = "magma"
# The number of stripes along the first shape, which show errors that a smooth colour would hide.
_STRIPES = 14


def match_page(result: Correspondence, up: Axis | None) -> dict[str, Any]:
    """Return what the template `match.html` shows. `up` is the first shape's up axis, or None."""
    (a, b), rgb = (shape.mesh for shape in result.shapes), Style("rgb", "vertex", "mesh")
    (standing, colours), second = painted_alike(result, up)
    confidence = Style("numbers", "vertex", "mesh", _CONFIDENCE_COLOURS, (0, 1))
    return {
        "result": result,
        "first": _pictures(a, standing, colours, rgb),
        "second": _pictures(b, *second, rgb),
        "confidence": _pictures(a, standing, result.surface_confidence, confidence),
        "ramp": css_ramp(_CONFIDENCE_COLOURS),
        "curve": result.error and figure_uri(plot_error_curve(result.error)),
        "notes": result.notes,
    }


def painted_alike(result: Correspondence, up: Axis | None) -> list[tuple[Points, Points]]:
    """Return each shape's vertices, standing alike, and RGB colours that matching points share."""
    (a, b), back = (shape.mesh for shape in result.shapes), result.surface_map.back
    standing, centred = stand_upright(a, up), b.vertices - b.vertex_areas @ b.vertices / b.area
    turned = centred @ best_rotations((centred.T * b.vertex_areas) @ standing[back])
    colours = _position_colours(standing)
    return [(standing, colours), (turned, colours[back])]


def _position_colours(vertices: Points) -> Points:
    """Return an RGB colour for each of the `vertices` that tells its position, with stripes."""
    shares = (vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0).clip(min=1e-300)
    stripes = np.sin(2 * np.pi * _STRIPES * shares[:, 2:])
    return (0.2 + 0.8 * shares) * (0.88 + 0.12 * stripes)


def _pictures(mesh: Mesh, vertices: Points, values: np.ndarray, style: Style) -> list[str]:
    """Draw a `mesh` at these `vertices` from each camera, painted by some `values`."""
    painting, seen = paint(mesh, values, style, bound=False), within_unit_ball(vertices)
    return [picture_uri(painting, seen, camera, _SIZE) for camera in _CAMERAS]
