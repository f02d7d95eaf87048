"""Shapes that are ready to be searched. A model's search and an index's are both this one."""

from collections.abc import Sequence
from dataclasses import dataclass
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
from geojax.neighbours.ranker import Ranker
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
        check_count("k", k)
        check_size_factor(size_within, example=1.2)
        method, asked = bind_features(method, gather(queries))
        found = extract_inputs(method, asked, jobs, supervised=supervised, fingerprints=True)
        if not found.paths:
            return Matches((), found.notes, found.failures), []
        embedding = method.pipeline(supervised).embed(state, found.descriptors)
        # Rounded as the gallery is, so that a shape of it is at no distance from itself.
        embedding = embedding._replace(
            vectors=embedding.vectors.astype(self.ranker.gallery.vectors.dtype)
        )
        rankings, listed = [], set()
        for row, (place, radius) in enumerate(
            zip(found.indices, np.asarray(found.descriptors.radii), strict=True)
        ):
            name = found.paths[row] if is_path(asked.members[place].shape) else f"query {place}"
            allowed = None
            if size_within:
                allowed = np.abs(np.log(self.radii / radius)) <= np.log(size_within)
            places, distances = self.ranker.nearest(embedding.select([row]), k, allowed)
            rankings.append(Ranking(name, tuple(map(self.path, places)), tuple(distances.tolist())))
            listed.update(places.tolist())
        notes = found.notes
        if size_within or method.keeps_size:
            notes += method.loading.size_notes([*found.paths, *self.names])
        return Matches(tuple(rankings), tuple(dict.fromkeys(notes)), found.failures), sorted(listed)
