"""Shaded views through a pretrained network. Workers draw, so this imports JAX only to finish."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import ShadedViews, shaded_images
from geojax.encoders.weights import USUAL_WEIGHTS, find_weights
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

_VERSION = 1


@dataclass(frozen=True)
class ViewFeatures(ShadedViews):
    """`weights` is a name on Hugging Face, or a folder."""

    name: ClassVar[str] = "view-features"
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING
    batch: ClassVar[int] = 1  # its views are the batch

    weights: str = field(default=USUAL_WEIGHTS, compare=False)  # the version tells them apart

    def __post_init__(self) -> None:
        super().__post_init__()
        if Path(self.weights).expanduser().is_dir():  # a model is opened from other folders too
            object.__setattr__(self, "weights", str(Path(self.weights).expanduser().absolute()))

    @property
    def version(self) -> str:
        return f"{_VERSION}, with the weights {find_weights(self.weights).digest}"

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"images": shaded_images(mesh, self), "area": np.array(mesh.area)}

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays | str]:
        from geojax.methods.image_network import image_features

        weights = find_weights(self.weights)
        return [
            {"features": image_features(weights, a["images"]).astype(np.float16), "area": a["area"]}
            for a in shapes
        ]
