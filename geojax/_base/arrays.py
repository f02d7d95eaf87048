"""Formulas for both NumPy and JAX arrays, written against the Array API without importing JAX."""

from typing import Any, TypeVar

# A NumPy or JAX array. A result is of the same kind as the arguments.
ArrayT = TypeVar("ArrayT", bound=Any)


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
    xp = a.__array_namespace__()
    options = {"precision": "highest"} if xp.__name__ == "jax.numpy" else {}
    squares = xp.matmul(a, b.mT, **options)
    squares *= -2  # in place, so that NumPy allocates no further matrix
    squares += xp.vecdot(a, a, **options)[..., :, None]
    squares += xp.vecdot(b, b, **options)[..., None, :]
    return xp.maximum(squares, 0)


def padded_size(count: int) -> int:
    """Return the length to which an axis of `count` entries is padded.

    XLA compiles a function anew for each shape, so arrays of many lengths are padded to a few: 64,
    96, 128, 192, 256, 384 and so on. Beyond 64 entries, less than a third of the axis is padding.

    Example:
        >>> [padded_size(count) for count in (1, 64, 65, 97, 750, 769)]
        [64, 64, 96, 128, 768, 1024]
    """
    power = max(64, 1 << (max(int(count), 1) - 1).bit_length())
    between = power * 3 // 4
    return between if power > 64 and count <= between else power
