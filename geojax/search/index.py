"""Shapes that are described once and for all, and searching among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from geojax.datasets.collection import Shapes, gather
from geojax.datasets.records import Collection, Failure
from geojax.extraction.parts import FEW_PARTS
from geojax.extraction.sources import digest_if_readable
from geojax.extraction.workers import Jobs
from geojax.mesh.io.archives import status_of
from geojax.mesh.io.reading import content_of
from geojax.mesh.loading import file_of
from geojax.mesh.units import Unit
from geojax.models.gallery import Gallery, SearchOptions
from geojax.models.inputs import has_ready_features
from geojax.models.model import Model, check_versions
from geojax.models.queries import Query, describe_queries
from geojax.models.results import Matches, Stale
from geojax.search.scope import Scope


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """A searchable collection, as `index` and `open_index` give it. Its length counts its files.

    Attributes:
        model: The model that describes shapes and queries.
        seed: The seed of its fit. It is None if the model was given, and is never fitted again.
        gallery: The shapes' names and vectors.
        digests: The digest of each shape's content.
        scope: Which shapes it takes: by `labels`, `exclude` and `parts`.
        mounts: The folders among the shapes at which disks were mounted.
        failed: A key for each file that it could not take in, and does not try again.
        notes: What a reader should know of the run that made it. They are not stored.
        failures: The shapes that this run left out. They are not stored.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> index = geojax.index(shapes, "wks", out="index")
        >>> (ranking,) = index.search(shapes / "bird" / "bird-00.off", k=3)
        >>> all("bird" in path for path in ranking.paths)
        True
    """

    model: Model
    seed: int | None
    gallery: Gallery
    digests: list[str]
    scope: Scope = Scope()
    mounts: tuple[str, ...] = ()
    failed: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __len__(self) -> int:
        return len(self.digests) - len(self.gallery.parts)

    def __repr__(self) -> str:
        parts = f" and {len(self.gallery.parts):,} parts" if self.gallery.parts else ""
        return f"<{self.model.method.name} index of {len(self):,} shapes{parts}>"

    def search(
        self,
        shapes: Shapes,
        k: int = 10,
        *,
        size_within: float | None = None,
        include_self: bool = False,
        units: Unit | None = None,
        jobs: Jobs = None,
    ) -> Matches:
        """Find the nearest indexed shapes to each query.

        Args:
            shapes: The queries: one shape, or a list of shapes and folders.
            k: How many results each gets.
            size_within: Only shapes whose size is within this factor of the query's.
            include_self: Whether a query's own file may be among its results.
            units: The unit of the queries that declare none, if that is not the index's.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            A ranking for each query that could be described.
        """
        options = SearchOptions(k, size_within, include_self)
        model, gallery, asked = self.model.in_units(units), self.gallery, gather(shapes)
        notes, failures = asked.notes, asked.failures
        if units or not (queries := self._indexed_queries(asked)):
            check_versions(model.versions, model.method)
            described = describe_queries(
                model.method,
                model.state,
                asked,
                jobs,
                supervised=bool(model.classes),
                parts=self.scope.parts,
            )
            queries, notes, failures = described.descriptors, described.notes, described.failures
        found, listed = gallery.rank(model.method, queries, options)
        files = {gallery.rows_of_file(place).start for place in listed}
        stale = {
            gallery.path(place): mark for place in sorted(files) if (mark := self._stale(place))
        }
        note = f"{len(stale):,} results have moved or changed: run `geojax index` again"
        notes = tuple(dict.fromkeys(notes + found.notes)) + (note,) * bool(stale)
        return replace(found, stale=stale, notes=notes, failures=failures)

    def _indexed_queries(self, asked: Collection) -> list[Query]:
        """If all that is `asked` for is indexed, the queries: nothing need be described then."""
        queries, gallery = [], self.gallery
        for name, member in zip(asked.names, asked.members, strict=True):
            file = file_of(member.shape)
            row = self._rows.get(digest_if_readable(member.shape)) if file else None
            if row is None or has_ready_features(self.model.method):
                return []
            rows = list(gallery.rows_of_file(row))
            rows = [row] if row in gallery.parts or len(rows) > 1 + FEW_PARTS else rows
            queries.append(
                Query(name, file, gallery.ranker.gallery.select(rows), gallery.radii[rows])
            )
        return queries

    @cached_property
    def _rows(self) -> dict[str | None, int]:
        return {digest: row for row, digest in enumerate(self.digests)}

    def _stale(self, place: int) -> Stale | None:
        if self.gallery.root is None:
            return None
        path = self.gallery.path(place)
        if not status_of(Path(path)):
            return "missing"
        now = digest_if_readable(path) or ""
        return None if content_of(now) == content_of(self.digests[place]) else "changed"
