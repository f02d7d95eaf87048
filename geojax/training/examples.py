"""Training examples that are in memory, as pytrees of arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from geojax._base.errors import DataError


class Examples(NamedTuple):
    """Inputs and targets: each a pytree whose arrays have a row for each example."""

    inputs: Any
    targets: Any

    @classmethod
    def of(cls, data: Any) -> Self:
        """Check and convert a caller's `data`: the inputs alone, or a pair `(inputs, targets)`.

        Only a plain tuple is such a pair. A named tuple is a pytree of inputs.
        """
        parts = data if type(data) is tuple and len(data) == 2 else (data, None)
        examples = jax.tree.map(_in_jax_type, cls(*map(as_pytree, parts)))
        counts = {len(array) if array.ndim else 0 for array in jax.tree.leaves(examples)}
        if len(counts) != 1 or 0 in counts:
            raise DataError(f"all arrays need one row for each example, and have {sorted(counts)}")
        return examples

    @property
    def size(self) -> int:
        """The number of examples."""
        return len(jax.tree.leaves(self)[0])

    @property
    def buckets(self) -> None:
        """None: examples in memory all have one shape, unlike those of a `Stream`."""

    def rows(self, chosen: Any) -> Self:
        """Return the examples at the `chosen` indices or slice."""
        return jax.tree.map(lambda array: array[chosen], self)

    def check_finite(self) -> None:
        """Raise a `DataError` if a number is NaN or infinite."""
        for array in jax.tree.leaves(self):
            if not np.isfinite(array).all():
                raise DataError(f"the data holds NaN, or numbers past the range of {array.dtype}")


def as_pytree(part: Any) -> Any:
    """Return inputs or targets as a pytree of arrays.

    A list, alone or in a dictionary, is read as the rows of one array. So is a tuple of numbers.
    """
    if isinstance(part, Mapping):
        return {name: as_pytree(value) for name, value in part.items()}
    is_numbers = type(part) is tuple and all(map(np.isscalar, jax.tree.leaves(part)))
    if not (isinstance(part, list) or is_numbers):
        return jax.tree.map(lambda x: x if isinstance(x, jax.Array) else np.asarray(x), part)
    try:
        return np.asarray(part)
    except ValueError:
        raise DataError(
            "a list is read as the rows of one array, and these differ in shape: pad them, or put "
            "separate arrays in a tuple or a dictionary"
        ) from None


def _in_jax_type(leaf: Any) -> np.ndarray:
    """Convert a `leaf` to a NumPy array of the type that JAX would give it, such as float32."""
    array = np.asarray(leaf)
    if array.dtype.kind in "OUS":
        raise DataError(
            "the data must be numbers: for labels, take np.unique(labels, return_inverse=True)[1]"
        )
    if (dtype := jax.dtypes.canonicalize_dtype(array.dtype)) == array.dtype:
        return array
    with np.errstate(over="ignore"):
        return array.astype(dtype)
