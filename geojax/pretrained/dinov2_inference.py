"""Running DINOv2 with its published weights, on all devices."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32

from geojax.descriptors.shaded import Images
from geojax.nn.layers import Params
from geojax.nn.transformer import Block
from geojax.nn.vision import from_published
from geojax.pretrained.running import layer_by_layer, published
from geojax.pretrained.weights import Weights

Features = Literal["mixed", "last"]


def image_features(
    weights: Weights, images: Images, patches: int | None, features: Features, operands: str
) -> Float32[np.ndarray, "views features"]:
    """A row for each of the grey `images`, which all devices share. `Dinov2` has the arguments."""
    return _network(weights, images.shape[1], patches, features, operands)(images)


def fullest_patches(images: jax.Array, patch: int, count: int) -> jax.Array:
    """The places of the `count` patches of each image that are least white, or next to those."""
    side = images.shape[1] // patch
    ink = (255 - images.astype(jnp.int32)).reshape(-1, side, patch, side, patch).sum(axis=(2, 4))
    around = jax.lax.reduce_window(ink, 0, jax.lax.add, (1, 3, 3), (1, 1, 1), "SAME")
    return jax.lax.top_k((1024 * ink + around).reshape(len(ink), -1), min(count, side**2))[1]


@lru_cache(maxsize=2)
def _network(
    weights: Weights, size: int, patches: int | None, features: Features, operands: str
) -> Callable[[np.ndarray], np.ndarray]:
    with published(weights) as (config, tensors):
        network, params = from_published(config, tensors, size, jnp.dtype(operands))

    def embed(params: Params, grey: jax.Array) -> Any:
        kept = fullest_patches(grey, network.patch, patches) if patches else None
        colours = jnp.stack([grey / 255] * 3, axis=-1)
        return network.apply({"params": params}, colours, kept, method="embed")

    def pool(params: Params, tokens: list[jax.Array]) -> jax.Array:
        middle, last = tokens[2 * network.layers // 3], tokens[-1]
        normalise: Any = partial(network.apply, {"params": params}, method="normalise")
        summary, final = normalise(last)[:, 0], normalise(last)[:, 1:]
        if features == "last":
            return jnp.hstack([summary, final.mean(axis=1)])
        return jnp.hstack([summary, final.std(axis=1), normalise(middle)[:, 1:].mean(axis=1)])

    block = Block(network.heads, network.hidden, network.operands)
    return layer_by_layer(block, params, embed, pool)
