"""Shaded views through an image encoder. Workers draw them, and the main process encodes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from geojax._base.errors import UsageError
from geojax._base.settings import Settings
from geojax._base.user_code import code_digest
from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import CameraSet, ShadedViews, ViewSize, shaded_images
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ViewFeatures(Settings):
    """A row of features for each view of a shape, in float16.

    Attributes:
        encoder: A function from a batch of grey images, `[views, size, size]` of uint8, to
            `[views, features]`. It may be called in another thread.
            It is known by its `version` attribute, or else by its code. If it
            has a number of `patches`, each view is zoomed to cover no more than that.
        up: As for `ShadedViews`, and so are `size` and `cameras`.
    """

    name: ClassVar[str] = "view-features"
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING
    batch_size: ClassVar[int] = 2

    encoder: Any
    up: Axis | None = None
    size: ViewSize = 196
    cameras: CameraSet = "axes"

    def overridden(self) -> Mapping[str, str]:
        return {"cameras": f"up={self.up}"} if self.up else {}

    @property
    def version(self) -> str:
        """It names the encoder, so that features of one never pass for another's."""
        return f"{_VERSION}, with {getattr(self.encoder, 'version', None) or self._code}"

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """Draws the views. Workers are not sent the encoder."""
        patches: Any = getattr(self.encoder, "patches", "all")
        return partial(_draw, ShadedViews(self.up, self.size, self.cameras, patches))

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays]:
        """The encoder's features of the images that the first stage drew of some `shapes`."""
        # A short batch is filled up, so that the network is compiled for one size only.
        batch = [*shapes, *[shapes[0]] * (self.batch_size - len(shapes))]
        images = np.concatenate([arrays["images"] for arrays in batch])
        with np.errstate(over="ignore"):
            features = np.asarray(self.encoder(images)).astype(np.float16)
        if features.shape[:-1] != images.shape[:1] or not np.isfinite(features).all():
            raise UsageError("an encoder must give a row for each image, of numbers under 65,000")
        each = zip(np.split(features, len(batch)), shapes, strict=False)
        return [{"features": own, "area": arrays["area"]} for own, arrays in each]

    def __call__(self, mesh: Mesh) -> Arrays:
        return self.finish([self.first_stage(mesh)])[0]

    @cached_property
    def _code(self) -> str:
        return f"the encoder {code_digest(self.encoder)}"


def _draw(views: ShadedViews, mesh: Mesh) -> Arrays:
    return {"images": shaded_images(mesh, views), "area": np.array(mesh.area)}
