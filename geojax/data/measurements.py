"""Joining shapes to all the columns of a table of measurements, for `analyse`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from geojax._base.errors import DataError, UsageError, abbreviate
from geojax._base.files import PathLike
from geojax.data.collection import CollectionReader, Data, label_text, match_rows, open_collection
from geojax.data.records import Collection, Member
from geojax.data.tables.label_columns import Columns
from geojax.data.tables.label_file import is_class_file, read_whole_table
from geojax.data.tables.names import NameIndex
from geojax.mesh.loading import is_path

MeasurementTable = PathLike | Mapping[str, Sequence[Any]] | Any  # or a DataFrame

# The message for a table that does not suit the way in which the shapes were given.
_TABLE_FORMS = "give a folder with a table's file, or a list of shapes with a dictionary of lists"


class Measurements(NamedTuple):
    """A collection with a table of measurements.

    Attributes:
        collection: The shapes.
        columns: For each heading, a cell for each shape. A missing value is an empty string.
    """

    collection: Collection
    columns: dict[str, list[str]]


def open_measurements(data: Data, reader: CollectionReader) -> Measurements:
    """List the shapes of `data`, and join them to the table in `reader.labels`.

    The table may be a file, a DataFrame or a dictionary of lists. With a `.cla` file or no table,
    the columns are the shapes' classes and subjects.
    """
    table, exclude = reader.labels, reader.exclude
    if table is not None and not is_path(table):
        if is_path(data):
            raise UsageError(_TABLE_FORMS)
        return join_by_position(open_collection(data, exclude=exclude), table)
    if table is None or is_class_file(Path(table)):
        # `analyse` looks for the column of subjects itself, among the columns that this returns.
        collection = replace(reader, columns=Columns(reader.columns.name)).open(data)
        return Measurements(collection, class_columns(collection))
    if not is_path(data):
        raise UsageError(
            "a table in a file is for a folder: for a list, give a dictionary of lists"
        )
    collection = open_collection(data, exclude=exclude)
    # Excluded files are matched too, so that their rows are not reported as rows without a file.
    files = [Path(m.shape) for m in (open_collection(data) if exclude else collection).members]
    paths = [Path(member.shape) for member in collection.members]
    return join_table(collection, paths, NameIndex(Path(data), files), Path(data), reader)


def class_columns(collection: Collection) -> dict[str, list[str]]:
    """Return the columns `class` and `subject` of a `collection`, if any member has one."""
    columns = {
        "class": [member.label or "" for member in collection.members],
        "subject": [member.group or "" for member in collection.members],
    }
    return {name: cells for name, cells in columns.items() if any(cells)}


def join_table(
    collection: Collection,
    paths: list[Path],
    index: NameIndex,
    data: Path,
    reader: CollectionReader,
) -> Measurements:
    """Join the `collection` in `data` to the table's file in `reader.labels`.

    The `index` finds the rows' files, and `paths` has the one under which it knows each member.
    """
    if not is_path(table := reader.labels):
        raise UsageError(_TABLE_FORMS)
    headings, rows, notes = read_whole_table(Path(table), index.strength, reader.columns.name)
    # Each distinct row is given its number as a label, so that `match_rows` reports a file that
    # has two different rows.
    distinct = list(dict.fromkeys(cells for _, cells in rows))
    number = {cells: str(row) for row, cells in enumerate(distinct)}
    matched, failures = match_rows([Member(name, number[cells]) for name, cells in rows], index)
    if not matched:
        raise DataError(f"{table}: names no shape in {data}")
    found = list(map(matched.get, paths))
    cells = [distinct[int(str(row.label))] if row else ("",) * len(headings) for row in found]
    if absent := [name for name, row in zip(collection.names, found, strict=True) if not row]:
        notes += (f"no row in the table, so left out of the tests: {abbreviate(absent)}",)
    name = Path(table).name
    own = tuple(note for note in collection.notes if not note.endswith(f"not a shape: {name}"))
    collection = replace(collection, notes=own + notes, failures=(*collection.failures, *failures))
    return Measurements(collection, {h: list(c) for h, *c in zip(headings, *cells, strict=True)})


def join_by_position(collection: Collection, table: Any) -> Measurements:
    """Join a `collection` to a `table` in memory whose rows are in the same order."""
    if not hasattr(table, "items"):
        raise UsageError(_TABLE_FORMS)
    columns = {str(name): [label_text(v) or "" for v in cells] for name, cells in table.items()}
    if any(len(cells) != len(collection.members) for cells in columns.values()):
        raise DataError(f"each column needs a value for each of {len(collection.members):,} shapes")
    return Measurements(collection, columns)
