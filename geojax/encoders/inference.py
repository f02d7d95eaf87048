"""Running DINOv2 with its published weights, on all devices."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, UInt8
from safetensors import SafetensorError
from safetensors.flax import load_file  # NumPy has no bfloat16

from geojax.encoders.weights import Weights
from geojax.errors import StorageError, one_line
from geojax.nn.layers import Params
from geojax.nn.vision import from_published
from geojax.training.devices import replicate


def image_features(
    weights: Weights, images: UInt8[np.ndarray, "views size size"]
) -> Float32[np.ndarray, "views features"]:
    """A row of features for each of the grey `images`, which all devices share as one batch."""
    devices = jax.local_device_count()
    padded = np.pad(images, ((0, -len(images) % devices), (0, 0), (0, 0)))
    features = _network(weights, images.shape[1])(padded.reshape(devices, -1, *images.shape[1:]))
    return np.concatenate(np.asarray(features))[: len(images)]


@lru_cache(maxsize=2)
def _network(weights: Weights, size: int) -> Callable[[np.ndarray], jax.Array]:
    try:
        config, stored = json.loads(weights.config.read_bytes()), load_file(weights.tensors)
        tensors = {name: np.asarray(tensor, np.float32) for name, tensor in stored.items()}
        network, params = from_published(config, tensors, size)
    except (SafetensorError, KeyError, ValueError) as error:
        raise StorageError(
            f"{weights.tensors}: is damaged or not DINOv2's ({one_line(error)}): fetch it again"
        ) from error

    def features(params: Params, grey: jax.Array) -> Any:
        # Features are cached and compared between machines, so TF32 and bfloat16 will not do.
        with jax.default_matmul_precision("highest"):
            return network.apply({"params": params}, jnp.stack([grey / 255] * 3, axis=-1))

    return partial(jax.pmap(features), replicate(tuple(jax.local_devices()), params))
