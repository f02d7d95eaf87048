"""Reading a label file, which is either a CSV table or a Princeton class file."""

from pathlib import Path

from geojax.datasets.class_file import parse_class_file
from geojax.datasets.label_table import IsFile, parse_label_table
from geojax.datasets.records import Collection
from geojax.errors import DataError, one_line
from geojax.files import decode

_MAX_BYTES = 2**28
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def is_class_file(path: Path) -> bool:
    """Whether the path names a Princeton class file (`.cla`)."""
    return path.suffix.lower() == ".cla"


def read_label_file(path: Path, is_file: IsFile) -> Collection:
    """Read what a label file lists, in its own order and under its own names.

    Args:
        path: A CSV table or a `.cla` file.
        is_file: Whether a text names a shape, which shows the table's column of names.

    Returns:
        A collection whose shapes are the names as written, not yet resolved to paths.
    """
    try:
        return _read(path, is_file)
    except (DataError, OSError, ValueError) as error:
        raise DataError(f"{path}: {one_line(error)}") from error


def _read(path: Path, is_file: IsFile) -> Collection:
    if path.suffix.lower() in _WORKBOOKS:
        raise DataError("is a workbook: save it as CSV")
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"is past the limit of {_MAX_BYTES:,} bytes")
    text = decode(path.read_bytes())
    if is_class_file(path):
        rows, parents = parse_class_file(text)
        return Collection(tuple(rows), parents)
    rows, notes = parse_label_table(text, is_file)
    return Collection(tuple(rows), notes=notes)
