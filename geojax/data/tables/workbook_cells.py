"""Find the merged cells and uncalculated formulas that calamine misses, in a workbook's XML.

A formula has no value until a spreadsheet has calculated it. Programs that write workbooks, such as
openpyxl and pandas, leave the value out, and the cell would read as a blank.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

CellIndex = tuple[int, int]  # its row and column, from 0

# The XML namespace of OpenDocument's tables.
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The XML namespace of OpenDocument's cell values.
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
# The attribute that links an XLSX sheet to the file that holds it.
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


class SpecialCells(NamedTuple):
    """A sheet's `uncalculated` formulas, and the first and last cell of each of its `merges`."""

    uncalculated: list[CellIndex]
    merges: list[tuple[CellIndex, CellIndex]] | None = None  # None if the reader knows them itself


def find_special_cells(archive: zipfile.ZipFile) -> dict[str, SpecialCells]:
    """Return the special cells of each sheet of an XLSX or ODS workbook, by sheet name."""
    if "content.xml" in archive.NameToInfo:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_TABLE}table")
        return {table.get(f"{_TABLE}name", ""): _scan_ods_sheet(table) for table in tables}
    return dict(_scan_xlsx_sheets(archive)) if "xl/workbook.xml" in archive.NameToInfo else {}


def _scan_ods_sheet(table: Element) -> SpecialCells:
    """Find the uncalculated formulas and the vertical merges in one sheet of an ODS workbook."""
    uncalculated, merges, row = [], [], 0
    for line in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in line:
            values = [key for key in cell.attrib if key.startswith(_OFFICE) and "type" not in key]
            if f"{_TABLE}formula" in cell.attrib and not (len(cell) or values):
                uncalculated.append((row, column))
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merges.append(((row, column), (row + height - 1, column)))
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        row += int(line.get(f"{_TABLE}number-rows-repeated", 1))
    return SpecialCells(uncalculated, merges)


def _scan_xlsx_sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, SpecialCells]]:
    """Yield the name and the uncalculated formulas of each XLSX sheet that has any formula."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
    awaits_calculation = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        name = files.get(sheet.get(_RELATION))
        if name in archive.NameToInfo and re.search(rb"<(\w+:)?f[ >/]", text := archive.read(name)):
            formulas = ElementTree.fromstring(text).findall(".//{*}c[@r]/{*}f/..")
            # XlsxWriter stores 0 for every formula, and asks to be calculated on opening.
            are_zero = awaits_calculation and all(c.findtext("{*}v") == "0" for c in formulas)
            references = (c.attrib["r"] for c in formulas if are_zero or not _has_value(c))
            yield sheet.get("name", ""), SpecialCells(list(map(_parse_reference, references)))


def _has_value(formula: Element) -> bool:
    """Return whether an XLSX `formula` cell stores a result, which may be an empty text."""
    value = formula.findtext("{*}v")
    return bool(value) or (value == "" and formula.get("t") == "str")


def _parse_reference(reference: str) -> CellIndex:
    """Return the row and column of a `reference` such as `AB12`."""
    letters = reference.rstrip("0123456789")
    column = sum(26**power * (ord(letter) - 64) for power, letter in enumerate(letters[::-1]))
    return int(reference[len(letters) :]) - 1, column - 1
