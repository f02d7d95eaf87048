"""Stack the cached arrays of many shapes into arrays with a row for each shape."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError
from geojax._base.settings import leaves, nest
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Readout

# A readout gives an array or a dictionary. Both are put under this key to be treated alike.
_ROOT = "rows"
# Rows that would take more than this stay on disk, and are read a block at a time.
_MAX_BYTES_IN_MEMORY = 2**30


@dataclass(frozen=True, eq=False)
class RowsOnDisk:
    """A stand-in for rows that are too large for memory. Index it, and then call `in_memory`."""

    readout: Readout
    cached: CachedArrays

    def __len__(self) -> int:
        return len(self.cached)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, cached=self.cached[rows])


def rows_of(readout: Readout, cached: CachedArrays) -> Any:
    """Return the stacked rows of the `cached` shapes, or a `RowsOnDisk` if they are too large."""
    if readout.function is not None:
        per_shape = sum(
            array.nbytes for _, array in leaves({_ROOT: read_rows(readout, cached[[0]])})
        )
        if per_shape * len(cached) > _MAX_BYTES_IN_MEMORY:
            return RowsOnDisk(readout, cached)
    return read_rows(readout, cached)


def in_memory(rows: Any) -> Any:
    """Return `rows` as arrays, reading them first if they are a `RowsOnDisk`."""
    return read_rows(rows.readout, rows.cached) if isinstance(rows, RowsOnDisk) else rows


def read_rows(readout: Readout, cached: CachedArrays) -> Any:
    """Apply a `readout` to each of the `cached` shapes, and stack what it gives.

    Returns:
        An array or a dictionary of arrays, as the readout's function gives for one shape. If it
        has no function, the arrays stay on disk. In an `uneven` readout, arrays that differ in
        length are kept in a NumPy array of objects, with one for each shape.
    """
    if readout.function is None:
        return cached
    stacked: dict[str, np.ndarray] = {}
    per_shape = zip(*map(cached.of, readout.descriptors), strict=True)
    for row, arrays in enumerate(per_shape):
        named = dict(leaves({_ROOT: readout.function(*arrays)}))
        if not row:
            stacked = {n: np.empty((len(cached), *a.shape), a.dtype) for n, a in named.items()}
        if named.keys() != stacked.keys():
            raise DataError("a descriptor must give a dictionary of the same keys for every shape")
        for name, values in named.items():
            stacked[name] = _with_room_for(stacked[name], values, readout.uneven)
            stacked[name][row] = values
    return nest(stacked)[_ROOT]


def _with_room_for(stack: np.ndarray, values: np.ndarray, uneven: bool) -> np.ndarray:
    """Convert the `stack` of earlier shapes' arrays, if need be, so that `values` can join it.

    Raises:
        DataError: They differ from the first shape's in length, though the readout is not
            `uneven`, or they differ in a later axis.
    """
    first = stack[0]
    if values.shape != first.shape and not uneven:
        raise DataError(
            f"a descriptor must be as long for every shape, but has {values.size:,} "
            f"numbers for one and {first.size:,} for another: pool what it gives for each vertex, "
            "by a histogram or by quantiles, or give it to a NetworkClassifier"
        )
    if (values.ndim, values.shape[1:]) != (first.ndim, first.shape[1:]):
        raise DataError(
            "a descriptor's arrays may differ between shapes only in their first axis, "
            f"but one has the shape {first.shape} and another {values.shape}"
        )
    if stack.dtype == object:
        return stack
    if values.shape != first.shape:
        return np.fromiter(stack, object, len(stack))
    return stack.astype(np.result_type(stack, values), copy=False) if uneven else stack


def log_sizes(cached: CachedArrays) -> Float[np.ndarray, " shapes"]:
    """Return the logarithm of each shape's size, which is the square root of its area."""
    return np.array([np.log(arrays["area"]) / 2 for arrays in cached])
