"""Diffusion on the graph of mutual neighbours (Zhou et al. 2004), solved only where it reaches.

Two shapes are joined with the weight 1 / r², where r is the worse of their ranks in each other's
lists. Ranks do not depend on the scale of the distances. The weight falls quickly enough that a
class of three stays apart, and yet the walk can cross a class of hundreds.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Int

from geojax._base.compiled import kernel
from geojax._base.settings import Count, Positive, Settings, Share
from geojax.learning.neighbours.candidates import (
    FaissIndex,
    Indices,
    Vectors,
    nearest_distance_bounds,
    nearest_others,
)

# The number of new shapes that are compared with all the others at once.
_BATCH = 64
# An update recomputes a row if a new shape comes within this share beyond its farthest neighbour.
# The margin covers the rounding of float32.
_UPDATE_MARGIN = 1e-4


@dataclass(frozen=True)
class Reranking(Settings):
    """The numbers by which plain distances are re-ranked, by diffusion and for copies.

    The defaults are those of `fused`.

    Attributes:
        walk_damping: α, the probability that the random walk takes another step.
        residual_tolerance: The solver stops once no node has a residual above this times its
            degree.
        tie_tolerance: Distances that differ by less than this share have the same rank.
        min_heat: What is added to every shape's heat, as a share of the peak. It keeps the
            distance finite for the shapes that diffusion does not reach.
        remeshed_distance: Shapes whose fingerprints are closer than this are brought nearer.
            Remeshed copies lie well within it.
        copy_distance: Shapes whose fingerprints are closer than this are exact copies, such as
            one mesh in two formats.
        same_shape_distance: Under `own_size_first`, shapes whose fingerprints are closer than this
            are taken for one shape that was meshed differently.
        same_size_tolerance: Two such shapes have the same size if the logarithms of their radii
            differ by less than this.
        own_size_candidates: A copy of the query's size is looked for among at least this many
            nearest shapes.
    """

    walk_damping: Share = 0.99
    residual_tolerance: Positive = 2e-5
    tie_tolerance: Share = 1e-4
    min_heat: Positive = 1e-3
    remeshed_distance: Positive = 0.03
    copy_distance: Positive = 1e-6
    same_shape_distance: Positive = 0.02
    same_size_tolerance: Positive = 0.01
    own_size_candidates: Count = 32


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
        return cls(
            neighbours, distances, _edge_weights(neighbours, distances, np.arange(len(vectors)))
        )

    def update(self, vectors: Vectors, old_rows: Indices) -> Self:
        """Return the graph after shapes were added or removed, recomputing only the changed rows.

        Args:
            vectors: A row for each shape after the change.
            old_rows: Each one's row in this graph, or −1 if it is new.
        """
        is_new, count = old_rows < 0, self.neighbours.shape[1]
        new_rows = np.full(len(self.neighbours), -1, np.int32)
        new_rows[old_rows[~is_new]] = np.flatnonzero(~is_new)
        neighbours, distances = new_rows[self.neighbours[old_rows]], self.distances[old_rows]
        changed = is_new | (neighbours < 0).any(axis=1)
        for start in range(0, is_new.sum(), _BATCH):
            added = vectors[np.flatnonzero(is_new)[start : start + _BATCH]]
            nearest = nearest_distance_bounds(vectors, added)
            changed |= nearest <= (1 + _UPDATE_MARGIN) * distances[:, -1]
        rows, weights = np.flatnonzero(changed), self.weights[old_rows]
        neighbours[rows], distances[rows] = nearest_others(vectors, count, None, rows)
        rows = np.flatnonzero(changed | changed[neighbours].any(axis=1))
        weights[rows] = _edge_weights(neighbours, distances, rows)
        return type(self)(neighbours, distances, weights)

    def diffuse(
        self, nearest: Indices, distances: Float[np.ndarray, " _indices"], settings: Reranking
    ) -> tuple[Indices, Float[np.ndarray, " _reached"]]:
        """Diffuse from a query: solve (D − αW) h = y, where y joins it to the graph as a node.

        W holds the weights, and D is the diagonal of the degrees.

        Args:
            nearest: The indices of the query's nearest shapes, nearest first.
            distances: Its distances to them.
            settings: α and the tolerances.

        Returns:
            The indices of the shapes that were reached, and their heat h as a share of the largest.
        """
        # The query's rank in the list of each of its neighbours.
        is_nearer = self.distances[nearest] < (1 - settings.tie_tolerance) * distances[:, None]
        reverse_ranks = 1 + is_nearer.sum(axis=1)
        seeds = 1 / np.maximum(np.arange(len(nearest)), reverse_ranks) ** 2
        system = self.neighbours, self.weights, nearest, seeds / seeds.sum()
        reached, heat = _push_heat(*system, settings.walk_damping, settings.residual_tolerance)
        return reached, heat / heat.max()


def _edge_weights(neighbours: np.ndarray, distances: np.ndarray, rows: Indices) -> np.ndarray:
    """Return the weights of the edges in these `rows` of the graph, or 0 where not mutual."""
    weights = np.zeros((len(rows), neighbours.shape[1]), np.float32)
    for rank, others in enumerate(neighbours[rows].T):
        listed = (neighbours[others] == rows[:, None]) & np.isfinite(distances[others])
        mutual = listed.any(axis=1) & np.isfinite(distances[rows, rank])
        weights[:, rank] = mutual / (1 + np.maximum(rank, listed.argmax(axis=1))) ** 2
    return weights


@kernel
def _push_heat(
    neighbours: np.ndarray,
    weights: np.ndarray,
    seed_nodes: np.ndarray,
    seeds: np.ndarray,
    damping: float,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve the diffusion's linear system locally, and return the nodes reached and their heat.

    This is the push method of Andersen et al. 2006: Gauss-Seidel sweeps over the nodes whose
    residual exceeds the `tolerance` times their degree. Each node also has a loop of weight 1. The
    number of steps does not depend on the size of the graph.
    """
    residual, heat = np.zeros(len(neighbours)), np.zeros(len(neighbours))
    known = np.zeros(len(neighbours), np.bool_)
    residual[seed_nodes], known[seed_nodes] = seeds, True
    reached, degrees = [np.int64(start) for start in seed_nodes], [0.0][:0]  # typed for Numba
    moving = True
    while moving:
        moving = False
        for index in range(len(reached)):
            node = reached[index]
            if index == len(degrees):
                degrees.append(1.0 + weights[node].sum())
            if residual[node] <= tolerance * degrees[index]:
                continue
            gain = residual[node] / (degrees[index] - damping)
            residual[node], moving = 0, True
            heat[node] += gain
            for rank in range(neighbours.shape[1]):
                other = neighbours[node, rank]
                residual[other] += damping * gain * weights[node, rank]
                if weights[node, rank] > 0 and not known[other]:
                    known[other] = True
                    reached.append(np.int64(other))
    return np.array(reached), heat[np.array(reached)]
