"""The worker's task for a 3D scene, which the server can name without importing its code."""

from typing import Any

from geojax.app.library.shape_tasks import ShapeSpec


def scene_of(paint: str, first: ShapeSpec, second: ShapeSpec) -> dict[str, Any]:
    """Return two shapes for the 3D viewer. `paint` is `difference` or `match`."""
    from geojax.app.library import scenes  # it is slow to import

    return (scenes.match_scene if paint == "match" else scenes.difference_scene)(first, second)
