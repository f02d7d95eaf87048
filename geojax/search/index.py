"""Shapes that are described once and for all, and searching among them."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from geojax.datasets.collection import Shapes, gather
from geojax.datasets.records import Collection, Failure
from geojax.descriptors.fingerprint import Fingerprint
from geojax.errors import check_count, check_size_factor
from geojax.extraction.extract import Descriptions, extract
from geojax.extraction.tasks import digest_if_readable
from geojax.extraction.workers import Jobs
from geojax.mesh.io.reading import content_of
from geojax.mesh.loading import is_path
from geojax.mesh.units import Unit
from geojax.methods.contract import Inputs, Method
from geojax.methods.matches import Matches, Stale
from geojax.methods.model import Model
from geojax.neighbours.ranker import Ranker
from geojax.neighbours.ranking import Ranking

Radii = Float[np.ndarray, " _shapes"]


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """`names` are under `root`, which shapes in memory do not have.

    `seed` is None if the model was given, and is therefore never fitted again. `labels` is the
    label file that selects the shapes, and `mounts` are the folders at which disks were mounted.
    `notes` and `failures` tell of the run that made the index, and are not stored.
    """

    model: Model
    seed: int | None
    root: Path | None
    names: list[str]
    digests: list[str]
    radii: Radii
    ranker: Ranker
    labels: Path | None = None
    mounts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{self.model.method.name} index of {len(self):,} shapes>"

    def path(self, place: int) -> str:
        return str(self.root / self.names[place]) if self.root else self.names[place]

    def search(
        self,
        shapes: Shapes,
        k: int = 10,
        *,
        size_within: float | None = None,
        units: Unit | None = None,
        jobs: Jobs = None,
    ) -> Matches:
        """The `k` nearest to each shape, of those whose size is within that factor of its own.

        `units` is the unit of the queries that declare none, if that is not the index's.
        """
        check_count("k", k)
        check_size_factor(size_within, example=1.2)
        self.model.check_versions()
        asked, method = gather(shapes), self.model.method.in_units(units)
        found, radii = inputs_and_radii(method, asked, jobs)
        rankings, listed = [], set()
        for row, (place, radius) in enumerate(zip(found.indices, radii, strict=True)):
            name = found.paths[row] if is_path(asked.members[place].shape) else f"query {place}"
            query = self.model.method.embed(self.model.fitted, found.descriptors[[row]])
            allowed = None
            if size_within:
                allowed = np.abs(np.log(self.radii / radius)) <= np.log(size_within)
            places, distances = self.ranker.nearest(query, k, allowed)
            rankings.append(Ranking(name, tuple(map(self.path, places)), tuple(distances.tolist())))
            listed.update(places.tolist())
        notes = found.notes
        if size_within or method.keeps_size:
            notes += method.loading.size_notes([*found.paths, *self.names])
        stale = {self.path(place): mark for place in sorted(listed) if (mark := self._stale(place))}
        if stale:
            notes += (f"{len(stale):,} results have moved or changed: run `geojax index` again",)
        return Matches(tuple(rankings), notes, found.failures, stale)

    def _stale(self, place: int) -> Stale | None:
        if self.root is None:
            return None
        if not os.path.isfile(self.path(place)):  # noqa: PTH113 (it raises no error of access)
            return "missing"
        now = digest_if_readable(self.path(place)) or ""
        return None if content_of(now) == content_of(self.digests[place]) else "changed"


def inputs_and_radii(
    method: Method, collection: Collection, jobs: Jobs
) -> tuple[Descriptions[Inputs], Radii]:
    descriptors = list(dict.fromkeys([*method.measurements, Fingerprint()]))
    found = extract(collection, descriptors, method.loading, jobs)
    radii = np.array([arrays["radius"] for arrays in found.descriptors.by(Fingerprint())], float)
    inputs = method.prepare(found.descriptors) if found.paths else np.empty((0, 0))
    return found.holding(inputs), radii
