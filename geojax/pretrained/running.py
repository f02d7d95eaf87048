"""Running a pretrained transformer: reading its PyTorch weights, and compiling it for JAX."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import numpy as np
from llvmlite.binding import get_host_cpu_features

from geojax._base.errors import StorageError, one_line
from geojax._base.optional import require
from geojax.nn.layers import Params
from geojax.nn.transformer import TransformerBlock
from geojax.pretrained.weights import WeightFiles

NetworkFunction = Callable[[np.ndarray], np.ndarray]

# The device memory that is allowed for each multiple of a CPU's batch. The largest such batch is 40
# images of 257 tokens, whose activations at all 13 depths take 0.4 GiB.
_BYTES_PER_FACTOR = 2**31
# The largest multiple on one device. It bounds the number of compilations. It is set by judgement,
# and has not been timed on an accelerator.
_MAX_FACTOR = 16


class WeightReader(NamedTuple):
    """An open file of PyTorch weights, whose layers it converts to Flax's parameters.

    Tensors are read on demand, so loading one of two towers costs only that tower's memory.

    Attributes:
        config: The network's configuration, as Hugging Face publishes it.
        file: The open safetensors file.
        operands: The type to which the matrices of dense layers are rounded.
    """

    config: Mapping[str, Any]
    file: Any
    operands: np.dtype

    def tensor(self, name: str) -> np.ndarray:
        """Read the named tensor as float32. Importing JAX lets NumPy read bfloat16 too."""
        return np.asarray(self.file.get_tensor(name), np.float32)

    def dense(self, *names: str) -> Params:
        """Convert the named linear layers to one dense layer that gives all their outputs."""
        kernel = np.concatenate([self.tensor(f"{name}.weight") for name in names])
        bias = np.concatenate([self.tensor(f"{name}.bias") for name in names])
        return {"kernel": kernel.astype(self.operands).T, "bias": bias}

    def norm(self, name: str) -> Params:
        """Convert the named layer normalisation."""
        return {"scale": self.tensor(f"{name}.weight"), "bias": self.tensor(f"{name}.bias")}

    def patch_projection(self, name: str) -> Params:
        """Convert the named convolution over patches to a dense layer on flattened patches."""
        kernel = self.tensor(f"{name}.weight").transpose(2, 3, 1, 0)
        return {"kernel": kernel.reshape(-1, kernel.shape[-1]), "bias": self.tensor(f"{name}.bias")}

    def block(self, prefix: str, attention: Sequence[str], norm: str) -> Params:
        """Convert one transformer block.

        Args:
            prefix: The name of the block, with which the names of all its layers start.
            attention: The names of its query, key, value and output layers.
            norm: The name of its two normalisations, without their number.
        """
        *qkv, output = (f"{prefix}.{name}" for name in attention)
        params = {"qkv": self.dense(*qkv), "mix": self.dense(output)}
        for number in (1, 2):
            params[f"fc{number}"] = self.dense(f"{prefix}.mlp.fc{number}")
            params[f"norm{number}"] = self.norm(f"{prefix}.{norm}{number}")
        return params


@contextmanager
def open_weights(weights: WeightFiles, precision: str) -> Iterator[WeightReader]:
    """Open the `weights` for conversion at a `precision`, as an encoder's setting gives it.

    Raises:
        StorageError: The files are damaged, or lack something that is read inside the context.
    """
    safetensors, operands = require("safetensors"), np.dtype(operand_type(precision))
    try:
        with safetensors.safe_open(weights.tensors, "np") as file:
            yield WeightReader(json.loads(weights.config.read_bytes()), file, operands)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise StorageError(
            f"{weights.tensors}: is damaged or not {weights.network.title}'s ({one_line(error)}): "
            "fetch it again"
        ) from error


def operand_type(precision: str) -> str:
    """Return the name of the type in which to multiply, for a `precision` setting.

    `auto` gives `bfloat16` on a CPU with AVX-512's bfloat16 instructions, and otherwise `float32`.
    """
    if precision != "auto":
        return precision
    on_cpu = jax.default_backend() == "cpu"
    return "bfloat16" if on_cpu and get_host_cpu_features().get("avx512bf16") else "float32"


def batch_factor() -> int:
    """Return how many times a CPU's batch of images the local devices should get at once.

    A CPU is fastest with a batch that fits its caches. An accelerator gets a power of two times
    that, according to its memory.
    """
    devices = jax.local_devices()
    if devices[0].platform == "cpu":
        return 1
    memory = min((device.memory_stats() or {}).get("bytes_limit", 0) for device in devices)
    fitting = max(memory // _BYTES_PER_FACTOR, 1)
    return len(devices) * min(1 << (fitting.bit_length() - 1), _MAX_FACTOR)


def compile_network(
    block: TransformerBlock,
    params: Params,
    embed: Callable[[Params, jax.Array], jax.Array],
    pool: Callable[[Params, list[jax.Array]], jax.Array],
) -> NetworkFunction:
    """Compile a transformer into a function of a batch, which is split across all devices.

    One block is compiled, and called once for each layer. A `scan` over the layers would copy their
    weights at every call.

    Args:
        block: The module that every layer applies.
        params: All the parameters. Those of the layers are under `blocks_0`, `blocks_1` and so on.
        embed: Takes the other parameters and a batch, and returns the first layer's input tokens.
        pool: Takes the other parameters and the tokens at every depth, and returns the result.
    """
    devices = jax.sharding.Mesh(np.array(jax.local_devices()), "inputs")
    by_rows = jax.NamedSharding(devices, jax.P("inputs"))
    rest = dict(jax.device_put(params, jax.NamedSharding(devices, jax.P())))
    layers = [rest.pop(f"blocks_{n}") for n in range(sum(k.startswith("blocks_") for k in rest))]
    apply_block = jax.jit(lambda layer, tokens: block.apply({"params": layer}, tokens))
    embed, pool = jax.jit(embed), jax.jit(pool)
    # By default an accelerator would round float32 operands to fewer bits.
    precision = "highest" if block.operands == np.float32 else "default"

    def run(batch: np.ndarray) -> np.ndarray:
        padded = np.concatenate([batch, batch[:1].repeat(-len(batch) % devices.size, axis=0)])
        with jax.default_matmul_precision(precision):
            tokens = [embed(rest, jax.device_put(padded, by_rows))]
            for layer in layers:
                tokens.append(apply_block(layer, tokens[-1]))
            return np.asarray(pool(rest, tokens))[: len(batch)]

    return run
