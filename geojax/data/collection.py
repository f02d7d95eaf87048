"""Opening a folder, an archive or a list of shapes as a `Collection`, with its labels."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack, cast

import numpy as np

from geojax._base.errors import DataError, UsageError, abbreviate
from geojax._base.files import PathLike
from geojax.data.exclusions import Exclusions, Patterns
from geojax.data.folders import members_by_folder, splits_by_folder
from geojax.data.listing import excluded_notes, holds_files, list_shapes
from geojax.data.records import Collection, Failure, Member
from geojax.data.tables.label_columns import Columns
from geojax.data.tables.label_file import is_class_file, read_label_file
from geojax.data.tables.names import NameIndex
from geojax.mesh.io.archives import list_archive
from geojax.mesh.loading import Shape, errors_name_shape, is_path

Data = PathLike | Collection | Sequence[Shape]
Shapes = Shape | Sequence[Shape]
Labels = PathLike | Sequence[Any] | None


class CollectionOptions(TypedDict, total=False):
    """The keywords that say how a collection is read. `open_collection` describes each one."""

    name_column: str | None
    label_column: str | None
    subject: str | None
    exclude: Patterns


@dataclass(frozen=True)
class CollectionReader:
    """The labels of a collection, and the options with which it is read.

    Attributes:
        labels: A label file, a list of labels, or None to take them from the class folders.
        columns: The headings that were chosen in the label file.
        exclude: Patterns of the files and folders to leave out.
    """

    labels: Labels = None
    columns: Columns = Columns()
    exclude: Patterns = None

    @classmethod
    def of(
        cls, caller: str, labels: Any, options: CollectionOptions, without: Sequence[str] = ()
    ) -> Self:
        """Check the keyword `options` that a public function was given, and return their reader.

        Args:
            caller: The function's name, for the error message.
            labels: Its `labels` argument, which for `analyse` may be a whole table.
            options: Its remaining keyword arguments.
            without: The `CollectionOptions` that this function does not take.

        Raises:
            TypeError: One of the keywords is unknown, or is among those in `without`.
        """
        for name in options:
            if name in without or name not in CollectionOptions.__annotations__:
                raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")
        headings = options.get("name_column"), options.get("label_column"), options.get("subject")
        return cls(labels, Columns(*headings), options.get("exclude"))

    def check_columns(self) -> None:
        """Raise a `UsageError` if columns were chosen although there is no label file."""
        if (self.columns.name or self.columns.label) and not is_path(self.labels):
            raise UsageError("--name-column and --label-column need a label file: pass --labels")
        if self.columns.subject and not is_path(self.labels):
            raise UsageError("--subject needs a label file: pass --labels")

    def open(self, data: Data) -> Collection:
        """List the shapes of `data` with their labels, as `open_collection` does."""
        self.check_columns()
        labels, is_open = self.labels, isinstance(data, Collection)
        if self.exclude and (is_open or (labels is not None and not is_path(data))):
            raise UsageError("--exclude is for folders")
        if is_open and labels is not None:
            raise DataError("a Collection carries its own labels")
        if is_path(data):
            if not (labels is None or is_path(labels)):
                raise DataError(
                    "the labels of a folder come from its class folders or a label file"
                )
            label_file = None if labels is None else Path(labels)
            return _open_folder(Exclusions.of(Path(data), self.exclude), label_file, self.columns)
        if labels is None:
            return gather(data, self.exclude)
        shapes = list(cast(Sequence[Shape], data))
        if isinstance(labels, str | os.PathLike | Mapping) or len(labels) != len(shapes):
            raise DataError("a list of shapes needs a list of as many labels, in the same order")
        return Collection(tuple(map(Member, shapes, map(label_text, labels))))


def open_collection(
    data: Data, labels: Labels = None, **options: Unpack[CollectionOptions]
) -> Collection:
    """List the shapes of a collection with their labels, without reading any shape.

    Args:
        data: A folder, a ZIP archive or a list of shapes. Without `labels`, the first level of
            subfolders names the classes.
        labels: For a folder, a label file that selects and labels its shapes: a CSV file, a
            workbook or a `.cla` file. For a list of shapes, a list of labels in the same order.
        **options: The keywords below. The functions that take a collection take them too.

    Keyword Args:
        name_column (str): The heading of the label file's column that names the files. By default
            this column is detected.
        label_column (str): The heading of the column that holds the labels. It is needed only if
            the heading is not a usual one, such as `label`, `class` or `category`.
        subject (str): The heading of the column that says which subject each scan is of. The scans
            of one subject are never split between training and testing.
        exclude (str | list[str]): Patterns of the files and folders to leave out, written as in a
            `.gitignore` file.

    Returns:
        The collection, which every function takes in place of a folder.

    Example:
        >>> import geojax
        >>> collection = geojax.open_collection(geojax.write_creatures("shapes", poses=2))
        >>> len(collection.members), collection.members[0].label
        (12, 'bird')
    """
    return CollectionReader.of("open_collection", labels, options).open(data)


def label_files(
    root: Path, shapes: Sequence[Path], label_file: Path | None, columns: Columns
) -> Collection:
    """Return the files `shapes` under `root` as a collection with labels.

    The labels come from the `label_file`, or from the class folders if that is None.
    """
    if label_file is None:
        found = Collection(tuple(members_by_folder(root, shapes)))
    else:
        found = _label_from_file(root, shapes, label_file, columns)
    return found.with_notes(*case_variant_notes(found.classes, "classes"))


def gather(shapes: Shapes, exclude: Patterns = None) -> Collection:
    """Return one shape, or a list of them, as a collection without labels.

    Each folder or archive is replaced by the shapes in it, less those that match `exclude`.
    """
    if isinstance(shapes, Collection):
        return shapes
    members, notes, failures = list[Member](), list[str](), list[Failure]()
    for shape in shapes if _is_list_of_shapes(shapes) else [shapes]:
        if is_path(shape) and holds_files(Path(shape)):
            listing = list_shapes(Path(shape), Exclusions.of(Path(shape), exclude))
            members += map(Member, listing.shapes)
            notes += listing.notes
            failures += listing.failures
            failures += [] if listing.shapes else [Failure(str(shape), "holds no shape files")]
        else:
            members.append(Member(shape))
    return Collection(tuple(members), notes=tuple(notes), failures=tuple(failures))


def _is_list_of_shapes(shapes: Any) -> bool:
    """Return whether `shapes` is a sequence of shapes, and not a single shape.

    A single shape can be a sequence too: an array of points, or a pair of vertices and faces.
    """
    if is_path(shapes) or hasattr(shapes, "vertices") or not isinstance(shapes, Iterable):
        return False
    if isinstance(shapes, list | tuple) and len(shapes) == 2:
        return not (shapes[1] is None or _is_table_of(shapes[1], Integral))
    return not _is_table_of(shapes, Real)


def _is_table_of(table: Any, kind: type) -> bool:
    """Return whether `table` is a nested sequence whose first cell is of the type `kind`."""
    try:
        return isinstance(table[0][0], kind)
    except (TypeError, LookupError):
        return False


def label_text(label: Any) -> str | None:
    """Return a label as text, or None if it is a missing value such as None or NaN."""
    if np.ndim(label):
        raise DataError(f"a label must be one name or number, not {label!r}")
    return None if label is None or str(label) == "<NA>" or label != label else str(label)


def _open_folder(exclusions: Exclusions, label_file: Path | None, columns: Columns) -> Collection:
    """List and label the shapes under `exclusions.root`, leaving out the excluded ones."""
    if not holds_files(root := exclusions.root):
        raise DataError(f"{root}: {'is not a folder' if root.exists() else 'no such folder'}")
    # With a label file, excluded files are listed too, so that their rows are not reported as
    # labels without a file.
    listing = list_shapes(root, None if label_file else exclusions)
    if root in listing.shapes:
        with errors_name_shape(root):
            list_archive(root)  # raises the error that says why the archive cannot be read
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


def _label_from_file(
    root: Path, shapes: Sequence[Path], label_file: Path, columns: Columns
) -> Collection:
    """Return those of the `shapes` that the `label_file` labels, with notes on the rest.

    If the file gives no split, the split is taken from the `train` and `test` folders.
    """
    index = NameIndex(root, shapes)
    listed = read_label_file(label_file, index.strength, columns)
    matched, failures = match_rows([row for row in listed.members if row.label is not None], index)
    notes = listed.notes
    if not matched:
        first = "".join(f" ({failure})" for failure in failures[:1])
        raise DataError(f"{label_file}: labels no shape in {root}{first}")
    # A `.cla` file's order is kept, because distance matrices follow it. A table is sorted by path.
    order = list(matched) if is_class_file(label_file) else sorted(matched)
    members = [matched[path] for path in order]
    if not any(member.split for member in members):
        splits = dict(zip(shapes, splits_by_folder(root, shapes), strict=True))
        members = [replace(m, split=splits[m.shape]) for m in members]
    if unnamed := [shape.relative_to(root) for shape in shapes if shape not in matched]:
        notes += (f"left out what has no label: {abbreviate(unnamed)}",)
    return Collection(tuple(members), listed.parents, notes, tuple(failures))


def match_rows(rows: list[Member], index: NameIndex) -> tuple[dict[Path, Member], list[Failure]]:
    """Match the `rows` of a label file to the files of an `index`.

    Returns:
        The row of each matched file, and a failure for each row that names no file or several, and
        for each file whose rows disagree.
    """
    by_file: dict[Path, set[Member]] = defaultdict(set)
    failures = []
    for row in rows:
        match index.find(row.shape):
            case [path]:
                by_file[path].add(replace(row, shape=path))
            case []:
                failures.append(Failure(row.shape, "has a label but no file"))
            case paths:
                failures.append(
                    Failure(row.shape, f"is ambiguous: it could be {abbreviate(paths)}")
                )
    failures += [
        Failure(str(path), "is listed twice, with different labels, splits or groups")
        for path, members in by_file.items()
        if len(members) > 1
    ]
    return {path: members.pop() for path, members in by_file.items() if len(members) == 1}, failures


def case_variant_notes(distinct: Sequence[str], what: str) -> list[str]:
    """Return a note for each set of the `distinct` names that differ only in letter case.

    `what` is the plural noun that the note calls them, such as "classes".
    """
    spellings = defaultdict(list)
    for name in distinct:
        spellings[name.casefold()].append(repr(name))
    return [
        f"{' and '.join(names)} are separate {what}, though only their case differs"
        for names in spellings.values()
        if len(names) > 1
    ]
