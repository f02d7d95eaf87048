"""The sheets of an Excel or OpenDocument workbook, as rows of text."""

import io
import zipfile
from collections.abc import Iterable
from datetime import datetime, time
from typing import Any
from xml.etree.ElementTree import ParseError

from geojax._base.errors import DataError, ShapeError, one_line
from geojax._base.processes.isolation import isolated
from geojax.data.tables.workbook_cells import CellNotes, cell_notes
from geojax.mesh.io.limits import check_unpacked_size, seconds_to_read

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNCALCULATED = "=UNCALCULATED()"  # stands for a formula whose value the file does not hold

_MAX_CELLS = 20_000_000


def read_sheets(content: bytes) -> dict[str, list[list[str]]]:
    """The visible sheets in a workbook's `content`, by name, with every row from the first."""
    try:
        if zipfile.is_zipfile(stream := io.BytesIO(content)):
            check_unpacked_size(sum(part.file_size for part in zipfile.ZipFile(stream).filelist))
        return isolated(_sheets, content, seconds=seconds_to_read(len(content)))
    except (ShapeError, zipfile.BadZipFile) as error:
        raise DataError(str(error)) from error


def check_calculated(cells: Iterable[str], subject: str) -> None:
    """Refuse any formula without a value among these `cells`. `subject` says where they are."""
    if UNCALCULATED in cells:
        raise DataError(
            f"{subject} has a formula without a stored value: open the workbook in a spreadsheet, "
            "and save it"
        )


def _sheets(content: bytes) -> dict[str, list[list[str]]]:
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = (s for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible)
        stream = io.BytesIO(content)
        notes = cell_notes(zipfile.ZipFile(stream)) if content.startswith(b"PK") else {}
        return {
            sheet.name: _rows(
                book.get_sheet_by_name(sheet.name), notes.get(sheet.name, CellNotes([]))
            )
            for sheet in shown
        }
    except (calamine.CalamineError, ParseError) as error:
        cause = one_line(error)
        raise DataError(f"is no workbook, is damaged or has a password ({cause})") from None


def _rows(sheet: Any, notes: CellNotes) -> list[list[str]]:
    if (sheet.total_height + 1) * (sheet.total_width + 1) > _MAX_CELLS:
        raise DataError(f"has a sheet past the limit of {_MAX_CELLS:,} cells")
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for number, column in notes.uncalculated:
        rows += ([] for _ in range(len(rows), number + 1))
        rows[number] += [""] * (column + 1 - len(rows[number]))
        rows[number][column] = UNCALCULATED
    # A cell that is merged down several rows holds for them all.
    merges = sheet.merged_cell_ranges if notes.merges is None else notes.merges
    for (first, column), (last, _) in merges or ():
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
