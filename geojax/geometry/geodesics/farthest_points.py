"""Farthest-point sampling on a geodesic graph, by one shortest-path search for each sample.

The search is hand-written because it continues from the distances to the earlier samples, and so
visits only the new sample's cell. SciPy's Dijkstra starts afresh each time, which makes whole
commands slower: scripts/benchmarks/solver_commands.py measures by how much.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, UInt32

from geojax._base.compiled import kernel
from geojax.geometry.geodesics.graph import UNREACHED, Graph


def farthest_points(
    graph: Graph, first: Sequence[int], count: int
) -> tuple[Int[np.ndarray, " count"], Int[np.ndarray, " vertices"]]:
    """Sample `count` vertices: the `first` ones, and then each the farthest from all before it.

    Returns:
        The samples, and each vertex's Voronoi cell: the number of its nearest sample in the graph.
    """
    nearest, samples = _unreached(graph), np.zeros(count, np.int64)
    cells, bucket_width = np.zeros(len(nearest), np.int64), int(graph.lengths.mean())
    for cell in range(count):
        samples[cell] = source = int(first[cell] if cell < len(first) else nearest.argmax())
        _shortest_paths(*graph.arrays, bucket_width, source, cell, nearest, cells)
    return samples, cells


def sweep_orders(graph: Graph, count: int) -> UInt32[np.ndarray, "orders vertices"]:
    """Return orders in which to relax the vertices, by distance from `count` far-apart vertices.

    Returns:
        Two permutations for each of those: the farthest first, then the nearest first.
    """
    orders = []
    nearest, source, bucket_width = _unreached(graph), 0, int(graph.lengths.mean())
    cells = np.zeros(len(nearest), np.int64)
    for _ in range(count):
        distances = _unreached(graph)
        _shortest_paths(*graph.arrays, bucket_width, source, 0, distances, cells)
        outwards = np.argsort(distances)
        orders += [outwards[::-1], outwards]
        nearest = np.minimum(nearest, distances)
        source = int(nearest.argmax())
    return np.array(orders, np.uint32)


def _unreached(graph: Graph) -> UInt32[np.ndarray, " vertices"]:
    """Return an array with an infinite distance for every vertex of the `graph`."""
    return np.full(len(graph.starts) - 1, UNREACHED, np.uint32)


@kernel
def _shortest_paths(
    starts: np.ndarray,
    neighbours: np.ndarray,
    lengths: np.ndarray,
    bucket_width: int,
    source: int,
    cell: int,
    nearest: UInt32[np.ndarray, " vertices"],
    cells: Int[np.ndarray, " vertices"],
) -> None:
    """Add a `source` to a geodesic Voronoi diagram, by updating `nearest` and `cells` in place.

    `nearest` holds each vertex's distance to its nearest source, and `cells` that source's number.
    The new source has the number `cell`.

    This is delta-stepping: the front advances by `bucket_width` a round, which is nearly Dijkstra's
    order without a heap. The first three arguments are those of a `Graph`.
    """
    front, following = np.empty(len(nearest), np.uint32), np.empty(len(nearest), np.uint32)
    queued = np.zeros(len(nearest), np.bool_)
    nearest[source], cells[source], front[0] = 0, cell, source
    size, horizon = 1, 0
    while size:
        count, lowest = 0, UNREACHED
        for vertex in front[:size]:
            distance = nearest[vertex]
            if distance > horizon:
                following[count] = vertex
                count, lowest = count + 1, min(lowest, distance)
                continue
            queued[vertex] = False
            for arc in range(starts[vertex], starts[vertex + 1]):
                other, reached = neighbours[arc], int(np.int64(distance + lengths[arc]))
                if reached < nearest[other]:
                    nearest[other], cells[other] = reached, cell
                    if not queued[other]:
                        following[count], queued[other] = other, True
                        count, lowest = count + 1, min(lowest, reached)
        front, following, size = following, front, count
        horizon = max(horizon, lowest) + bucket_width
