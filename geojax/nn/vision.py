"""The vision transformer of DINOv2 (Oquab et al. 2024)."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Int

from geojax.nn.transformer import Images, Tokens, TransformerBlock, mixed_dense, split_patches

# The mean of ImageNet's red, green and blue, by which the network's training images were centred.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
# Their standard deviations, by which those images were scaled.
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

PatchIndices = Int[Array, "inputs _kept"] | None


class VisionTransformer(nn.Module):
    """DINOv2's vision transformer.

    It takes square images with colours from 0 to 1. A second argument, `kept`, may list the indices
    of the patches to use in each image. It returns each image's class token, followed by a token
    for each patch. `geojax.Dinov2` runs it with the published weights.

    Attributes:
        width: The size of a token.
        layers: The number of blocks.
        heads: The number of attention heads.
        hidden: The size of the hidden layer in each block.
        patch: The number of pixels across a patch.
        operands: The type in which the dense layers multiply. They always add in float32.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, images = nn.VisionTransformer(16, 2, 2, 32, 14), jnp.zeros((5, 28, 28, 3))
        >>> module.apply(module.init(jax.random.key(0), images), images).shape
        (5, 5, 16)
    """

    width: int
    layers: int
    heads: int
    hidden: int
    patch: int
    operands: DTypeLike = jnp.float32

    def setup(self) -> None:
        """Create the blocks and the final normalisation."""
        sizes = self.heads, self.hidden, self.operands
        self.blocks = [TransformerBlock(*sizes) for _ in range(self.layers)]
        self.norm = nn.LayerNorm()

    def __call__(self, images: Images, kept: PatchIndices = None) -> Tokens:
        tokens = self.embed(images, kept)
        for block in self.blocks:
            tokens = block(tokens)
        return self.normalise(tokens)

    def normalise(self, tokens: Tokens) -> Tokens:
        """Apply the network's final layer normalisation to the `tokens` of any block."""
        return self.norm(tokens)

    @nn.compact
    def embed(self, images: Images, kept: PatchIndices = None) -> Tokens:
        """Return the tokens of the `images` before the first block, for the `kept` patches."""
        patches = split_patches(images, self.patch)
        shape = 1 + patches.shape[1], self.width  # the first position holds the class token
        positions = self.param("positions", nn.initializers.normal(), shape)
        if kept is not None:
            patches = jnp.take_along_axis(patches, kept[..., None, None], axis=1)
            positions = positions[jnp.pad(kept + 1, ((0, 0), (1, 0)))]
        flat = ((patches - _MEAN) / _DEVIATION).reshape(*patches.shape[:2], -1)
        embedded = mixed_dense(self.width, self.operands, "patches")(flat)
        return jnp.pad(embedded, ((0, 0), (1, 0), (0, 0))) + positions
