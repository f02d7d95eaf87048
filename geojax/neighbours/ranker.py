"""A gallery that is ready for queries, under a method's rules of comparison."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool

from geojax.neighbours.candidates import LARGE, Finder, Places, build_finder, candidates
from geojax.neighbours.diffusion import NeighbourGraph
from geojax.neighbours.ranking import (
    Distances,
    Embedded,
    Metric,
    distance_rows,
    distances_between,
    nearest_first,
)

# A fingerprint rides along at this scale, at which it counts for nothing in the plain distance.
FAINT = 0.01

_COLD = 1e-3
_COPY = 0.03 * FAINT  # remeshed copies' fingerprints lie well within this
_SAME = 1e-6 * FAINT  # and those of one mesh in two formats within this
_CANDIDATES = 256


@dataclass(frozen=True)
class RankingSettings:
    """With `neighbours`, distances are re-ranked by diffusion on a graph of that many.

    The last `fingerprint` numbers of a vector bring copies nearer, where they nearly agree.
    Unless they agree to rounding, `least_distance` is then added, so that zero is for a copy.
    """

    metric: Metric = "euclidean"
    neighbours: int = 0
    fingerprint: int = 0
    least_distance: float = 0.0


@dataclass(frozen=True, eq=False)
class Ranker:
    """Ranks the `vectors` for a query. An exact copy is at zero."""

    vectors: Embedded
    rules: RankingSettings
    graph: NeighbourGraph | None
    finder: Finder | None

    @classmethod
    def of(cls, vectors: Embedded, rules: RankingSettings, *, exact: bool = True) -> Self:
        """Unless it is to be `exact`, a large gallery is searched through FAISS."""
        scan = exact or len(vectors) < LARGE or vectors.ndim > 2
        finder = None if scan else build_finder(vectors)
        graph = NeighbourGraph.of(vectors, rules.neighbours, finder) if rules.neighbours else None
        return cls(vectors, rules, graph, finder)

    def rows(self, queries: Embedded) -> Iterator[Distances]:
        """From each query in turn, to all of the gallery."""
        everything = np.arange(len(self.vectors))
        plain = distance_rows(queries, self.vectors, self.rules.metric)
        fingerprints = self._fingerprints(everything)
        for query, row in zip(queries, plain, strict=True):
            yield self._final(query, everything, fingerprints, row, self._diffused(everything, row))

    def nearest(
        self, query: Embedded, count: int, allowed: Bool[np.ndarray, " gallery"] | None = None
    ) -> tuple[Places, Distances]:
        """The `count` nearest of the `allowed` shapes, to a query that is one row."""
        places = np.arange(len(self.vectors))
        if self.finder:
            (found,) = candidates(self.finder, query, max(_CANDIDATES, 4 * count))
            found = np.sort(found[found >= 0])
            places = found if len(found) >= count else places
        distances = self._plain(query, places)
        reached, heat = self._diffused(places, distances)
        if len(places) < len(self.vectors):
            wanted = reached
            if allowed is not None and allowed[places].sum() < 4 * count:
                wanted = np.append(reached, np.flatnonzero(allowed))
            places = np.union1d(places, wanted)
            distances = self._plain(query, places)
        fingerprints = self._fingerprints(places)
        distances = self._final(query[0], places, fingerprints, distances, (reached, heat))
        order = nearest_first(distances)
        order = (order if allowed is None else order[allowed[places[order]]])[:count]
        return places[order], distances[order]

    def _plain(self, query: Embedded, places: Places) -> Distances:
        if len(places) == len(self.vectors):
            return next(distance_rows(query, self.vectors, self.rules.metric))
        blocks = (self.vectors[places[i : i + LARGE]] for i in range(0, len(places), LARGE))
        return np.concatenate([next(distance_rows(query, b, self.rules.metric)) for b in blocks])

    def _diffused(self, places: Places, distances: Distances) -> tuple[Places, Distances]:
        if self.graph is None:
            return places[:0], distances[:0]
        count = min(self.rules.neighbours, len(places) - 1)
        near = np.flatnonzero(distances <= np.partition(distances, count)[count])
        near = near[nearest_first(distances[near])[: count + 1]]
        return self.graph.diffuse(places[near], distances[near])

    def _fingerprints(self, places: Places) -> Embedded | None:
        return self.vectors[places, -self.rules.fingerprint :] if self.rules.fingerprint else None

    def _final(
        self,
        query: np.ndarray,
        places: Places,
        fingerprints: Embedded | None,
        distances: Distances,
        diffused: tuple[Places, Distances],
    ) -> Distances:
        if fingerprints is None:
            return self._reranked(places, distances, diffused)
        own = query[None, -fingerprints.shape[1] :]
        (apart,) = distances_between(own, fingerprints, "euclidean")
        nearness = (apart / _COPY).clip(max=1)
        reranked = self._reranked(places, distances * nearness * nearness**2, diffused)
        return reranked + self.rules.least_distance * (apart > _SAME)

    def _reranked(
        self, places: Places, distances: Distances, diffused: tuple[Places, Distances]
    ) -> Distances:
        if self.graph is None:
            return distances
        heat = np.zeros(len(places))
        heat[np.searchsorted(places, diffused[0])] = diffused[1]
        return np.log1p(distances * (1 + _COLD) / (heat + _COLD))
