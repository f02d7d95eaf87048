"""DINOv2 (Oquab et al. 2024): a vision transformer, and its published weights in Flax's layout."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from geojax._base.optional import LazyModule
from geojax.nn.layers import Params
from geojax.nn.transformer import Block, Tokens, dense, published_dense, published_norm

cv2 = LazyModule("cv2")

# ImageNet's, with which the network was trained.
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)

Images = Float[Array, "inputs size size 3"]
Kept = Int[Array, "inputs _kept"] | None


class VisionTransformer(nn.Module):
    """DINOv2's vision transformer.

    It takes square images with colours from 0 to 1, and perhaps the places of the patches that
    are `kept` of each. It gives each image's class token, and then a token for each patch.
    `geojax.Dinov2` runs it with the published weights.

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
        self.blocks = [Block(self.heads, self.hidden, self.operands) for _ in range(self.layers)]
        self.norm = nn.LayerNorm()

    def __call__(self, images: Images, kept: Kept = None) -> Tokens:
        tokens = self.embed(images, kept)
        for block in self.blocks:
            tokens = block(tokens)
        return self.normalise(tokens)

    def normalise(self, tokens: Tokens) -> Tokens:
        """The `tokens` after any block, under the network's last normalisation."""
        return self.norm(tokens)

    @nn.compact
    def embed(self, images: Images, kept: Kept = None) -> Tokens:
        """The tokens before the first block, for the patches that are `kept` of the `images`."""
        count, side = len(images), images.shape[1] // self.patch
        cut = images.reshape(count, side, self.patch, side, self.patch, 3).swapaxes(2, 3)
        patches = cut.reshape(count, side**2, -1, 3)
        positions = self.param("positions", nn.initializers.normal(), (1 + side**2, self.width))
        if kept is not None:
            patches = jnp.take_along_axis(patches, kept[..., None, None], axis=1)
            positions = positions[jnp.pad(kept + 1, ((0, 0), (1, 0)))]
        flat = ((patches - _MEAN) / _SPREAD).reshape(*patches.shape[:2], -1)
        embedded = dense(self.width, self.operands, "patches")(flat)
        return jnp.pad(embedded, ((0, 0), (1, 0), (0, 0))) + positions


def from_published(
    config: Mapping[str, Any], weights: Mapping[str, np.ndarray], size: int, operands: DTypeLike
) -> tuple[VisionTransformer, Params]:
    """The module and its parameters for images that are `size` pixels across.

    The `config` and the `weights` are those of Hugging Face's `Dinov2Model`. The large matrices
    are rounded to the type of the `operands`.
    """
    width, patch = config["hidden_size"], config["patch_size"]
    layers = config["num_hidden_layers"]
    hidden = int(width * config["mlp_ratio"])
    network = VisionTransformer(
        width, layers, config["num_attention_heads"], hidden, patch, operands
    )

    layer = partial(published_dense, weights, operands)

    def block(prefix: str) -> Params:
        parts = (f"{prefix}.attention.attention.{part}" for part in ("query", "key", "value"))
        return {
            "qkv": layer(*parts),
            "mix": layer(f"{prefix}.attention.output.dense"),
            "fc1": layer(f"{prefix}.mlp.fc1"),
            "fc2": layer(f"{prefix}.mlp.fc2"),
            "norm1": published_norm(weights, f"{prefix}.norm1"),
            "norm2": published_norm(weights, f"{prefix}.norm2"),
            "gains": np.stack([weights[f"{prefix}.layer_scale{i}.lambda1"] for i in (1, 2)]),
        }

    projection = weights["embeddings.patch_embeddings.projection.weight"]
    params = {
        "patches": {
            "kernel": projection.transpose(2, 3, 1, 0).reshape(-1, width),
            "bias": weights["embeddings.patch_embeddings.projection.bias"],
        },
        "positions": _positions(weights, size // patch),
        **{f"blocks_{n}": block(f"encoder.layer.{n}") for n in range(layers)},
        "norm": published_norm(weights, "layernorm"),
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
