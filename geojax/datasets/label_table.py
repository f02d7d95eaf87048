"""Parsing label tables as spreadsheets save them. Cells stay text: `007` and `NA` are labels."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from geojax.datasets.records import Member, split_named
from geojax.errors import DataError, some_of
from geojax.files import from_text

# Headings without case, spaces or punctuation, each list in order of preference.
# `id` is last because a column of row numbers would find numbered files too.
NAME_HEADINGS = (
    "file", "filename", "path", "filepath", "mesh", "shape", "modelid", "model", "name", "id",
)  # fmt: skip
_LABEL_HEADINGS = ("label", "labels", "class", "classname", "category", "synsetid")
_SPLIT_HEADINGS = ("split", "set", "subset", "partition")
_GROUP_HEADINGS = ("group", "groupid", "subject", "subjectid")
_SUBCLASS_HEADINGS = ("subclass", "sublabel", "subcategory", "subsynsetid")
KNOWN_HEADINGS = frozenset(
    NAME_HEADINGS + _LABEL_HEADINGS + _SPLIT_HEADINGS + _GROUP_HEADINGS + _SUBCLASS_HEADINGS
)
_DELIMITERS = ",;\t|"

Row = tuple[int, list[str]]  # a line number and its cells
IsFile = Callable[[str], bool]


@dataclass(frozen=True)
class _Layout:
    """A table's data rows, its number of columns, and the index of each column that is read."""

    rows: list[Row]
    width: int
    name: int
    label: int
    split: int | None = None
    group: int | None = None
    subclass: int | None = None
    notes: tuple[str, ...] = ()


def parse_label_table(text: str, is_file: IsFile) -> tuple[list[Member], tuple[str, ...]]:
    """Parse a CSV table of labels, detecting its delimiter, header and columns.

    Args:
        text: The table.
        is_file: Whether a text names a shape, which shows the column of names.

    Returns:
        A member for each row, with the name as its shape, and notes on what was assumed.
    """
    tables = [_rows(text, delimiter) for delimiter in _DELIMITERS]
    layouts = (read(rows, is_file) for read in (_under_header, _two_columns) for rows in tables)
    layout = next(filter(None, layouts), None)
    if layout is None:
        raise DataError("has no header row that names a `file` column and a `label` column")
    members = [_member(row, layout) for row in layout.rows]
    return [member for member in members if member.shape], layout.notes


def plain_heading(cell: str) -> str:
    """The heading in a `cell`, without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", cell).casefold()


def _rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [
            (reader.line_num, [cell.strip(" \t\xa0\u200b\x1a\0") for cell in r]) for r in reader
        ]
    except csv.Error:
        return []
    return [(line, cells) for line, cells in rows if any(cells)]


def _under_header(rows: list[Row], is_file: IsFile) -> _Layout | None:
    """The layout below the first row that has a known name heading and label heading."""
    for position, (_, cells) in enumerate(rows):
        headings = list(map(plain_heading, cells))
        names, labels = _columns(headings, NAME_HEADINGS), _columns(headings, _LABEL_HEADINGS)
        if not (names and labels):
            continue
        if headings.count(headings[labels[0]]) > 1:
            raise DataError(f"has two columns named {cells[labels[0]]!r}: remove or rename one")
        body = [row for row in rows[position + 1 :] if row[1] != cells]
        name = next((c for c in names if any(is_file(_cell(row, c)) for _, row in body)), names[0])
        split, group, subclass = (
            next(iter(_columns(headings, kind)), None)
            for kind in (_SPLIT_HEADINGS, _GROUP_HEADINGS, _SUBCLASS_HEADINGS)
        )
        used = (name, labels[0], split, group, subclass)
        others = [cell for column, cell in enumerate(cells) if cell and column not in used]
        read = ", ".join(cells[column] for column in used if column is not None)
        notes = (f"read the label file's columns {read}, and not {some_of(others)}",)
        return _Layout(body, len(cells), *used, notes=notes if others else ())
    return None


def _two_columns(rows: list[Row], is_file: IsFile) -> _Layout | None:
    """Without known headings, the column that names files is one and the label is the other."""
    body = [(line, cells) for line, cells in rows if sum(map(bool, cells)) > 1]
    used = sorted({column for _, cells in body for column, cell in enumerate(cells) if cell})
    if len(used) != 2:
        return None
    found = [len({cells[c] for _, cells in body if is_file(cells[c])}) for c in used]
    if max(found) == 0:
        return None
    name, label = used if found[0] >= found[1] else used[::-1]
    if body[0][1][label].casefold() in _SPLIT_HEADINGS:
        return None
    if is_file(body[0][1][name]):
        return _Layout(body, used[1] + 1, name, label)
    note = f"took line {body[0][0]} of the label file for a header, since it names no file"
    return _Layout(body[1:], used[1] + 1, name, label, notes=(note,))


def _columns(headings: list[str], known: Sequence[str]) -> list[int]:
    return [headings.index(heading) for heading in known if heading in headings]


def _cell(cells: list[str], column: int | None) -> str:
    return from_text(cells[column]) if column is not None and column < len(cells) else ""


def _member(row: Row, layout: _Layout) -> Member:
    line, cells = row
    if any(cells[layout.width :]):
        raise DataError(f"line {line} has more cells than the header: quote text that has commas")
    columns = (layout.name, layout.label, layout.split, layout.group, layout.subclass)
    name, label, split, group, subclass = (_cell(cells, column) for column in columns)
    if re.search(r"[\r\n]", name + label):
        raise DataError(
            f"the name or label that ends on line {line} has a line break or an unclosed quote"
        )
    if split and not split_named(split):
        raise DataError(f"line {line} has the split {split!r}: write train, test or val")
    return Member(name, label or None, split_named(split), group or None, subclass or None, line)
