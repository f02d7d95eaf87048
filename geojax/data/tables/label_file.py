"""Reading a label file: a table as CSV or in a workbook, or a Princeton class file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geojax._base.errors import DataError, UsageError, one_line
from geojax._base.files import decode
from geojax.data.records import Collection
from geojax.data.tables import workbooks
from geojax.data.tables.class_file import parse_class_file
from geojax.data.tables.label_columns import Columns, NameTest
from geojax.data.tables.label_table import (
    Table,
    WholeTable,
    csv_tables,
    parse_label_tables,
    parse_whole_table,
)

_MAX_BYTES = 2**28


def is_class_file(path: Path) -> bool:
    """Whether the path names a Princeton class file (`.cla`)."""
    return path.suffix.lower() == ".cla"


def read_label_file(path: Path, names_file: NameTest, columns: Columns) -> Collection:
    """Read what a label file lists, in its own order and under its own names.

    Args:
        path: A CSV table, a workbook or a `.cla` file.
        names_file: How surely a text names a shape, which shows the table's column of names.
        columns: The headings that the user chose.

    Returns:
        A collection whose shapes are the names as written, not yet resolved to paths.
    """
    with _reading(path) as content:
        if not is_class_file(path):
            rows, notes = parse_label_tables(_tables(path, content), names_file, columns)
            return Collection(tuple(rows), notes=notes)
        if any(columns):
            raise UsageError("is a class file, which has no columns to choose")
        rows, parents = parse_class_file(decode(content))
        return Collection(tuple(rows), parents)


def read_whole_table(path: Path, names_file: NameTest, name_column: str | None) -> WholeTable:
    """Every column of the table at `path`. The other arguments find its column of names."""
    with _reading(path) as content:
        return parse_whole_table(_tables(path, content), names_file, name_column)


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    try:
        if path.suffix.lower() == ".numbers":
            raise DataError("is a Numbers document: export it as Excel or CSV")
        if path.stat().st_size > _MAX_BYTES:
            raise DataError(f"is past the limit of {_MAX_BYTES:,} bytes")
        yield path.read_bytes()
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    except (DataError, OSError, ValueError) as error:
        raise DataError(f"{path}: {one_line(error)}") from error


def _tables(path: Path, content: bytes) -> list[Table]:
    if path.suffix.lower() not in workbooks.SUFFIXES:
        return csv_tables(decode(content))
    sheets = workbooks.read_sheets(content)
    return [(name, list(enumerate(rows, 1))) for name, rows in sheets.items()]
