"""A table of features as people save it: which column has the names, and which have features."""

import csv
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import DataError
from geojax._base.files import from_text
from geojax.data.tables.label_columns import KNOWN_HEADINGS, NAME_HEADINGS, plain_heading


class FeatureColumns(NamedTuple):
    """A row of numbers for each shape, the shapes' names if it has any, and what was left out."""

    rows: np.ndarray
    names: list[str] | None
    notes: tuple[str, ...]


def parse_feature_csv(text: str) -> FeatureColumns:
    """The features in the `text` of a CSV file. Title rows and empty columns are passed over."""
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
    if all(map(_is_number, header[1:])) and header[1:2] not in (["0"], ["1"]):
        header, body = [""] * len(header), [header, *body]  # no header; pandas numbers its columns
    width = max(map(len, [header, *body]))
    header, *body = ([*cells, *[""] * (width - len(cells))] for cells in [header, *body])
    columns = [(h, c) for h, *c in zip(header, *body, strict=True) if any(map(str.strip, c))]
    return feature_columns(columns, None)


def feature_columns(
    columns: Sequence[tuple[Any, Sequence[Any]]], index: Sequence[Any] | None
) -> FeatureColumns:
    """Sort out the columns of a table. A label among the features would give the answer away.

    Args:
        columns: Each one's heading and cells.
        index: The names of the rows, if they stand apart. It is empty if the rows may have none.

    Returns:
        All columns but the names, and those that are headed as in a label file.
    """
    headings = [plain_heading(str(heading)) for heading, _ in columns]
    named = [headings.index(h) for h in NAME_HEADINGS if h in headings and h != "id"]
    place = None if index else named[0] if named else 0 if index is None else None
    cells = index if place is None else columns[place][1]
    names = [from_text(str(cell).strip()) for cell in cells or ()]
    others = [(*pair, h in KNOWN_HEADINGS) for pair, h in zip(columns, headings, strict=True)]
    others = [column for number, column in enumerate(others) if number != place]
    for heading, cells, is_known in others:
        if not is_known and not all(map(_is_number, cells)):
            row = list(map(_is_number, cells)).index(False)
            where = repr(names[row]) if names else f"row {row + 1}"
            raise DataError(
                f"the column {heading!r} holds {cells[row]!r} for {where}: not a number"
            )
    features = [list(map(_number, cells)) for _, cells, is_known in others if not is_known]
    notes = (f"the column {h!r} is no feature, and was left out" for h, _, known in others if known)
    return FeatureColumns(np.transpose(features), names or None, tuple(notes))


def _number(cell: Any) -> float:
    return float(cell.replace(",", ".") if isinstance(cell, str) else cell)


def _is_number(cell: Any) -> bool:
    try:
        _number(cell)
    except (TypeError, ValueError):
        return False
    return True
