"""The examples that training is given, and which of them each step sees."""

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
        """Check a caller's `data`, which is the inputs alone, or a tuple `(inputs, targets)`."""
        parts = data if isinstance(data, tuple) else (data, None)
        if len(parts) != 2:
            raise DataError("the data must be inputs, or (inputs, targets); put more in a dict")
        examples = cls(*map(_arrays, parts))
        counts = {len(array) if array.ndim else 0 for array in jax.tree.leaves(examples)}
        if len(counts) != 1 or 0 in counts:
            raise DataError(f"all arrays need one row for each example, and have {sorted(counts)}")
        return examples

    @property
    def size(self) -> int:
        """The number of examples."""
        return len(jax.tree.leaves(self)[0])

    def rows(self, chosen: Any) -> Self:
        """The examples at the `chosen` indices or slice."""
        return jax.tree.map(lambda array: array[chosen], self)


def batch_indices(
    seed: int, steps: Int[np.ndarray, " steps"], examples: int, batch_size: int, devices: int
) -> tuple[Int[np.ndarray, "devices steps rows"], Bool[np.ndarray, "devices steps rows"]]:
    """Each device's examples at each step.

    The batch of a step depends on the seed and the step alone, so neither a restart nor the
    number of devices changes it. An epoch's batches are as nearly equal in size as can be.

    Args:
        seed: Decides the order in each epoch.
        steps: The numbers of the steps.
        examples: How many there are.
        batch_size: The most in one batch.
        devices: How many share a batch.

    Returns:
        The examples' indices, and whether each counts. The others repeat examples of the batch,
        so that all shares have one size.
    """
    batches = -(-examples // batch_size)
    size = -(-examples // batches)
    indices = np.empty((len(steps), -(-size // devices) * devices), np.int32)
    counted = np.zeros(indices.shape, bool)
    for row, step in enumerate(steps.tolist()):
        batch = _shuffled(seed, step // batches, examples)[step % batches :: batches]
        indices[row], counted[row, : len(batch)] = np.resize(batch, indices.shape[1]), True
    shape = len(steps), devices, -1
    return indices.reshape(shape).swapaxes(0, 1), counted.reshape(shape).swapaxes(0, 1)


@lru_cache(maxsize=1)
def _shuffled(seed: int, epoch: int, examples: int) -> Int[np.ndarray, " examples"]:
    return np.random.default_rng([seed, epoch]).permutation(examples)


def _arrays(part: Any) -> Any:
    if part is None:
        return None
    if isinstance(part, Mapping):
        return {name: _arrays(value) for name, value in part.items()}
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
