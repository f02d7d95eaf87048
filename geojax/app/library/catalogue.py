"""The list of a library's shapes, each under a stable id, with or without an index."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from geojax._base.errors import GeojaxError, UsageError
from geojax.mesh.io.formats import format_of
from geojax.mesh.io.reading import content_of
from geojax.retrieval.aspects import Aspect
from geojax.retrieval.gallery import SearchOptions
from geojax.retrieval.index import Index
from geojax.retrieval.queries import Query


class NotFoundError(GeojaxError):
    """The library has no such shape, group or batch."""


class CatalogueEntry(NamedTuple):
    """A file of the library, or one part of a file.

    Attributes:
        id: Its identifier in URLs, which stays the same as long as its name does.
        name: The file's path, relative to the library's folder.
        part: The part's name, or None for the whole file.
        row: Its row in the index, or None before there is an index.
        content: The digest of the file as it was indexed, or empty before there is an index.
    """

    id: str
    name: str
    part: str | None = None
    row: int | None = None
    content: str = ""

    @property
    def format(self) -> str:
        """The file's extension, in lower case."""
        return format_of(self.name)


def shape_id(name: str, part: str | None = None) -> str:
    """Return an id for a file's `name` and `part` that is safe in a URL, whatever they hold."""
    text = name if part is None else f"{name}\0{part}"
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The `entries` of the files under `root`, by their ids, and their `index` if there is one."""

    root: Path
    entries: dict[str, CatalogueEntry]
    index: Index | None = None

    @classmethod
    def of_files(cls, root: Path, paths: Iterable[Path]) -> Self:
        """Return the catalogue of the files at these `paths` under `root`, without an index."""
        names = (path.relative_to(root).as_posix() for path in paths)
        return cls._sorted(root, (CatalogueEntry(shape_id(name), name) for name in names), None)

    @classmethod
    def of_index(cls, index: Index, root: Path | None = None) -> Self:
        """Return the catalogue of an `index`. Names start at `root`, by default the index's own."""
        gallery = index.gallery
        if gallery.root is None:
            raise UsageError("the index is of shapes in memory, so it has no files to show")
        root = root or gallery.root
        prefix = "".join(f"{step}/" for step in Path(os.path.relpath(gallery.root, root)).parts)
        named = ((prefix + name, gallery.parts.get(row)) for row, name in enumerate(gallery.names))
        entries = (
            CatalogueEntry(shape_id(name, part), name, part, row, content_of(index.digests[row]))
            for row, (name, part) in enumerate(named)
        )
        return cls._sorted(root, entries, index)

    @classmethod
    def _sorted(cls, root: Path, entries: Iterable[CatalogueEntry], index: Index | None) -> Self:
        """Return a catalogue of those `entries` that lie inside `root`, in natural order."""
        inside = (e for e in entries if not re.match(r"/|[A-Za-z]:/|(.*/)?\.\./", e.name))
        return cls(root, {entry.id: entry for entry in sorted(inside, key=_natural_order)}, index)

    def without(self, names: Iterable[str]) -> Self:
        """Return a copy without the files of these `names`, and without their parts."""
        gone = set(names)
        kept = {key: entry for key, entry in self.entries.items() if entry.name not in gone}
        return type(self)(self.root, kept, self.index)

    def __getitem__(self, key: str) -> CatalogueEntry:
        if key not in self.entries:
            raise NotFoundError("the library has no such shape: it may have been moved or renamed")
        return self.entries[key]

    @cached_property
    def files(self) -> list[CatalogueEntry]:
        """The entries of whole files, in the natural order of their names."""
        return [entry for entry in self.entries.values() if entry.part is None]

    @cached_property
    def formats(self) -> list[str]:
        """The file extensions that occur, sorted."""
        return sorted({entry.format for entry in self.files})

    def path(self, entry: CatalogueEntry) -> Path:
        """Return the full path of an `entry`'s file."""
        return self.root / entry.name

    def fingerprint(self, entry: CatalogueEntry) -> np.ndarray | None:
        """Return the fingerprint of an `entry`'s shape, or None if the index keeps none."""
        every = self.index.gallery.ranker.gallery.fingerprints if self.index else None
        return None if every is None or entry.row is None else every[entry.row]

    def parts_of(self, entry: CatalogueEntry) -> list[CatalogueEntry]:
        """Return the entries of all the indexed parts of an `entry`'s file."""
        if self.index is None or entry.row is None:
            return []
        return [self.by_row[row] for row in self.index.gallery.rows_of_file(entry.row)[1:]]

    @cached_property
    def by_row(self) -> dict[int | None, CatalogueEntry]:
        """The entries, by their rows in the index."""
        return {entry.row: entry for entry in self.entries.values()}

    def neighbours(
        self, entry: CatalogueEntry, count: int, size_within: float | None, by: Aspect | None = None
    ) -> list[tuple[CatalogueEntry, float]]:
        """Return the `count` shapes nearest to an indexed `entry`, each with its distance.

        The query is the entry's stored vector, so no file is read. `size_within` limits the factor
        by which sizes may differ, and `by` chooses one aspect to rank by.
        """
        if self.index is None or entry.row is None:
            return []
        gallery, rows = self.index.gallery.by(by), [entry.row]
        query = Query(0, self.path(entry), gallery.ranker.gallery.select(rows), gallery.radii[rows])
        # The index still holds the files that were moved aside, so ask for that many more.
        hidden = min(len(gallery.names) - len(self.entries), count)
        found = gallery.nearest(query, SearchOptions(count + hidden, size_within, False))
        return [(self.by_row[r], d) for r, d in found.items() if r in self.by_row][:count]


def _natural_order(entry: CatalogueEntry) -> str:
    """Return a sort key for an entry's name that ignores case, and puts 9 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), entry.name.casefold())
