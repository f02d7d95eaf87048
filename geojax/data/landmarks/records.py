"""The landmarks of one specimen, and the anatomical coordinate systems in which files give them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError
from geojax.data.tables.numbers import is_gap

# The directions of x, y and z: left, posterior and superior, or right, anterior and superior.
Space = Literal["LPS", "RAS"]

# Multiplying by this converts LPS to RAS, and back. It is half a turn, and not a reflection.
OTHER_SPACE = np.array([-1.0, -1.0, 1.0])
# Digitising programs mark a missing landmark by giving it one of these as all three coordinates.
_MISSING_CODES = (-1, 999, -999, 9999, -9999)
# This turns a decimal comma and a typeset minus into what `float` reads.
_PLAIN = str.maketrans(",−", ".-")


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The landmarks of one specimen, as a file gives them.

    Attributes:
        points: The coordinates, as they stand in the file. A missing landmark's are NaN.
        labels: The name of each landmark, or its number from 1 if it has none.
        space: `"LPS"` or `"RAS"` if the file says which, and otherwise None.
        scale: The factor by which the file says that its coordinates must be multiplied.
        name: The name of the specimen, if the file gives one.

    Example:
        >>> import geojax, numpy as np
        >>> geojax.Landmarks(np.eye(3), ("a", "b", "c"), "RAS").in_space("LPS").points[0].tolist()
        [-1.0, 0.0, 0.0]
    """

    points: Float[np.ndarray, "_landmarks 3"]
    labels: tuple[str, ...]
    space: Space | None = None
    scale: float = 1.0
    name: str = ""

    @classmethod
    def of(cls, rows: Sequence[Sequence[float]], labels: Iterable[str] = ()) -> Self:
        """Return the landmarks at the `rows` of coordinates, numbering those without `labels`."""
        if not len(rows):
            raise DataError("holds no landmarks")
        points, given = np.array(rows, float), dict(enumerate(labels))
        points[~np.isfinite(points).all(axis=1)] = np.nan
        return cls(points, tuple(given.get(n) or str(n + 1) for n in range(len(points))))

    @property
    def is_missing(self) -> np.ndarray:
        """Whether each landmark was not placed."""
        return np.isnan(self.points[:, 0])

    def in_space(self, space: Space) -> Self:
        """Return the landmarks in a `space`. Those that name none are taken to be in it."""
        factors = OTHER_SPACE if self.space not in (None, space) else 1
        return replace(self, points=self.points * factors + 0.0, space=space)


def parse_coordinates(cells: Sequence[str], line: int) -> list[float]:
    """Parse the three `cells` of a landmark on some `line` of a file. A missing one gives NaN."""
    if len(cells) != 3:
        raise DataError(f"line {line} has {len(cells)} coordinates, and a landmark needs 3")
    try:
        point = [np.nan if is_gap(cell) else float(cell.translate(_PLAIN)) for cell in cells]
    except ValueError:
        raise DataError(f"line {line} does not give three numbers as coordinates") from None
    return [np.nan] * 3 if len(set(point)) == 1 and point[0] in _MISSING_CODES else point


def coordinate_cells(point: Iterable[float]) -> list[str]:
    """Return the coordinates of a `point` as text that loses no digits, with `NA` for NaN."""
    return ["NA" if np.isnan(value) else repr(float(value)) for value in point]
