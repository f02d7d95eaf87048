"""Shapes that are described once and for all, and searching among them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from geojax.datasets.collection import Shapes
from geojax.datasets.records import Failure
from geojax.extraction.sources import digest_if_readable
from geojax.extraction.workers import Jobs
from geojax.mesh.io.reading import content_of
from geojax.mesh.units import Unit
from geojax.models.gallery import Gallery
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
        model = self.model.in_units(units)
        check_versions(model.versions, model.method)
        found, listed = self.gallery.search(
            model.method, model.state, bool(model.classes), shapes, k, size_within, jobs
        )
        stale = {self.gallery.path(place): mark for place in listed if (mark := self._stale(place))}
        note = f"{len(stale):,} results have moved or changed: run `geojax index` again"
        return replace(found, stale=stale, notes=found.notes + (note,) * bool(stale))

    def _stale(self, place: int) -> Stale | None:
        if self.gallery.root is None:
            return None
        path = self.gallery.path(place)
        if not os.path.isfile(path):  # noqa: PTH113 (it raises no error of access)
            return "missing"
        now = digest_if_readable(path) or ""
        return None if content_of(now) == content_of(self.digests[place]) else "changed"
