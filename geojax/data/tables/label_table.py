"""Parsing label tables as spreadsheets save them. Cells stay text: `007` and `NA` are labels."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from geojax._base.errors import DataError, some_of
from geojax.data.records import Member, split_named
from geojax.data.tables.label_columns import (
    Columns,
    Layout,
    NameTest,
    Row,
    cell_at,
    header_error,
    two_columns,
    under_header,
    why_no_layout,
    widest_header,
)
from geojax.data.tables.numbers import is_gap
from geojax.data.tables.workbooks import check_calculated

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
                members = _with_subjects([_member(row, layout) for row in layout.rows], layout)
                return [m for m in members if m.shape], _sheet_notes(sheet, tables) + layout.notes
    raise why_no_layout([rows for _, rows in tables], names_file, columns)


class WholeTable(NamedTuple):
    """The headings, each row's name with its cells under those, and notes on what was assumed."""

    headings: list[str]
    rows: list[tuple[str, tuple[str, ...]]]
    notes: tuple[str, ...]


def parse_whole_table(
    tables: Sequence[Table], names_file: NameTest, name_column: str | None
) -> WholeTable:
    """Parse the widest of some `tables` that names files. A column without a heading is skipped."""
    tables = [(sheet, _trimmed(rows)) for sheet, rows in tables]
    header = widest_header([rows for _, rows in tables], names_file, name_column)
    if error := header_error(header, names_file, Columns(name_column)):
        raise error
    columns = [n for n, cell in enumerate(header.cells) if cell and n != header.name]
    headings = [" ".join(cell_at(header.cells, column).split()) for column in columns]
    if twice := [heading for heading in headings if headings.count(heading) > 1]:
        raise DataError(f"has two columns named {twice[0]!r}: remove or rename one")
    (sheet, lines), rows = tables[header.table], []
    for line, cells in lines[header.position + 1 :]:
        _check_width(line, cells, len(header.cells))
        check_calculated([cell_at(cells, header.name)], f"line {line}")
        if (name := cell_at(cells, header.name)) and cells != header.cells:
            rows.append((name, tuple(cell_at(cells, column) for column in columns)))
    return WholeTable(headings, rows, _sheet_notes(sheet, tables))


def _sheet_notes(sheet: str, tables: Sequence[Table]) -> tuple[str, ...]:
    others = [name for name, rows in tables if rows and name != sheet]
    return (f"read the label file's sheet {sheet}, and not {some_of(others)}",) if others else ()


def _check_width(line: int, cells: list[str], width: int) -> None:
    if any(cells[width:]):
        raise DataError(f"line {line} has more cells than the header: quote text that has commas")


def _trimmed(rows: list[Row]) -> list[Row]:
    """Return the `rows` that hold anything, with cells that look alike made equal."""
    rows = [
        (line, [unicodedata.normalize("NFC", cell).strip(" \t\xa0\u200b\x1a\0") for cell in cells])
        for line, cells in rows
    ]
    return [(line, cells) for line, cells in rows if any(cells)]


def _with_subjects(members: list[Member], layout: Layout) -> list[Member]:
    """A subject is a group. Where there are both, groups that share a subject become one."""
    if layout.subject is None:
        return members
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    subjects = [cell_at(cells, layout.subject) for _, cells in layout.rows]
    keys = [
        ([("group", m.group)] if m.group else []) + ([] if is_gap(own) else [("subject", own)])
        for m, own in zip(members, subjects, strict=True)
    ]
    sets = DisjointSet(key for own in keys for key in own)
    for own in filter(None, keys):
        sets.merge(own[0], own[-1])
    names: dict[tuple[str, str], str] = {}
    for subset in sets.subsets():
        names |= dict.fromkeys(subset, min(subset)[1])
    return [
        replace(m, group=names[own[0]]) if own else m for m, own in zip(members, keys, strict=True)
    ]


def _member(row: Row, layout: Layout) -> Member:
    line, cells = row
    _check_width(line, cells, layout.width)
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
