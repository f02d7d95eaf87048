"""Formulas for both NumPy and JAX arrays, written against the Array API without importing JAX."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

# A NumPy or JAX array. A result is of the same kind as the arguments.
ArrayT = TypeVar("ArrayT", bound=Any)


def is_jax(array: Any) -> bool:
    """Return whether an `array` is JAX's, concrete or traced."""
    return hasattr(array, "__array_namespace__") and "jax" in array.__array_namespace__().__name__


def namespace(*arrays: Any) -> Any:
    """Return `jax.numpy` if any of the `arrays` is JAX's, and otherwise `numpy`.

    A fitted state in NumPy can thus be applied to JAX's arrays, and the reverse.
    """
    return next((array.__array_namespace__() for array in arrays if is_jax(array)), np)


def matmul(a: Any, b: Any) -> Any:
    """Return `a @ b` at full precision, which GPUs and TPUs do not give by default."""
    xp = namespace(a, b)
    return np.matmul(a, b) if xp is np else xp.matmul(a, b, precision="highest")


def softmax(logits: ArrayT) -> ArrayT:
    """Turn each row of `logits` into probabilities, in float64 or the widest type that JAX has."""
    logits = logits.astype(float)
    powers = namespace(logits).exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def compact(array: ArrayT) -> ArrayT:
    """Convert a NumPy `array` to float32, to save memory.

    JAX's is only raised to float32, since whoever has enabled its float64 wants that precision.
    """
    dtype = namespace(array).promote_types(array.dtype, np.float32) if is_jax(array) else np.float32
    return array.astype(dtype, copy=False)


def squared_distances(a: ArrayT, b: ArrayT) -> ArrayT:
    """Return the squared Euclidean distance from each row of `a` to each row of `b`.

    It is computed as ‖a‖² + ‖b‖² − 2ab, with one matrix product, in the type of the arguments. So
    its error is relative to the rows' squared lengths: pass float64 where small distances between
    long rows matter. On JAX the products have full precision, which accelerators do not give by
    default.

    Args:
        a: Floating-point rows, of shape (..., n, features).
        b: Floating-point rows, of shape (..., m, features).

    Returns:
        An array of shape (..., n, m), with no negative entry.

    Example:
        >>> import numpy as np
        >>> squared_distances(np.array([[0.0, 0.0], [3.0, 4.0]]), np.array([[3.0, 0.0]])).tolist()
        [[9.0], [16.0]]
    """
    xp = namespace(a, b)
    options = {} if xp is np else {"precision": "highest"}
    squares = matmul(a, b.mT)
    squares *= -2  # in place, so that NumPy allocates no further matrix
    squares += xp.vecdot(a, a, **options)[..., :, None]
    squares += xp.vecdot(b, b, **options)[..., None, :]
    return xp.maximum(squares, 0)


def padded_size(count: int) -> int:
    """Return the length to which an axis of `count` entries is padded.

    XLA compiles a function anew for each shape, so arrays of many lengths are padded to a few: 64,
    96, 128, 192, 256 and so on. Past 1,024, where padding costs more, there are four sizes to each
    doubling. So less than a third of an axis is padding beyond 64, and less than a fifth there.

    Example:
        >>> [padded_size(count) for count in (1, 64, 65, 97, 750, 769, 1025, 5000)]
        [64, 64, 96, 128, 768, 1024, 1280, 5120]
    """
    power = max(64, 1 << (max(int(count), 1) - 1).bit_length())
    step = power // (1 if power == 64 else 4 if power <= 1024 else 8)
    return max(-(-int(count) // step), 1) * step


def map_in_batches(
    function: Callable[[np.ndarray], Any], rows: np.ndarray, unit: int, max_units: int
) -> np.ndarray:
    """Apply a compiled `function` to `rows`, in batches of at most `max_units` times `unit` rows.

    The last batch is padded to a power of two of units. So the function is compiled for few sizes,
    and a single query does not pay for a whole batch.

    Example:
        >>> import numpy as np
        >>> map_in_batches(lambda batch: 0 * batch + len(batch), np.arange(11), 2, 4).tolist()
        [8, 8, 8, 8, 8, 8, 8, 8, 4, 4, 4]
    """
    outputs = []
    for start in range(0, len(rows), unit * max_units):
        batch = rows[start : start + unit * max_units]
        units = min(1 << ((len(batch) - 1) // unit).bit_length(), max_units)
        padded = np.resize(batch, (units * unit, *batch.shape[1:]))
        outputs.append(np.asarray(function(padded))[: len(batch)])
    return np.concatenate(outputs)
