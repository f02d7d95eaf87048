"""Landmarks in a CSV file, with a row for each."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from geojax._base.errors import DataError
from geojax._base.files import from_text, write_csv
from geojax.data.landmarks.records import Landmarks, Space, parse_coordinates
from geojax.data.tables.label_columns import Lines
from geojax.data.tables.label_table import check_width, parse_csv
from geojax.data.tables.numbers import looks_numeric

# The headings of the three coordinates, and the space that they imply. Slicer exports the last two.
_AXES: dict[str, Space | None] = {"xyz": None, "lps": "LPS", "ras": "RAS"}
# The headings of a column that names the landmarks, the likeliest first. R leaves it empty.
_LABEL_HEADINGS = ("label", "name", "landmark", "lm", "point", "id", "")
# The header is sought in this many of the first rows, since a title may come before it.
_MAX_TITLE_ROWS = 10


class OtherTableError(DataError):
    """A CSV file is some other table, and not one of landmarks."""


def parse_table(text: str) -> list[Landmarks]:
    """Parse CSV with the columns x, y and z. Without a header, a label may come before them."""
    tables = [rows for _, rows in parse_csv(text) if rows]
    # The right delimiter is the one that splits the most rows into three cells or more. A comma
    # may be a decimal mark, so it comes last among equals.
    rows = max(reversed(tables), key=lambda own: sum(len(c) >= 3 for _, c in own), default=[])
    rows = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    if not rows:
        raise DataError("holds no landmarks")
    for (start, (_, cells)), axes in product(enumerate(rows[:_MAX_TITLE_ROWS]), _AXES):
        headings = [re.sub(r"\s*[(\[].*", "", cell).casefold() for cell in cells]
        if set(axes) <= set(headings):
            return [_parse_headed(rows[start + 1 :], headings, axes)]
    width = max(len(cells) - (cells[-1] == "") for _, cells in rows)
    if width not in (3, 4) or not looks_numeric(rows[0][1][width - 3 : width]):
        raise OtherTableError("needs the columns x, y and z, with a row for each landmark")
    found = _parse_rows(rows, list(range(width))[-3:], 0 if width == 4 else None)
    if width == 3 and len(rows) > 2 and (np.diff(found.points[:, 0]) == 1).all():
        raise DataError("has a count and two coordinates in each row, and a landmark needs 3")
    return [found]


def _parse_headed(rows: Lines, headings: list[str], axes: str) -> Landmarks:
    """Parse the `rows` under some `headings`, among which are the three letters of the `axes`."""
    for line, cells in rows:
        check_width(line, cells, len(headings))
    label = next((headings.index(name) for name in _LABEL_HEADINGS if name in headings), None)
    found = _parse_rows(rows, list(map(headings.index, axes)), label)
    # Slicer exports a landmark that was skipped with coordinates, and a 0 in this column.
    is_skipped = [[dict(zip(headings, c, strict=False)).get("defined") == "0"] for _, c in rows]
    return replace(found, points=np.where(is_skipped, np.nan, found.points), space=_AXES[axes])


def _parse_rows(rows: Lines, columns: list[int], label: int | None) -> Landmarks:
    """Parse a landmark from each of the `rows`: its coordinates' `columns`, and its `label`."""
    points = [parse_coordinates([c[n] for n in columns if n < len(c)], line) for line, c in rows]
    labels = [] if label is None else [from_text("".join(c[label : label + 1])) for _, c in rows]
    return Landmarks.of(points, labels)


def write_table(path: Path, landmarks: Landmarks, remarks: Sequence[str]) -> None:
    """Write the `landmarks` as CSV, with their `remarks`. The headings name their space."""
    axes = (landmarks.space or "xyz").lower()
    rows = zip(landmarks.labels, landmarks.points.tolist(), remarks, strict=True)
    write_csv(path, ["label", *axes, "description"], ([name, *p, text] for name, p, text in rows))
