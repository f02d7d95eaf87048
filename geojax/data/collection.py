"""A folder, with or without a label file, or shapes in memory → a `Collection`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from geojax._base.errors import DataError, UsageError, some_of
from geojax._base.files import PathLike
from geojax.data.exclusions import Exclusions, Patterns
from geojax.data.folders import members_by_folder, splits_by_folder
from geojax.data.listing import excluded_notes, holds_files, list_shapes
from geojax.data.records import Collection, Failure, Member
from geojax.data.tables.label_columns import Columns
from geojax.data.tables.label_file import is_class_file, read_label_file
from geojax.data.tables.names import NameIndex
from geojax.mesh.io.archives import list_archive
from geojax.mesh.loading import Shape, is_path, naming_shape

Data = PathLike | Collection | Sequence[Shape]
Shapes = Shape | Sequence[Shape]
Labels = PathLike | Sequence[Any] | None


def open_collection(
    data: Data,
    labels: Labels = None,
    *,
    name_column: str | None = None,
    label_column: str | None = None,
    subject: str | None = None,
    exclude: Patterns = None,
) -> Collection:
    """List a collection's shapes with their labels. No shape is read.

    Args:
        data: A folder or a ZIP archive, whose first level of subfolders names the classes, or a
            list of shapes.
        labels: A CSV file, a workbook or a `.cla` file that selects and labels a folder's shapes,
            or a list of labels for a list of shapes.
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        subject: The heading of its column of subjects, whose scans no split divides.
        exclude: Patterns of the files and folders to leave out, as in `.gitignore`.

    Returns:
        The collection, which every function takes in place of a folder.

    Example:
        >>> import geojax
        >>> collection = geojax.open_collection(geojax.write_creatures("shapes", poses=2))
        >>> len(collection.members), collection.members[0].label
        (12, 'bird')
    """
    columns = chosen_columns(labels, name_column, label_column)._replace(subject=subject)
    if subject and not is_path(labels):
        raise UsageError("--subject needs a label file: pass --labels")
    if exclude and (isinstance(data, Collection) or (labels is not None and not is_path(data))):
        raise UsageError("--exclude is for folders")
    if isinstance(data, Collection):
        if labels is not None:
            raise DataError("a Collection carries its own labels")
        return data
    if isinstance(data, str | os.PathLike):
        if not (labels is None or is_path(labels)):
            raise DataError("the labels of a folder come from its class folders or a label file")
        return _from_folder(
            Exclusions.of(Path(data), exclude), None if labels is None else Path(labels), columns
        )
    if labels is None:
        return gather(data, exclude)
    shapes = list(data)
    if isinstance(labels, str | os.PathLike | Mapping) or len(labels) != len(shapes):
        raise DataError("a list of shapes needs a list of as many labels, in the same order")
    return Collection(tuple(map(Member, shapes, map(label_text, labels))))


def chosen_columns(labels: Labels, name: str | None, label: str | None) -> Columns:
    """The headings for the `name` and the `label`, which only a file of `labels` can have."""
    if (name or label) and not is_path(labels):
        raise UsageError("--name-column and --label-column need a label file: pass --labels")
    return Columns(name, label)


def label_files(
    root: Path, shapes: Sequence[Path], label_file: Path | None, columns: Columns
) -> Collection:
    """The `shapes` under `root`, with the labels of a `label_file`, or else of their folders."""
    if label_file is None:
        found = Collection(tuple(members_by_folder(root, shapes)))
    else:
        found = _from_label_file(root, shapes, label_file, columns)
    groups = sorted({member.group for member in found.members if member.group})
    return found.with_notes(*near_twins(found.classes, "classes"), *near_twins(groups, "groups"))


def gather(shapes: Shapes, exclude: Patterns = None) -> Collection:
    """One shape or a list of them, with each folder or archive replaced by the shapes in it."""
    if isinstance(shapes, Collection):
        return shapes
    members: list[Member] = []
    notes: list[str] = []
    failures: list[Failure] = []
    for shape in shapes if _is_many(shapes) else [shapes]:
        if is_path(shape) and holds_files(Path(shape)):
            listing = list_shapes(Path(shape), Exclusions.of(Path(shape), exclude))
            members += map(Member, listing.shapes)
            notes += listing.notes
            failures += listing.failures
            failures += [] if listing.shapes else [Failure(str(shape), "holds no shape files")]
        else:
            members.append(Member(shape))
    return Collection(tuple(members), notes=tuple(notes), failures=tuple(failures))


def _is_many(shapes: Any) -> bool:
    """One shape may be a sequence too: an array of points, or vertices and faces."""
    if is_path(shapes) or hasattr(shapes, "vertices") or not isinstance(shapes, Iterable):
        return False
    if isinstance(shapes, list | tuple) and len(shapes) == 2:
        return not (shapes[1] is None or _rows_of(shapes[1], Integral))
    return not _rows_of(shapes, Real)


def _rows_of(table: Any, kind: type) -> bool:
    try:
        return isinstance(table[0][0], kind)
    except (TypeError, LookupError):
        return False


def label_text(label: Any) -> str | None:
    """Labels are text. None and NaN, as tables mark a gap, are no label."""
    if np.ndim(label):
        raise DataError(f"a label must be one name or number, not {label!r}")
    return None if label is None or str(label) == "<NA>" or label != label else str(label)


def _from_folder(exclusions: Exclusions, label_file: Path | None, columns: Columns) -> Collection:
    if not holds_files(root := exclusions.root):
        raise DataError(f"{root}: {'is not a folder' if root.exists() else 'no such folder'}")
    # A label file may name excluded files too, which are then not missing.
    listing = list_shapes(root, None if label_file else exclusions)
    if root in listing.shapes:
        with naming_shape(root):
            list_archive(root)  # raises the cause
    found, notes = Collection(()), listing.notes
    if listing.shapes:
        found = label_files(root, listing.shapes, label_file, columns)
    if label_file:
        found = replace(found, members=tuple(m for m in found.members if m.shape not in exclusions))
        notes += excluded_notes(exclusions, [path for path in listing.shapes if path in exclusions])
    if not found.members:
        empty = "; ".join([f"{root}: holds no shape files", *notes])
        raise DataError(str(next(iter(listing.failures), empty)))
    return replace(found, failures=listing.failures + found.failures).with_notes(*notes)


def _from_label_file(
    root: Path, shapes: Sequence[Path], label_file: Path, columns: Columns
) -> Collection:
    index = NameIndex(root, shapes)
    listed = read_label_file(label_file, index.strength, columns)
    matched, failures = match_rows([row for row in listed.members if row.label is not None], index)
    notes = listed.notes
    if not matched:
        first = "".join(f" ({failure})" for failure in failures[:1])
        raise DataError(f"{label_file}: labels no shape in {root}{first}")
    # A class file's order is that of its distance matrix; a table's order means nothing.
    members = [
        matched[path] for path in (matched if is_class_file(label_file) else sorted(matched))
    ]
    if not any(member.split for member in members):
        splits = dict(zip(shapes, splits_by_folder(root, shapes), strict=True))
        members = [replace(m, split=splits[m.shape]) for m in members]
    if unnamed := [shape.relative_to(root) for shape in shapes if shape not in matched]:
        notes += (f"left out what has no label: {some_of(unnamed)}",)
    return Collection(tuple(members), listed.parents, notes, tuple(failures))


def match_rows(rows: list[Member], index: NameIndex) -> tuple[dict[Path, Member], list[Failure]]:
    """The one of the `rows` for each file of an `index`, and the rows that name no single file."""
    claims: dict[Path, set[Member]] = defaultdict(set)
    failures = []
    for row in rows:
        match index.find(row.shape):
            case [path]:
                claims[path].add(replace(row, shape=path))
            case []:
                failures.append(Failure(row.shape, "has a label but no file"))
            case paths:
                failures.append(Failure(row.shape, f"is ambiguous: it could be {some_of(paths)}"))
    failures += [
        Failure(str(path), "is listed twice, with different labels, splits or groups")
        for path, members in claims.items()
        if len(members) > 1
    ]
    return {path: members.pop() for path, members in claims.items() if len(members) == 1}, failures


def near_twins(distinct: Sequence[str], what: str) -> list[str]:
    """A note for each set of these `distinct` names of `what` that differ in case alone."""
    spellings = defaultdict(list)
    for name in distinct:
        spellings[name.casefold()].append(repr(name))
    return [
        f"{' and '.join(names)} are separate {what}, though only their case differs"
        for names in spellings.values()
        if len(names) > 1
    ]
