"""Parsing label tables as spreadsheets save them. Cells stay text: `007` and `NA` are labels."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress

from geojax.datasets.label_columns import (
    Columns,
    Layout,
    NameTest,
    Row,
    cell_at,
    two_columns,
    under_header,
    why_no_layout,
)
from geojax.datasets.records import Member, split_named
from geojax.errors import DataError, some_of

_DELIMITERS = ",;\t|"

Table = tuple[str, list[Row]]  # a sheet's name, which text has none of, and its rows


def csv_tables(text: str) -> list[Table]:
    """The `text` as a table under each of the usual delimiters."""
    tables = []
    for delimiter in _DELIMITERS:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            tables.append(("", [(reader.line_num, cells) for cells in reader]))
    return tables


def parse_label_tables(
    tables: Sequence[Table], names_file: NameTest, columns: Columns
) -> tuple[list[Member], tuple[str, ...]]:
    """Parse the first of some tables that has a column of names and one of labels.

    Args:
        tables: The sheets of a workbook, or the readings of a text.
        names_file: How surely a text names a shape, which shows the column of names.
        columns: The headings that the user chose.

    Returns:
        A member for each row, with the name as its shape, and notes on what was assumed.
    """
    tables = [(sheet, _trimmed(rows)) for sheet, rows in tables]
    for find in (under_header, two_columns):
        for sheet, rows in tables:
            if layout := find(rows, names_file, columns):
                others = [name for name, rest in tables if rest and name != sheet]
                note = f"read the label file's sheet {sheet}, and not {some_of(others)}"
                members = [_member(row, layout) for row in layout.rows]
                return [m for m in members if m.shape], (note,) * bool(others) + layout.notes
    raise why_no_layout([rows for _, rows in tables], names_file, columns)


def _trimmed(rows: list[Row]) -> list[Row]:
    rows = [(line, [cell.strip(" \t\xa0\u200b\x1a\0") for cell in cells]) for line, cells in rows]
    return [(line, cells) for line, cells in rows if any(cells)]


def _member(row: Row, layout: Layout) -> Member:
    line, cells = row
    if any(cells[layout.width :]):
        raise DataError(f"line {line} has more cells than the header: quote text that has commas")
    columns = (layout.name, layout.label, layout.split, layout.group, layout.subclass)
    name, label, split, group, subclass = (cell_at(cells, column) for column in columns)
    if re.search(r"[\r\n]", name + label):
        raise DataError(
            f"the name or label that ends on line {line} has a line break or an unclosed quote"
        )
    if split and not split_named(split):
        raise DataError(f"line {line} has the split {split!r}: write train, test or val")
    return Member(name, label or None, split_named(split), group or None, subclass or None, line)
