"""DINOv2 (Oquab et al. 2024) as the image encoder of a method."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float32, UInt8

from geojax._base.settings import Count, Settings
from geojax.pretrained.weights import DINOV2, absolute_if_folder, find_weights


@dataclass(frozen=True)
class Dinov2(Settings):
    """A pretrained vision transformer. Called on grey images, it gives a row of features for each.

    Attributes:
        weights: A name on Hugging Face, or a folder. The first use of a name downloads them.
        patches: Only so many patches of an image are looked at: those with the least white.
            `auto` is all, except in a method, which takes 48, or 80 for upright views.
        features: `mixed` joins the class token, the deviation of the patch tokens, and their mean
            at two thirds of the depth. `last` joins the class token and the last layer's mean.
        precision: `bfloat16` multiplies in that type, and adds in float32. `auto` does so on the
            processors that are faster at it.

    Example:
        >>> import geojax, trimesh
        >>> images = geojax.shaded_images(geojax.load(trimesh.creation.box()))
        >>> len(geojax.Dinov2()(images))
        20
    """

    weights: str = field(default=DINOV2.usual, compare=False)  # the version tells them apart
    patches: Count | Literal["all", "auto"] = "auto"
    features: Literal["mixed", "last"] = "mixed"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "weights", absolute_if_folder(self.weights))

    @property
    def version(self) -> str:
        """Names the weights by their checksum, wherever they lie."""
        return f"the weights {find_weights(self.weights).digest}"

    def __call__(
        self, images: UInt8[np.ndarray, "views size size"]
    ) -> Float32[np.ndarray, "views features"]:
        from geojax.pretrained.dinov2_inference import image_features  # these import JAX
        from geojax.pretrained.running import operand_type

        operands = operand_type(self.precision)
        patches = None if isinstance(self.patches, str) else self.patches
        return image_features(find_weights(self.weights), images, patches, self.features, operands)
