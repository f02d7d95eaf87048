"""Shapes that are ready to be searched. A model's search and an index's are both this one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from geojax._base.errors import check_count, check_size_factor
from geojax._base.files import real_path
from geojax.learning.neighbours.ranker import Embedding, Ranker
from geojax.learning.neighbours.ranking import Ranking
from geojax.methods.contract import Method
from geojax.methods.models.queries import Query
from geojax.methods.pipeline import PerShape

_PART_CANDIDATES = 64  # the nearest shapes to each part of a query, among which its files are
_SIZES = 32  # the nearest shapes, among which a copy of the query's own size is looked for
_REMESHED, _SAME_SIZE = 0.02, 0.01  # how far fingerprints and sizes may be apart for that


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
        additions: Further arrays with a row for each shape, for words, pictures and scans.
    """

    root: Path | None
    names: Sequence[str]
    radii: PerShape
    ranker: Ranker
    parts: Mapping[int, str] = field(default_factory=dict)
    additions: Mapping[str, np.ndarray] = field(default_factory=dict)

    def path(self, place: int) -> str:
        """The full name of the file of the shape at that `place`."""
        return str(self.root / self.names[place]) if self.root else self.names[place]

    def rows_of_file(self, place: int) -> range:
        """The places of the file that has the shape at this `place`, and of all its parts."""
        start = next(row for row in count(place, -1) if row not in self.parts)
        return range(start, next(row for row in count(place + 1) if row not in self.parts))

    def rows_of_path(self, path: Path) -> list[int]:
        """The places of the file at this `path`, under any of its names, and of its parts."""
        own = real_path(path)
        named = (row for row, name in enumerate(self.names) if name.endswith((own.name, path.name)))
        return [row for row in named if real_path(self.path(row)) == own]

    def nearest(self, query: Query, options: SearchOptions) -> dict[int, float]:
        """The distances of the shapes that are nearest to a `query`, by their places, in order."""
        found = self._nearest(query, 0, options.k, options)
        for place, distance in self._holding_all_parts(query, options).items():
            if distance < min(found.get(row, np.inf) for row in self.rows_of_file(place)):
                found[place] = distance
        return dict(sorted(found.items(), key=itemgetter(1))[: options.k])

    def ranking(self, name: str, distances: Mapping[int, float], *, fits: bool = True) -> Ranking:
        """The ranking for the query of that `name`, from these `distances` by place."""
        paths, parts = tuple(map(self.path, distances)), tuple(map(self.parts.get, distances))
        tops = self.additions["top"][list(distances)].tolist() if "top" in self.additions else []
        return Ranking(
            name, paths, tuple(distances.values()), parts, fits, tops=tuple(map(tuple, tops))
        )

    def size_notes(
        self, method: Method, names: Sequence[str], options: SearchOptions
    ) -> tuple[str, ...]:
        """Notes on the units of the queries' `names`, if the `method` or `options` use sizes."""
        uses_size = options.size_within or method.keeps_size
        return method.loading.size_notes([*names, *self.names]) if uses_size else ()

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
            places, distances = self.ranker.nearest(asked, max(k, _SIZES) + bool(own), allowed)
            found = dict(zip(places.tolist(), distances.tolist(), strict=True))
            itself = [place for place in found if own and real_path(self.path(place)) == own]
            if len(itself) <= 1:
                others = {place: found[place] for place in found if place not in itself}
                return dict(islice(self._own_size_first(others, asked, query.radii[row]), k))
            allowed = np.ones(len(self.names), bool) if allowed is None else allowed
            for place in itself:
                allowed[self.rows_of_file(place)] = False

    def _own_size_first(
        self, found: dict[int, float], asked: Embedding, radius: float
    ) -> Iterable[tuple[int, float]]:
        """An M3 screw has the shape of an M6, but its own export in another format is nearer."""
        known, places = self.ranker.gallery.fingerprints, np.array(list(found), int)
        if not self.ranker.settings.own_size_first or known is None or asked.fingerprints is None:
            return found.items()
        is_near = np.linalg.norm(known[places] - asked.fingerprints, axis=1) < _REMESHED
        is_own_size = np.abs(np.log(self.radii[places] / radius)) < _SAME_SIZE
        order = places[np.argsort(~(is_near & is_own_size), kind="stable")].tolist()
        return zip(order, accumulate(map(found.__getitem__, order), max), strict=True)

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
