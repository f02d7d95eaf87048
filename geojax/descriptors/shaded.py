"""Shaded views of a shape, framed for an image network (Luciano 2018, section 1.6.4)."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from jaxtyping import Float, UInt8
from pydantic import Field

from geojax._base.optional import LazyModule
from geojax._base.settings import Count, Settings
from geojax.geometry.integrals import moment_tensor, surface_moments
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import (
    ABOUT_FACE,
    Axis,
    Cameras,
    around_axes,
    dodecahedra,
    ring,
)
from geojax.geometry.rendering.raster import Heights, height_maps
from geojax.geometry.rendering.shading import shade
from geojax.mesh.records import Faces, Mesh, Points

cv2 = LazyModule("cv2")

_OVERSAMPLING = 2
_FILL = 0.95
_PATCH = 14  # pixels across a patch of the image network
_SPARED_PIXELS = 4  # a patch with no more of the shape than this counts as empty
_FRONT_AND_BACK = np.stack([np.eye(3), ABOUT_FACE])

CameraSet = Literal["axes", "dodecahedron"]
ViewSize = Annotated[int, Field(ge=28, le=518, multiple_of=_PATCH)]
Images = UInt8[np.ndarray, "_views _rows _columns"]


@dataclass(frozen=True)
class ShadedViews(Settings):
    """The cameras of the shaded views.

    Attributes:
        up: The axis that an upright collection stands on. It gives a ring of 12 views in place of
            the `cameras`.
        size: The number of pixels across a view.
        cameras: 20 views from the vertices of a `dodecahedron`, or 9 around the principal `axes`.
        patches: A view is zoomed out until the shape covers no more patches of 14 pixels.

    Example:
        >>> import geojax, trimesh
        >>> views = geojax.ShadedViews(up="z", size=56)
        >>> geojax.shaded_images(geojax.load(trimesh.creation.box()), views).shape
        (12, 56, 56)
    """

    up: Axis | None = None
    size: ViewSize = 112
    cameras: CameraSet = "dodecahedron"
    patches: Count | Literal["all"] = "all"


_DEFAULTS = ShadedViews()


def shaded_images(mesh: Mesh, settings: ShadedViews = _DEFAULTS) -> Images:
    """Draw a shape in grey on white, for an image network.

    Each view is zoomed to fit and, without `up`, rolled so that its long direction is vertical.

    Args:
        mesh: A repaired surface, as `load` gives it.
        settings: The cameras, and the size of a view. Those of `fused` are
            `ShadedViews(size=196, cameras="axes", patches=48)`.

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
    elif settings.cameras == "axes":
        seen, sides = (vertices @ c.T for c in _upright(vertices, mesh.faces)), _FRONT_AND_BACK[:1]
    else:
        areas, cameras = mesh.vertex_areas, dodecahedra(1)[::2]
        seen, sides = (_stood_up(vertices[:, ::-1] @ c.T, areas) for c in cameras), _FRONT_AND_BACK
    draw = partial(
        _draw, faces=mesh.faces, sides=sides, size=settings.size, patches=settings.patches
    )
    return np.concatenate(list(map(draw, seen)))


def seen_from(vertices: Points, faces: Faces, cameras: Cameras, size: int) -> Images:
    """For each of the `cameras`, an image of that `size` which the `vertices` and `faces` fill."""
    return np.concatenate(
        [_draw(vertices @ c.T, faces, _FRONT_AND_BACK[:1], size, "all") for c in cameras]
    )


def _draw(points: Points, faces: Faces, sides: Cameras, size: int, patches: int | str) -> Images:
    # Most views shrink to fit their patches, which oversamples them too.
    resolution = size * _OVERSAMPLING if isinstance(patches, str) else size + 2 * _PATCH
    images = np.full((len(sides), size, size), 255, np.uint8)
    maps = height_maps(_framed(points), faces, sides, resolution)
    for image, heights in zip(images, maps, strict=True):
        width = size if isinstance(patches, str) else _widest(heights, size, patches)
        small = cv2.resize(shade(heights), (width, width), interpolation=cv2.INTER_AREA)
        inner = slice((size - width) // 2, (size + width) // 2)
        image[inner, inner] = (255 * small).round()
    return images


def _widest(heights: Heights, size: int, patches: int) -> int:
    """The greatest width of the `heights`, in an image of that `size`, that covers few `patches`.

    So a thin shape is drawn large and a bulky one small, and no patch is spent on background.
    """
    covered, widths = cv2.integral(np.isfinite(heights).view(np.uint8)), np.arange(size, 0, -4)
    scales = len(heights) / widths[:, None]
    borders = (np.arange(0, size + 1, _PATCH) - (size - widths[:, None]) // 2) * scales
    borders = borders.round().clip(0, len(heights)).astype(int)
    areas = np.diff(np.diff(covered[borders[:, :, None], borders[:, None]]), axis=1)
    counts = (areas > _SPARED_PIXELS * scales[..., None] ** 2).sum(axis=(1, 2))
    return int(widths[np.argmax(counts <= patches)])


def _upright(vertices: Points, faces: Faces) -> Cameras:
    """The cameras around the axes, each rolled and mirrored by the moments of what it sees.

    The longest direction is vertical, and the shape trails out to the top and to the right.
    """
    moments, cameras = surface_moments(vertices, faces, 3), around_axes()
    second, third = moment_tensor(moments, 2), moment_tensor(moments, 3)
    for camera in cameras:
        right, top = np.linalg.eigh(camera[:2] @ second @ camera[:2].T).eigenvectors.T @ camera[:2]
        upwards = third @ top @ top @ top
        sideways = (third @ right @ right + third @ top @ top) @ right
        camera[:2] = np.copysign(1, sideways) * right, np.copysign(1, upwards) * top
    return cameras


def _stood_up(points: Points, areas: Float[np.ndarray, " points"]) -> Points:
    """Rolled so that the longest direction in the image is vertical, trailing out at the top."""
    flat = points[:, :2]
    top = np.linalg.eigh((flat.T * areas) @ flat).eigenvectors[:, 1]
    heights = flat @ top
    x, y = top if (areas * heights) @ heights**2 >= 0 else -top
    return points @ np.array([[y, x, 0], [-x, y, 0], [0, 0, 1]])


def _framed(points: Points) -> Points:
    low, high = np.array([(column.min(), column.max()) for column in points.T]).T
    return (points - (low + high) / 2) * (2 * _FILL / (high - low)[:2].max())
