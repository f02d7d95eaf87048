"""Finding the header of a label table, and which of its columns holds what."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from geojax._base.errors import DataError, GeojaxError, UsageError, some_of
from geojax._base.files import from_text
from geojax.data.tables.numbers import is_gap, looks_numeric

# Headings without case, spaces or punctuation, each list in order of preference.
# `id` is last because a column of row numbers would find numbered files too.
NAME_HEADINGS = (
    "file", "filename", "path", "filepath", "mesh", "shape", "modelid", "model", "name", "id",
)  # fmt: skip
_LABEL_HEADINGS = ("label", "labels", "class", "classname", "category", "synsetid")
_SPLIT_HEADINGS = ("split", "set", "subset", "partition")
_GROUP_HEADINGS = ("group", "groupid")
_SURE_SUBJECTS = ("subject", "subjectid")
# These name subjects only if they have many values: `patient` may be yes or no.
_SUBJECT_HEADINGS = (
    "individual", "individualid", "patient", "patientid", "participant", "participantid",
    "specimen", "specimenid",
)  # fmt: skip
FEWEST_SUBJECTS = 8
_SUBCLASS_HEADINGS = ("subclass", "sublabel", "subcategory", "subsynsetid")
KNOWN_HEADINGS = frozenset(
    NAME_HEADINGS
    + _LABEL_HEADINGS
    + _SPLIT_HEADINGS
    + _GROUP_HEADINGS
    + _SURE_SUBJECTS
    + _SUBCLASS_HEADINGS
)
_TITLE_ROWS = 20

Row = tuple[int, list[str]]  # a line number and its cells
# 2 for a file's own name, 1 for what only leads to a file, such as its number, and else 0.
NameTest = Callable[[str], int]


class Columns(NamedTuple):
    """The headings that a user chose for the names, the labels and the subjects, or None."""

    name: str | None = None
    label: str | None = None
    subject: str | None = None


@dataclass(frozen=True)
class Layout:
    """A table's data rows, its number of columns, and the index of each column that is read."""

    rows: list[Row]
    width: int
    name: int
    label: int
    split: int | None = None
    group: int | None = None
    subclass: int | None = None
    subject: int | None = None
    notes: tuple[str, ...] = ()


def plain_heading(cell: str) -> str:
    """The heading in a `cell`, without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", cell).casefold()


def are_subjects(cells: Sequence[str]) -> bool:
    """Whether these `cells` have many values, and repeat some."""
    known = [cell for cell in cells if not is_gap(cell)]
    return FEWEST_SUBJECTS <= len(set(known)) < len(known)


def subject_column(columns: Mapping[str, Sequence[str]]) -> str | None:
    """Of a table of measurements, the heading that names subjects. A `group` may be a treatment."""
    plain = {plain_heading(heading): heading for heading in columns}
    sure = (plain[h] for h in _SURE_SUBJECTS if h in plain)
    likely = (plain[h] for h in (*_SUBJECT_HEADINGS, "id", *_GROUP_HEADINGS) if h in plain)
    return next(sure, None) or next((h for h in likely if are_subjects(columns[h])), None)


def cell_at(cells: list[str], column: int | None) -> str:
    """The text in that `column` of a row's `cells`, which may end before it."""
    return from_text(cells[column]) if column is not None and column < len(cells) else ""


def under_header(rows: list[Row], names_file: NameTest, chosen: Columns) -> Layout | None:
    """The layout below the first of the `rows` that has a heading for the labels, if any has."""
    for position, (_, cells) in enumerate(rows):
        labels = _headed(cells, chosen.label, _LABEL_HEADINGS)
        names = _headed(cells, chosen.name, NAME_HEADINGS)
        may_lack_names = not chosen.name and position < _TITLE_ROWS and sum(map(bool, cells)) > 1
        subjects = _headed(cells, chosen.subject, ()) if chosen.subject else []
        if (chosen.subject and not subjects) or not (labels and (names or may_lack_names)):
            continue
        label, body = labels[0], [row for row in rows[position + 1 :] if row[1] != cells]
        names = names if chosen.name else [column for column in names if column != label]
        name = names[0] if chosen.name else _name_column(cells, body, names, label, names_file)
        # A row of data may have the label `class`, and a title may end in one.
        later = (
            row for _, row in body[:_TITLE_ROWS] if _headed(row, chosen.label, _LABEL_HEADINGS)
        )
        if name is None or (not names and (names_file(cells[name]) or next(later, None))):
            continue
        if sum(map(_same_heading(cells[label], chosen.label), cells)) > 1:
            raise DataError(f"has two columns named {cells[label]!r}: remove or rename one")
        split, group, subclass = (
            next((c for c in _headed(cells, None, kind) if c not in (name, label)), None)
            for kind in (_SPLIT_HEADINGS, _GROUP_HEADINGS, _SUBCLASS_HEADINGS)
        )
        subject = subjects[0] if subjects else _subject(cells, body, name, label)
        used = (name, label, split, group, subclass, subject)
        others = [cell for column, cell in enumerate(cells) if cell and column not in used]
        read = ", ".join(cells[column] for column in used if column is not None)
        notes = (f"read the label file's columns {read}, and not {some_of(others)}",)
        return Layout(body, len(cells), *used, notes=notes if others else ())
    return None


def _subject(header: list[str], body: list[Row], name: int, label: int) -> int | None:
    """The column of subjects beside those of the `name` and the `label`, if a heading tells."""
    cells = [[cell_at(row, column) for _, row in body] for column in range(len(header))]
    others = {
        heading: cells[column]
        for column, heading in enumerate(header)
        if column not in (name, label) and plain_heading(heading) not in _GROUP_HEADINGS
    }
    if (heading := subject_column(others)) is None:
        return None
    # An `id` may number the classes.
    is_code = len({*zip(others[heading], cells[label], strict=True)}) == len({*cells[label]})
    if plain_heading(heading) == "id" and is_code and not looks_numeric(cells[label]):
        return None
    return header.index(heading)


def two_columns(rows: list[Row], names_file: NameTest, chosen: Columns) -> Layout | None:
    """Without known headings, the column that names files is one and the label is the other."""
    body = [(line, cells) for line, cells in rows if sum(map(bool, cells)) > 1]
    used = sorted({column for _, cells in body for column, cell in enumerate(cells) if cell})
    if len(used) != 2 or chosen.label or chosen.subject:
        return None
    found = [len({cells[c] for _, cells in body if names_file(cells[c])}) for c in used]
    if chosen.name:
        found = [c in _headed(body[0][1], chosen.name, ()) for c in used]
    if max(found) == 0:
        return None
    name, label = used if found[0] >= found[1] else used[::-1]
    if body[0][1][label].casefold() in _SPLIT_HEADINGS:
        return None
    if names_file(body[0][1][name]) and not chosen.name:
        return Layout(body, used[1] + 1, name, label)
    note = f"took line {body[0][0]} of the label file for a header, since it names no file"
    return Layout(body[1:], used[1] + 1, name, label, notes=() if chosen.name else (note,))


class Header(NamedTuple):
    """Which of several tables has a header, in which row, and which column names the files."""

    table: int
    position: int
    cells: list[str]
    name: int | None


def widest_header(tables: Sequence[list[Row]], names_file: NameTest, name: str | None) -> Header:
    """The fullest of the first rows, in the widest of the `tables` that names files if any does."""

    def header_of(table: int, rows: list[Row]) -> Header:
        widths = [sum(map(bool, cells)) for _, cells in rows[:_TITLE_ROWS]]
        # A header may leave one column without a heading, as R and pandas do.
        position = widths.index(max(widths))
        is_data = any(names_file(cell) > 1 for cell in rows[position][1])
        if position and is_data and widths[position - 1] >= max(widths[position] - 1, 2):
            position -= 1
        cells, known = rows[position][1], _headed(rows[position][1], name, NAME_HEADINGS)
        found = _name_column(cells, rows[position + 1 :], known, None, names_file)
        return Header(table, position, cells, known[0] if name and known else found)

    def merit(header: Header) -> tuple[bool, int]:
        width = sum(map(bool, header.cells))
        return header.name is not None and width > 1, width

    headers = (header_of(table, rows) for table, rows in enumerate(tables) if rows)
    return max(headers, key=merit, default=Header(0, 0, [], None))


def header_error(header: Header, names_file: NameTest, chosen: Columns) -> GeojaxError | None:
    """Why a `header` does not lead to the files and the `chosen` columns, if it does not."""
    cells, name = header.cells, header.name
    if sum(map(bool, cells)) < 2 or (name is not None and names_file(cells[name]) > 1):
        return DataError("has no header row that names a `file` column and a `label` column")
    headings = ", ".join(filter(None, cells))
    for heading in filter(None, chosen):
        if not _headed(cells, heading, ()):
            return UsageError(f"has no column {heading!r}: its columns are {headings}")
    if name is None:
        return DataError(f"has no column that names the files; --name-column chooses: {headings}")
    return None


def why_no_layout(
    tables: Sequence[list[Row]], names_file: NameTest, chosen: Columns
) -> GeojaxError:
    """The error for `tables` of which none has a layout. It lists the columns to choose from."""
    header = widest_header(tables, names_file, chosen.name)
    others = ", ".join(cell for n, cell in enumerate(header.cells) if cell and n != header.name)
    return header_error(header, names_file, chosen) or DataError(
        f"names the files under {cell_at(header.cells, header.name)}, and has no `label` column; "
        f"choose one with --label-column: {others}"
    )


def _name_column(
    header: list[str], body: list[Row], known: list[int], label: int | None, names_file: NameTest
) -> int | None:
    """A column of `known` heading, or else the one that names the most files.

    Files' own names come before their numbers, which any column of numbers might hold.
    """
    columns = [column for column in range(len(header)) if column != label]
    cells = {column: {cell_at(row, column) for _, row in body} - {""} for column in columns}
    for least in (2, 1):
        for column in known:
            if any(names_file(cell) >= least for cell in cells[column]):
                return column
        counts = {c: sum(names_file(cell) >= least for cell in cells[c]) for c in columns}
        most = max(counts.values(), default=0)
        best = [column for column in columns if counts[column] == most]
        if (most and 2 * most >= len(body)) or (most and least == 2 and not known):
            if len({tuple(cell_at(row, column) for _, row in body) for column in best}) > 1:
                options = ", ".join(header[column] for column in best)
                raise DataError(
                    f"could name the files in several ways; --name-column chooses: {options}"
                )
            return best[0]
    return known[0] if known else None


def _headed(cells: list[str], chosen: str | None, known: Sequence[str]) -> list[int]:
    """The column with the `chosen` heading or, without one, those with `known` headings."""
    if chosen in cells:
        return [cells.index(str(chosen))]
    headings = list(map(plain_heading, cells))
    wanted = filter(None, [plain_heading(chosen)] if chosen else known)
    return [headings.index(heading) for heading in wanted if heading in headings]


def _same_heading(heading: str, chosen: str | None) -> Callable[[str], bool]:
    if heading == chosen:
        return heading.__eq__
    return lambda cell: plain_heading(cell) == plain_heading(heading)
