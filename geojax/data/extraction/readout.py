"""From the cached arrays of many shapes to arrays in memory, with a row for each shape."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError
from geojax._base.settings import leaves, nest
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Readout

_WHOLE = "rows"  # the name under which a plain array is collected
_MOST_BYTES_HELD = 2**30


@dataclass(frozen=True, eq=False)
class RowsOnDisk:
    """What `read_rows` would give, for too many shapes to hold. `in_memory` reads a selection."""

    readout: Readout
    cached: CachedArrays

    def __len__(self) -> int:
        return len(self.cached)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, cached=self.cached[rows])


def rows_of(readout: Readout, cached: CachedArrays) -> Any:
    """`read_rows` of the `cached` shapes under a `readout`, or `RowsOnDisk` if that is large."""
    if readout.function is not None:
        each = sum(array.nbytes for _, array in leaves({_WHOLE: read_rows(readout, cached[[0]])}))
        if each * len(cached) > _MOST_BYTES_HELD:
            return RowsOnDisk(readout, cached)
    return read_rows(readout, cached)


def in_memory(rows: Any) -> Any:
    """The `rows` that `rows_of` gave, as arrays."""
    return read_rows(rows.readout, rows.cached) if isinstance(rows, RowsOnDisk) else rows


def read_rows(readout: Readout, cached: CachedArrays) -> Any:
    """Apply a `readout` to each of the `cached` shapes, and stack what it gives.

    Returns:
        An array or a dictionary of arrays, as the readout's function gives for one shape. If it
        has no function, the arrays stay on disk.
    """
    if readout.function is None:
        return cached
    stacked: dict[str, np.ndarray] = {}
    each = zip(*map(cached.of, readout.descriptors), strict=True)
    for row, arrays in enumerate(each):
        for name, values in leaves({_WHOLE: readout.function(*arrays)}):
            if name not in stacked:
                stacked[name] = np.empty((len(cached), *values.shape), values.dtype)
            if values.shape != stacked[name].shape[1:]:
                raise DataError(
                    f"a descriptor must be as long for every shape, but has {values.size:,} "
                    f"numbers for one and {stacked[name][0].size:,} for another: "
                    "pool what it gives for each vertex, by a histogram or by quantiles"
                )
            stacked[name][row] = values
    return nest(stacked)[_WHOLE]


def log_sizes(cached: CachedArrays) -> Float[np.ndarray, " shapes"]:
    """The logarithm of the size of each of the `cached` shapes, which is the root of its area."""
    return np.array([np.log(arrays["area"]) / 2 for arrays in cached])
