"""Loading DINOv2's published weights, and running it on grey images. This module imports JAX."""

from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from geojax._base.optional import require
from geojax.nn.layers import Params
from geojax.nn.transformer import TransformerBlock
from geojax.nn.vision import VisionTransformer
from geojax.pretrained.running import NetworkFunction, WeightReader, compile_network, open_weights
from geojax.pretrained.weights import WeightFiles

# The published names of a block's query, key, value and output layers.
_ATTENTION = ("attention.query", "attention.key", "attention.value", "output.dense")


@lru_cache(maxsize=2)
def load_dinov2(
    weights: WeightFiles, size: int, patches: int | str, features: str, precision: str
) -> NetworkFunction:
    """Return a function from grey images of `size` pixels to a row of features for each.

    The `patches`, the `features` and the `precision` are the settings of `Dinov2`.
    """
    with open_weights(weights, precision) as reader:
        network, params = _convert(reader, size)

    def embed(params: Params, grey: jax.Array) -> Any:
        kept = None if isinstance(patches, str) else _darkest_patches(grey, network.patch, patches)
        colours = jnp.stack([grey / 255] * 3, axis=-1)
        return network.apply({"params": params}, colours, kept, method="embed")

    def pool(params: Params, tokens: list[jax.Array]) -> jax.Array:
        middle, last = tokens[2 * network.layers // 3], tokens[-1]
        normalise: Any = partial(network.apply, {"params": params}, method="normalise")
        class_token, final = normalise(last)[:, 0], normalise(last)[:, 1:]
        if features == "last":
            return jnp.hstack([class_token, final.mean(axis=1)])
        return jnp.hstack([class_token, final.std(axis=1), normalise(middle)[:, 1:].mean(axis=1)])

    block = TransformerBlock(network.heads, network.hidden, network.operands)
    return compile_network(block, params, embed, pool)


def _darkest_patches(images: jax.Array, patch: int, count: int) -> jax.Array:
    """Return the indices of the `count` darkest patches of each image, which hold the shape.

    Among patches that are equally dark, such as empty ones, those with darker neighbours win.
    """
    side = images.shape[1] // patch
    ink = (255 - images.astype(jnp.int32)).reshape(-1, side, patch, side, patch).sum(axis=(2, 4))
    around = jax.lax.reduce_window(ink, 0, jax.lax.add, (1, 3, 3), (1, 1, 1), "SAME")
    return jax.lax.top_k((1024 * ink + around).reshape(len(ink), -1), min(count, side**2))[1]


def _convert(reader: WeightReader, size: int) -> tuple[VisionTransformer, Params]:
    """Convert Hugging Face's `Dinov2Model` to a module and parameters, for images of `size`."""
    config = reader.config
    width, layers, patch = config["hidden_size"], config["num_hidden_layers"], config["patch_size"]
    heads, hidden = config["num_attention_heads"], int(width * config["mlp_ratio"])
    params = {
        "patches": reader.patch_projection("embeddings.patch_embeddings.projection"),
        "positions": _resize_positions(reader, size // patch),
        "norm": reader.norm("layernorm"),
    }
    for depth in range(layers):
        prefix = f"encoder.layer.{depth}"
        gains = np.stack([reader.tensor(f"{prefix}.layer_scale{n}.lambda1") for n in (1, 2)])
        block = reader.block(prefix, [f"attention.{name}" for name in _ATTENTION], "norm")
        params[f"blocks_{depth}"] = block | {"gains": gains}
    return VisionTransformer(width, layers, heads, hidden, patch, reader.operands), params


def _resize_positions(reader: WeightReader, side: int) -> Float[np.ndarray, "tokens width"]:
    """Return the position embeddings for `side` × `side` patches, after the class token's.

    The class token itself is added to its position. OpenCV's bicubic filter is the same as
    PyTorch's, which the reference implementation uses, and JAX's is not.
    """
    cv2 = require("cv2")
    first, grid = np.vsplit(reader.tensor("embeddings.position_embeddings")[0], [1])
    trained_side = round(len(grid) ** 0.5)
    channels = np.ascontiguousarray(grid.T).reshape(-1, trained_side, trained_side)
    resized = [cv2.resize(one, (side, side), interpolation=cv2.INTER_CUBIC) for one in channels]
    patches = np.reshape(resized, (len(channels), -1)).T
    return np.vstack([first + reader.tensor("embeddings.cls_token")[0], patches])
