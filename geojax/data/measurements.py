"""Joining shapes to all the columns of a table of measurements, for `analyse`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from geojax._base.errors import DataError, UsageError, abbreviate
from geojax._base.files import PathLike
from geojax.data.collection import CollectionReader, Data, label_text, match_rows, open_collection
from geojax.data.exclusions import Patterns
from geojax.data.records import Collection, Member
from geojax.data.tables.label_columns import Columns
from geojax.data.tables.label_file import is_class_file, read_whole_table
from geojax.data.tables.names import NameIndex
from geojax.mesh.loading import is_path

MeasurementTable = PathLike | Mapping[str, Sequence[Any]] | Any  # or a DataFrame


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
        return _join_by_position(data, table, exclude)
    if table is None or is_class_file(Path(table)):
        # `analyse` looks for the column of subjects itself, among the columns that this returns.
        collection = replace(reader, columns=Columns(reader.columns.name)).open(data)
        columns = {
            "class": [member.label or "" for member in collection.members],
            "subject": [member.group or "" for member in collection.members],
        }
        return Measurements(collection, {name: c for name, c in columns.items() if any(c)})
    if not is_path(data):
        raise UsageError(
            "a table in a file is for a folder: for a list, give a dictionary of lists"
        )
    collection = open_collection(data, exclude=exclude)
    # Excluded files are matched too, so that their rows are not reported as rows without a file.
    files = [Path(m.shape) for m in (open_collection(data) if exclude else collection).members]
    index = NameIndex(Path(data), files)
    headings, rows, notes = read_whole_table(Path(table), index.strength, reader.columns.name)
    # Each distinct row is given its number as a label, so that `match_rows` reports a file that
    # has two different rows.
    distinct = list(dict.fromkeys(cells for _, cells in rows))
    number = {cells: str(row) for row, cells in enumerate(distinct)}
    matched, failures = match_rows([Member(name, number[cells]) for name, cells in rows], index)
    if not matched:
        raise DataError(f"{table}: names no shape in {data}")
    found = [matched.get(Path(member.shape)) for member in collection.members]
    cells = [distinct[int(str(row.label))] if row else ("",) * len(headings) for row in found]
    if absent := [name for name, row in zip(collection.names, found, strict=True) if not row]:
        notes += (f"no row in the table, so left out of the tests: {abbreviate(absent)}",)
    name = Path(table).name
    own = tuple(note for note in collection.notes if not note.endswith(f"not a shape: {name}"))
    collection = replace(collection, notes=own + notes, failures=(*collection.failures, *failures))
    return Measurements(collection, {h: list(c) for h, *c in zip(headings, *cells, strict=True)})


def _join_by_position(data: Data, table: Any, exclude: Patterns) -> Measurements:
    """Join a list of shapes to a table in memory whose rows are in the same order."""
    if is_path(data) or not hasattr(table, "items"):
        raise UsageError(
            "give a folder with a table's file, or a list of shapes with a dictionary of lists"
        )
    collection = open_collection(data, exclude=exclude)
    columns = {str(name): [label_text(v) or "" for v in cells] for name, cells in table.items()}
    if any(len(cells) != len(collection.members) for cells in columns.values()):
        raise DataError(f"each column needs a value for each of {len(collection.members):,} shapes")
    return Measurements(collection, columns)
