"""Shapes that are described once and for all, and searching among them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from geojax.data.collection import Shapes, gather
from geojax.data.extraction import Descriptions, extract
from geojax.data.records import Collection, Failure
from geojax.data.workers import Jobs
from geojax.descriptors.fingerprint import Fingerprint
from geojax.errors import check_count, check_size_factor
from geojax.mesh.loading import is_path
from geojax.methods.contract import Inputs, Method
from geojax.methods.model import Model
from geojax.neighbours.ranker import Ranker
from geojax.neighbours.ranking import Ranking

Radii = Float[np.ndarray, " _shapes"]


@dataclass(frozen=True, eq=False)
class Matches:
    """A ranking for each query that could be described."""

    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def as_json(self) -> list[dict[str, Any]]:
        def results(ranking: Ranking) -> list[dict[str, Any]]:
            found = zip(ranking.paths, ranking.distances, strict=True)
            return [{"path": path, "distance": distance} for path, distance in found]

        return [{"query": ranking.query, "results": results(ranking)} for ranking in self.rankings]


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """`names` are under `root`, which shapes in memory do not have.

    `seed` is None if the model was given, and is therefore never fitted again.
    `notes` and `failures` tell of the run that made the index, and are not stored.
    """

    model: Model
    seed: int | None
    root: Path | None
    names: list[str]
    digests: list[str]
    radii: Radii
    ranker: Ranker
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{self.model.method.name} index of {len(self):,} shapes>"

    def path(self, place: int) -> str:
        return str(self.root / self.names[place]) if self.root else self.names[place]

    def search(
        self, shapes: Shapes, k: int = 10, *, size_within: float | None = None, jobs: Jobs = None
    ) -> Matches:
        """The `k` nearest to each shape, of those whose size is within that factor of its own."""
        check_count("k", k)
        check_size_factor(size_within, example=1.2)
        self.model.check_versions()
        asked = gather(shapes)
        found, radii = inputs_and_radii(self.model.method, asked, jobs)
        rankings = []
        for row, (place, radius) in enumerate(zip(found.indices, radii, strict=True)):
            name = found.paths[row] if is_path(asked.members[place].shape) else f"query {place}"
            query = self.model.method.embed(self.model.fitted, found.descriptors[[row]])
            allowed = None
            if size_within:
                allowed = np.abs(np.log(self.radii / radius)) <= np.log(size_within)
            places, distances = self.ranker.nearest(query, k, allowed)
            rankings.append(Ranking(name, tuple(map(self.path, places)), tuple(distances.tolist())))
        return Matches(tuple(rankings), found.notes, found.failures)


def inputs_and_radii(
    method: Method, collection: Collection, jobs: Jobs
) -> tuple[Descriptions[Inputs], Radii]:
    found = extract(collection, list(dict.fromkeys([*method.measurements, Fingerprint()])), jobs)
    radii = np.array([arrays["radius"] for arrays in found.descriptors.by(Fingerprint())], float)
    inputs = method.prepare(found.descriptors) if found.paths else np.empty((0, 0))
    return found.holding(inputs), radii
