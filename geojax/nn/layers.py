"""Helpers that the modules share: a full-precision dense layer, and a way to call any module."""

import inspect
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array

# Accelerators round float32 products by default, and a model would then differ between machines.
PRECISION = jax.lax.Precision.HIGHEST

AnyArray = Array | np.ndarray
Params = Any  # a tree of arrays


def dense(units: int, name: str | None = None) -> nn.Dense:
    """Return a dense layer of `units` outputs, with Glorot initialisation and full precision."""
    glorot = nn.initializers.glorot_uniform()
    return nn.Dense(units, kernel_init=glorot, precision=PRECISION, name=name)


def forward(module: nn.Module, inputs: Any, train: bool, keys: Array | None = None) -> Any:
    """Call a bound module, and tell it whether it is training if it has an argument for that.

    Args:
        module: Its `__call__` may take `train`, `training` or `deterministic`, and `keys`.
        inputs: Its first argument.
        train: Whether dropout is on, and batch statistics are updated.
        keys: A random key for each row, which is passed on in training only.

    Returns:
        What the module returns.
    """
    offered = {"train": train, "training": train, "deterministic": not train}
    taken = inspect.signature(module.__call__).parameters
    arguments = offered | {"keys": keys if train else None}
    return module(inputs, **{name: value for name, value in arguments.items() if name in taken})
