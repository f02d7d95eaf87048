"""DINOv2 (Oquab et al. 2024) as the image encoder of a method."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from jaxtyping import Float32, UInt8

from geojax._base.settings import Count, Settings
from geojax.pretrained.weights import DINOV2, WeightsSource, find_weights


@dataclass(frozen=True)
class Dinov2(Settings):
    """A pretrained vision transformer. Called on grey images, it gives a row of features for each.

    Attributes:
        weights: A name on Hugging Face, or a folder. The first use of a name downloads them.
        patches: The number of patches of each image that the network sees, darkest first. `auto`
            means all of them, except in a method, where it means 48, or 80 for upright views.
        features: `mixed` joins the class token, the standard deviation of the last layer's patch
            tokens, and the mean patch token at two thirds of the depth. `last` joins the class
            token and the last layer's mean patch token.
        precision: `bfloat16` multiplies in that type, and adds in float32. `auto` chooses it on
            processors where it is faster than `float32`.

    Example:
        >>> import geojax, trimesh
        >>> images = geojax.shaded_images(geojax.load(trimesh.creation.box()))
        >>> len(geojax.Dinov2()(images))
        20
    """

    runs_on_cluster: ClassVar[bool] = True

    # Weights are compared by `version`, since two paths may hold the same ones.
    weights: WeightsSource = field(default=DINOV2.usual, compare=False)
    patches: Count | Literal["all", "auto"] = "auto"
    features: Literal["mixed", "last"] = "mixed"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @property
    def version(self) -> str:
        """The checksum of the weights, which identifies them wherever they are stored."""
        return f"the weights {find_weights(self.weights).digest}"

    @property
    def batch_factor(self) -> int:
        """How many times as many images it takes at once on JAX's devices as on a CPU."""
        from geojax.pretrained.running import batch_factor  # it imports JAX

        return batch_factor()

    def __call__(self, images: UInt8[np.ndarray, "n size size"]) -> Float32[np.ndarray, "n width"]:
        from geojax.pretrained.dinov2_inference import load_dinov2  # it imports JAX

        weights, size = find_weights(self.weights), images.shape[1]
        return load_dinov2(weights, size, self.patches, self.features, self.precision)(images)
