import datetime
import sys

import odf.table
import odf.text
import openpyxl
import pandas as pd
import pytest
from odf.opendocument import OpenDocumentSpreadsheet
from shapes import write

import geojax
from geojax._base.errors import DataError, MissingLibraryError, UsageError

ROWS = [
    ["Specimen", "Species", "Age", "Note"],
    ["S2", "cat", 1, ""],
    ["S1", "dog", 3, "thin"],
    ["S3", "007", 2.5, ""],
]
SPECIES = {"S1": "dog", "S2": "cat", "S3": "007"}


@pytest.fixture
def labels(tmp_path):
    for name in SPECIES:
        write(tmp_path / "scans" / f"{name}.ply", "x")

    def read(path, **columns):
        found = geojax.open_collection(tmp_path / "scans", path, **columns)
        return {member.shape.stem: member.label for member in found.members}

    return read


def write_table(path, rows):
    frame = pd.DataFrame(dict(enumerate(row)) for row in rows)
    (frame.to_csv if path.suffix == ".csv" else frame.to_excel)(path, header=False, index=False)
    return path


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "ods"])
def test_a_table_finds_its_names_and_lists_the_columns_to_choose_from(tmp_path, labels, suffix):
    path = write_table(tmp_path / f"table.{suffix}", [["Field season 2"], [], *ROWS])
    with pytest.raises(DataError, match=r"under Specimen.*--label-column: Species, Age, Note$"):
        labels(path)
    assert labels(path, label_column="species") == SPECIES
    assert labels(path, label_column="Age") == {"S1": "3", "S2": "1", "S3": "2.5"}
    with pytest.raises(UsageError, match="no column 'Sex': its columns are Specimen, Species"):
        labels(path, label_column="Sex")


def test_only_a_workbook_needs_its_optional_reader(tmp_path, labels, monkeypatch):
    text, workbook = (write_table(tmp_path / name, ROWS) for name in ("a.csv", "a.xlsx"))
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert labels(text, label_column="Species") == SPECIES
    with pytest.raises(MissingLibraryError, match="pip install python-calamine"):
        labels(workbook, label_column="Species")


def test_the_name_column_is_the_chosen_one_or_else_names_before_numbers(tmp_path, labels):
    rows = [
        ["ID", "Scan", "Twin", "Class"],
        [1, "S3", "S1", "a"],
        [2, "S1", "", "b"],
        [3, "S2", "", "c"],
    ]
    path = write_table(tmp_path / "table.csv", rows)
    assert labels(path) == {"S3": "a", "S1": "b", "S2": "c"}
    assert labels(path, name_column="id") == {"S1": "a", "S2": "b", "S3": "c"}


def test_two_columns_that_could_be_the_names_are_an_error(tmp_path, labels):
    path = write_table(
        tmp_path / "table.csv", [["No", "Age", "Class"], [1, 3, "a"], [2, 1, "b"], [3, 2, "c"]]
    )
    with pytest.raises(DataError, match="--name-column chooses: No, Age"):
        labels(path)


def test_a_column_that_is_chosen_has_no_other_role(tmp_path, labels):
    path = write_table(tmp_path / "table.csv", [["Subject", "Group", "Age"], ["S1", "control", 3]])
    (member,) = geojax.open_collection(tmp_path / "scans", path, label_column="Group").members
    assert (member.label, member.group) == ("control", None)


def test_a_workbook_with_hidden_sheets_merges_and_dates(tmp_path, labels):
    book = openpyxl.Workbook()
    book.active.append(["Measured in June"])
    old, sheet = book.create_sheet("old"), book.create_sheet("data")
    old.sheet_state = "hidden"
    for row in (["file", "label"], ["S1", "wrong"]):
        old.append(row)
    for row in (
        ["File", "Label", "Day"],
        [1, "cat", datetime.date(2020, 1, 2)],
        ["S2"],
        ["S3", True],
    ):
        sheet.append(row)
    sheet.merge_cells("B2:B3")
    book.save(path := tmp_path / "book.xlsx")
    assert labels(path) == {"S1": "cat", "S2": "cat", "S3": "TRUE"}
    assert labels(path, label_column="Day") == {"S1": "2020-01-02"}
    assert "sheet data, and not Sheet" in geojax.open_collection(tmp_path / "scans", path).notes[0]


def test_commands_take_the_columns_and_an_index_remembers_them(run, creatures, tmp_path):
    rows = [[path.stem, path.parent.name, 1] for path in sorted(creatures.glob("[bh]*/*.off"))]
    path = write_table(tmp_path / "table.xlsx", [["Specimen", "Species", "Age"], *rows])
    common = creatures, "--method", "gm", "--labels", path
    assert "Species, Age" in run("evaluate", *common, status=1).err
    assert "Accuracy" in run("evaluate", *common, "--label-column", "Species").out
    run("index", *common, "--label-column", "Species", "--out", "index")
    assert f"{len(rows)} shapes" in run("index", creatures, "--out", "index").out
    run("evaluate", creatures, "--label-column", "Species", status=2)


def write_ods(path, rows):
    """Write an ODS file as LibreOffice does. A cell is text, or a pair of attributes and text."""
    book, sheet = OpenDocumentSpreadsheet(), odf.table.Table(name="Sheet1")
    for row in rows:
        sheet.addElement(line := odf.table.TableRow())
        for attributes, text in (cell if isinstance(cell, tuple) else ({}, cell) for cell in row):
            if attributes is None:
                line.addElement(odf.table.CoveredTableCell())
                continue
            line.addElement(cell := odf.table.TableCell(**attributes))
            if text:
                cell.setAttribute("valuetype", "string")
                cell.addElement(odf.text.P(text=text))
    book.spreadsheet.addElement(sheet)
    book.save(path)
    return path


def test_a_cell_of_an_ods_file_that_is_merged_downwards_holds_for_each_row(tmp_path, labels):
    merged = {"numberrowsspanned": 2, "numbercolumnsspanned": 1}, "dog"
    rows = [["file", "label"], ["S1", merged], ["S2", (None, "")], ["S3", "cat"]]
    assert labels(write_ods(tmp_path / "a.ods", rows)) == {
        "S1": "dog",
        "S2": "dog",
        "S3": "cat",
    }


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_an_uncalculated_formula_is_an_error_and_not_a_blank(tmp_path, labels, suffix):
    formula = '=UPPER("cat")' if suffix == "xlsx" else ({"formula": 'of:=UPPER("cat")'}, "")
    rows = [["file", "label", "kind"], ["S1", "dog", "a"], ["S2", formula, "b"], ["S3", "cat", "b"]]
    path = (write_table if suffix == "xlsx" else write_ods)(tmp_path / f"a.{suffix}", rows)
    with pytest.raises(DataError, match="line 3 has a formula without a stored value"):
        labels(path)
    assert labels(path, label_column="kind") == {"S1": "a", "S2": "b", "S3": "b"}


def test_an_accent_is_one_letter_however_it_is_composed(tmp_path, labels):
    path = write(tmp_path / "a.csv", "file,label\nS1,M\u00fcller\nS2,Mu\u0308ller\nS3,Oslo\n")
    assert labels(path) == {"S1": "M\u00fcller", "S2": "M\u00fcller", "S3": "Oslo"}
