"""Limits on the dimensions of a search's results."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from geojax._base.errors import UsageError

# One to three lengths in millimetres: numbers, or text such as "40x20x5".
Lengths = str | float | Sequence[float] | None

# A side may pass a limit by this share, so that a part of 40 mm is not lost to rounding.
_TOLERANCE = 1e-3
# What may stand between two lengths. A comma may not, since it could be a decimal mark.
_SEPARATOR = re.compile(r"\s*[x×*]\s*", re.IGNORECASE)


class DimensionLimits(NamedTuple):
    """The `low` and the `high` limits on a shape's sides, each for its longest side first."""

    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @classmethod
    def of(cls, low: Lengths, high: Lengths) -> Self:
        """Read the limits that a user gave, in any order of the sides.

        >>> DimensionLimits.of(10, "20 x 50.5")
        DimensionLimits(low=(10.0,), high=(50.5, 20.0))
        """
        limits = cls(_parse("--min-dimensions", low), _parse("--max-dimensions", high))
        if any(least > most for least, most in zip(*limits, strict=False)):
            raise UsageError("--min-dimensions is above --max-dimensions, so nothing can be found")
        return limits

    @property
    def is_set(self) -> bool:
        """Whether there is any limit."""
        return bool(self.low or self.high)

    def allows(self, sides: Float[np.ndarray, "shapes 3"]) -> Bool[np.ndarray, " shapes"]:
        """Return which shapes are within the limits, given their `sides` with the longest first."""
        is_large = sides[:, : len(self.low)] >= np.multiply(self.low, 1 - _TOLERANCE)
        is_small = sides[:, : len(self.high)] <= np.multiply(self.high, 1 + _TOLERANCE)
        return np.asarray(np.hstack([is_large, is_small]).all(axis=1))


def _parse(option: str, given: Lengths) -> tuple[float, ...]:
    """Return the lengths that were `given` for an `option`, the longest first."""
    if given is None:
        return ()
    error = UsageError(
        f"{option} takes one to three lengths in millimetres, such as 40x20x2.5, not {given!r}"
    )
    try:
        parts = _SEPARATOR.split(given.removesuffix("mm")) if isinstance(given, str) else given
        lengths = np.array(parts, float, ndmin=1)
    except (TypeError, ValueError):
        raise error from None
    if lengths.ndim > 1 or not 1 <= len(lengths) <= 3 or not (lengths >= 0).all():
        raise error
    return tuple(sorted(lengths.tolist(), reverse=True))
