"""Opening a collection whose shapes have a label for each face."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from geojax._base.errors import DataError, abbreviate
from geojax.data.collection import CollectionReader, Data
from geojax.data.face_label_files import files_near, is_label_file, match_label_files
from geojax.data.listing import list_shapes
from geojax.data.records import Collection, Failure, Member, log_failures
from geojax.mesh.io.formats import format_of
from geojax.mesh.loading import is_path

# The class of every shape if the collection has no classes by which to stratify a split.
_ONE_CLASS = "shapes"


def open_segmented(reader: CollectionReader, data: Data) -> Collection:
    """List the shapes of `data` that have labels for their faces, without reading any.

    Each member gets its `face_labels`. Its `label` serves only to stratify random splits.

    Raises:
        DataError: No shape has labels.
    """
    if reader.labels is None or is_path(reader.labels):
        collection = _with_label_files(reader.open(data), data)
    else:
        given = cast(Sequence[Any], reader.labels)
        collection = replace(reader, labels=[None] * len(given)).open(data)
        sources = (Path(labels) if is_path(labels) else labels for labels in given)
        both = zip(collection.members, sources, strict=True)
        collection = replace(collection, members=tuple(replace(m, face_labels=s) for m, s in both))

    names, kept = collection.names, [m for m in collection.members if m.face_labels is not None]
    if not kept:
        raise DataError(
            str(collection.failures[0])
            if collection.failures
            else "no shape has labels for its faces: put NAME.seg, with a whole number for each "
            "face, beside each mesh"
        )
    if bare := [n for n, m in zip(names, collection.members, strict=True) if m.face_labels is None]:
        note = f"left out what has no labels for its faces: {abbreviate(bare)}"
        collection = collection.with_notes(note)
    return replace(collection, members=_stratifiable(kept))


def _with_label_files(collection: Collection, data: Data) -> Collection:
    """Give each member of a `collection` its label file. A PLY file without one is its own."""
    paths = [Path(member.shape) for member in collection.members if is_path(member.shape)]
    listed = filter(is_label_file, list_shapes(Path(data)).others) if is_path(data) else ()
    files = {file.absolute(): file for file in (*files_near(paths), *listed)}
    matches, members, failures = match_label_files(paths, files.values()), [], []
    for member in collection.members:
        found = matches.get(Path(member.shape)) if is_path(member.shape) else None
        if member.face_labels is not None:
            members.append(member)
        elif found is None:
            is_ply = is_path(member.shape) and format_of(Path(member.shape)) == "ply"
            members.append(replace(member, face_labels=Path(member.shape) if is_ply else None))
        elif len(found) == 1:
            members.append(replace(member, face_labels=found[0]))
        else:
            cause = f"could have the labels of {abbreviate(found)}"
            cause = cause if found else "shares its name and its label file with another shape"
            failures.append(Failure(str(member.shape), f"{cause}: put its own beside it"))
    log_failures(failures if members else ())
    return replace(collection, members=tuple(members), failures=(*collection.failures, *failures))


def _stratifiable(members: Sequence[Member]) -> tuple[Member, ...]:
    """Return the `members`, all put in one class unless every class can be split in two."""
    counts = Counter(member.label for member in members)
    tested = {member.label for member in members if member.split == "test"}
    trained = {member.label for member in members if member.split == "train"}
    if None not in counts and min(counts.values()) > 1 and tested <= trained:
        return tuple(members)
    return tuple(replace(member, label=_ONE_CLASS) for member in members)
