"""What a workbook's XML says of its cells, and its reader does not: merges, and bare formulas.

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

Cell = tuple[int, int]  # its row and column, from 0

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


class CellNotes(NamedTuple):
    """A sheet's `uncalculated` formulas, and the first and last cell of each of its `merges`."""

    uncalculated: list[Cell]
    merges: list[tuple[Cell, Cell]] | None = None  # None if the reader knows them itself


def cell_notes(archive: zipfile.ZipFile) -> dict[str, CellNotes]:
    """Return the notes on each sheet of the XLSX or ODS workbook in an `archive`, by its name."""
    if "content.xml" in archive.NameToInfo:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_TABLE}table")
        return {table.get(f"{_TABLE}name", ""): _open_document(table) for table in tables}
    return dict(_excel(archive)) if "xl/workbook.xml" in archive.NameToInfo else {}


def _open_document(table: Element) -> CellNotes:
    uncalculated, merges, row = [], [], 0
    for line in table.iter(f"{_TABLE}table-row"):
        column = 0
        for cell in line:
            has_value = len(cell) or any(
                key.startswith(_OFFICE) and "type" not in key for key in cell.attrib
            )
            if f"{_TABLE}formula" in cell.attrib and not has_value:
                uncalculated.append((row, column))
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merges.append(((row, column), (row + height - 1, column)))
            column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        row += int(line.get(f"{_TABLE}number-rows-repeated", 1))
    return CellNotes(uncalculated, merges)


def _excel(archive: zipfile.ZipFile) -> Iterator[tuple[str, CellNotes]]:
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
            bare = (c for c in formulas if are_zero or not (c.findtext("{*}v") or _is_blank(c)))
            yield sheet.get("name", ""), CellNotes([_place(cell.attrib["r"]) for cell in bare])


def _is_blank(formula: Element) -> bool:
    """Return whether a `formula` was calculated, and gave empty text."""
    return formula.get("t") == "str" and formula.find("{*}v") is not None


def _place(reference: str) -> Cell:
    """Return the row and column of a `reference` such as `AB12`."""
    letters = reference.rstrip("0123456789")
    column = sum(26**power * (ord(letter) - 64) for power, letter in enumerate(letters[::-1]))
    return int(reference[len(letters) :]) - 1, column - 1
