"""Find the column of names and the columns of features in a table of features."""

import csv
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import DataError
from geojax._base.files import from_text
from geojax.data.tables.label_columns import KNOWN_HEADINGS, NAME_HEADINGS, plain_heading


class FeatureColumns(NamedTuple):
    """A table's features with a row for each shape, any names, and notes on what was left out."""

    rows: np.ndarray
    names: list[str] | None
    notes: tuple[str, ...]


def parse_feature_csv(text: str) -> FeatureColumns:
    """Parse the features in the `text` of a CSV file, skipping title rows and empty columns."""
    lines = [line for line in text.splitlines(keepends=True) if line.strip(" \t\r\n,;\x1a")]
    delimiter = max(";\t,", key=lambda mark: min(map(str.count, lines[-2:], mark * 2), default=0))
    table = list(csv.reader(io.StringIO("".join(lines), ""), delimiter=delimiter))
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in table]
    # A header may leave the column of names without a heading, as pandas does.
    start = next((i for i, count in enumerate(filled) if count >= max(filled[-1] - 1, 1)), 0)
    if len(table) < start + 2 or len(table[-1]) < 2:
        raise DataError("needs a header, and then a line for each shape: its path and its numbers")
    header, *body = table[start:]
    if "vertex" in header[1:2]:
        raise DataError("has a row for each vertex, and not for each shape")
    # A first row of numbers is data, unless they are the column numbers that pandas writes.
    if all(map(_is_number, header[1:])) and header[1:2] not in (["0"], ["1"]):
        header, body = [""] * len(header), [header, *body]
    width = max(map(len, [header, *body]))
    header, *body = ([*cells, *[""] * (width - len(cells))] for cells in [header, *body])
    columns = [(h, c) for h, *c in zip(header, *body, strict=True) if any(map(str.strip, c))]
    return select_features(columns, None)


def select_features(
    columns: Sequence[tuple[Any, Sequence[Any]]], index: Sequence[Any] | None
) -> FeatureColumns:
    """Separate a table's features from its names, and drop the columns of labels.

    A column that is headed as in a label file, such as `class` or `split`, is never a feature,
    because it would give the answer away.

    Args:
        columns: The heading and the cells of each column.
        index: The names of the rows, if a DataFrame's index holds them. Otherwise a column with a
            heading such as `file` does. Without one, None takes the first column for the names, and
            an empty list means that there are no names.
    """
    headings = [plain_heading(str(heading)) for heading, _ in columns]
    named = [headings.index(h) for h in NAME_HEADINGS if h in headings and h != "id"]
    name_index = None if index else named[0] if named else 0 if index is None else None
    name_cells = index if name_index is None else columns[name_index][1]
    names = [from_text(str(cell).strip()) for cell in name_cells or ()]
    features, notes = [], []
    for heading, cells in (column for n, column in enumerate(columns) if n != name_index):
        if plain_heading(str(heading)) in KNOWN_HEADINGS:
            notes.append(f"the column {heading!r} is no feature, and was left out")
        elif all(map(_is_number, cells)):
            features.append(list(map(_to_float, cells)))
        else:
            row = list(map(_is_number, cells)).index(False)
            where = f"{cells[row]!r} for " + (repr(names[row]) if names else f"row {row + 1}")
            raise DataError(f"the column {heading!r} holds {where}: not a number")
    return FeatureColumns(np.transpose(features), names or None, tuple(notes))


def _to_float(cell: Any) -> float:
    """Convert a cell to a float, reading a comma as the decimal mark."""
    return float(cell.replace(",", ".") if isinstance(cell, str) else cell)


def _is_number(cell: Any) -> bool:
    """Return whether a cell can be converted to a float."""
    try:
        _to_float(cell)
    except (TypeError, ValueError):
        return False
    return True
