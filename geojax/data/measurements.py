"""Shapes with every column of a table, for statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from geojax._base.errors import DataError, UsageError, some_of
from geojax._base.files import PathLike
from geojax.data.collection import Data, label_text, match_rows, open_collection
from geojax.data.exclusions import Patterns
from geojax.data.records import Collection, Member
from geojax.data.tables.label_file import is_class_file, read_whole_table
from geojax.data.tables.names import NameIndex
from geojax.mesh.loading import is_path

Table = PathLike | Mapping[str, Sequence[Any]] | Any  # or a DataFrame


class Measurements(NamedTuple):
    """A collection, and under each heading a cell for each of its members. A gap is empty."""

    collection: Collection
    columns: dict[str, list[str]]


def open_measurements(
    data: Data, table: Table | None, name_column: str | None, exclude: Patterns
) -> Measurements:
    """Join shapes and a `table`: see `geojax.analyse`. Without one, class folders are a column."""
    if table is not None and not is_path(table):
        return _in_order(data, table, exclude)
    if table is None or is_class_file(Path(table)):
        collection = open_collection(data, table, name_column=name_column, exclude=exclude)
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
    # The table may name excluded files too, which are then not missing.
    files = [Path(m.shape) for m in (open_collection(data) if exclude else collection).members]
    index = NameIndex(Path(data), files)
    headings, rows, notes = read_whole_table(Path(table), index.strength, name_column)
    # Each distinct row gets a label, so that a file with two different rows is told.
    distinct = list(dict.fromkeys(cells for _, cells in rows))
    number = {cells: str(place) for place, cells in enumerate(distinct)}
    matched, failures = match_rows([Member(name, number[cells]) for name, cells in rows], index)
    if not matched:
        raise DataError(f"{table}: names no shape in {data}")
    found = [matched.get(Path(member.shape)) for member in collection.members]
    cells = [distinct[int(str(row.label))] if row else ("",) * len(headings) for row in found]
    if absent := [name for name, row in zip(collection.names, found, strict=True) if not row]:
        notes += (f"no row in the table, so left out of the tests: {some_of(absent)}",)
    name = Path(table).name
    own = tuple(note for note in collection.notes if not note.endswith(f"not a shape: {name}"))
    collection = replace(collection, notes=own + notes, failures=(*collection.failures, *failures))
    return Measurements(collection, {h: list(c) for h, *c in zip(headings, *cells, strict=True)})


def _in_order(data: Data, table: Any, exclude: Patterns) -> Measurements:
    if is_path(data) or not hasattr(table, "items"):
        raise UsageError(
            "give a folder with a table's file, or a list of shapes with a dictionary of lists"
        )
    collection = open_collection(data, exclude=exclude)
    columns = {str(name): [label_text(v) or "" for v in cells] for name, cells in table.items()}
    if any(len(cells) != len(collection.members) for cells in columns.values()):
        raise DataError(f"each column needs a value for each of {len(collection.members):,} shapes")
    return Measurements(collection, columns)
