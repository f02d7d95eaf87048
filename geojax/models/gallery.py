"""Shapes that are ready to be searched. A model's search and an index's are both this one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from geojax.datasets.collection import Shapes, gather
from geojax.errors import check_count, check_size_factor
from geojax.extraction.workers import Jobs
from geojax.mesh.loading import is_path
from geojax.methods.building import bind_features
from geojax.methods.contract import Method
from geojax.methods.pipeline import PerShape, PipelineState
from geojax.models.inputs import extract_inputs
from geojax.models.results import Matches
from geojax.neighbours.ranker import Embedding, Ranker
from geojax.neighbours.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Gallery:
    """Shapes with their vectors.

    Attributes:
        root: The folder that the names are under, or None if they stand as they are.
        names: Each shape's name.
        radii: Each one's radius of gyration, in millimetres.
        ranker: Their vectors, ready for queries.
    """

    root: Path | None
    names: Sequence[str]
    radii: PerShape
    ranker: Ranker

    def path(self, place: int) -> str:
        """The full name of the shape at that `place`."""
        return str(self.root / self.names[place]) if self.root else self.names[place]

    def search(
        self,
        method: Method,
        state: PipelineState,
        supervised: bool,
        queries: Shapes,
        k: int,
        size_within: float | None,
        jobs: Jobs,
    ) -> tuple[Matches, list[int]]:
        """Describe the queries, and find the nearest shapes to each.

        Args:
            method: The method that made the gallery's vectors.
            state: What it had fitted.
            supervised: Whether that was with labels.
            queries: One shape, or a list of shapes and folders.
            k: How many results each gets.
            size_within: Only shapes whose radius is within this factor of the query's.
            jobs: The number of worker processes, or the address of a Dask scheduler.

        Returns:
            The rankings, and the places of all the shapes in them.
        """
        check_search(k, size_within)
        method, asked = bind_features(method, gather(queries))
        found = extract_inputs(method, asked, jobs, supervised=supervised, fingerprints=True)
        if not found.paths:
            return Matches((), found.notes, found.failures), []
        names = [
            path if is_path(asked.members[place].shape) else f"query {place}"
            for path, place in zip(found.paths, found.indices, strict=True)
        ]
        embedding = method.pipeline(supervised).embed(state, found.descriptors)
        radii = np.asarray(found.descriptors.radii)
        matches, listed = self.rank(method, names, embedding, radii, k, size_within)
        notes = tuple(dict.fromkeys(found.notes + matches.notes))
        return replace(matches, notes=notes, failures=found.failures), listed

    def rank(
        self,
        method: Method,
        names: Sequence[str],
        embedding: Embedding,
        radii: PerShape,
        k: int,
        size_within: float | None,
    ) -> tuple[Matches, list[int]]:
        """As `search`, for described queries with these `names`, `embedding` and `radii`."""
        # Rounded as the gallery is, so that a shape of it is at no distance from itself.
        vectors = embedding.vectors.astype(self.ranker.gallery.vectors.dtype)
        rankings, listed = [], set()
        for row, (name, radius) in enumerate(zip(names, radii, strict=True)):
            allowed = None
            if size_within:
                allowed = np.abs(np.log(self.radii / radius)) <= np.log(size_within)
            query = Embedding(vectors, embedding.fingerprints).select([row])
            places, distances = self.ranker.nearest(query, k, allowed)
            rankings.append(Ranking(name, tuple(map(self.path, places)), tuple(distances.tolist())))
            listed.update(places.tolist())
        uses_size = size_within or method.keeps_size
        notes = method.loading.size_notes([*names, *self.names]) if uses_size else ()
        return Matches(tuple(rankings), notes, ()), sorted(listed)


def check_search(k: int, size_within: float | None) -> None:
    """Refuse a number of results `k`, or a factor `size_within`, that makes no sense."""
    check_count("k", k)
    check_size_factor(size_within, example=1.2)
