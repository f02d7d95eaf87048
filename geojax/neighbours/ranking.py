"""Exact rankings, a block of queries at a time so that no N×N matrix is ever held."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist

Metric = Literal["cityblock", "euclidean"]

_BLOCK_ENTRIES = 2**22


class Ranked(NamedTuple):
    """For each of some queries: the gallery from nearest to farthest, with ties in its order."""

    queries: Int[np.ndarray, " _queries"]
    order: Int[np.ndarray, "_queries _ranks"]
    distances: Float[np.ndarray, "_queries _ranks"]

    def top(self, count: int) -> "Ranked":
        return Ranked(self.queries, self.order[:, :count].copy(), self.distances[:, :count].copy())


def rank(
    queries: Float[np.ndarray, "queries features"],
    gallery: Float[np.ndarray, "gallery features"] | None,
    metric: Metric,
) -> Iterator[Ranked]:
    """Without a gallery, each query is ranked against all the others."""
    searched = queries if gallery is None else gallery
    size = max(1, _BLOCK_ENTRIES // len(searched))
    for start in range(0, len(queries), size):
        block = np.arange(start, min(start + size, len(queries)))
        distances = cdist(queries[block], searched, metric)
        order = np.argsort(distances, axis=1, kind="stable")
        if gallery is None:
            order = order[order != block[:, None]].reshape(len(block), -1)
        yield Ranked(block, order, np.take_along_axis(distances, order, axis=1))


@dataclass(frozen=True)
class Ranking:
    """The shapes nearest to a query, nearest first."""

    query: str
    paths: tuple[str, ...]
    distances: tuple[float, ...]


def name_rankings(
    blocks: Iterable[Ranked], queries: Sequence[str], gallery: Sequence[str]
) -> tuple[Ranking, ...]:
    return tuple(
        Ranking(queries[query], tuple(gallery[i] for i in order), tuple(distances.tolist()))
        for block in blocks
        for query, order, distances in zip(*block, strict=True)
    )
