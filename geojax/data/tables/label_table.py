"""Parse label tables as spreadsheets save them. Cells stay text, so `007` and `NA` are labels."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from geojax._base.errors import DataError, abbreviate
from geojax.data.records import Member, merge_spellings, split_named
from geojax.data.tables.label_columns import (
    Columns,
    Lines,
    NameRater,
    TableLayout,
    cell_at,
    find_headed_layout,
    find_header,
    find_two_column_layout,
    header_error,
    layout_error,
)
from geojax.data.tables.numbers import is_gap
from geojax.data.tables.workbooks import check_calculated

# The characters that may separate the cells of a CSV file, in the order in which they are tried.
_DELIMITERS = ",;\t|"

Sheet = tuple[str, Lines]  # a sheet's name, which is empty for CSV, and its rows


def parse_csv(text: str) -> list[Sheet]:
    """Parse CSV `text` once with each of the usual delimiters, and return every resulting table."""
    tables = []
    for delimiter in _DELIMITERS:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):
            tables.append(("", clean_rows([(reader.line_num, cells) for cells in reader])))
    return tables


def parse_label_tables(
    tables: Sequence[Sheet], rate_name: NameRater, columns: Columns
) -> tuple[list[Member], tuple[str, ...]]:
    """Parse the first of the `tables` that has a column of names and a column of labels.

    Args:
        tables: The sheets of a workbook, or a CSV text as parsed with each delimiter.
        rate_name: Rates how surely a text names a shape, which identifies the column of names.
        columns: The headings that the user chose.

    Returns:
        A member for each row, with the name as its shape, and notes on what was assumed.
    """
    for find in (find_headed_layout, find_two_column_layout):
        for sheet, rows in tables:
            if layout := find(rows, rate_name, columns):
                members, notes = _parse_members(layout)
                return members, _sheet_notes(sheet, tables) + layout.notes + notes
    raise layout_error([rows for _, rows in tables], rate_name, columns)


class WholeTable(NamedTuple):
    """All the columns of a table.

    Attributes:
        headings: The headings, other than that of the names.
        rows: For each row, the name of its shape and its cell under each heading.
        notes: What was assumed in reading it.
    """

    headings: list[str]
    rows: list[tuple[str, tuple[str, ...]]]
    notes: tuple[str, ...]


def parse_whole_table(
    tables: Sequence[Sheet], rate_name: NameRater, heading: str | None
) -> WholeTable:
    """Parse every headed column of the widest of the `tables` that names files.

    `heading` is that of the column of names, if the user chose one.
    """
    header = find_header([rows for _, rows in tables], rate_name, heading)
    if error := header_error(header, rate_name, Columns(heading)):
        raise error
    columns = [n for n, cell in enumerate(header.cells) if cell and n != header.name]
    headings = [" ".join(cell_at(header.cells, column).split()) for column in columns]
    if repeated := [heading for heading in headings if headings.count(heading) > 1]:
        raise DataError(f"has two columns named {repeated[0]!r}: remove or rename one")
    (sheet, lines), rows = tables[header.table], []
    for line, cells in lines[header.position + 1 :]:
        check_width(line, cells, len(header.cells))
        check_calculated([cell_at(cells, header.name)], f"line {line}")
        if (name := cell_at(cells, header.name)) and cells != header.cells:
            rows.append((name, tuple(cell_at(cells, column) for column in columns)))
    return WholeTable(headings, rows, _sheet_notes(sheet, tables))


def _sheet_notes(sheet: str, tables: Sequence[Sheet]) -> tuple[str, ...]:
    """Return a note that only `sheet` was read, if the workbook has others with content."""
    others = [name for name, rows in tables if rows and name != sheet]
    return (f"read the label file's sheet {sheet}, and not {abbreviate(others)}",) if others else ()


def check_width(line: int, cells: list[str], width: int) -> None:
    """Raise a `DataError` if a row has text beyond the header's `width`."""
    if any(cells[width:]):
        raise DataError(f"line {line} has more cells than the header: quote text that has commas")


def clean_rows(rows: Lines) -> Lines:
    """Strip the padding from each cell, compose its accents, and drop the empty rows."""
    rows = [
        (line, [unicodedata.normalize("NFC", cell).strip(" \t\xa0\u200b\x1a\0") for cell in cells])
        for line, cells in rows
    ]
    return [(line, cells) for line, cells in rows if any(cells)]


def _parse_members(layout: TableLayout) -> tuple[list[Member], tuple[str, ...]]:
    """Return a member for each named row of a table, and notes on any spellings that were merged.

    A member's `group` is its group or its subject. Groups that share a subject become one.
    """
    members = [_parse_member(*row, layout) for row in layout.rows]
    groups, notes = merge_spellings([member.group for member in members])
    if layout.subject is not None:
        cells = (cell_at(row, layout.subject) for _, row in layout.rows)
        subjects, subject_notes = merge_spellings([None if is_gap(c) else c for c in cells])
        groups, notes = _join_groups(groups, subjects), notes + subject_notes
    return [replace(m, group=g) for m, g in zip(members, groups, strict=True) if m.shape], notes


def _join_groups(groups: list[str | None], subjects: list[str | None]) -> list[str | None]:
    """Merge the groups that share a subject, and return each row's merged group.

    For example, if Ann has rows in the groups A and B, all the rows of A and B get the group A. A
    row without a group is placed by its subject, and a row with neither gets None.
    """
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    # A key is a column's number and a name, since a group and a subject may have the same name.
    keys = [[key for key in enumerate(row) if key[1]] for row in zip(groups, subjects, strict=True)]
    sets = DisjointSet(key for row in keys for key in row)
    for row in filter(None, keys):
        sets.merge(row[0], row[-1])
    names = {sets[first]: first[1] for first in map(min, sets.subsets())}
    return [names[sets[row[0]]] if row else None for row in keys]


def _parse_member(line: int, cells: list[str], layout: TableLayout) -> Member:
    """Convert one row of a label table into a member, and refuse a malformed row."""
    check_width(line, cells, layout.width)
    columns = (layout.name, layout.label, layout.split, layout.group, layout.subclass)
    name, label, split, group, subclass = (cell_at(cells, column) for column in columns)
    check_calculated((name, label, split, group, subclass), f"line {line}")
    if re.search(r"[\r\n]", name + label):
        raise DataError(
            f"the name or label that ends on line {line} has a line break or an unclosed quote"
        )
    if split and not split_named(split):
        raise DataError(f"line {line} has the split {split!r}: write train, test or val")
    return Member(name, label or None, split_named(split), group or None, subclass or None, line)
