"""SigLIP (Zhai et al. 2023) as the image encoder of a method, and as the reader of words."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float32, UInt8

from geojax._base.settings import Settings
from geojax.pretrained.weights import SIGLIP, absolute_if_folder, find_weights


@dataclass(frozen=True)
class Siglip(Settings):
    """A pretrained network that puts images and texts in one space, each at length 1.

    Called on square images of its `size`, grey or in colour, it gives a row for each. The
    product of such a row with one of `words` says how well the text fits the image.

    Attributes:
        weights: A name on Hugging Face, or a folder. The first use of the name downloads 813 MB.
        precision: `bfloat16` multiplies in that type, and adds in float32. `auto` does so on the
            processors that are faster at it.

    Example:
        >>> import geojax, numpy as np
        >>> network = geojax.Siglip()
        >>> blank = np.zeros((2, network.size, network.size), np.uint8)
        >>> (network(blank) @ network.words(["a chair"]).T).shape
        (2, 1)
    """

    weights: str = field(default=SIGLIP.usual, compare=False)  # the version tells them apart
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "weights", absolute_if_folder(self.weights))

    @property
    def version(self) -> str:
        """Names the weights by their checksum, wherever they lie."""
        return f"the weights {find_weights(self.weights, SIGLIP).digest}"

    @property
    def size(self) -> int:
        """The number of pixels across the images that it takes."""
        config = json.loads(find_weights(self.weights, SIGLIP).config.read_bytes())
        return config["vision_config"].get("image_size", 224)

    def __call__(
        self, images: UInt8[np.ndarray, "images size size *_"]
    ) -> Float32[np.ndarray, "images width"]:
        from geojax.pretrained.running import operand_type  # these import JAX
        from geojax.pretrained.siglip_inference import image_rows

        return image_rows(find_weights(self.weights, SIGLIP), images, operand_type(self.precision))

    def words(self, texts: Sequence[str]) -> Float32[np.ndarray, "texts width"]:
        """Encode texts.

        Args:
            texts: Each of up to about 40 words.

        Returns:
            A row for each.
        """
        from geojax.pretrained.running import operand_type
        from geojax.pretrained.siglip_inference import text_rows

        return text_rows(find_weights(self.weights, SIGLIP), texts, operand_type(self.precision))
