"""Diffusion on the graph of mutual neighbours (Zhou et al. 2004), solved only where it reaches.

Two shapes are joined with the weight 1 / r², where r is the worse of their ranks in each other's
lists. Ranks need no scale, and their fall lets a class of three keep to itself, while the walk
still crosses a class of hundreds.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Int

from geojax.compiled import kernel
from geojax.neighbours.candidates import Finder, Places, Vectors, nearest_others

_PERSISTENCE = 0.99  # the chance that a walk goes on
_LEFT_OVER = 2e-5  # of the mass, for each unit of a node's degree
_TIED = 1e-4


class NeighbourGraph(NamedTuple):
    """A row for each shape, nearest first. A neighbour that is not mutual has no weight."""

    neighbours: Int[np.ndarray, "_shapes _count"]
    distances: Float32[np.ndarray, "_shapes _count"]
    weights: Float32[np.ndarray, "_shapes _count"]

    @classmethod
    def of(cls, vectors: Vectors, count: int, finder: Finder | None = None) -> Self:
        neighbours, distances = nearest_others(vectors, min(count, len(vectors) - 1), finder)
        weights, own = np.zeros_like(distances), np.arange(len(vectors))[:, None]
        for rank, others in enumerate(neighbours.T):
            listed = (neighbours[others] == own) & np.isfinite(distances[others])
            mutual = listed.any(axis=1) & np.isfinite(distances[:, rank])
            weights[:, rank] = mutual / (1 + np.maximum(rank, listed.argmax(axis=1))) ** 2
        return cls(neighbours, distances, weights)

    def diffuse(
        self, nearest: Places, distances: Float[np.ndarray, " _places"]
    ) -> tuple[Places, Float[np.ndarray, " _reached"]]:
        """Solve (D − αW) h = y, where y joins a query to its `nearest` as if it were a node.

        Gives the shapes that were reached, and h there as a share of its largest value.
        """
        back = 1 + (self.distances[nearest] < (1 - _TIED) * distances[:, None]).sum(axis=1)
        seeds = 1 / np.maximum(np.arange(len(nearest)), back) ** 2
        reached, heat = _push(self.neighbours, self.weights, nearest, seeds / seeds.sum())
        return reached, heat / heat.max()


@kernel
def _push(
    neighbours: np.ndarray, weights: np.ndarray, starts: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Seidel sweeps over the nodes that hold enough mass (Andersen et al. 2006).

    Each node also has a loop of weight 1. The work does not depend on the size of the graph.
    """
    mass, heat = np.zeros(len(neighbours)), np.zeros(len(neighbours))
    known = np.zeros(len(neighbours), np.bool_)
    mass[starts], known[starts] = seeds, True
    reached, degrees = [np.int64(start) for start in starts], [0.0][:0]
    moving = True
    while moving:
        moving = False
        for index in range(len(reached)):
            node = reached[index]
            if index == len(degrees):
                degrees.append(1.0 + weights[node].sum())
            if mass[node] <= _LEFT_OVER * degrees[index]:
                continue
            gain = mass[node] / (degrees[index] - _PERSISTENCE)
            mass[node], moving = 0, True
            heat[node] += gain
            for rank in range(neighbours.shape[1]):
                other = neighbours[node, rank]
                mass[other] += _PERSISTENCE * gain * weights[node, rank]
                if weights[node, rank] > 0 and not known[other]:
                    known[other] = True
                    reached.append(np.int64(other))
    places = np.array(reached)
    return places, heat[places]
