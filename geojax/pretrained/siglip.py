"""SigLIP (Zhai et al. 2023) as the image encoder of a method, and as the encoder of texts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from jaxtyping import Float32, UInt8

from geojax._base.settings import Settings
from geojax.pretrained.weights import SIGLIP, WeightsSource, find_weights


@dataclass(frozen=True)
class Siglip(Settings):
    """A pretrained network that embeds images and texts in one space.

    Called on square images of its `size`, grey or in colour, it gives an embedding of length 1 for
    each. The dot product of that with an embedding from `words` says how well the text matches.

    Attributes:
        weights: A name on Hugging Face, or a folder. The first use of the name downloads 813 MB.
        precision: `bfloat16` multiplies in that type, and adds in float32. `auto` chooses it on
            processors where it is faster than `float32`.

    Example:
        >>> import geojax, numpy as np
        >>> network = geojax.Siglip()
        >>> blank = np.zeros((2, network.size, network.size), np.uint8)
        >>> (network(blank) @ network.words(["a chair"]).T).shape
        (2, 1)
    """

    runs_on_cluster: ClassVar[bool] = True

    # Weights are compared by `version`, since two paths may hold the same ones.
    weights: WeightsSource = field(default=SIGLIP.usual, compare=False)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @property
    def version(self) -> str:
        """The checksum of the weights, which identifies them wherever they are stored."""
        return f"the weights {find_weights(self.weights, SIGLIP).digest}"

    @property
    def size(self) -> int:
        """The number of pixels across the images that it takes."""
        config = json.loads(find_weights(self.weights, SIGLIP).config.read_bytes())
        return config["vision_config"].get("image_size", 224)

    @property
    def batch_factor(self) -> int:
        """How many times as many images it takes at once on JAX's devices as on a CPU."""
        from geojax.pretrained.running import batch_factor  # it imports JAX

        return batch_factor()

    def __call__(
        self, images: UInt8[np.ndarray, "images size size *_"]
    ) -> Float32[np.ndarray, "images width"]:
        from geojax.pretrained.siglip_inference import encode_images  # it imports JAX

        return encode_images(find_weights(self.weights, SIGLIP), images, self.precision)

    def words(self, texts: Sequence[str]) -> Float32[np.ndarray, "texts width"]:
        """Embed texts in the same space as images.

        Args:
            texts: The texts, each of up to about 40 words.

        Returns:
            An embedding of length 1 for each text.
        """
        from geojax.pretrained.siglip_inference import encode_texts

        return encode_texts(find_weights(self.weights, SIGLIP), texts, self.precision)
