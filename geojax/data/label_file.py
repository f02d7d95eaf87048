"""A label file of either kind → what it lists, in its own order and under its own names."""

from pathlib import Path

from geojax.data.class_file import parse_class_file
from geojax.data.label_table import IsFile, parse_label_table
from geojax.data.records import Collection
from geojax.errors import DataError, one_line
from geojax.files import decode

_MAX_BYTES = 2**28
# A few accents are too little to tell apart all the encodings that there are.
_SPREADSHEET_ENCODINGS = [
    "ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949",
]  # fmt: skip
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
    content = path.read_bytes()
    text = decode(content, _SPREADSHEET_ENCODINGS)
    if is_class_file(path):
        rows, parents = parse_class_file(text)
        listed = Collection(tuple(rows), parents)
    else:
        rows, notes = parse_label_table(text, is_file)
        listed = Collection(tuple(rows), notes=notes)
    if b"\0" in content or text.encode() in content:
        return listed
    return listed.noting(
        "the label file is not UTF-8, so its encoding was guessed: check the classes"
    )
