"""Shapes that are described once and for all, and searching among them."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from geojax.datasets.collection import Shapes, gather
from geojax.datasets.records import Collection, Failure
from geojax.extraction.sources import digest_if_readable
from geojax.extraction.workers import Jobs
from geojax.mesh.io.reading import content_of
from geojax.mesh.loading import is_path
from geojax.mesh.units import Unit
from geojax.models.gallery import Gallery, check_search
from geojax.models.inputs import has_ready_features
from geojax.models.model import Model, check_versions
from geojax.models.results import Matches, Stale


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """A searchable collection, as `index` and `open_index` give it. Its length counts its shapes.

    Attributes:
        model: The model that describes shapes and queries.
        seed: The seed of its fit. It is None if the model was given, and is never fitted again.
        gallery: The shapes' names and vectors.
        digests: The digest of each shape's content.
        labels: The label file that selects the shapes, if one does.
        mounts: The folders among the shapes at which disks were mounted.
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
    labels: Path | None = None
    mounts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __len__(self) -> int:
        return len(self.digests)

    def __repr__(self) -> str:
        return f"<{self.model.method.name} index of {len(self):,} shapes>"

    def search(
        self,
        shapes: Shapes,
        k: int = 10,
        *,
        size_within: float | None = None,
        units: Unit | None = None,
        jobs: Jobs = None,
    ) -> Matches:
        """Find the nearest indexed shapes to each query.

        Args:
            shapes: The queries: one shape, or a list of shapes and folders.
            k: How many results each gets.
            size_within: Only shapes whose size is within this factor of the query's.
            units: The unit of the queries that declare none, if that is not the index's.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            A ranking for each query that could be described.
        """
        check_search(k, size_within)
        model, gallery, asked = self.model.in_units(units), self.gallery, gather(shapes)
        if not units and (rows := self._indexed_rows(asked)):
            own = gallery.ranker.gallery.select(rows), gallery.radii[rows]
            found, listed = gallery.rank(model.method, asked.names, *own, k, size_within)
            found = replace(found, notes=asked.notes + found.notes, failures=asked.failures)
        else:
            check_versions(model.versions, model.method)
            found, listed = gallery.search(
                model.method, model.state, bool(model.classes), asked, k, size_within, jobs
            )
        stale = {self.gallery.path(place): mark for place in listed if (mark := self._stale(place))}
        note = f"{len(stale):,} results have moved or changed: run `geojax index` again"
        return replace(found, stale=stale, notes=found.notes + (note,) * bool(stale))

    def _indexed_rows(self, queries: Collection) -> list[int]:
        """If all the queries are indexed files, their rows: nothing need be described then."""
        rows = []
        for shape in (member.shape for member in queries.members):
            row = self._rows.get(digest_if_readable(shape)) if is_path(shape) else None
            if row is None or has_ready_features(self.model.method):
                return []
            rows.append(row)
        return rows

    @cached_property
    def _rows(self) -> dict[str | None, int]:
        return {digest: row for row, digest in enumerate(self.digests)}

    def _stale(self, place: int) -> Stale | None:
        if self.gallery.root is None:
            return None
        path = self.gallery.path(place)
        if not os.path.isfile(path):  # noqa: PTH113 (it raises no error of access)
            return "missing"
        now = digest_if_readable(path) or ""
        return None if content_of(now) == content_of(self.digests[place]) else "changed"
