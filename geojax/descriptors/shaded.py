"""Shaded views of a shape, framed for an image network (Luciano 2018, section 1.6.4)."""

from collections.abc import Iterable
from dataclasses import dataclass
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

# These constants define the images, so a change to any of them needs a new `version` of the
# descriptors that use them. No tuning of them is on record.

# A view is drawn at this multiple of its size and averaged down, which smooths its edges.
_OVERSAMPLING = 2
# The fraction of the image's width that the shape's longer side fills.
_FILL = 0.95
# The number of pixels across a patch of DINOv2.
_PATCH = 14
# A patch that holds at most this many pixels of the shape counts as empty.
_MAX_EMPTY_PIXELS = 4
# The camera that looks along z, and the one opposite it.
_FRONT_AND_BACK = np.stack([np.eye(3), ABOUT_FACE])

CameraSet = Literal["axes", "dodecahedron"]
ViewSize = Annotated[int, Field(ge=28, le=518, multiple_of=_PATCH)]
Images = UInt8[np.ndarray, "_views _rows _columns"]


@dataclass(frozen=True)
class ShadedViews(Settings):
    """The cameras of the shaded views.

    Attributes:
        up: The up axis of an upright collection. It gives a ring of 12 views around that axis, in
            place of the `cameras`.
        size: The number of pixels across a view.
        cameras: 20 views from the vertices of a `dodecahedron`, or 9 around the principal `axes`.
        patches: The most patches of 14 × 14 pixels that the shape may cover. Each view is zoomed
            out until that holds.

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
    if settings.up or settings.cameras == "axes":
        cameras = ring(settings.up) if settings.up else _axis_cameras(vertices, mesh.faces)
        return seen_from(vertices, mesh.faces, cameras, settings.size, settings.patches)
    # The other ten vertices of the dodecahedron are opposite these, and are drawn with them.
    turned = (vertices[:, ::-1] @ camera.T for camera in dodecahedra(1)[::2])
    views = (_roll_upright(points, mesh.vertex_areas) for points in turned)
    return _draw_views(views, mesh.faces, _FRONT_AND_BACK, settings.size, settings.patches)


def seen_from(
    vertices: Points, faces: Faces, cameras: Cameras, size: int, patches: int | str = "all"
) -> Images:
    """Draw a shaded image of `size` pixels from each camera, zoomed so that the shape fills it.

    With a number of `patches`, each view is zoomed out until the shape covers at most that many.
    """
    views = (vertices @ camera.T for camera in cameras)
    return _draw_views(views, faces, _FRONT_AND_BACK[:1], size, patches)


def _draw_views(
    views: Iterable[Points], faces: Faces, sides: Cameras, size: int, patches: int | str
) -> Images:
    """Render a shaded image of each pose of a mesh's vertices, in `views`, from each of `sides`."""
    # With a limit on patches most views are shrunk, which already oversamples them.
    resolution = size * _OVERSAMPLING if isinstance(patches, str) else size + 2 * _PATCH
    images = []
    for points in views:
        for heights in height_maps(_fit_to_frame(points), faces, sides, resolution):
            width = size if isinstance(patches, str) else _largest_width(heights, size, patches)
            small = cv2.resize(shade(heights), (width, width), interpolation=cv2.INTER_AREA)
            pixels = (255 * small).round().astype(np.uint8)
            images.append(np.pad(pixels, (size - width) // 2, constant_values=255))
    return np.array(images)


def _largest_width(heights: Heights, size: int, patches: int) -> int:
    """Return the largest width in pixels at which a view covers at most `patches` patches.

    The view is centred in an image of `size` pixels. So a thin shape is drawn large and a bulky one
    small, and the network spends no patch on background.
    """
    # A summed-area table gives the covered area in every patch, for all candidate widths at once.
    covered, widths = cv2.integral(np.isfinite(heights).view(np.uint8)), np.arange(size, 0, -4)
    scales = len(heights) / widths[:, None]
    borders = (np.arange(0, size + 1, _PATCH) - (size - widths[:, None]) // 2) * scales
    borders = borders.round().clip(0, len(heights)).astype(int)
    areas = np.diff(np.diff(covered[borders[:, :, None], borders[:, None]]), axis=1)
    counts = (areas > _MAX_EMPTY_PIXELS * scales[..., None] ** 2).sum(axis=(1, 2))
    return int(widths[np.argmax(counts <= patches)])


def _axis_cameras(vertices: Points, faces: Faces) -> Cameras:
    """Return nine cameras around the principal axes, each with a canonical roll and mirroring.

    In each image the shape's longest direction is vertical, and its third moments are positive
    towards the top and the right. So a rotated or mirrored copy gives the same images.
    """
    moments, cameras = surface_moments(vertices, faces, 3), around_axes()
    second, third = moment_tensor(moments, 2), moment_tensor(moments, 3)
    for camera in cameras:
        right, top = np.linalg.eigh(camera[:2] @ second @ camera[:2].T).eigenvectors.T @ camera[:2]
        upwards = third @ top @ top @ top
        sideways = (third @ right @ right + third @ top @ top) @ right
        camera[:2] = np.copysign(1, sideways) * right, np.copysign(1, upwards) * top
    return cameras


def _roll_upright(points: Points, areas: Float[np.ndarray, " points"]) -> Points:
    """Rotate `points` about z so that their longest direction is y, with positive skew along y."""
    flat = points[:, :2]
    top = np.linalg.eigh((flat.T * areas) @ flat).eigenvectors[:, 1]
    heights = flat @ top
    x, y = top if (areas * heights) @ heights**2 >= 0 else -top
    return points @ np.array([[y, x, 0], [-x, y, 0], [0, 0, 1]])


def _fit_to_frame(points: Points) -> Points:
    """Centre and scale `points` so that their x and y nearly fill the image from -1 to 1."""
    low, high = np.array([(column.min(), column.max()) for column in points.T]).T
    return (points - (low + high) / 2) * (2 * _FILL / (high - low)[:2].max())
