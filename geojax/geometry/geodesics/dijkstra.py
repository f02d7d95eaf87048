"""Shortest paths from one vertex at a time: for choosing sources and the orders of the sweeps."""

import numpy as np
from jaxtyping import Int, UInt32

from geojax.compiled import kernel
from geojax.geometry.geodesics.graph import UNREACHED, Graph


def farthest_point_cells(graph: Graph, first: int, count: int) -> Int[np.ndarray, " vertices"]:
    """Choose `count` points, each the farthest from those before; give each vertex its nearest."""
    nearest = _unreached(graph)
    cells = np.zeros(len(nearest), np.int64)
    seed, stride = first, int(graph.lengths.mean())
    for cell in range(count):
        _flood(graph.starts, graph.neighbours, graph.lengths, stride, seed, cell, nearest, cells)
        seed = int(nearest.argmax())
    return cells


def sweep_orders(graph: Graph, count: int) -> UInt32[np.ndarray, "orders vertices"]:
    """The vertices by distance from each of `count` far-apart points, inwards and back."""
    orders = []
    nearest, seed, stride = _unreached(graph), 0, int(graph.lengths.mean())
    cells = np.zeros(len(nearest), np.int64)
    for _ in range(count):
        distances = _unreached(graph)
        _flood(graph.starts, graph.neighbours, graph.lengths, stride, seed, 0, distances, cells)
        outwards = np.argsort(distances)
        orders += [outwards[::-1], outwards]
        nearest = np.minimum(nearest, distances)
        seed = int(nearest.argmax())
    return np.array(orders, np.uint32)


def _unreached(graph: Graph) -> UInt32[np.ndarray, " vertices"]:
    return np.full(len(graph.starts) - 1, UNREACHED, np.uint32)


@kernel
def _flood(
    starts: np.ndarray,
    neighbours: np.ndarray,
    lengths: np.ndarray,
    stride: int,
    seed: int,
    cell: int,
    nearest: UInt32[np.ndarray, " vertices"],
    cells: Int[np.ndarray, " vertices"],
) -> None:
    """Give `cell` the vertices that are nearer to `seed` than `nearest` says, and update that.

    The front advances by `stride` a round, which is nearly Dijkstra's order without a heap.
    """
    front, following = np.empty(len(nearest), np.uint32), np.empty(len(nearest), np.uint32)
    waiting = np.zeros(len(nearest), np.bool_)
    nearest[seed], cells[seed], front[0] = 0, cell, seed
    size, horizon = 1, 0
    while size:
        count, least = 0, UNREACHED
        for vertex in front[:size]:
            distance = nearest[vertex]
            if distance > horizon:
                following[count] = vertex
                count, least = count + 1, min(least, distance)
                continue
            waiting[vertex] = False
            for arc in range(starts[vertex], starts[vertex + 1]):
                other, reached = neighbours[arc], int(np.int64(distance + lengths[arc]))
                if reached < nearest[other]:
                    nearest[other], cells[other] = reached, cell
                    if not waiting[other]:
                        following[count], waiting[other] = other, True
                        count, least = count + 1, min(least, reached)
        front, following, size, horizon = following, front, count, max(horizon, least) + stride
