"""SigLIP (Zhai et al. 2023): images and texts in one space, and its published weights."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from geojax.nn.layers import Params
from geojax.nn.transformer import (
    Block,
    Tensors,
    Tokens,
    attend,
    dense,
    published_dense,
    published_norm,
)

# A published configuration leaves out what is as in the base network.
_BASE = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
}

Embeddings = Float[Array, "inputs width"]


class _Tower(nn.Module):
    width: int
    layers: int
    heads: int
    hidden: int

    @nn.nowrap
    def block(self, **options: Any) -> Block:
        """A block of this network, without its parameters."""
        return Block(self.heads, self.hidden, self.operands, False, False, **options)

    def setup(self) -> None:
        self.blocks = [self.block() for _ in range(self.layers)]
        self.norm = nn.LayerNorm()

    def __call__(self, inputs: Array) -> Embeddings:
        tokens = self.embed(inputs)
        for block in self.blocks:
            tokens = block(tokens)
        return self.pool(tokens)


class SiglipImage(_Tower):
    """SigLIP's image encoder: from square images with colours from 0 to 1, to a vector each.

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
        super().setup()
        self.patches = _Patches(self.width, self.patch, self.operands)
        self.head = _AttentionPool(self.heads, self.hidden, self.operands)

    def embed(self, images: Float[Array, "inputs size size 3"]) -> Tokens:
        """The tokens of some `images`, before the first block."""
        return self.patches(2 * images - 1)

    def pool(self, tokens: Tokens) -> Embeddings:
        """The result, from the `tokens` after the last block."""
        return self.head(self.norm(tokens))


class SiglipText(_Tower):
    """SigLIP's text encoder: from rows of token numbers, padded to one length, to a vector each.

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
        super().setup()
        self.words = nn.Embed(self.vocabulary, self.width)
        self.positions = self.param(
            "positions", nn.initializers.normal(), (self.length, self.width)
        )
        self.head = dense(self.width, self.operands, "head")

    def embed(self, texts: Int[Array, "inputs length"]) -> Tokens:
        """The tokens of some `texts`, before the first block."""
        return self.words(texts) + self.positions

    def pool(self, tokens: Tokens) -> Embeddings:
        """The result, from the last of the `tokens` after the last block."""
        return self.head(self.norm(tokens[:, -1]))


class _Patches(nn.Module):
    width: int
    patch: int
    operands: DTypeLike

    @nn.compact
    def __call__(self, images: Array) -> Tokens:
        count, side = len(images), images.shape[1] // self.patch
        cut = images.reshape(count, side, self.patch, side, self.patch, 3).swapaxes(2, 3)
        positions = self.param("positions", nn.initializers.normal(), (side**2, self.width))
        return (
            dense(self.width, self.operands, "projection")(cut.reshape(count, side**2, -1))
            + positions
        )


class _AttentionPool(nn.Module):
    """One learned query attends to all tokens."""

    heads: int
    hidden: int
    operands: DTypeLike

    @nn.compact
    def __call__(self, tokens: Tokens) -> Embeddings:
        (count, length, width), layer = tokens.shape, partial(dense, operands=self.operands)
        query = self.param("query", nn.initializers.normal(), (width,)).reshape(
            1, self.heads, 1, -1
        )
        by_head = layer(2 * width, name="kv")(tokens).reshape(count, length, 2, self.heads, -1)
        attended = attend(query, *by_head.transpose(2, 0, 3, 1, 4)).reshape(count, width)
        pooled = layer(width, name="mix")(attended)
        hidden = nn.gelu(layer(self.hidden, name="fc1")(nn.LayerNorm(name="norm")(pooled)))
        return pooled + layer(width, name="fc2")(hidden)


def published_image(
    config: Mapping[str, Any], tensors: Tensors, operands: DTypeLike
) -> tuple[SiglipImage, Params]:
    """The module and its parameters, from the `config` and `tensors` of a `SiglipModel`.

    The large matrices are rounded to the type of the `operands`.
    """
    sizes, params = _tower(config, tensors, "vision", operands)
    layer, head = partial(published_dense, tensors, operands), "vision_model.head"
    projection = tensors["vision_model.embeddings.patch_embedding.weight"]
    weight, bias = (tensors[f"{head}.attention.in_proj_{kind}"] for kind in ("weight", "bias"))
    width = len(projection)
    return SiglipImage(*sizes, projection.shape[-1], operands), params | {
        "norm": published_norm(tensors, "vision_model.post_layernorm"),
        "patches": {
            "positions": tensors["vision_model.embeddings.position_embedding.weight"],
            "projection": {
                "kernel": projection.transpose(2, 3, 1, 0).reshape(-1, width),
                "bias": tensors["vision_model.embeddings.patch_embedding.bias"],
            },
        },
        "head": {
            "query": weight[:width] @ tensors[f"{head}.probe"].ravel() + bias[:width],
            "kv": {"kernel": weight[width:].astype(operands).T, "bias": bias[width:]},
            "mix": layer(f"{head}.attention.out_proj"),
            "norm": published_norm(tensors, f"{head}.layernorm"),
            "fc1": layer(f"{head}.mlp.fc1"),
            "fc2": layer(f"{head}.mlp.fc2"),
        },
    }


def published_text(
    config: Mapping[str, Any], tensors: Tensors, operands: DTypeLike
) -> tuple[SiglipText, Params]:
    """As `published_image`, with the same `config`, `tensors` and `operands`."""
    sizes, params = _tower(config, tensors, "text", operands)
    words, positions = (
        tensors[f"text_model.embeddings.{n}_embedding.weight"] for n in ("token", "position")
    )
    return SiglipText(*sizes, len(words), len(positions), operands), params | {
        "norm": published_norm(tensors, "text_model.final_layer_norm"),
        "words": {"embedding": words},
        "positions": positions,
        "head": published_dense(tensors, operands, "text_model.head"),
    }


def _tower(
    config: Mapping[str, Any], tensors: Tensors, name: str, operands: DTypeLike
) -> tuple[tuple[int, int, int, int], dict[str, Any]]:
    """The sizes of a tower, and the parameters of its blocks."""
    width, layers, heads, hidden = (
        config[f"{name}_config"].get(key, usual) for key, usual in _BASE.items()
    )
    layer = partial(published_dense, tensors, operands)

    def block(prefix: str) -> Params:
        return {
            "qkv": layer(*(f"{prefix}.self_attn.{letter}_proj" for letter in "qkv")),
            "mix": layer(f"{prefix}.self_attn.out_proj"),
            "fc1": layer(f"{prefix}.mlp.fc1"),
            "fc2": layer(f"{prefix}.mlp.fc2"),
            "norm1": published_norm(tensors, f"{prefix}.layer_norm1"),
            "norm2": published_norm(tensors, f"{prefix}.layer_norm2"),
        }

    blocks = {f"blocks_{n}": block(f"{name}_model.encoder.layers.{n}") for n in range(layers)}
    return (width, layers, heads, hidden), blocks
