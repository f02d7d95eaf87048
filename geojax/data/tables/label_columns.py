"""Find the header of a label table, and the role of each of its columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from geojax._base.errors import DataError, GeojaxError, UsageError, abbreviate
from geojax._base.files import from_text
from geojax.data.records import subject_key
from geojax.data.tables.numbers import is_gap, looks_numeric

# The headings of the column of file names. Like the lists below, they are written as
# `plain_heading` gives them, in order of preference. `id` is last because a column of row numbers
# would match numbered files too.
NAME_HEADINGS = (
    "file", "filename", "path", "filepath", "mesh", "shape", "modelid", "model", "name", "id",
)  # fmt: skip
# The headings of the column of labels.
_LABEL_HEADINGS = ("label", "labels", "class", "classname", "category", "synsetid")
# The headings of the column that says train, val or test.
_SPLIT_HEADINGS = ("split", "set", "subset", "partition")
# The headings of the column of groups, which no split divides.
_GROUP_HEADINGS = ("group", "groupid")
# The headings that always mark a column of subjects.
_SUBJECT_HEADINGS = ("subject", "subjectid")
# The headings that mark subjects only if the column has many values: `patient` may be yes or no.
_POSSIBLE_SUBJECT_HEADINGS = (
    "individual", "individualid", "patient", "patientid", "participant", "participantid",
    "specimen", "specimenid",
)  # fmt: skip
# The distinct values that a column needs to be taken for subjects. Set by judgement, not tuned.
MIN_SUBJECTS_IN_COLUMN = 8
# The headings of the column of subclasses.
_SUBCLASS_HEADINGS = ("subclass", "sublabel", "subcategory", "subsynsetid")
# The headings that always have a role in a label table, and so never head a feature.
KNOWN_HEADINGS = frozenset({
    *NAME_HEADINGS, *_LABEL_HEADINGS, *_SPLIT_HEADINGS, *_GROUP_HEADINGS, *_SUBJECT_HEADINGS,
    *_SUBCLASS_HEADINGS,
})  # fmt: skip
# How many rows are searched for a header that has no known heading for the names.
_MAX_TITLE_ROWS = 20

Lines = list[tuple[int, list[str]]]  # the rows of a table, each as its line number and its cells
# A function that rates a text: 2 for a file's own name, 1 for what only leads to a file, such as
# its number, and 0 for anything else.
NameRater = Callable[[str], int]


class Columns(NamedTuple):
    """The headings, if any, that a user chose for the names, the labels and the subjects."""

    name: str | None = None
    label: str | None = None
    subject: str | None = None


@dataclass(frozen=True)
class TableLayout:
    """A table's data rows, its number of columns, and the index of the column for each role."""

    rows: Lines
    width: int
    name: int
    label: int
    split: int | None = None
    group: int | None = None
    subclass: int | None = None
    subject: int | None = None
    notes: tuple[str, ...] = ()


def plain_heading(cell: str) -> str:
    """Return the heading in a `cell` in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", cell).casefold()


def _looks_like_subjects(cells: Sequence[str]) -> bool:
    """Return whether a column's `cells` have many distinct values, some of which repeat."""
    known = [subject_key(cell) for cell in cells if not is_gap(cell)]
    return MIN_SUBJECTS_IN_COLUMN <= len(set(known)) < len(known)


def subject_column(columns: Mapping[str, Sequence[str]]) -> str | None:
    """Return the heading of the column of subjects among the `columns`, or None.

    A column headed `subject` always counts. One headed `patient`, `id`, `group` or the like counts
    only if it has many values and repeats some, since a `group` may be a treatment.
    """
    plain = {plain_heading(heading): heading for heading in columns}
    sure = (plain[h] for h in _SUBJECT_HEADINGS if h in plain)
    likely = (plain[h] for h in (*_POSSIBLE_SUBJECT_HEADINGS, "id", *_GROUP_HEADINGS) if h in plain)
    return next(sure, None) or next((h for h in likely if _looks_like_subjects(columns[h])), None)


def cell_at(cells: list[str], column: int | None) -> str:
    """Return the text in one `column` of a row's `cells`, or an empty text if there is none."""
    return from_text(cells[column]) if column is not None and column < len(cells) else ""


def find_headed_layout(rows: Lines, rate_name: NameRater, chosen: Columns) -> TableLayout | None:
    """Find the first row that heads a column of labels, and return the table's layout below it.

    Returns None if no row is such a header. Later rows that repeat the header are dropped.
    """
    for position, (_, cells) in enumerate(rows):
        labels = _find_columns(cells, chosen.label, _LABEL_HEADINGS)
        names = _find_columns(cells, chosen.name, NAME_HEADINGS)
        may_lack_names = not chosen.name and position < _MAX_TITLE_ROWS and _width(cells) > 1
        subjects = _find_columns(cells, chosen.subject)
        if (chosen.subject and not subjects) or not (labels and (names or may_lack_names)):
            continue
        label, body = labels[0], [row for row in rows[position + 1 :] if row[1] != cells]
        names = names if chosen.name else [column for column in names if column != label]
        name = names[0] if chosen.name else _find_name_column(cells, body, names, label, rate_name)
        # Without a heading for the names, this row may be data whose label is `class`, or a title
        # above the real header.
        later = (_find_columns(r, chosen.label, _LABEL_HEADINGS) for _, r in body[:_MAX_TITLE_ROWS])
        if name is None or (not names and (rate_name(cells[name]) or any(later))):
            continue
        comparable = cells if cells[label] == chosen.label else list(map(plain_heading, cells))
        if comparable.count(comparable[label]) > 1:
            raise DataError(f"has two columns named {cells[label]!r}: remove or rename one")
        split, group, subclass = (
            next((c for c in _find_columns(cells, None, kind) if c not in (name, label)), None)
            for kind in (_SPLIT_HEADINGS, _GROUP_HEADINGS, _SUBCLASS_HEADINGS)
        )
        subject = subjects[0] if subjects else _find_subject_column(cells, body, name, label)
        used = (name, label, split, group, subclass, subject)
        others = [cell for column, cell in enumerate(cells) if cell and column not in used]
        read = ", ".join(cells[column] for column in used if column is not None)
        notes = (f"read the label file's columns {read}, and not {abbreviate(others)}",)
        return TableLayout(body, len(cells), *used, notes=notes if others else ())
    return None


def _find_subject_column(header: list[str], body: Lines, name: int, label: int) -> int | None:
    """Return the index of the column of subjects, or None.

    The columns `name` and `label`, and any that is headed `group`, are not considered.
    """
    cells = [[cell_at(row, column) for _, row in body] for column in range(len(header))]
    others = {
        heading: cells[column]
        for column, heading in enumerate(header)
        if column not in (name, label) and plain_heading(heading) not in _GROUP_HEADINGS
    }
    if (heading := subject_column(others)) is None:
        return None
    # An `id` that has one value for each class numbers the classes, and not subjects.
    is_code = len({*zip(others[heading], cells[label], strict=True)}) == len({*cells[label]})
    if plain_heading(heading) == "id" and is_code and not looks_numeric(cells[label]):
        return None
    return header.index(heading)


def find_two_column_layout(
    rows: Lines, rate_name: NameRater, chosen: Columns
) -> TableLayout | None:
    """Return the layout of a table with just two columns and no known headings, or None.

    The column that names more files holds the names, and the other holds the labels.
    """
    body = [(line, cells) for line, cells in rows if _width(cells) > 1]
    used = sorted({column for _, cells in body for column, cell in enumerate(cells) if cell})
    if len(used) != 2 or chosen.label or chosen.subject:
        return None
    found = [len({cells[c] for _, cells in body if rate_name(cells[c])}) for c in used]
    if chosen.name:
        found = [c in _find_columns(body[0][1], chosen.name) for c in used]
    if max(found) == 0:
        return None
    name, label = used if found[0] >= found[1] else used[::-1]
    if body[0][1][label].casefold() in _SPLIT_HEADINGS:
        return None
    if rate_name(body[0][1][name]) and not chosen.name:
        return TableLayout(body, used[1] + 1, name, label)
    note = f"took line {body[0][0]} of the label file for a header, since it names no file"
    return TableLayout(body[1:], used[1] + 1, name, label, notes=() if chosen.name else (note,))


class HeaderRow(NamedTuple):
    """The header that was found among several tables.

    Attributes:
        table: The index of its table.
        position: The index of its row in that table.
        cells: Its headings.
        name: The index of the column that names the files, if there is one.
    """

    table: int
    position: int
    cells: list[str]
    name: int | None


def find_header(tables: Sequence[Lines], rate_name: NameRater, name: str | None) -> HeaderRow:
    """Find the header of the widest of the `tables`, preferring those that name files.

    A table's header is the fullest of its first rows. `name` is the heading that the user chose for
    the names, if any.
    """

    def header_of(table: int, rows: Lines) -> HeaderRow:
        widths = [_width(cells) for _, cells in rows[:_MAX_TITLE_ROWS]]
        # A header may leave one column without a heading, as R and pandas do.
        position = widths.index(max(widths))
        is_data = any(rate_name(cell) > 1 for cell in rows[position][1])
        if position and is_data and widths[position - 1] >= max(widths[position] - 1, 2):
            position -= 1
        cells, known = rows[position][1], _find_columns(rows[position][1], name, NAME_HEADINGS)
        found = _find_name_column(cells, rows[position + 1 :], known, None, rate_name)
        return HeaderRow(table, position, cells, known[0] if name and known else found)

    def preference(header: HeaderRow) -> tuple[bool, int]:
        return header.name is not None and _width(header.cells) > 1, _width(header.cells)

    headers = (header_of(table, rows) for table, rows in enumerate(tables) if rows)
    return max(headers, key=preference, default=HeaderRow(0, 0, [], None))


def header_error(header: HeaderRow, rate_name: NameRater, chosen: Columns) -> GeojaxError | None:
    """Return an error if `header` lacks the names of the files or a `chosen` column, else None."""
    cells, name = header.cells, header.name
    if _width(cells) < 2 or (name is not None and rate_name(cells[name]) > 1):
        return DataError("has no header row that names a `file` column and a `label` column")
    headings = ", ".join(filter(None, cells))
    for heading in filter(None, chosen):
        if not _find_columns(cells, heading):
            return UsageError(f"has no column {heading!r}: its columns are {headings}")
    if name is None:
        return DataError(f"has no column that names the files; --name-column chooses: {headings}")
    return None


def layout_error(tables: Sequence[Lines], rate_name: NameRater, chosen: Columns) -> GeojaxError:
    """Return the error that says why no table is usable, and lists the columns on offer."""
    header = find_header(tables, rate_name, chosen.name)
    others = ", ".join(cell for n, cell in enumerate(header.cells) if cell and n != header.name)
    return header_error(header, rate_name, chosen) or DataError(
        f"names the files under {cell_at(header.cells, header.name)}, and has no `label` column; "
        f"choose one with --label-column: {others}"
    )


def _find_name_column(
    header: list[str], body: Lines, known: list[int], label: int | None, rate_name: NameRater
) -> int | None:
    """Return the index of the column that names the shape files, or None.

    The first of the `known` columns that names any file is taken, or else the column that names the
    most. Files' own names are tried before their numbers, which any numeric column might match.
    """
    columns = [column for column in range(len(header)) if column != label]
    cells = {column: {cell_at(row, column) for _, row in body} - {""} for column in columns}
    for min_rating in (2, 1):
        for column in known:
            if any(rate_name(cell) >= min_rating for cell in cells[column]):
                return column
        counts = {c: sum(rate_name(cell) >= min_rating for cell in cells[c]) for c in columns}
        most = max(counts.values(), default=0)
        best = [column for column in columns if counts[column] == most]
        if most and (2 * most >= len(body) or (min_rating == 2 and not known)):
            if len({tuple(cell_at(row, column) for _, row in body) for column in best}) > 1:
                options = ", ".join(header[column] for column in best)
                cause = "could name the files in several ways"
                raise DataError(f"{cause}; --name-column chooses: {options}")
            return best[0]
    return known[0] if known else None


def _find_columns(cells: list[str], chosen: str | None, known: Sequence[str] = ()) -> list[int]:
    """Return the index of the first column headed `chosen`, or else of each `known` heading.

    Headings are compared in their `plain_heading` form, unless one matches `chosen` exactly.
    """
    if chosen in cells:
        return [cells.index(str(chosen))]
    headings = list(map(plain_heading, cells))
    wanted = filter(None, [plain_heading(chosen)] if chosen else known)
    return [headings.index(heading) for heading in wanted if heading in headings]


def _width(cells: list[str]) -> int:
    """Return the number of cells in a row that hold any text."""
    return sum(map(bool, cells))
