"""The batch of examples that a loss is given."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from geojax._base.errors import UsageError

Metrics = Mapping[str, Array]
# A loss takes a bound module and a `Batch`. It returns one number, or a number for each row, either
# alone or in a tuple with a dictionary of metrics.
Loss = Callable[..., Any]


@struct.dataclass
class Batch:
    """A batch of examples, with what a loss needs to give one value on any number of devices.

    Attributes:
        inputs: An array with a row for each example, or any pytree of such arrays.
        targets: The labels in the same form, or None.
        keys: A random key for each row, or None.
        weights: 1 for an example, and 0 for a row of padding. None means that there is no padding.
        train: Whether dropout and input noise are on.
        axis: The name of the axis of devices that share the batch, or None outside the loop.

    Example:
        >>> import jax.numpy as jnp
        >>> from geojax import nn
        >>> batch = nn.Batch.of(jnp.array([[1.0, 2.0], [3.0, 6.0]]))
        >>> batch.mean(batch.inputs).tolist()
        [2.0, 4.0]
    """

    inputs: Any
    targets: Any = None
    keys: Any = None
    weights: Any = None
    train: bool = struct.field(pytree_node=False, default=False)
    axis: str | None = struct.field(pytree_node=False, default=None)

    @classmethod
    def of(cls, inputs: Any, targets: Any = None, *, key: Array | None = None) -> Self:
        """Make a batch of your own arrays.

        Args:
            inputs: A row for each example.
            targets: A row for each example, if there are labels.
            key: A random key, which the losses that draw samples need. It turns `train` on.

        Returns:
            The batch, with the key split into one for each row.
        """
        if key is None:
            return cls(inputs, targets)
        rows = len(jax.tree.leaves(inputs)[0])
        return cls(inputs, targets, jax.random.split(key, rows), train=True)

    def mean(self, values: Float[Array, "rows *rest"]) -> Float[Array, "*rest"]:
        """Average over the examples of all devices together, without the padding.

        Args:
            values: A row for each row of this batch.

        Returns:
            The mean row.
        """
        weights = jnp.ones(len(values), jnp.float32) if self.weights is None else self.weights
        weights = jnp.expand_dims(weights, range(1, values.ndim))
        sums = (weights * values).sum(axis=0), weights.sum()
        total, count = jax.lax.psum(sums, self.axis) if self.axis else sums
        return total / count


def keys_of(batch: Batch) -> Array:
    """Return the batch's random keys, or raise a `UsageError` if it has none."""
    if batch.keys is None:
        raise UsageError("this loss draws samples: make the batch with Batch.of(inputs, key=key)")
    return batch.keys


def normal_noise(batch: Batch, shape: tuple[int, ...]) -> Array:
    """Draw standard normal noise of the given `shape` for each row, from that row's key."""
    return jax.vmap(lambda key: jax.random.normal(key, shape, jnp.float32))(keys_of(batch))
