"""DINOv2 (Oquab et al. 2024): a vision transformer, and its published weights in Flax's layout."""

from collections.abc import Mapping
from typing import Any

import cv2
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from geojax.nn.layers import Params

# ImageNet's, with which the network was trained.
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class Block(nn.Module):
    """Attention and a two-layer network, each added to the tokens with a learned gain."""

    heads: int
    hidden: int

    @nn.compact
    def __call__(
        self, tokens: Float[Array, "images tokens width"], _: None
    ) -> tuple[Float[Array, "images tokens width"], None]:
        width = tokens.shape[-1]
        gains = self.param("gains", nn.initializers.ones, (2, width))
        projected = nn.Dense(3 * width, name="qkv")(nn.LayerNorm(name="norm1")(tokens))
        queries, keys, values = jnp.split(
            projected.reshape(*tokens.shape[:2], 3 * self.heads, -1), 3, axis=2
        )
        attended = nn.dot_product_attention(queries, keys, values).reshape(tokens.shape)
        tokens += gains[0] * nn.Dense(width, name="mix")(attended)
        hidden = nn.Dense(self.hidden, name="fc1")(nn.LayerNorm(name="norm2")(tokens))
        # The exact GELU, by erf: XLA's erfc, which `nn.gelu` calls, is several times as slow.
        hidden *= (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2
        return tokens + gains[1] * nn.Dense(width, name="fc2")(hidden), None


class VisionTransformer(nn.Module):
    """DINOv2's vision transformer.

    It takes square images with colours from 0 to 1, and gives each one's class token joined to
    its mean patch token. `geojax.Dinov2` runs it with the published weights.

    Attributes:
        width: The size of a token.
        layers: The number of blocks.
        heads: The number of attention heads.
        hidden: The size of the hidden layer in each block.
        patch: The number of pixels across a patch.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, images = nn.VisionTransformer(16, 2, 2, 32, 14), jnp.zeros((5, 28, 28, 3))
        >>> module.apply(module.init(jax.random.key(0), images), images).shape
        (5, 32)
    """

    width: int
    layers: int
    heads: int
    hidden: int
    patch: int

    @nn.compact
    def __call__(self, images: Float[Array, "images size size 3"]) -> Float[Array, "images _"]:
        count, side = len(images), images.shape[1] // self.patch
        cut = ((images - _MEAN) / _SPREAD).reshape(count, side, self.patch, side, self.patch, 3)
        patches = cut.swapaxes(2, 3).reshape(count, side**2, -1)
        tokens = jnp.pad(nn.Dense(self.width, name="patches")(patches), ((0, 0), (1, 0), (0, 0)))
        tokens += self.param("positions", nn.initializers.normal(), tokens.shape[1:])
        blocks = nn.scan(
            Block, variable_axes={"params": 0}, split_rngs={"params": True}, length=self.layers
        )
        tokens, _ = blocks(self.heads, self.hidden, name="blocks")(tokens, None)
        tokens = nn.LayerNorm(name="norm")(tokens)
        return jnp.concatenate([tokens[:, 0], tokens[:, 1:].mean(axis=1)], axis=1)


def from_published(
    config: Mapping[str, Any], weights: Mapping[str, np.ndarray], size: int
) -> tuple[VisionTransformer, Params]:
    """The module and its parameters, from the `config` and `weights` of Hugging Face's
    `Dinov2Model`, for images that are `size` pixels across.
    """
    width, patch = config["hidden_size"], config["patch_size"]
    layers = config["num_hidden_layers"]
    hidden = int(width * config["mlp_ratio"])
    network = VisionTransformer(width, layers, config["num_attention_heads"], hidden, patch)

    def stacked(name: str) -> np.ndarray:
        return np.stack([weights[f"encoder.layer.{layer}.{name}"] for layer in range(layers)])

    def dense(*names: str) -> Params:
        kernels = [stacked(f"{name}.weight").mT for name in names]
        biases = [stacked(f"{name}.bias") for name in names]
        return {"kernel": np.concatenate(kernels, axis=-1), "bias": np.concatenate(biases, axis=-1)}

    def norm(name: str) -> Params:
        return {"scale": stacked(f"{name}.weight"), "bias": stacked(f"{name}.bias")}

    projection = weights["embeddings.patch_embeddings.projection.weight"]
    params = {
        "patches": {
            "kernel": projection.transpose(2, 3, 1, 0).reshape(-1, width),
            "bias": weights["embeddings.patch_embeddings.projection.bias"],
        },
        "positions": _positions(weights, size // patch),
        "blocks": {
            "qkv": dense(*(f"attention.attention.{part}" for part in ("query", "key", "value"))),
            "mix": dense("attention.output.dense"),
            "fc1": dense("mlp.fc1"),
            "fc2": dense("mlp.fc2"),
            "norm1": norm("norm1"),
            "norm2": norm("norm2"),
            "gains": np.stack([stacked(f"layer_scale{i}.lambda1") for i in (1, 2)], axis=1),
        },
        "norm": {"scale": weights["layernorm.weight"], "bias": weights["layernorm.bias"]},
    }
    return network, params


def _positions(weights: Mapping[str, np.ndarray], side: int) -> Float[np.ndarray, "tokens width"]:
    """The class token, and the patches' positions resampled as PyTorch's bicubic filter does."""
    first, grid = np.vsplit(weights["embeddings.position_embeddings"][0], [1])
    trained = round(len(grid) ** 0.5)
    channels = np.ascontiguousarray(grid.T).reshape(-1, trained, trained)
    resized = [cv2.resize(one, (side, side), interpolation=cv2.INTER_CUBIC) for one in channels]
    patches = np.reshape(resized, (len(channels), -1)).T
    return np.vstack([first + weights["embeddings.cls_token"][0], patches])
