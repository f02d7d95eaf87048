"""Reading a label file: a table as CSV or in a workbook, or a Princeton class file."""

from pathlib import Path

from geojax.datasets import workbooks
from geojax.datasets.class_file import parse_class_file
from geojax.datasets.label_columns import Columns, NameTest
from geojax.datasets.label_table import csv_tables, parse_label_tables
from geojax.datasets.records import Collection
from geojax.errors import DataError, UsageError, one_line
from geojax.files import decode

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
    try:
        return _read(path, names_file, columns)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    except (DataError, OSError, ValueError) as error:
        raise DataError(f"{path}: {one_line(error)}") from error


def _read(path: Path, names_file: NameTest, columns: Columns) -> Collection:
    if path.suffix.lower() == ".numbers":
        raise DataError("is a Numbers document: export it as Excel or CSV")
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"is past the limit of {_MAX_BYTES:,} bytes")
    content = path.read_bytes()
    if is_class_file(path):
        if any(columns):
            raise UsageError("is a class file, which has no columns to choose")
        rows, parents = parse_class_file(decode(content))
        return Collection(tuple(rows), parents)
    if path.suffix.lower() in workbooks.SUFFIXES:
        sheets = workbooks.read_sheets(content)
        tables = [(name, list(enumerate(rows, 1))) for name, rows in sheets.items()]
    else:
        tables = csv_tables(decode(content))
    rows, notes = parse_label_tables(tables, names_file, columns)
    return Collection(tuple(rows), notes=notes)
