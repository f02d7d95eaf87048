"""DINOv2 (Oquab et al. 2024) as the image encoder of a method."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float32, UInt8

from geojax.encoders.weights import USUAL_WEIGHTS, find_weights
from geojax.settings import Settings


@dataclass(frozen=True)
class Dinov2(Settings):
    """A pretrained vision transformer. Called on grey images, it gives a row of features for each.

    Attributes:
        weights: A name on Hugging Face, or a folder. The first use of a name downloads them.

    Example:
        >>> import geojax, trimesh
        >>> images = geojax.shaded_images(geojax.load(trimesh.creation.box()))
        >>> len(geojax.Dinov2()(images))
        20
    """

    weights: str = field(default=USUAL_WEIGHTS, compare=False)  # the version tells them apart

    def __post_init__(self) -> None:
        super().__post_init__()
        if Path(self.weights).expanduser().is_dir():  # a model is opened from other folders too
            object.__setattr__(self, "weights", str(Path(self.weights).expanduser().absolute()))

    @property
    def version(self) -> str:
        """Names the weights by their checksum, wherever they lie."""
        return f"the weights {find_weights(self.weights).digest}"

    def __call__(
        self, images: UInt8[np.ndarray, "views size size"]
    ) -> Float32[np.ndarray, "views features"]:
        from geojax.encoders.inference import image_features  # imports JAX

        return image_features(find_weights(self.weights), images)
