"""Shaded views of a shape, framed for an image network (Luciano 2018, section 1.6.4)."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from pydantic import Field

from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import (
    ABOUT_FACE,
    THREE_QUARTERS,
    Axis,
    Cameras,
    dodecahedra,
    ring,
)
from geojax.geometry.rendering.raster import Heights, height_maps
from geojax.mesh.records import Faces, Mesh, Points
from geojax.settings import Settings

_OVERSAMPLING = 2
_FILL = 0.95
_LIGHT = (-0.35, 0.4, 0.85)  # from the upper left, behind the camera
_AMBIENT, _DIFFUSE = 0.1, 0.75
_BACKDROP = -9  # so far behind that every silhouette gets a dark outline
_FRONT_AND_BACK = np.stack([np.eye(3), ABOUT_FACE])

Images = UInt8[np.ndarray, "_views _rows _columns"]


@dataclass(frozen=True)
class ShadedViews(Settings):
    """The cameras of the shaded views.

    Attributes:
        up: The axis that an upright collection stands on. It gives a ring of 12 views in place of
            20 from all sides.
        size: The number of pixels across a view.

    Example:
        >>> import geojax, trimesh
        >>> views = geojax.ShadedViews(up="z", size=56)
        >>> geojax.shaded_images(geojax.load(trimesh.creation.box()), views).shape
        (12, 56, 56)
    """

    up: Axis | None = None
    size: Annotated[int, Field(ge=28, le=518, multiple_of=14)] = 112


_DEFAULTS = ShadedViews()


def shaded_images(mesh: Mesh, settings: ShadedViews = _DEFAULTS) -> Images:
    """Draw a shape in grey on white, as the image network sees it.

    Each view is zoomed to fit and, without `up`, rolled so that its long direction is vertical.

    Args:
        mesh: A repaired surface, as `load` gives it.
        settings: The cameras, and the size of a view.

    Returns:
        An image for each camera.

    Example:
        >>> import geojax, trimesh
        >>> images = geojax.shaded_images(geojax.load(trimesh.creation.icosphere(4)))
        >>> images.shape, images[0, 0, 0].item()
        ((20, 112, 112), 255)
    """
    vertices = in_unit_ball(mesh, align=settings.up is None)
    if settings.up:
        seen, sides = (vertices @ camera.T for camera in ring(settings.up)), _FRONT_AND_BACK[:1]
    else:
        areas, cameras = mesh.vertex_areas, dodecahedra(1)[::2]
        seen, sides = (_stood_up(vertices[:, ::-1] @ c.T, areas) for c in cameras), _FRONT_AND_BACK
    return np.concatenate([_draw(points, mesh.faces, sides, settings.size) for points in seen])


def portrait(mesh: Mesh, size: int, up: Axis | None = None) -> UInt8[np.ndarray, "size size"]:
    """One view, for people to look at."""
    camera = ring(up)[10] if up else THREE_QUARTERS
    points = in_unit_ball(mesh, align=up is None, keep_hand=True) @ camera.T
    return _draw(points, mesh.faces, _FRONT_AND_BACK[:1], size)[0]


def _draw(points: Points, faces: Faces, sides: Cameras, size: int) -> Images:
    maps = height_maps(_framed(points), faces, sides, size * _OVERSAMPLING)
    return np.stack([_shaded(heights, size) for heights in maps])


def _stood_up(points: Points, areas: Float[np.ndarray, " points"]) -> Points:
    """Rolled so that the longest direction in the image is vertical, trailing out at the top."""
    flat = points[:, :2]
    top = np.linalg.eigh((flat.T * areas) @ flat).eigenvectors[:, 1]
    heights = flat @ top
    x, y = top if (areas * heights) @ heights**2 >= 0 else -top
    return points @ np.array([[y, x, 0], [-x, y, 0], [0, 0, 1]])


def _framed(points: Points) -> Points:
    low, high = points.min(axis=0), points.max(axis=0)
    return (points - (low + high) / 2) * (2 * _FILL / (high - low)[:2].max())


def _shaded(heights: Heights, size: int) -> UInt8[np.ndarray, "size size"]:
    """Normals come from the depth image, so winding plays no part and steps are drawn as lines."""
    seen = np.isfinite(heights)
    down, right = np.gradient(np.where(seen, heights, np.float32(_BACKDROP)), 2 / len(heights))
    facing = (_LIGHT[2] - _LIGHT[0] * right + _LIGHT[1] * down) / np.sqrt(1 + right**2 + down**2)
    shades = np.where(seen, _AMBIENT + _DIFFUSE * facing.clip(0, 1), np.float32(1))
    small = cv2.resize(shades, (size, size), interpolation=cv2.INTER_AREA)
    return (255 * small).round().astype(np.uint8)
