"""Precomputed features that stand in for a descriptor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from geojax._base.errors import DataError, abbreviate
from geojax._base.files import common_folder
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection, Failure, log_failures
from geojax.data.tables.descriptor_files import DescriptorFile
from geojax.data.tables.names import NameIndex
from geojax.mesh.io.archives import status_of
from geojax.mesh.io.reading import content_of
from geojax.mesh.loading import is_path

RAW_NOTE = (
    "these are a method's raw descriptors, which score far below the method itself: "
    "`describe --scored` writes what `evaluate` ranks by"
)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Precomputed features whose rows have been matched to shapes. A row is found by the shape's
    content.

    Attributes:
        rows: A row for each shape.
        digests: Each shape's content.
        names: Its file's name, if it has one.
        source: Where the rows came from, if that may name further shapes. It is not stored.
    """

    rows: Float[np.ndarray, "_shapes _features"]
    digests: np.ndarray
    names: np.ndarray
    source: DescriptorFile | None = None

    def look_up(self, found: Descriptors[CachedArrays]) -> Descriptors[np.ndarray]:
        """Return the row of each shape that was `found`. A shape without a row is a failure."""
        contents = list(map(content_of, self.digests.tolist()))
        by_content = {content: row for row, content in enumerate(contents)}
        by_name = {
            key: row for row, key in enumerate(zip(contents, self.names.tolist(), strict=True))
        }
        keys = (
            (content_of(d), Path(p).name) for d, p in zip(found.digests, found.paths, strict=True)
        )
        rows = np.array([by_name.get(key, by_content.get(key[0], -1)) for key in keys], int)
        cause = "has no row in the features: pass some that have one as the method"
        failures = tuple(Failure(found.paths[shape], cause) for shape in np.flatnonzero(rows < 0))
        log_failures(failures)
        kept = found.select(np.flatnonzero(rows >= 0).tolist())
        return replace(
            kept.with_descriptors(self.rows[rows[rows >= 0]]), failures=found.failures + failures
        )


def match_features(file: DescriptorFile, collection: Collection) -> tuple[FeatureTable, Collection]:
    """Match each row of a `file` of features to a shape: by digest, by name, or else by position.

    Returns:
        The table, and the `collection` knowing the digests of the files that were read for it.
    """
    notes = (*file.notes, RAW_NOTE) if file.kind == "raw" else file.notes
    collection = collection.with_notes(*(note for note in notes if note not in collection.notes))
    if file.digests is not None and file.paths is not None:
        names = np.array([Path(path).name for path in file.paths.tolist()])
        return FeatureTable(file.rows, file.digests, names), collection
    shapes = (
        _shapes_by_position(len(file.rows), collection)
        if file.paths is None
        else _shapes_by_name(file.paths.tolist(), collection)
    )
    digests = [None if shape is None else digest_if_readable(shape) for shape in shapes]
    kept = [row for row, digest in enumerate(digests) if digest]
    if not kept:
        raise DataError("no row of the features is of one of these shapes")
    names = np.array([Path(shapes[row]).name if is_path(shapes[row]) else "" for row in kept])
    known = {str(shapes[row]): str(digests[row]) for row in kept if is_path(shapes[row])}
    source = None if file.paths is None else file
    table = FeatureTable(file.rows[kept], np.array([digests[row] for row in kept]), names, source)
    return table, collection.knowing(known)


def _shapes_by_position(count: int, collection: Collection) -> list:
    """Return the collection's shapes in order, for `count` rows that have no names.

    It refuses if the counts differ, or if the label file and the folder disagree on the order.
    """
    members = collection.members
    if count != len(members):
        raise DataError(f"the features have {count:,} rows, and there are {len(members):,} shapes")
    if [m.line for m in members] != sorted(m.line for m in members):
        raise DataError(
            "the label file lists the shapes in another order than their names have, so the "
            "order of the rows is in doubt: give the features by name, as a mapping or a CSV"
        )
    return [member.shape for member in members]


def _shapes_by_name(names: Sequence[str], collection: Collection) -> list:
    """Return the shape that each row name refers to, or None where there is no such shape.

    A name is looked for in the `collection`, and then on disk, since it may be that of a query.
    """
    files = {Path(m.shape).absolute(): m.shape for m in collection.members if is_path(m.shape)}
    index = NameIndex(common_folder(files), list(files)) if files else None
    in_memory = dict(zip(collection.names, (m.shape for m in collection.members), strict=True))
    shapes = []
    for name in names:
        exact = Path(name).absolute()
        found = [exact] if exact in files or status_of(exact) else index.find(name) if index else []
        if len(found) > 1:
            raise DataError(
                f"the features' name {name!r} is ambiguous: it could be {abbreviate(found)}"
            )
        shapes.append(files.get(found[0], found[0]) if found else in_memory.get(name))
    paths = [str(shape) for shape in shapes if is_path(shape)]
    if len(set(paths)) < len(paths):
        twice = next(path for row, path in enumerate(paths) if path in paths[:row])
        raise DataError(f"the features have two rows for {twice}")
    return shapes
