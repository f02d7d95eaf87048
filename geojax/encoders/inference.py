"""Running DINOv2 with its published weights, on all devices."""

import json
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32
from llvmlite.binding import get_host_cpu_features
from safetensors import SafetensorError
from safetensors.numpy import load_file  # it reads bfloat16 too, once JAX is imported

from geojax.descriptors.shaded import Images
from geojax.encoders.weights import Weights
from geojax.errors import StorageError, one_line
from geojax.nn.layers import Params
from geojax.nn.vision import Block, from_published

Features = Literal["mixed", "last"]


def image_features(
    weights: Weights, images: Images, patches: int | None, features: Features, operands: str
) -> Float32[np.ndarray, "views features"]:
    """A row for each of the grey `images`, which all devices share. `Dinov2` has the arguments."""
    padded = np.pad(images, ((0, -len(images) % jax.local_device_count()), (0, 0), (0, 0)))
    network = _network(weights, images.shape[1], patches, features, operands)
    return np.asarray(network(padded))[: len(images)]


@cache
def fastest_type() -> str:
    """`bfloat16` on a processor with AVX-512's instructions for it, and else `float32`."""
    on_cpu = jax.default_backend() == "cpu"
    return "bfloat16" if on_cpu and get_host_cpu_features().get("avx512bf16") else "float32"


def fullest_patches(images: jax.Array, patch: int, count: int) -> jax.Array:
    """The places of the `count` patches of each image that are least white, or next to those."""
    side = images.shape[1] // patch
    ink = (255 - images.astype(jnp.int32)).reshape(-1, side, patch, side, patch).sum(axis=(2, 4))
    around = jax.lax.reduce_window(ink, 0, jax.lax.add, (1, 3, 3), (1, 1, 1), "SAME")
    return jax.lax.top_k((1024 * ink + around).reshape(len(ink), -1), min(count, side**2))[1]


@lru_cache(maxsize=2)
def _network(
    weights: Weights, size: int, patches: int | None, features: Features, operands: str
) -> Callable[[np.ndarray], jax.Array]:
    try:
        config, stored = json.loads(weights.config.read_bytes()), load_file(weights.tensors)
        tensors = {name: np.asarray(tensor, np.float32) for name, tensor in stored.items()}
        network, params = from_published(config, tensors, size, jnp.dtype(operands))
    except (SafetensorError, KeyError, ValueError) as error:
        raise StorageError(
            f"{weights.tensors}: is damaged or not DINOv2's ({one_line(error)}): fetch it again"
        ) from error
    block = Block(network.heads, network.hidden, network.operands)
    devices = jax.sharding.Mesh(np.array(jax.local_devices()), "images")
    params = jax.device_put(params, jax.NamedSharding(devices, jax.P()))
    layers = [params.pop(f"blocks_{layer}") for layer in range(network.layers)]

    @jax.jit
    def embed(params: Params, grey: jax.Array) -> Any:
        kept = fullest_patches(grey, network.patch, patches) if patches else None
        colours = jnp.stack([grey / 255] * 3, axis=-1)
        return network.apply({"params": params}, colours, kept, method="embed")

    @jax.jit
    def pool(params: Params, middle: jax.Array, last: jax.Array) -> jax.Array:
        normalise: Any = partial(network.apply, {"params": params}, method="normalise")
        summary, final = normalise(last)[:, 0], normalise(last)[:, 1:]
        if features == "last":
            return jnp.hstack([summary, final.mean(axis=1)])
        return jnp.hstack([summary, final.std(axis=1), normalise(middle)[:, 1:].mean(axis=1)])

    # One block is compiled for all. `scan` would copy each one's weights at every call.
    through = jax.jit(lambda layer, tokens: block.apply({"params": layer}, tokens))

    def rows(grey: np.ndarray) -> jax.Array:
        # An accelerator would otherwise round more than `operands` says.
        with jax.default_matmul_precision("highest" if operands == "float32" else "default"):
            shared = jax.device_put(grey, jax.NamedSharding(devices, jax.P("images")))
            tokens = [embed(params, shared)]
            for layer in layers:
                tokens.append(through(layer, tokens[-1]))
            return pool(params, tokens[2 * len(layers) // 3], tokens[-1])

    return rows
