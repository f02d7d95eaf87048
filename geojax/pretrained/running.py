"""What running any pretrained transformer takes: its tensors, all devices, and a fast type."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax
import numpy as np
from llvmlite.binding import get_host_cpu_features
from safetensors import SafetensorError, safe_open  # it reads bfloat16 too, once JAX is imported

from geojax._base.errors import StorageError, one_line
from geojax.nn.layers import Params
from geojax.nn.transformer import Block, Tensors
from geojax.pretrained.weights import Weights


class _Stored(Mapping[str, np.ndarray]):
    """Each tensor is read when it is asked for, so half of a network costs half the memory."""

    def __init__(self, file: Any) -> None:
        self._file, self._names = file, set(file.keys())

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        return np.asarray(self._file.get_tensor(name), np.float32)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@contextmanager
def published(weights: Weights) -> Iterator[tuple[Mapping[str, Any], Tensors]]:
    """The configuration and the tensors of these `weights`. What is wrong with them is reported."""
    try:
        with safe_open(weights.tensors, "np") as file:
            yield json.loads(weights.config.read_bytes()), _Stored(file)
    except (SafetensorError, KeyError, ValueError) as error:
        raise StorageError(
            f"{weights.tensors}: is damaged or not {weights.network.title}'s ({one_line(error)}): "
            "fetch it again"
        ) from error


def operand_type(precision: str) -> str:
    """The type for a `precision`. `auto` is `bfloat16` where AVX-512 has instructions for it."""
    return _fastest_type() if precision == "auto" else precision


def layer_by_layer(
    block: Block,
    params: Params,
    embed: Callable[[Params, jax.Array], jax.Array],
    pool: Callable[[Params, list[jax.Array]], jax.Array],
) -> Callable[[np.ndarray], np.ndarray]:
    """A network as a function of a batch, which all devices share.

    Args:
        block: Its block, which is compiled once for all layers. `scan` would copy each one's
            weights at every call.
        params: All its parameters, with the blocks' under `blocks_0` and so on.
        embed: From the other parameters and a batch to the first tokens.
        pool: From those parameters and the tokens at every depth to the result.
    """
    devices = jax.sharding.Mesh(np.array(jax.local_devices()), "inputs")
    rest = dict(jax.device_put(params, jax.NamedSharding(devices, jax.P())))
    layers = [rest.pop(f"blocks_{n}") for n in range(sum(k.startswith("blocks_") for k in rest))]
    through = jax.jit(lambda layer, tokens: block.apply({"params": layer}, tokens))
    first, last = jax.jit(embed), jax.jit(pool)
    # An accelerator would otherwise round more than the operands' type says.
    precision = "highest" if block.operands == np.float32 else "default"

    def run(batch: np.ndarray) -> np.ndarray:
        padded = np.concatenate([batch, batch[:1].repeat(-len(batch) % devices.size, axis=0)])
        with jax.default_matmul_precision(precision):
            tokens = [
                first(rest, jax.device_put(padded, jax.NamedSharding(devices, jax.P("inputs"))))
            ]
            for layer in layers:
                tokens.append(through(layer, tokens[-1]))
            return np.asarray(last(rest, tokens))[: len(batch)]

    return run


@cache
def _fastest_type() -> str:
    on_cpu = jax.default_backend() == "cpu"
    return "bfloat16" if on_cpu and get_host_cpu_features().get("avx512bf16") else "float32"
