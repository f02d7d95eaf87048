"""Graphs over the entries of a descriptor, and each node's neighbours by a random walk."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

Similarities = Float[np.ndarray, "_nodes _nodes"]

# Each node's neighbours, nearest first. Hashable, so that equal networks compile once.
Neighbours = Sequence[tuple[int, ...]]

# Expected visits that are closer than this differ only by rounding, and count as equal.
_TIE_TOLERANCE = 1e-9
# A feature with a smaller standard deviation counts as constant.
_MIN_DEVIATION = 1e-6


class _Table(Sequence[tuple[int, ...]]):
    """Rows that act as a tuple does, but that Flax takes for one value.

    It would visit each number of a real tuple whenever it binds the module.
    """

    def __init__(self, rows: Iterable[tuple[int, ...]]) -> None:
        self._rows = tuple(rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __len__(self) -> int:
        return len(self._rows)

    def __eq__(self, other: object) -> bool:
        return other == self._rows

    def __hash__(self) -> int:
        return hash(self._rows)

    def __repr__(self) -> str:
        return repr(self._rows)


def as_neighbours(table: Int[np.ndarray, "nodes count"]) -> Neighbours:
    """Return a `table` of each node's neighbours in the form that a module holds."""
    return _Table(map(tuple, table.tolist()))


def grid_graph(side: int) -> Similarities:
    """Build the graph of a square image, in which each pixel is joined to the eight around it.

    Args:
        side: The number of pixels across.

    Returns:
        The adjacency matrix, with the pixels numbered row by row.

    Example:
        >>> from geojax import nn
        >>> nn.grid_graph(3).sum(axis=1).tolist()
        [3.0, 5.0, 3.0, 5.0, 8.0, 5.0, 3.0, 5.0, 3.0]
    """
    line = np.abs(np.subtract.outer(np.arange(side), np.arange(side))) <= 1
    return np.kron(line, line) - np.eye(side**2)


def correlation_graph(examples: Float[np.ndarray, "examples nodes"]) -> Similarities:
    """Build a graph over features, whose edge weights are their absolute correlations.

    Args:
        examples: A row for each example, and a column for each feature.

    Returns:
        The absolute correlations between the columns. A constant column is joined only to itself.

    Example:
        >>> import numpy as np
        >>> from geojax import nn
        >>> nn.correlation_graph(np.array([[1.0, 4, 7], [2, 2, 7]]))[0].round(3).tolist()
        [1.0, 1.0, 0.0]
    """
    centred = examples - examples.mean(axis=0, dtype=float)
    deviations = centred.std(axis=0)
    standard = centred / np.where(deviations > _MIN_DEVIATION, deviations, np.inf)
    return np.maximum(np.abs(standard.T @ standard) / len(examples), np.eye(len(deviations)))


def walk_neighbours(similarities: Similarities, steps: int, count: int) -> Neighbours:
    """Find the nodes that a random walk from each node visits most, by Q = Σ (D⁻¹S)^i.

    Visits that differ only by rounding count as tied, and ties are listed in the order of the
    nodes. If a walk reaches fewer than `count` nodes, its own start fills the rest of the list.

    Args:
        similarities: S, the weights of the graph's edges.
        steps: The length of the walk.
        count: How many neighbours each node gets.

    Returns:
        Each node's neighbours, nearest first, for `GraphConvolution`.

    Example:
        >>> from geojax import nn
        >>> nn.walk_neighbours(nn.grid_graph(3), 1, 6)[8]
        (8, 4, 5, 7, 8, 8)
    """
    totals = similarities.sum(axis=1, keepdims=True)
    transitions = similarities / np.where(totals > 0, totals, 1)
    visits = identity = np.eye(len(similarities))
    for _ in range(steps):
        visits = identity + transitions @ visits
    order = np.argsort(-visits, axis=1)
    falls = -np.diff(np.take_along_axis(visits, order, axis=1), axis=1, prepend=0)
    levels = np.cumsum(falls > _TIE_TOLERANCE, axis=1)
    nearest = np.take_along_axis(order, np.lexsort((order, levels), axis=1)[:, :count], axis=1)
    reached = np.take_along_axis(visits, nearest, axis=1) > 0
    table = np.where(reached, nearest, np.arange(len(nearest))[:, None])
    return as_neighbours(table)
