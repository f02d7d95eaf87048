"""Landmarks in a CSV file, with a row for each."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from geojax._base.errors import DataError
from geojax._base.files import from_text, write_csv
from geojax.data.landmarks.records import Landmarks, Space, parse_coordinates
from geojax.data.tables.label_columns import Lines
from geojax.data.tables.label_table import parse_csv

# The headings of the three coordinates, and the space that they imply. Slicer exports the last two.
_AXES: dict[str, Space | None] = {"xyz": None, "lps": "LPS", "ras": "RAS"}
# The headings of a column that names the landmarks, the likeliest first. R leaves it empty.
_LABEL_HEADINGS = ("label", "name", "landmark", "lm", "point", "id", "")


def parse_table(text: str) -> list[Landmarks]:
    """Parse CSV with the columns x, y and z. Without a header, a label may come before them."""
    tables = [rows for _, rows in parse_csv(text) if rows]
    # The right delimiter is the one that splits the most rows into three cells or more. A comma
    # may be a decimal mark, so it comes last among equals.
    rows = max(reversed(tables), key=lambda own: sum(len(c) >= 3 for _, c in own), default=[])
    rows = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    if not rows:
        raise DataError("holds no landmarks")
    headings = [re.sub(r"\s*[(\[].*", "", cell).casefold() for cell in rows[0][1]]
    for axes, space in _AXES.items():
        if set(axes) <= set(headings):
            label = next((headings.index(h) for h in _LABEL_HEADINGS if h in headings), None)
            found = _parse_rows(rows[1:], list(map(headings.index, axes)), label)
            return [replace(found, space=space)]
    width = max(len(cells) - (cells[-1] == "") for _, cells in rows)
    if width not in (3, 4):
        raise DataError("needs the columns x, y and z, with a row for each landmark")
    return [_parse_rows(rows, list(range(width))[-3:], 0 if width == 4 else None)]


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
