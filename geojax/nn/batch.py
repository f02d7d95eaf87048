"""What a model's loss and the training loop agree on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

DEVICE_AXIS = "devices"

Params = Any  # a tree of arrays


class Batch(NamedTuple):
    """One device's share of a batch. Rows that only pad it have a weight of zero.

    Each row has its own random key, which is the same on any number of devices.
    """

    data: Any
    weights: Float[Array, " rows"]
    keys: Shaped[PRNGKeyArray, "..."]

    def mean(self, values: Float[Array, "rows *rest"]) -> Float[Array, "*rest"]:
        """The mean over the whole batch, on all devices together."""
        weights = jnp.expand_dims(self.weights, range(1, values.ndim))
        total, count = jax.lax.psum(((weights * values).sum(axis=0), weights.sum()), DEVICE_AXIS)
        return total / count


# An objective must be hashable: equal ones share one compilation.
Objective = Callable[[Params, Batch], Float[Array, ""]]


def weight_penalty(params: Params) -> Float[Array, ""]:
    """½‖W‖² over all weight matrices. Biases are free."""
    return (
        jnp.stack([jnp.sum(leaf**2) for leaf in jax.tree.leaves(params) if leaf.ndim > 1]).sum() / 2
    )
