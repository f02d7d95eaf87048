"""Shaded views through an image encoder. Workers draw them, and the main process encodes them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import ShadedViews, shaded_images
from geojax.errors import UsageError
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions
from geojax.user_code import code_digest

_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ViewFeatures(ShadedViews):
    """A row of features for each view of a shape, in float16.

    Attributes:
        encoder: A function from one shape's grey images, `[views, size, size]` of uint8, to
            `[views, features]`. It is known by its `version` attribute, or else by its code.
    """

    name: ClassVar[str] = "view-features"
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    encoder: Any

    @property
    def version(self) -> str:
        """It names the encoder, so that features of one never pass for another's."""
        return f"{_VERSION}, with {getattr(self.encoder, 'version', None) or self._code}"

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """Draws the views. Workers are not sent the encoder."""
        return partial(_draw, ShadedViews(self.up, self.size))

    def finish(self, arrays: Arrays) -> Arrays:
        """The encoder's features of the images in the `arrays` of the first stage."""
        with np.errstate(over="ignore"):
            features = np.asarray(self.encoder(arrays["images"])).astype(np.float16)
        if features.shape[:-1] != arrays["images"].shape[:1] or not np.isfinite(features).all():
            raise UsageError("an encoder must give a row for each image, of numbers under 65,000")
        return {"features": features, "area": arrays["area"]}

    def __call__(self, mesh: Mesh) -> Arrays:
        return self.finish(self.first_stage(mesh))

    @cached_property
    def _code(self) -> str:
        return f"the encoder {code_digest(self.encoder)}"


def _draw(views: ShadedViews, mesh: Mesh) -> Arrays:
    return {"images": shaded_images(mesh, views), "area": np.array(mesh.area)}
