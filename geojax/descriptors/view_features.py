"""Features of shaded views. Workers draw the views, and the main process encodes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from geojax._base.arrays import map_in_batches
from geojax._base.errors import UsageError
from geojax._base.settings import Settings
from geojax._base.user_code import code_digest
from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import CameraSet, ShadedViews, ViewSize, seen_from, shaded_images
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import Axis, Cameras, ring
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

# The version of the views themselves. Raise it whenever the rendered images change.
_VERSION = 1
# The number of shapes whose views are encoded at once on a CPU, and at least on an accelerator.
_SHAPES_PER_BATCH = 2


@dataclass(frozen=True, kw_only=True)
class ViewFeatures(Settings):
    """A row of `features` for each shaded view of a shape, in float16.

    Attributes:
        encoder: A function from a batch of grey images, `[views, size, size]` of uint8, to
            `[views, features]`. It may be called in another thread. The cache identifies it by
            its `version` attribute, or else by its code. If it has a number of `patches`, each
            view is zoomed out until the shape covers at most that many. If it has a `batch_factor`,
            it gets the views of up to that many times two shapes at once. If `runs_on_cluster` is
            true, it is sent to the workers of a Dask cluster, and runs there.
        up: The up axis of an upright collection, as in `ShadedViews`.
        size: The number of pixels across a view.
        cameras: The set of cameras that is used without `up`, as in `ShadedViews`.
    """

    name: ClassVar[str] = "view-features"
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    encoder: Any
    up: Axis | None = None
    size: ViewSize = 196
    cameras: CameraSet = "axes"

    def overridden(self) -> Mapping[str, str]:
        """Return the settings that have no effect, each with the setting that disables it."""
        return {"cameras": f"up={self.up}"} if self.up else {}

    @property
    def version(self) -> str:
        """The version of the views and of the encoder, so that encoders never share features."""
        return f"{_VERSION}, with {getattr(self.encoder, 'version', None) or self._encoder_digest}"

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """The function that draws a mesh's views. It does not hold the encoder."""
        patches: Any = getattr(self.encoder, "patches", "all")
        return partial(_draw_images, ShadedViews(self.up, self.size, self.cameras, patches))

    @property
    def runs_on_cluster(self) -> bool:
        """Whether a cluster's workers may run the encoder, which says so itself."""
        return getattr(self.encoder, "runs_on_cluster", False)

    def batch_size(self) -> int:
        """Return the number of shapes whose views the encoder gets at once."""
        return _SHAPES_PER_BATCH * getattr(self.encoder, "batch_factor", 1)

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays]:
        """Encode the images that the first stage drew of some `shapes`."""
        images = np.stack([arrays["images"] for arrays in shapes])
        factor = self.batch_size() // _SHAPES_PER_BATCH
        features = map_in_batches(self._encode, images, _SHAPES_PER_BATCH, factor)
        pairs = zip(features, shapes, strict=True)
        return [{"features": rows, "area": arrays["area"]} for rows, arrays in pairs]

    def __call__(self, mesh: Mesh) -> Arrays:
        drawn = self.first_stage(mesh)
        return {"features": self._encode(drawn["images"][None])[0], "area": drawn["area"]}

    def _encode(self, views: np.ndarray) -> np.ndarray:
        """Return the features of the `views` of a batch of shapes, by shape and view."""
        images = views.reshape(-1, *views.shape[2:])
        with np.errstate(over="ignore"):
            features = np.asarray(self.encoder(images)).astype(np.float16)
        if features.shape[:-1] != images.shape[:1] or not np.isfinite(features).all():
            raise UsageError("an encoder must give a row for each image, of numbers under 65,000")
        return features.reshape(*views.shape[:2], -1)

    @cached_property
    def _encoder_digest(self) -> str:
        """Text that identifies an encoder without a `version`, by a digest of its code."""
        return f"the encoder {code_digest(self.encoder)}"


@dataclass(frozen=True, kw_only=True)
class UprightFeatures(ViewFeatures):
    """The `features` of four three-quarter views around the axis `up`, in their order.

    On ModelNet10's training shapes, these four tell as much as the whole ring of 12 does.
    """

    name: ClassVar[str] = "upright-features"

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """The function that draws a mesh's views. It does not hold the encoder."""
        cameras, patches = ring(self.up or "z")[2::3], getattr(self.encoder, "patches", "all")
        return partial(_draw_from, cameras, self.size, patches)


def _draw_from(cameras: Cameras, size: int, patches: int | str, mesh: Mesh) -> Arrays:
    """Return the shaded `images` of a `mesh` from some `cameras`, and its `area`."""
    images = seen_from(in_unit_ball(mesh, align=False), mesh.faces, cameras, size, patches)
    return {"images": images, "area": np.array(mesh.area)}


def _draw_images(views: ShadedViews, mesh: Mesh) -> Arrays:
    """Return the shaded `images` of a `mesh`, and its `area`."""
    return {"images": shaded_images(mesh, views), "area": np.array(mesh.area)}
