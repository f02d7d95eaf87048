"""The training examples, and the choice of each step's batch."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Bool, Int

from geojax._base.errors import DataError


class Examples(NamedTuple):
    """Inputs and targets: each an array with a row for each example, or a dictionary of those."""

    inputs: Any
    targets: Any

    @classmethod
    def of(cls, data: Any) -> Self:
        """Check and convert a caller's `data`: the inputs alone, or a tuple `(inputs, targets)`."""
        parts = data if isinstance(data, tuple) else (data, None)
        if len(parts) != 2:
            raise DataError("the data must be inputs, or (inputs, targets); put more in a dict")
        examples = cls(*map(_as_arrays, parts))
        counts = {len(array) if array.ndim else 0 for array in jax.tree.leaves(examples)}
        if len(counts) != 1 or 0 in counts:
            raise DataError(f"all arrays need one row for each example, and have {sorted(counts)}")
        return examples

    @property
    def size(self) -> int:
        """The number of examples."""
        return len(jax.tree.leaves(self)[0])

    def rows(self, chosen: Any) -> Self:
        """Return the examples at the `chosen` indices or slice."""
        return jax.tree.map(lambda array: array[chosen], self)


def batch_indices(
    seed: int, steps: Int[np.ndarray, " steps"], examples: int, batch_size: int, devices: int
) -> tuple[Int[np.ndarray, "devices steps rows"], Bool[np.ndarray, "devices steps rows"]]:
    """Return the indices of the examples that each device gets at each step.

    A step's batch depends only on the seed and the step, so neither a restart nor the number of
    devices changes it. The batches of an epoch differ in size by one at most.

    Args:
        seed: Decides the order in each epoch.
        steps: The numbers of the steps.
        examples: The number of examples.
        batch_size: The most examples in one batch.
        devices: The number of devices that share a batch.

    Returns:
        The indices, and a mask that is False for padding. The padding repeats examples of the
        batch, so that every device gets the same number of rows.
    """
    batches = -(-examples // batch_size)
    size = -(-examples // batches)
    indices = np.empty((len(steps), -(-size // devices) * devices), np.int32)
    is_real = np.zeros(indices.shape, bool)
    for row, step in enumerate(steps.tolist()):
        batch = _epoch_order(seed, step // batches, examples)[step % batches :: batches]
        indices[row], is_real[row, : len(batch)] = np.resize(batch, indices.shape[1]), True
    shape = len(steps), devices, -1
    return indices.reshape(shape).swapaxes(0, 1), is_real.reshape(shape).swapaxes(0, 1)


@lru_cache(maxsize=1)
def _epoch_order(seed: int, epoch: int, examples: int) -> Int[np.ndarray, " examples"]:
    """Return the random order of the examples in one `epoch`."""
    return np.random.default_rng([seed, epoch]).permutation(examples)


def _as_arrays(part: Any) -> Any:
    """Convert inputs or targets to arrays in JAX's types, keeping any dictionary around them.

    Raises:
        DataError: A value is not a number, or is not finite in that type.
    """
    if part is None:
        return None
    if isinstance(part, Mapping):
        return {name: _as_arrays(value) for name, value in part.items()}
    array = np.asarray(part)
    if array.dtype.kind in "OUS":
        raise DataError(
            "the data must be numbers: for labels, take np.unique(labels, return_inverse=True)[1]"
        )
    with np.errstate(over="ignore"):
        array = array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)
    if not np.isfinite(array).all():
        raise DataError(f"the data holds NaN, or numbers past the range of {array.dtype}")
    return array
