"""Putting arrays on all devices, and compiling a function once for equal modules."""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import numpy as np

# The name of the `pmap` axis along which a batch is split.
DEVICE_AXIS = "devices"

# Calls a function on hashable arguments, and remembers the result.
_cached_call: Callable[..., Any] = lru_cache(maxsize=128)(operator.call)


def replicate(devices: tuple[Any, ...], tree: Any) -> Any:
    """Copy a `tree` of arrays to each of the `devices`, along a new first axis for `pmap`."""
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, (DEVICE_AXIS,)), jax.P(DEVICE_AXIS))
    copies = jax.tree.map(lambda array: np.broadcast_to(array, (len(devices), *array.shape)), tree)
    return jax.device_put(copies, sharding)


def compile_once(build: Callable[..., Any], *parts: Any) -> Any:
    """Return `build(*parts)`, reusing an earlier result for equal `parts`.

    So repeated fits share one compiled function. Parts that cannot be hashed, such as a module that
    holds a list or an array, are built again each time.
    """
    try:
        hash(parts)
    except TypeError:
        return build(*parts)
    return _cached_call(build, *parts)
