"""Putting arrays on all devices, and compiling a function once for equal modules."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import numpy as np

DEVICE_AXIS = "devices"


def replicate(devices: tuple[Any, ...], tree: Any) -> Any:
    """A copy of a `tree` of arrays on each of the `devices`, along a new first axis for `pmap`."""
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, (DEVICE_AXIS,)), jax.P(DEVICE_AXIS))
    copies = jax.tree.map(lambda array: np.broadcast_to(array, (len(devices), *array.shape)), tree)
    return jax.device_put(copies, sharding)


def shared(build: Callable[..., Any], *parts: Any) -> Any:
    """`build(*parts)`, which equal `parts` share, so that repeats of a fit compile only once.

    A module that holds a list or an array cannot be compared, and is built anew.
    """
    try:
        hash(parts)
    except TypeError:
        return build(*parts)
    return _remembered(build, parts)


@lru_cache(maxsize=128)
def _remembered(build: Callable[..., Any], parts: tuple[Any, ...]) -> Any:
    return build(*parts)
