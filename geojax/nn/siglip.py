"""SigLIP (Zhai et al. 2023): an image encoder and a text encoder with one embedding space."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from geojax.nn.transformer import Tokens, TransformerBlock, attend, mixed_dense, split_patches

# The initialiser of positions and queries.
_NORMAL = nn.initializers.normal()

Embeddings = Float[Array, "inputs width"]


class _Tower(nn.Module):
    """The stack of blocks that both encoders have. A subclass adds `embed` and `pool` around it."""

    width: int
    layers: int
    heads: int
    hidden: int

    @nn.nowrap
    def block(self, **options: Any) -> TransformerBlock:
        """Return a new block of this network's sizes, with Flax `options` such as `parent`."""
        return TransformerBlock(self.heads, self.hidden, self.operands, False, False, **options)

    def setup(self) -> None:
        """Create the blocks and the final normalisation."""
        self.blocks = [self.block() for _ in range(self.layers)]
        self.norm = nn.LayerNorm()

    def __call__(self, inputs: Array) -> Embeddings:
        tokens = self.embed(inputs)
        for block in self.blocks:
            tokens = block(tokens)
        return self.pool(tokens)


class SiglipImage(_Tower):
    """SigLIP's image encoder, which maps square images with colours from 0 to 1 to vectors.

    `geojax.Siglip` runs it with the published weights.

    Attributes:
        width: The size of a token, and of the result.
        layers: The number of blocks.
        heads: The number of attention heads.
        hidden: The size of the hidden layer in each block.
        patch: The number of pixels across a patch.
        operands: The type in which the dense layers multiply. They always add in float32.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, images = nn.SiglipImage(16, 2, 2, 32, 16), jnp.zeros((5, 32, 32, 3))
        >>> module.apply(module.init(jax.random.key(0), images), images).shape
        (5, 16)
    """

    patch: int
    operands: DTypeLike = jnp.float32

    def setup(self) -> None:
        """Add the patch embedding and the attention pooling."""
        super().setup()
        self.patches = _PatchEmbedding(self.width, self.patch, self.operands)
        self.head = _AttentionPool(self.heads, self.hidden, self.operands)

    def embed(self, images: Float[Array, "inputs size size 3"]) -> Tokens:
        """Return the tokens of the `images` before the first block."""
        return self.patches(2 * images - 1)

    def pool(self, tokens: Tokens) -> Embeddings:
        """Return a vector for each image, from its `tokens` after the last block."""
        return self.head(self.norm(tokens))


class SiglipText(_Tower):
    """SigLIP's text encoder, which maps rows of token ids, padded to one length, to vectors.

    Attributes:
        width: The size of a token, and of the result.
        layers: The number of blocks.
        heads: The number of attention heads.
        hidden: The size of the hidden layer in each block.
        vocabulary: The number of different tokens.
        length: The number of tokens in a text.
        operands: The type in which the dense layers multiply. They always add in float32.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, texts = nn.SiglipText(16, 2, 2, 32, 100, 8), jnp.ones((5, 8), int)
        >>> module.apply(module.init(jax.random.key(0), texts), texts).shape
        (5, 16)
    """

    vocabulary: int
    length: int
    operands: DTypeLike = jnp.float32

    def setup(self) -> None:
        """Add the token and position embeddings, and the output layer."""
        super().setup()
        self.words = nn.Embed(self.vocabulary, self.width)
        self.positions = self.param("positions", _NORMAL, (self.length, self.width))
        self.head = mixed_dense(self.width, self.operands, "head")

    def embed(self, texts: Int[Array, "inputs length"]) -> Tokens:
        """Return the tokens of the `texts` before the first block."""
        return self.words(texts) + self.positions

    def pool(self, tokens: Tokens) -> Embeddings:
        """Return a vector for each text, from the last of its `tokens` after the last block."""
        return self.head(self.norm(tokens[:, -1]))


class _PatchEmbedding(nn.Module):
    """A linear projection of each patch of an image, plus a learned embedding of its position."""

    width: int
    patch: int
    operands: DTypeLike

    @nn.compact
    def __call__(self, images: Array) -> Tokens:
        patches = jax.lax.collapse(split_patches(images, self.patch), 2)
        positions = self.param("positions", _NORMAL, (patches.shape[1], self.width))
        return mixed_dense(self.width, self.operands, "projection")(patches) + positions


class _AttentionPool(nn.Module):
    """A layer that pools tokens into one vector, by the attention of one learned query."""

    heads: int
    hidden: int
    operands: DTypeLike

    @nn.compact
    def __call__(self, tokens: Tokens) -> Embeddings:
        (count, length, width), layer = tokens.shape, partial(mixed_dense, operands=self.operands)
        query = self.param("query", _NORMAL, (width,)).reshape(1, self.heads, 1, -1)
        by_head = layer(2 * width, name="kv")(tokens).reshape(count, length, 2, self.heads, -1)
        attended = attend(query, *by_head.transpose(2, 0, 3, 1, 4)).reshape(count, width)
        pooled = layer(width, name="mix")(attended)
        hidden = nn.gelu(layer(self.hidden, name="fc1")(nn.LayerNorm(name="norm")(pooled)))
        return pooled + layer(width, name="fc2")(hidden)
