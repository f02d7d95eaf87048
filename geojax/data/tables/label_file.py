"""Read a label file: a CSV table, a workbook, or a Princeton class file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geojax._base.errors import DataError, UsageError, one_line
from geojax._base.files import decode
from geojax.data.records import Collection
from geojax.data.tables import label_table, workbooks
from geojax.data.tables.class_file import parse_class_file
from geojax.data.tables.label_columns import Columns, NameRater
from geojax.data.tables.label_table import Sheet, WholeTable, parse_label_tables, parse_whole_table

# The size of the largest label file that is read. It bounds the memory that parsing takes.
_MAX_BYTES = 2**28


def is_class_file(path: Path) -> bool:
    """Return whether `path` has the suffix of a Princeton class file, `.cla`."""
    return path.suffix.lower() == ".cla"


def read_label_file(path: Path, rate_name: NameRater, columns: Columns) -> Collection:
    """Read the shapes that a label file lists, in the file's order.

    Args:
        path: A CSV table, a workbook or a `.cla` file.
        rate_name: Rates how surely a text names a shape, which identifies the column of names.
        columns: The headings that the user chose.

    Returns:
        A collection whose shapes are the names as written, not yet resolved to paths.
    """
    with _open_label_file(path) as content:
        if not is_class_file(path):
            rows, notes = parse_label_tables(_parse_sheets(path, content), rate_name, columns)
            return Collection(tuple(rows), notes=notes)
        if any(columns):
            raise UsageError("is a class file, which has no columns to choose")
        rows, parents = parse_class_file(decode(content))
        return Collection(tuple(rows), parents)


def read_whole_table(path: Path, rate_name: NameRater, heading: str | None) -> WholeTable:
    """Read every column of a table, with the names under `heading` if that is given."""
    with _open_label_file(path) as content:
        return parse_whole_table(_parse_sheets(path, content), rate_name, heading)


@contextmanager
def _open_label_file(path: Path) -> Iterator[bytes]:
    """Yield the bytes of a label file, and add its path to any error in reading or parsing them."""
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


def _parse_sheets(path: Path, content: bytes) -> list[Sheet]:
    """Return a workbook's sheets or, for any other file, its text parsed with each delimiter."""
    if path.suffix.lower() not in workbooks.SUFFIXES:
        return label_table.parse_csv(decode(content))
    sheets = workbooks.read_sheets(content)
    return [(name, label_table.clean_rows([*enumerate(rows, 1)])) for name, rows in sheets.items()]
