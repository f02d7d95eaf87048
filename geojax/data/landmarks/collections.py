"""Opening a folder of landmark files as a collection, joined to a table of measurements."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import DataError, abbreviate
from geojax._base.files import real_path
from geojax.data.collection import CollectionReader, Data
from geojax.data.exclusions import Exclusions
from geojax.data.face_label_files import stem_of
from geojax.data.folders import members_by_folder
from geojax.data.landmarks.files import (
    ENDINGS,
    ending_of,
    landmark_stem,
    read_landmarks,
    read_specimens,
)
from geojax.data.landmarks.pairing import in_order_of
from geojax.data.landmarks.records import Landmarks
from geojax.data.landmarks.tables import OtherTableError
from geojax.data.listing import excluded_notes, holds_files, list_shapes
from geojax.data.measurements import Measurements, class_columns, join_by_position, join_table
from geojax.data.records import Collection, Failure, Member
from geojax.data.tables.names import NameIndex
from geojax.mesh.io.formats import is_shape_file
from geojax.mesh.loading import is_path

# What ends the path under which a specimen is looked up in a table, in place of its file's ending.
_STAND_IN = ".landmarks"
# The fewest landmarks that have a shape.
_MIN_LANDMARKS = 3


class LandmarkCollection(NamedTuple):
    """Specimens that all have the same landmarks.

    Attributes:
        measurements: The specimens by name, with their table. What was left out is among the
            collection's failures.
        landmarks: Those of each specimen, in one order, and with none missing.
    """

    measurements: Measurements
    landmarks: list[Landmarks]


class _StemIndex(NameIndex):
    """An index that finds a specimen by its ID, or by the name of its scan or its landmark file."""

    def find(self, name: str) -> list[Path]:
        """Return the specimens that have this `name`, with or without its ending."""
        return next(filter(None, map(super().find, _spellings(name))), [])

    def strength(self, name: str) -> int:
        """Return how directly a `name` tells a specimen, as `NameIndex.strength` does."""
        return max(map(super().strength, _spellings(name)))


def _spellings(name: str) -> list[str]:
    """Return a `name` as it is, without the ending of a file, and as `_stem_of_id` gives it."""
    path = PurePosixPath(name.replace("\\", "/"))
    return [name, str(path.parent / _stem_of_id(path.name)), _stem_of_id(name)]


def _stem_of_id(name: str) -> str:
    """Return the stem of a file's `name`. In any other name, such as 1904/3, replace slashes."""
    path = Path(PurePosixPath(name.replace("\\", "/")).name)
    if ending_of(path) or is_shape_file(path):
        return (landmark_stem if ending_of(path) else stem_of)(path)
    return re.sub(r"[/\\]", "_", name)


def holds_only_landmarks(data: Data, table: Any) -> bool:
    """Return whether `data` is landmarks and no shapes. The `table` may be among its files."""
    if not is_path(data):
        return isinstance(data, Sequence) and bool(data) and all(map(_is_landmarks, data))
    if not holds_files(root := Path(data)):
        return ending_of(root) is not None
    listing = list_shapes(root)
    return not listing.shapes and bool(_landmark_files(root, listing.others, table))


def _is_landmarks(item: Any) -> bool:
    """Return whether an `item` of a list is the landmarks of a specimen, or a file of them."""
    return isinstance(item, Landmarks) or (is_path(item) and ending_of(Path(item)) is not None)


def _landmark_files(root: Path, files: Sequence[Path], table: Any) -> list[Path]:
    """Return one landmark file of each name among the `files` under `root`, but not the `table`."""
    own = real_path(table) if is_path(table) else None
    files = [f for f in files if ending_of(f) and f.name[0] != "." and real_path(f) != own]
    files = [file for file in files if "__MACOSX" not in file.relative_to(root).parts]
    ranked = sorted(files, key=lambda file: -ENDINGS.index(str(ending_of(file))))
    return sorted(
        {file.with_name(landmark_stem(file) + _STAND_IN): file for file in ranked}.values()
    )


def open_landmarks(data: Data, reader: CollectionReader) -> LandmarkCollection:
    """Read the landmarks in `data`, and join them to the table in `reader.labels`.

    `data` is a folder of landmark files, a TPS file of many specimens, or a list of `Landmarks` or
    of their files.
    """
    if is_path(data):
        (collection, columns), sets = _open_files(Path(data), reader)
    elif isinstance(data, Sequence) and all(map(_is_landmarks, data)):
        collection = Collection(tuple(map(Member, data)))
        columns = {} if reader.labels is None else join_by_position(collection, reader.labels)[1]
        sets = [own if isinstance(own, Landmarks) else read_landmarks(own) for own in data]
    else:
        raise DataError("the method landmarks needs a folder or a list of landmark files")
    usual = Counter(len(own.labels) for own in sets).most_common(1)[0][0]
    if usual < _MIN_LANDMARKS:
        raise DataError(f"a shape needs {_MIN_LANDMARKS} landmarks or more, and these have {usual}")
    names, causes = collection.names, [_why_unusable(own, usual) for own in sets]
    failures = [Failure(name, cause) for name, cause in zip(names, causes, strict=True) if cause]
    kept = [row for row, cause in enumerate(causes) if not cause]
    members = tuple(replace(collection.members[row], shape=names[row]) for row in kept)
    collection = replace(collection, members=members, failures=(*collection.failures, *failures))
    columns = {heading: [cells[row] for row in kept] for heading, cells in columns.items()}
    ordered, notes = _in_one_order([sets[row] for row in kept], [names[row] for row in kept])
    return LandmarkCollection(Measurements(collection.with_notes(*notes), columns), ordered)


def _in_one_order(sets: list[Landmarks], names: list[str]) -> tuple[list[Landmarks], list[str]]:
    """Put the landmarks of the specimens with these `names` in the commonest order, with notes."""
    counts, decided = Counter(own.labels for own in sets), defaultdict(list)
    if not sets:
        return [], []
    reference, ordered = max(sets, key=lambda own: counts[own.labels]), []
    for name, given in zip(names, sets, strict=True):
        own, decision = in_order_of(reference, given)
        ordered.append(replace(own, labels=reference.labels))
        decided[decision].append(name)
    return ordered, [f"{text}: {abbreviate(own)}" for text, own in decided.items() if text]


def _why_unusable(landmarks: Landmarks, usual: int) -> str:
    """Return why a specimen's `landmarks` cannot be superimposed on the `usual` number, if so."""
    if len(landmarks.labels) != usual:
        return f"has {len(landmarks.labels):,} landmarks, and most specimens have {usual:,}"
    if landmarks.is_missing.any():
        return f"lacks the landmark {landmarks.labels[int(landmarks.is_missing.argmax())]}"
    return "" if np.ptp(landmarks.points, axis=0).any() else "has all its landmarks at one point"


class _Specimen(NamedTuple):
    """A specimen's `name` in results, the `file` that holds it, and its `landmarks`."""

    name: str
    file: Path
    landmarks: Landmarks


def _open_files(path: Path, reader: CollectionReader) -> tuple[Measurements, list[Landmarks]]:
    """Read every specimen in a folder or a file at `path`, and join them to their table."""
    reader.check_columns()
    root, files = path.parent, [path]
    if holds_files(path):
        root, files = path, _landmark_files(path, list_shapes(path).others, reader.labels)
    every, unread, tables = _read_files(files)
    excluded = Exclusions.of(root, reader.exclude)
    left_out = [
        key for key, own in every.items() if own.file in excluded or key.with_suffix("") in excluded
    ]
    specimens = {key: own for key, own in every.items() if key not in left_out}
    failures = tuple(failure for failure in unread if Path(failure.path) not in excluded)
    if not specimens:
        raise DataError(str(next(iter(failures), f"{path}: holds no shapes or landmarks")))
    notes = excluded_notes(excluded, [key.with_suffix("") for key in left_out])
    notes += (f"passed over tables that hold no landmarks: {abbreviate(tables)}",) * bool(tables)
    members = zip(members_by_folder(root, list(specimens)), specimens.values(), strict=True)
    named = tuple(replace(member, shape=own.name) for member, own in members)
    collection = Collection(named, notes=notes, failures=failures)
    measurements = Measurements(collection, class_columns(collection))
    if reader.labels is not None:
        index = _StemIndex(root, list(every))
        measurements = join_table(collection, list(specimens), index, path, reader)
    return measurements, [own.landmarks for own in specimens.values()]


def _read_files(files: list[Path]) -> tuple[dict[Path, _Specimen], list[Failure], list[Path]]:
    """Read the specimens in some `files`.

    Returns:
        Each specimen by the path under which a table may name it, the files that cannot be read,
        and the CSV files that are other tables.
    """
    specimens, failures, tables = dict[Path, _Specimen](), list[Failure](), list[Path]()
    for file in files:
        try:
            found = read_specimens(file)
        except OtherTableError:
            tables.append(file)
            continue
        except DataError as error:
            failures.append(Failure(str(file), str(error).removeprefix(f"{file}: ")))
            continue
        for number, own in enumerate(found, 1):
            stem = _stem_of_id(own.name or str(number)) if found[1:] else landmark_stem(file)
            if (key := file.parent / (stem + _STAND_IN)) in specimens:
                raise DataError(f"{file}: there are two specimens called {stem!r}")
            specimens[key] = _Specimen(f"{file}: {stem}" if found[1:] else str(file), file, own)
    return specimens, failures, tables
