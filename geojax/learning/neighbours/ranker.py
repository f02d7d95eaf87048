"""A gallery of vectors that is ready for queries, under a method's ranking settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float32

from geojax.learning.neighbours.candidates import (
    LARGE,
    FaissIndex,
    Places,
    build_faiss_index,
    candidates,
    updated_faiss_index,
)
from geojax.learning.neighbours.diffusion import NeighbourGraph
from geojax.learning.neighbours.ranking import (
    Distances,
    Metric,
    Vectors,
    distance_rows,
    distances_between,
    nearest_first,
)

_LEAST_HEAT = 1e-3  # of the peak: what a shape counts as having that diffusion does not reach
_REMESHED_DISTANCE = 0.03  # between fingerprints: remeshed copies lie well within this
_COPY_DISTANCE = 1e-6  # and one mesh in two formats within this
_FEWEST_CANDIDATES = 256
_SMALL_CHANGE = 0.005  # of the shapes; each that comes or goes costs about 16 exact searches

Heat = tuple[Places, Distances]  # the shapes that diffusion reached, and how much each got


class RankingSettings(NamedTuple):
    """How a method's vectors are compared.

    Attributes:
        metric: The distance between two vectors.
        neighbours: If it is not 0, distances are re-ranked by diffusion on a graph of that many.
        copies_first: Whether shapes are brought nearer where their fingerprints nearly agree.
        least_distance: With `copies_first`, this is added for all but exact copies.
        own_size_first: With `copies_first`, whether a search lists a copy of the query's size
            before those in other sizes.
    """

    metric: Metric = "euclidean"
    neighbours: int = 0
    copies_first: bool = False
    least_distance: float = 0.0
    own_size_first: bool = False


class Embedding(NamedTuple):
    """What shapes are ranked by: their vectors and, for `copies_first`, their fingerprints."""

    vectors: Vectors
    fingerprints: Float32[np.ndarray, "_shapes _length"] | None = None

    def select(self, rows: Places | list[int]) -> "Embedding":
        """The embedding of the shapes at these `rows`."""
        return Embedding(
            self.vectors[rows], None if self.fingerprints is None else self.fingerprints[rows]
        )


@dataclass(frozen=True, eq=False)
class Ranker:
    """Ranks the shapes of a `gallery` for a query. An exact copy is at a distance of zero.

    `graph` is there for diffusion, and `faiss_index` proposes candidates in a large gallery.
    """

    gallery: Embedding
    settings: RankingSettings
    graph: NeighbourGraph | None
    faiss_index: FaissIndex | None

    @classmethod
    def of(cls, gallery: Embedding, settings: RankingSettings, *, exact: bool = True) -> Self:
        """Prepare a `gallery`. Unless it is to be `exact`, a large one goes through FAISS."""
        vectors, count = gallery.vectors, settings.neighbours
        scan = exact or len(vectors) < LARGE or vectors.ndim > 2
        faiss_index = None if scan else build_faiss_index(vectors)
        graph = NeighbourGraph.of(vectors, count, faiss_index) if count else None
        return cls(gallery, settings, graph, faiss_index)

    def updated(self, gallery: Embedding, before: Places) -> Self:
        """The ranker of a changed `gallery`, given each shape's place `before`, or −1 if it is new.

        After a small change, only the part of the graph that it touches is computed again.
        """
        sizes, kept = (len(self.gallery.vectors), len(before)), int(np.sum(before >= 0))
        is_small = sum(sizes) - 2 * kept <= _SMALL_CHANGE * kept
        was_large, is_large = (size >= LARGE for size in sizes)
        if not is_small or was_large != is_large or min(sizes) <= self.settings.neighbours + 1:
            return self.of(gallery, self.settings, exact=False)
        graph = self.graph and self.graph.updated(gallery.vectors, before)
        finder = self.faiss_index and updated_faiss_index(self.faiss_index, gallery.vectors, before)
        return type(self)(gallery, self.settings, graph, finder)

    def rows(self, queries: Embedding) -> Iterator[Distances]:
        """The distances from each of the `queries` in turn, to all of the gallery."""
        everything = np.arange(len(self.gallery.vectors))
        plain = distance_rows(queries.vectors, self.gallery.vectors, self.settings.metric)
        for number, row in enumerate(plain):
            yield self._final(
                queries.select([number]), everything, row, self._heat(everything, row)
            )

    def nearest(
        self, query: Embedding, count: int, allowed: Bool[np.ndarray, " gallery"] | None = None
    ) -> tuple[Places, Distances]:
        """The places and distances of the `count` nearest of the `allowed`, to one `query`."""
        size = len(self.gallery.vectors)
        places = np.arange(size)
        if self.faiss_index:
            wanted = max(_FEWEST_CANDIDATES, 4 * count)
            (found,) = candidates(self.faiss_index, query.vectors, wanted)
            found = np.sort(found[found >= 0])
            places = found if len(found) >= count else places
        distances = self._plain(query.vectors, places)
        heat = self._heat(places, distances)
        if len(places) < size:
            further = heat[0]
            if allowed is not None and allowed[places].sum() < 4 * count:
                further = np.append(further, np.flatnonzero(allowed))
            places = np.union1d(places, further)
            distances = self._plain(query.vectors, places)
        distances = self._final(query, places, distances, heat)
        order = nearest_first(distances)
        order = (order if allowed is None else order[allowed[places[order]]])[:count]
        return places[order], distances[order]

    def _plain(self, query: Vectors, places: Places) -> Distances:
        vectors, metric = self.gallery.vectors, self.settings.metric
        if len(places) == len(vectors):
            return next(distance_rows(query, vectors, metric))
        blocks = (vectors[places[start : start + LARGE]] for start in range(0, len(places), LARGE))
        return np.concatenate([next(distance_rows(query, block, metric)) for block in blocks])

    def _heat(self, places: Places, distances: Distances) -> Heat:
        if self.graph is None:
            return places[:0], distances[:0]
        count = min(self.settings.neighbours, len(places) - 1)
        near = np.flatnonzero(distances <= np.partition(distances, count)[count])
        near = near[nearest_first(distances[near])[: count + 1]]
        return self.graph.diffuse(places[near], distances[near])

    def _final(
        self, query: Embedding, places: Places, distances: Distances, heat: Heat
    ) -> Distances:
        known = self.gallery.fingerprints
        if known is None or query.fingerprints is None:
            return self._reranked(places, distances, heat)
        known = known if len(places) == len(known) else known[places]
        (apart,) = distances_between(query.fingerprints, known, "euclidean")
        factors = (apart / _REMESHED_DISTANCE).clip(max=1) ** 3
        reranked = self._reranked(places, distances * factors, heat)
        return reranked + self.settings.least_distance * (apart > _COPY_DISTANCE)

    def _reranked(self, places: Places, distances: Distances, heat: Heat) -> Distances:
        if self.graph is None:
            return distances
        shares = np.zeros(len(places))
        shares[np.searchsorted(places, heat[0])] = heat[1]
        return np.log1p(distances * (1 + _LEAST_HEAT) / (shares + _LEAST_HEAT))
