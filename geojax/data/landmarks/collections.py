"""Opening a folder of landmark files as a collection, joined to a table of measurements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from geojax._base.errors import DataError
from geojax._base.files import real_path
from geojax.data.collection import CollectionReader, Data
from geojax.data.exclusions import Exclusions
from geojax.data.face_label_files import stem_of
from geojax.data.folders import members_by_folder
from geojax.data.landmarks.files import ENDINGS, ending_of, landmark_stem, read_specimens
from geojax.data.landmarks.records import Landmarks
from geojax.data.listing import holds_files, list_shapes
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
    """An index that finds a specimen by the name of its scan or its landmark file too."""

    def find(self, name: str) -> list[Path]:
        """Return the specimens that have this `name`, with or without its ending."""
        return super().find(name) or super().find(_without_ending(name))

    def strength(self, name: str) -> int:
        """Return how directly a `name` tells a specimen, as `NameIndex.strength` does."""
        return super().strength(name) or super().strength(_without_ending(name))


def _without_ending(name: str) -> str:
    """Return a `name` without the ending of a landmark file or of a shape's file."""
    path = Path(PurePosixPath(name.replace("\\", "/")))
    if not (ending_of(path) or is_shape_file(path)):
        return name
    return path.with_name((landmark_stem if ending_of(path) else stem_of)(path) or "_").as_posix()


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
    """Return one landmark file of each name among the `files` under `root`, but not the `table`.

    CSV files hold all sorts of things, so they count only if there is no other kind.
    """
    own = real_path(table) if is_path(table) else None
    files = [f for f in files if ending_of(f) and f.name[0] != "." and real_path(f) != own]
    files = [file for file in files if "__MACOSX" not in file.relative_to(root).parts]
    files = [file for file in files if ending_of(file) != ".csv"] or files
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
        sets = [own if isinstance(own, Landmarks) else read_specimens(Path(own))[0] for own in data]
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
    ordered = [sets[row].ordered_as(sets[kept[0]]) for row in kept]
    return LandmarkCollection(Measurements(collection, columns), ordered)


def _why_unusable(landmarks: Landmarks, usual: int) -> str:
    """Return why a specimen's `landmarks` cannot be superimposed on the `usual` number, if so."""
    if len(landmarks.labels) != usual:
        return f"has {len(landmarks.labels):,} landmarks, and most specimens have {usual:,}"
    if landmarks.is_missing.any():
        return f"lacks the landmark {landmarks.labels[int(landmarks.is_missing.argmax())]}"
    return "" if np.ptp(landmarks.points, axis=0).any() else "has all its landmarks at one point"


def _open_files(path: Path, reader: CollectionReader) -> tuple[Measurements, list[Landmarks]]:
    """Read every specimen in a folder or a file at `path`, and join them to their table."""
    reader.check_columns()
    root = path if holds_files(path) else path.parent
    files = (
        _landmark_files(root, list_shapes(root).others, reader.labels) if root == path else [path]
    )
    # Each specimen's name and landmarks, by the path under which a table may name it.
    specimens, failures = dict[Path, tuple[str, Landmarks]](), list[Failure]()
    excluded, all_paths = Exclusions.of(root, reader.exclude), list[Path]()
    for file in files:
        try:
            found = read_specimens(file)
        except DataError as error:
            failures += [Failure(str(file), str(error).removeprefix(f"{file}: "))] * (
                file not in excluded
            )
            continue
        for number, own in enumerate(found, 1):
            stem = (own.name or str(number)) if len(found) > 1 else landmark_stem(file)
            key = file.parent / (PurePosixPath(stem.replace("\\", "/")).name + _STAND_IN)
            if key in specimens:
                raise DataError(f"{file}: there are two specimens called {stem!r}")
            all_paths.append(key)
            if file not in excluded and key.with_suffix("") not in excluded:
                specimens[key] = f"{file}: {stem}" if len(found) > 1 else str(file), own
    if not specimens:
        raise DataError(str(next(iter(failures), f"{path}: holds no landmark files")))
    collection = Collection(
        tuple(members_by_folder(root, list(specimens))), failures=tuple(failures)
    )
    names = [name for name, _ in specimens.values()]
    named = (replace(m, shape=name) for m, name in zip(collection.members, names, strict=True))
    collection, columns = replace(collection, members=tuple(named)), class_columns(collection)
    if reader.labels is not None:
        index = _StemIndex(root, all_paths)
        collection, columns = join_table(collection, list(specimens), index, path, reader)
    return Measurements(collection, columns), [own for _, own in specimens.values()]
