"""Units of length. Every size in geojax is in millimetres."""

from collections.abc import Mapping
from itertools import permutations
from math import isclose
from types import MappingProxyType
from typing import Literal

Unit = Literal["um", "mm", "cm", "m", "in", "ft"]

# The length of each unit in millimetres.
MILLIMETRES: Mapping[Unit, float] = MappingProxyType(
    {"um": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "ft": 304.8}
)

# The most common come first, since several conversions can have the same factor.
_COMMON_UNITS: tuple[Unit, ...] = ("mm", "m", "in", "cm", "ft")


def unit_change(factor: float) -> str | None:
    """Name the conversion of units that multiplies lengths by `factor`, or return None.

    >>> unit_change(25.4), unit_change(0.001), unit_change(2)
    ('in to mm', 'mm to m', None)
    """
    for source, target in permutations(_COMMON_UNITS, 2):
        if isclose(factor, MILLIMETRES[source] / MILLIMETRES[target], rel_tol=1e-3):
            return f"{source} to {target}"
    return None
