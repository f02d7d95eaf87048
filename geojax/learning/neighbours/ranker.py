"""Ranking a gallery of vectors for a query, under a method's ranking settings."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float32

from geojax.learning.neighbours.candidates import (
    LARGE,
    FaissIndex,
    Indices,
    build_faiss_index,
    search_faiss_index,
    update_faiss_index,
)
from geojax.learning.neighbours.diffusion import NeighbourGraph, Reranking
from geojax.learning.neighbours.ranking import (
    Distances,
    Metric,
    Vectors,
    distance_rows,
    distances_between,
    nearest_first,
)

# FAISS proposes this many candidates for each result, and at least as many for each cell that it
# searches. They are then measured exactly, so this bears only on the recall.
_OVERSAMPLING = 4
# The graph is updated in place of being rebuilt if at most this share of the shapes is added or
# removed. Each such shape costs about 16 exact searches.
_MAX_UPDATE_SHARE = 0.005

Heat = tuple[Indices, Distances]  # the shapes that diffusion reached, and the heat of each


class RankingSettings(NamedTuple):
    """How a method's vectors are compared.

    The fields that are not listed here are those of `Reranking`. All are plain values, because a
    file of descriptors stores them.

    Attributes:
        metric: The distance between two vectors.
        neighbours: The k of the k-NN graph on which distances are re-ranked. 0 turns that off.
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
    walk_damping: float = Reranking.walk_damping
    residual_tolerance: float = Reranking.residual_tolerance
    tie_tolerance: float = Reranking.tie_tolerance
    min_heat: float = Reranking.min_heat
    remeshed_distance: float = Reranking.remeshed_distance
    copy_distance: float = Reranking.copy_distance
    same_shape_distance: float = Reranking.same_shape_distance
    same_size_tolerance: float = Reranking.same_size_tolerance
    own_size_candidates: int = Reranking.own_size_candidates

    @property
    def reranking(self) -> Reranking:
        """The fields of `Reranking`, as the group of settings that a method has them in."""
        return Reranking(*(getattr(self, field.name) for field in fields(Reranking)))


class Embedding(NamedTuple):
    """The arrays by which shapes are ranked: vectors and, for `copies_first`, fingerprints."""

    vectors: Vectors
    fingerprints: Float32[np.ndarray, "_shapes _length"] | None = None

    def select(self, rows: Indices | list[int]) -> "Embedding":
        """Return the embedding of the shapes at these `rows`."""
        fingerprints = None if self.fingerprints is None else self.fingerprints[rows]
        return Embedding(self.vectors[rows], fingerprints)


@dataclass(frozen=True, eq=False)
class Ranker:
    """A gallery that is prepared for ranking. An exact copy of the query is at distance zero.

    Attributes:
        gallery: The shapes' vectors.
        settings: How they are compared.
        graph: Their neighbour graph, if distances are re-ranked by diffusion.
        faiss_index: What proposes candidates in a large gallery, or None for an exact search.
    """

    gallery: Embedding
    settings: RankingSettings
    graph: NeighbourGraph | None
    faiss_index: FaissIndex | None

    @classmethod
    def of(cls, gallery: Embedding, settings: RankingSettings, *, exact: bool = True) -> Self:
        """Prepare a `gallery`. Unless `exact` is set, a large one is searched through FAISS."""
        vectors, count = gallery.vectors, settings.neighbours
        scan = exact or len(vectors) < LARGE or vectors.ndim > 2
        faiss_index = None if scan else build_faiss_index(vectors)
        graph = NeighbourGraph.of(vectors, count, faiss_index) if count else None
        return cls(gallery, settings, graph, faiss_index)

    def updated(self, gallery: Embedding, old_rows: Indices) -> Self:
        """Return the ranker of a changed `gallery`.

        `old_rows` has each shape's row in the old gallery, or −1 if it is new. After a small
        change, only the affected part of the graph is computed again.
        """
        sizes, kept = (len(self.gallery.vectors), len(old_rows)), int(np.sum(old_rows >= 0))
        is_small = sum(sizes) - 2 * kept <= _MAX_UPDATE_SHARE * kept
        was_large, is_large = (size >= LARGE for size in sizes)
        if not is_small or was_large != is_large or min(sizes) <= self.settings.neighbours + 1:
            return self.of(gallery, self.settings, exact=False)
        graph = self.graph and self.graph.update(gallery.vectors, old_rows)
        index = self.faiss_index and update_faiss_index(self.faiss_index, gallery.vectors, old_rows)
        return type(self)(gallery, self.settings, graph, index)

    def rows(self, queries: Embedding) -> Iterator[Distances]:
        """Yield the final distances from each of the `queries` to the whole gallery."""
        everything = np.arange(len(self.gallery.vectors))
        plain = distance_rows(queries.vectors, self.gallery.vectors, self.settings.metric)
        for number, row in enumerate(plain):
            heat = self._diffuse(everything, row)
            yield self._final_distances(queries.select([number]), everything, row, heat)

    def nearest(
        self, query: Embedding, count: int, allowed: Bool[np.ndarray, " gallery"] | None = None
    ) -> tuple[Indices, Distances]:
        """Return the indices and distances of the `count` nearest `allowed` shapes to a `query`."""
        size = len(self.gallery.vectors)
        indices = np.arange(size)
        if self.faiss_index:
            wanted = _OVERSAMPLING * max(count, self.faiss_index.nprobe)
            found = search_faiss_index(self.faiss_index, query.vectors, wanted)
            indices = found if len(found) >= count else indices
        distances = self._plain_distances(query.vectors, indices)
        heat = self._diffuse(indices, distances)
        # Beside FAISS's candidates, rank all that diffusion reached. If few of the candidates are
        # allowed, rank all the allowed shapes too.
        if len(indices) < size:
            further = heat[0]
            if allowed is not None and allowed[indices].sum() < _OVERSAMPLING * count:
                further = np.append(further, np.flatnonzero(allowed))
            indices = np.union1d(indices, further)
            distances = self._plain_distances(query.vectors, indices)
        distances = self._final_distances(query, indices, distances, heat)
        order = nearest_first(distances)
        order = (order if allowed is None else order[allowed[indices[order]]])[:count]
        return indices[order], distances[order]

    def _plain_distances(self, query: Vectors, indices: Indices) -> Distances:
        """Return the distances from a `query` to the shapes at `indices`, before re-ranking."""
        vectors, metric = self.gallery.vectors, self.settings.metric
        if len(indices) == len(vectors):
            return next(distance_rows(query, vectors, metric))
        blocks = (
            vectors[indices[start : start + LARGE]] for start in range(0, len(indices), LARGE)
        )
        return np.concatenate([next(distance_rows(query, block, metric)) for block in blocks])

    def _diffuse(self, indices: Indices, distances: Distances) -> Heat:
        """Diffuse heat on the neighbour graph, and return the shapes reached and their heat.

        The heat starts at the query's nearest shapes, given its `distances` to those at `indices`.
        Without a graph, both results are empty.
        """
        if self.graph is None:
            return indices[:0], distances[:0]
        count = min(self.settings.neighbours, len(indices) - 1)
        near = np.flatnonzero(distances <= np.partition(distances, count)[count])
        near = near[nearest_first(distances[near])[: count + 1]]
        return self.graph.diffuse(indices[near], distances[near], self.settings.reranking)

    def _final_distances(
        self, query: Embedding, indices: Indices, distances: Distances, heat: Heat
    ) -> Distances:
        """Re-rank the plain `distances` to the shapes at `indices`, by fingerprints and by `heat`.

        A distance shrinks to zero as two fingerprints come to agree, so that a remeshed copy comes
        before look-alikes. `least_distance` is then added for all but exact copies.
        """
        known = self.gallery.fingerprints
        if known is None or query.fingerprints is None:
            return self._apply_heat(indices, distances, heat)
        known = known if len(indices) == len(known) else known[indices]
        (separations,) = distances_between(query.fingerprints, known, "euclidean")
        factors = (separations / self.settings.remeshed_distance).clip(max=1) ** 3
        reranked = self._apply_heat(indices, distances * factors, heat)
        return reranked + self.settings.least_distance * (separations > self.settings.copy_distance)

    def _apply_heat(self, indices: Indices, distances: Distances, heat: Heat) -> Distances:
        """Re-rank `distances` by diffusion, so that shapes with more `heat` come nearer.

        The result is log(1 + distance / heat). Without a graph, the distances are unchanged.
        """
        if self.graph is None:
            return distances
        shares = np.zeros(len(indices))
        shares[np.searchsorted(indices, heat[0])] = heat[1]
        floor = self.settings.min_heat
        return np.log1p(distances * (1 + floor) / (shares + floor))
