"""A label file of either kind → what it lists, in its own order and under its own names."""

from pathlib import Path

from geojax.datasets.class_file import parse_class_file
from geojax.datasets.label_table import IsFile, parse_label_table
from geojax.datasets.records import Collection
from geojax.errors import DataError, one_line
from geojax.files import decode

_MAX_BYTES = 2**28
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def is_class_file(path: Path) -> bool:
    return path.suffix.lower() == ".cla"


def read_label_file(path: Path, is_file: IsFile) -> Collection:
    """`is_file` tells which column of a table holds the names."""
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
