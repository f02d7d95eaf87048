"""Examples that are read a batch at a time, for data that does not fit on a device."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Int

from geojax._base.errors import DataError, UsageError
from geojax.training.examples import Examples


@dataclass(frozen=True, eq=False)
class Stream:
    """Examples that `train` reads a batch at a time, in a thread, while the devices compute.

    `train` chooses the examples of each step from the seed and the step alone. So a stream has no
    position to save, and an interrupted run resumes exactly.

    Attributes:
        read: A function of a NumPy array of example numbers, which are in no order and may repeat.
            It returns `inputs` or `(inputs, targets)`: any pytrees of new arrays, with a row for
            each number. It must always give the same rows for the same numbers, so leave random
            changes to the `augment` of `train`. It is never called twice at once.
        size: The number of examples.
        buckets: An integer for each example. A batch holds examples of one bucket only, so the
            shapes of the arrays may differ between buckets. Each shape is compiled once.

    Example:
        >>> import flax.linen, numpy as np
        >>> from geojax import nn, training
        >>> def read(indices):
        ...     return np.eye(2)[indices % 2], indices % 2
        >>> stream = training.Stream(read, size=10_000)
        >>> trained = training.train(flax.linen.Dense(2), nn.CrossEntropy(), stream, 0.1, steps=50)
        >>> trained.apply(np.eye(2)).argmax(axis=1).tolist()
        [0, 1]
    """

    read: Callable[[np.ndarray], Any]
    size: int
    buckets: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.read):
            raise UsageError("a stream's `read` must be a function of an array of example numbers")
        if not isinstance(self.size, Integral) or self.size < 1:
            raise UsageError(f"a stream's size must be a whole number, 1 or more, not {self.size}")
        object.__setattr__(self, "size", int(self.size))
        if self.buckets is not None:
            buckets = np.array(self.buckets)
            if buckets.shape != (self.size,) or buckets.dtype.kind not in "iub":
                raise UsageError(
                    f"buckets must hold an integer for each of the {self.size} examples, and has "
                    f"shape {buckets.shape} and type {buckets.dtype}"
                )
            object.__setattr__(self, "buckets", buckets.astype(np.int64))

    def rows(self, indices: Int[np.ndarray, " rows"]) -> Examples:
        """Read the examples with these `indices`, and check that there is a row for each."""
        examples = Examples.of(self.read(indices.astype(np.int64)))
        if examples.size != len(indices):
            raise DataError(
                f"the stream's `read` gave {examples.size} rows for {len(indices)} example numbers"
            )
        return examples


Source: TypeAlias = Examples | Stream


def as_source(data: Any) -> Source:
    """Return a `Stream` as it is, and check and convert any other `data` to `Examples`."""
    if isinstance(data, Stream):
        return data
    examples = Examples.of(data)
    examples.check_finite()
    return examples


def as_stream(data: Any) -> Stream:
    """Return a `Stream` as it is, and any other `data` as a stream of its rows."""
    if isinstance(data, Stream):
        return data
    examples = Examples.of(data)
    return Stream(lambda indices: tuple(examples.rows(indices)), examples.size)
