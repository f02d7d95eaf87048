"""Diffusion on the graph of mutual neighbours (Zhou et al. 2004), solved only where it reaches.

Two shapes are joined with the weight 1 / r², where r is the worse of their ranks in each other's
lists. Ranks need no scale, and their fall lets a class of three keep to itself, while the walk
still crosses a class of hundreds.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Int

from geojax._base.compiled import kernel
from geojax.learning.neighbours.candidates import (
    FaissIndex,
    Places,
    Vectors,
    nearest_distances,
    nearest_others,
)

_DAMPING = 0.99  # α: the chance that a random walk goes on
_RESIDUAL_TOLERANCE = 2e-5  # the mass that may stay at a node, for each unit of its degree
_NEW_AT_ONCE = 64
_DISTANCE_TOLERANCE = 1e-4  # relative; closer distances have the same rank


class NeighbourGraph(NamedTuple):
    """The mutual k-nearest-neighbour graph, with a row for each shape, nearest first.

    Attributes:
        neighbours: The indices of each shape's nearest others.
        distances: The distances to them.
        weights: The weights of those edges: zero where a neighbour is not mutual.
    """

    neighbours: Int[np.ndarray, "_shapes _count"]
    distances: Float32[np.ndarray, "_shapes _count"]
    weights: Float32[np.ndarray, "_shapes _count"]

    @classmethod
    def of(cls, vectors: Vectors, count: int, faiss_index: FaissIndex | None = None) -> Self:
        """Build the graph.

        Args:
            vectors: A row for each shape.
            count: The number of neighbours of each.
            faiss_index: A FAISS index of the vectors, for an approximate search.
        """
        neighbours, distances = nearest_others(vectors, min(count, len(vectors) - 1), faiss_index)
        return cls(neighbours, distances, _weights(neighbours, distances, np.arange(len(vectors))))

    def updated(self, vectors: Vectors, before: Places) -> Self:
        """The graph after some shapes have come or gone. Only the rows that change are computed.

        Args:
            vectors: A row for each shape now.
            before: Each one's place in this graph, or −1 if it is new.
        """
        is_new, count = before < 0, self.neighbours.shape[1]
        now = np.full(len(self.neighbours), -1, np.int32)
        now[before[~is_new]] = np.flatnonzero(~is_new)
        neighbours, distances = now[self.neighbours[before]], self.distances[before]
        changed = is_new | (neighbours < 0).any(axis=1)
        for start in range(0, is_new.sum(), _NEW_AT_ONCE):
            added = vectors[np.flatnonzero(is_new)[start : start + _NEW_AT_ONCE]]
            nearest = nearest_distances(vectors, added)
            changed |= nearest <= (1 + _DISTANCE_TOLERANCE) * distances[:, -1]
        rows, weights = np.flatnonzero(changed), self.weights[before]
        neighbours[rows], distances[rows] = nearest_others(vectors, count, None, rows)
        rows = np.flatnonzero(changed | changed[neighbours].any(axis=1))
        weights[rows] = _weights(neighbours, distances, rows)
        return type(self)(neighbours, distances, weights)

    def diffuse(
        self, nearest: Places, distances: Float[np.ndarray, " _places"]
    ) -> tuple[Places, Float[np.ndarray, " _reached"]]:
        """Diffuse from a query: solve (D − αW) h = y, where y joins it to the graph as a node.

        W holds the weights, and D is the diagonal of the degrees.

        Args:
            nearest: The indices of the query's nearest shapes, nearest first.
            distances: Its distances to them.

        Returns:
            The shapes that were reached, and h there as a share of its largest value.
        """
        reverse_ranks = 1 + (
            self.distances[nearest] < (1 - _DISTANCE_TOLERANCE) * distances[:, None]
        ).sum(axis=1)
        seeds = 1 / np.maximum(np.arange(len(nearest)), reverse_ranks) ** 2
        reached, heat = _push(self.neighbours, self.weights, nearest, seeds / seeds.sum())
        return reached, heat / heat.max()


def _weights(neighbours: np.ndarray, distances: np.ndarray, rows: Places) -> np.ndarray:
    """The weights of the edges in these `rows` of the graph."""
    weights = np.zeros((len(rows), neighbours.shape[1]), np.float32)
    for rank, others in enumerate(neighbours[rows].T):
        listed = (neighbours[others] == rows[:, None]) & np.isfinite(distances[others])
        mutual = listed.any(axis=1) & np.isfinite(distances[rows, rank])
        weights[:, rank] = mutual / (1 + np.maximum(rank, listed.argmax(axis=1))) ** 2
    return weights


@kernel
def _push(
    neighbours: np.ndarray, weights: np.ndarray, seed_nodes: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Seidel sweeps over the nodes that have enough residual (Andersen et al. 2006).

    Each node also has a loop of weight 1. The work does not depend on the size of the graph.
    """
    residual, heat = np.zeros(len(neighbours)), np.zeros(len(neighbours))
    known = np.zeros(len(neighbours), np.bool_)
    residual[seed_nodes], known[seed_nodes] = seeds, True
    reached, degrees = [np.int64(start) for start in seed_nodes], [0.0][:0]
    moving = True
    while moving:
        moving = False
        for index in range(len(reached)):
            node = reached[index]
            if index == len(degrees):
                degrees.append(1.0 + weights[node].sum())
            if residual[node] <= _RESIDUAL_TOLERANCE * degrees[index]:
                continue
            gain = residual[node] / (degrees[index] - _DAMPING)
            residual[node], moving = 0, True
            heat[node] += gain
            for rank in range(neighbours.shape[1]):
                other = neighbours[node, rank]
                residual[other] += _DAMPING * gain * weights[node, rank]
                if weights[node, rank] > 0 and not known[other]:
                    known[other] = True
                    reached.append(np.int64(other))
    places = np.array(reached)
    return places, heat[places]
