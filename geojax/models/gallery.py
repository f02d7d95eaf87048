"""Shapes that are ready to be searched. A model's search and an index's are both this one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from geojax.errors import check_count, check_size_factor
from geojax.files import real_path
from geojax.methods.contract import Method
from geojax.methods.pipeline import PerShape
from geojax.models.queries import Query
from geojax.models.results import Matches
from geojax.neighbours.ranker import Embedding, Ranker
from geojax.neighbours.ranking import Ranking

_PART_CANDIDATES = 64  # the nearest shapes to each part of a query, among which its files are


@dataclass(frozen=True)
class SearchOptions:
    """What a search is asked for, as `Index.search` names it. It is checked when it is built."""

    k: int
    size_within: float | None
    include_self: bool

    def __post_init__(self) -> None:
        check_count("k", self.k)
        check_size_factor(self.size_within, example=1.2)


@dataclass(frozen=True, eq=False)
class Gallery:
    """Shapes with their vectors. The parts of a file follow it.

    Attributes:
        root: The folder that the names are under, or None if they stand as they are.
        names: The name of each shape's file.
        radii: Each one's radius of gyration, in millimetres.
        ranker: Their vectors, ready for queries.
        parts: The name of each that is a part, by its place.
    """

    root: Path | None
    names: Sequence[str]
    radii: PerShape
    ranker: Ranker
    parts: Mapping[int, str] = field(default_factory=dict)

    def path(self, place: int) -> str:
        """The full name of the file of the shape at that `place`."""
        return str(self.root / self.names[place]) if self.root else self.names[place]

    def rows_of_file(self, place: int) -> range:
        """The places of the file that has the shape at this `place`, and of all its parts."""
        start = next(row for row in count(place, -1) if row not in self.parts)
        return range(start, next(row for row in count(place + 1) if row not in self.parts))

    def rank(
        self, method: Method, queries: Sequence[Query], options: SearchOptions
    ) -> tuple[Matches, list[int]]:
        """Find the nearest shapes to each of the `queries`, which this `method` has described.

        Returns:
            The rankings, and the places of all the shapes in them.
        """
        rankings, listed = [], set[int]()
        for query in queries:
            found = self._nearest(query, 0, options.k, options)
            for place, distance in self._holding_all_parts(query, options).items():
                if not found.keys() & self.rows_of_file(place) or distance < min(
                    found.get(row, np.inf) for row in self.rows_of_file(place)
                ):
                    found[place] = distance
            places = sorted(found, key=found.__getitem__)[: options.k]
            paths, parts = tuple(map(self.path, places)), tuple(map(self.parts.get, places))
            rankings.append(
                Ranking(query.name, paths, tuple(map(found.__getitem__, places)), parts)
            )
            listed.update(places)
        names = [query.name for query in queries]
        uses_size = options.size_within or method.keeps_size
        notes = method.loading.size_notes([*names, *self.names]) if uses_size else ()
        return Matches(tuple(rankings), notes, ()), sorted(listed)

    def _nearest(self, query: Query, row: int, k: int, options: SearchOptions) -> dict[int, float]:
        """The distances of the `k` nearest to one `row` of a query, by their places, in order."""
        vectors, fingerprints = query.embedding.select([row])
        # Rounded as the gallery is, so that a shape of it is at no distance from itself.
        asked = Embedding(vectors.astype(self.ranker.gallery.vectors.dtype), fingerprints)
        allowed: Bool[np.ndarray, " gallery"] | None = None
        if options.size_within:
            allowed = np.abs(np.log(self.radii / query.radii[row])) <= np.log(options.size_within)
        own = None if options.include_self or query.file is None else real_path(query.file)
        while True:
            places, distances = self.ranker.nearest(asked, k + bool(own), allowed)
            found = dict(zip(places.tolist(), distances.tolist(), strict=True))
            itself = [place for place in found if own and real_path(self.path(place)) == own]
            if len(itself) <= 1:
                return dict([item for item in found.items() if item[0] not in itself][:k])
            allowed = np.ones(len(self.names), bool) if allowed is None else allowed
            for place in itself:
                allowed[self.rows_of_file(place)] = False

    def _holding_all_parts(self, query: Query, options: SearchOptions) -> dict[int, float]:
        """A pair of hinges is on a plate if both hinges are, however they were laid out.

        So a file is as far as the farthest of the query's parts is from its nearest in that file.
        It is listed by what is nearest to the largest of them.
        """
        shared: dict[int, tuple[int, float]] = {}
        for number, row in enumerate(1 + np.argsort(-query.radii[1:], kind="stable")):
            nearest: dict[int, tuple[int, float]] = {}
            for place, distance in self._nearest(query, row, _PART_CANDIDATES, options).items():
                nearest.setdefault(self.rows_of_file(place).start, (place, distance))
            both = (file for file in shared if file in nearest)
            farther = {f: (shared[f][0], max(shared[f][1], nearest[f][1])) for f in both}
            shared = farther if number else nearest
        return dict(shared.values())
