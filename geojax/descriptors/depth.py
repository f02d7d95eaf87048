"""Depth images of a shape, and the SIFT features in them (Liu et al. 2014, section 2.1)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import UInt8
from pydantic import Field

from geojax._base.optional import LazyModule
from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import Axis, dodecahedra, ring, rolled_cameras
from geojax.geometry.rendering.raster import height_maps
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

cv2 = LazyModule("cv2")

# The number of entries in one SIFT feature.
SIFT_LENGTH = 128

Image = UInt8[np.ndarray, "_rows _columns"]


@dataclass(frozen=True)
class DepthViews(Settings):
    """The cameras and the size of depth images. As a descriptor, it gives their SIFT features.

    Attributes:
        cameras: `dodecahedra` for the 20 vertices of each of several dodecahedra, `rolled` for
            those of one in four rolls, or `ring` for 12 views around an upright shape.
        rotations: The number of dodecahedra.
        up: The axis that a ring goes around.
        align: Whether the shape is first turned onto its principal axes.
        size: The number of pixels across an image.
        shrink: The factor by which an image is averaged down before SIFT.

    Example:
        >>> import geojax, trimesh
        >>> views = geojax.DepthViews(cameras="ring", size=64)
        >>> geojax.depth_images(geojax.load(trimesh.creation.box()), views).shape
        (12, 64, 64)
    """

    name: ClassVar[str] = "depth-sift"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    cameras: Literal["dodecahedra", "rolled", "ring"] = "dodecahedra"
    rotations: Annotated[int, Field(ge=1, le=10)] = 10
    up: Axis = "z"
    align: bool = True
    size: Annotated[int, Field(ge=32, le=2048)] = 256
    shrink: Annotated[int, Field(ge=1, le=4)] = 2

    def overridden(self) -> Mapping[str, str]:
        """Return the settings that have no effect, each with the setting that disables it."""
        unused = ["align" if self.cameras == "ring" else "up"]
        unused += [] if self.cameras == "dodecahedra" else ["rotations"]
        return dict.fromkeys(unused, f"cameras={self.cameras}")

    def __call__(self, mesh: Mesh) -> Arrays:
        """Return the SIFT `features` of all views, their `counts` by view, and the `area`."""
        found = [sift_features(image, self.shrink) for image in _render_depth_images(mesh, self)]
        counts = np.array([len(features) for features in found], np.int32)
        return {"features": np.concatenate(found), "counts": counts, "area": np.array(mesh.area)}


_DEFAULTS = DepthViews()


def depth_images(
    mesh: Mesh, settings: DepthViews = _DEFAULTS
) -> UInt8[np.ndarray, "views size size"]:
    """Render orthographic depth images of a shape, scaled into the unit ball.

    Args:
        mesh: A repaired surface, as `load` gives it.
        settings: The cameras, and the size of an image.

    Returns:
        An image for each camera, in which 255 is nearest and 0 is the background.

    Example:
        >>> import geojax, trimesh
        >>> images = geojax.depth_images(geojax.load(trimesh.creation.icosphere(4)))
        >>> images.shape, images[0, 128, 128].item(), images[0, 0, 0].item()
        ((200, 256, 256), 255, 0)
    """
    return np.stack(list(_render_depth_images(mesh, settings)))


def sift_features(image: Image, shrink: int) -> UInt8[np.ndarray, "features 128"]:
    """Return OpenCV's default SIFT features of an `image`, after shrinking it by `shrink`."""
    small = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    features = cv2.SIFT.create().detectAndCompute(small, None)[1]
    return np.empty((0, SIFT_LENGTH), np.uint8) if features is None else features.astype(np.uint8)


def _render_depth_images(mesh: Mesh, settings: DepthViews) -> Iterator[Image]:
    """Yield the depth image from each camera, so that only one at a time is in memory."""
    if settings.cameras == "ring":
        cameras, align = ring(settings.up), False
    else:
        cameras = (
            rolled_cameras() if settings.cameras == "rolled" else dodecahedra(settings.rotations)
        )
        align = settings.align
    for heights in height_maps(in_unit_ball(mesh, align=align), mesh.faces, cameras, settings.size):
        # Heights from -1 to 1 become 1 to 255, and the background's minus infinity becomes 0.
        yield (127 * heights + 128.5).clip(0, 255).astype(np.uint8)
