"""Read the sheets of an Excel or OpenDocument workbook as rows of text."""

import io
import zipfile
from collections.abc import Iterable
from datetime import datetime, time
from typing import Any
from xml.etree.ElementTree import ParseError

from geojax._base.errors import DataError, ShapeError, one_line
from geojax._base.optional import require
from geojax._base.processes.isolation import isolated
from geojax.data.tables.workbook_cells import SpecialCells, find_special_cells
from geojax.mesh.io.limits import check_unpacked_size, seconds_to_read

# The suffixes of the files that are read as workbooks.
SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# The text that stands in for a formula whose value the file does not hold.
UNCALCULATED = "=UNCALCULATED()"

# The most cells that a sheet may span. It bounds the memory that reading takes.
_MAX_CELLS = 20_000_000


def read_sheets(content: bytes) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet in a workbook's `content`, by the name of the sheet.

    Leading empty rows are kept, so that row numbers are right. The native reader runs in a separate
    process, where a crash or a hang cannot stop the program.
    """
    require("python_calamine")  # before a process is started for it
    try:
        if zipfile.is_zipfile(stream := io.BytesIO(content)):
            check_unpacked_size(sum(part.file_size for part in zipfile.ZipFile(stream).filelist))
        return isolated(_parse_workbook, content, seconds=seconds_to_read(len(content)))
    except (ShapeError, zipfile.BadZipFile) as error:
        raise DataError(str(error)) from error


def check_calculated(cells: Iterable[str], location: str) -> None:
    """Raise a `DataError` that names the `location` if any cell is a formula without a value."""
    if UNCALCULATED in cells:
        raise DataError(
            f"{location} has a formula without a stored value: open the workbook in a spreadsheet, "
            "and save it"
        )


def _parse_workbook(content: bytes) -> dict[str, list[list[str]]]:
    """Parse a workbook with calamine, and return the rows of each visible sheet by its name."""
    calamine = require("python_calamine")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible, stream = calamine.SheetVisibleEnum.Visible, io.BytesIO(content)
        names = (sheet.name for sheet in book.sheets_metadata if sheet.visible == visible)
        special = find_special_cells(zipfile.ZipFile(stream)) if content.startswith(b"PK") else {}
        return {name: _text_rows(book.get_sheet_by_name(name), special.get(name)) for name in names}
    except (calamine.CalamineError, ParseError) as error:
        cause = one_line(error)
        raise DataError(f"is no workbook, is damaged or has a password ({cause})") from None


def _text_rows(sheet: Any, special: SpecialCells | None) -> list[list[str]]:
    """Return a sheet's cells as rows of text.

    A cell that is merged down several rows is repeated in each. A formula without a stored result
    becomes `UNCALCULATED`.
    """
    if (sheet.total_height + 1) * (sheet.total_width + 1) > _MAX_CELLS:
        raise DataError(f"has a sheet past the limit of {_MAX_CELLS:,} cells")
    rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    uncalculated, merges = special or SpecialCells([])
    for number, column in uncalculated:
        rows += ([] for _ in range(len(rows), number + 1))
        rows[number] += [""] * (column + 1 - len(rows[number]))
        rows[number][column] = UNCALCULATED
    # A cell that is merged down several rows gives its value to each of them.
    merges = sheet.merged_cell_ranges if merges is None else merges
    for (first, column), (last, _) in merges or ():
        for row in rows[first + 1 : last + 1]:
            row[column : column + 1] = rows[first][column : column + 1]
    return rows


def _cell_text(cell: object) -> str:
    """Format a cell as it would be typed: 7.0 as `7`, and a date without its time of midnight."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
