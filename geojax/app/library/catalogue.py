"""The shapes of a library under stable ids, with or without an index."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from geojax._base.errors import GeojaxError, UsageError
from geojax.mesh.io.formats import format_of
from geojax.mesh.io.reading import content_of
from geojax.methods.models.gallery import SearchOptions
from geojax.methods.models.queries import Query
from geojax.retrieval.index import Index


class NotFoundError(GeojaxError):
    """The library has no such shape, group or batch."""


class Entry(NamedTuple):
    """A file, or a part of one.

    Attributes:
        id: What stands for it in addresses. It lasts as long as the name does.
        name: The file's path in the library's folder.
        part: The part's name, or None for the whole.
        row: Its place in the index, or None before there is one.
        content: The digest of what was indexed, or nothing before that.
    """

    id: str
    name: str
    part: str | None = None
    row: int | None = None
    content: str = ""

    @property
    def folder(self) -> str:
        """The `name` up to its last slash."""
        return self.name.rpartition("/")[0]

    @property
    def format(self) -> str:
        """The file's extension, in lower case."""
        return format_of(PurePosixPath(self.name))


def shape_id(name: str, part: str | None = None) -> str:
    """An id that is safe in an address, whatever the `name` and the `part` hold."""
    text = name if part is None else f"{name}\0{part}"
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The `entries` of the files under `root`, by their ids, and their `index` if there is one."""

    root: Path
    entries: dict[str, Entry]
    index: Index | None = None

    @classmethod
    def of_files(cls, root: Path, paths: Iterable[Path]) -> Self:
        """For the files at these `paths` under `root`, before they are indexed."""
        names = (path.relative_to(root).as_posix() for path in paths)
        return cls._of(root, (Entry(shape_id(name), name) for name in names), None)

    @classmethod
    def of_index(cls, index: Index, root: Path | None = None) -> Self:
        """For an `index`. Names are under `root`, which is by default the index's own."""
        gallery = index.gallery
        if gallery.root is None:
            raise UsageError("the index is of shapes in memory, so it has no files to show")
        root = root or gallery.root
        above = "".join(f"{step}/" for step in Path(os.path.relpath(gallery.root, root)).parts)
        named = ((above + name, gallery.parts.get(row)) for row, name in enumerate(gallery.names))
        entries = (
            Entry(shape_id(name, part), name, part, row, content_of(index.digests[row]))
            for row, (name, part) in enumerate(named)
        )
        return cls._of(root, entries, index)

    @classmethod
    def _of(cls, root: Path, entries: Iterable[Entry], index: Index | None) -> Self:
        inside = (e for e in entries if not re.match(r"/|[A-Za-z]:/|(.*/)?\.\./", e.name))
        return cls(root, {entry.id: entry for entry in sorted(inside, key=_by_name)}, index)

    def without(self, names: Iterable[str]) -> Self:
        """A copy that lacks the files with these `names`, and their parts."""
        gone = set(names)
        kept = {key: entry for key, entry in self.entries.items() if entry.name not in gone}
        return type(self)(self.root, kept, self.index)

    def __getitem__(self, key: str) -> Entry:
        if key not in self.entries:
            raise NotFoundError("the library has no such shape: it may have been moved or renamed")
        return self.entries[key]

    @cached_property
    def files(self) -> list[Entry]:
        """The whole files, in order of their names, with 9 before 10."""
        return [entry for entry in self.entries.values() if entry.part is None]

    @cached_property
    def formats(self) -> list[str]:
        """The extensions that occur."""
        return sorted({entry.format for entry in self.files})

    def path(self, entry: Entry) -> Path:
        """Where the file of an `entry` is."""
        return self.root / entry.name

    def parts_of(self, entry: Entry) -> list[Entry]:
        """The indexed parts of the file of an `entry`."""
        if self.index is None or entry.row is None:
            return []
        return [self.by_row[row] for row in self.index.gallery.rows_of_file(entry.row)[1:]]

    @cached_property
    def by_row(self) -> dict[int | None, Entry]:
        """The entries by their places in the index."""
        return {entry.row: entry for entry in self.entries.values()}

    def neighbours(
        self, entry: Entry, count: int, size_within: float | None
    ) -> Iterator[tuple[Entry, float]]:
        """The `count` nearest to an indexed `entry`, with their distances. No file is read."""
        if self.index is None or entry.row is None:
            return
        gallery, rows = self.index.gallery, [entry.row]
        query = Query(0, self.path(entry), gallery.ranker.gallery.select(rows), gallery.radii[rows])
        hidden = min(len(gallery.names) - len(self.entries), count)
        found = gallery.nearest(query, SearchOptions(count + hidden, size_within, False))
        yield from [(self.by_row[r], d) for r, d in found.items() if r in self.by_row][:count]


def _by_name(entry: Entry) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), entry.name.casefold())
