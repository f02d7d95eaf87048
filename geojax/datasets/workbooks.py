"""The sheets of an Excel or OpenDocument workbook, as rows of text."""

import io
import zipfile
from datetime import datetime, time
from typing import Any

from geojax.errors import DataError, ShapeError, one_line
from geojax.mesh.io.isolation import isolated
from geojax.mesh.io.limits import check_unpacked_size, seconds_to_read

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_MAX_CELLS = 20_000_000


def read_sheets(content: bytes) -> dict[str, list[list[str]]]:
    """The visible sheets in a workbook's `content`, by name, with every row from the first."""
    try:
        if zipfile.is_zipfile(stream := io.BytesIO(content)):
            check_unpacked_size(sum(part.file_size for part in zipfile.ZipFile(stream).filelist))
        return isolated(_sheets, content, seconds=seconds_to_read(len(content)))
    except (ShapeError, zipfile.BadZipFile) as error:
        raise DataError(str(error)) from error


def _sheets(content: bytes) -> dict[str, list[list[str]]]:
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = (s for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible)
        return {sheet.name: _rows(book.get_sheet_by_name(sheet.name)) for sheet in shown}
    except calamine.CalamineError as error:
        cause = one_line(error)
        raise DataError(f"is no workbook, is damaged or has a password ({cause})") from None


def _rows(sheet: Any) -> list[list[str]]:
    if (sheet.total_height + 1) * (sheet.total_width + 1) > _MAX_CELLS:
        raise DataError(f"has a sheet past the limit of {_MAX_CELLS:,} cells")
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell that is merged down several rows holds for them all.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1]:
            row[column : column + 1] = rows[first][column : column + 1]
    return rows


def _text(cell: object) -> str:
    """As the cell would be typed: a workbook keeps 7 as 7.0, and a date with a time."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
