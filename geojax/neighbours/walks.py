"""Graphs over the entries of a descriptor, and each entry's nearest by a random walk."""

import numpy as np
from jaxtyping import Float, Int

Similarities = Float[np.ndarray, "_nodes _nodes"]

_TIE = 1e-9
_LEAST_SPREAD = 1e-6


def grid_graph(side: int) -> Similarities:
    """Each pixel of a square image, by rows, is joined to the eight around it."""
    line = np.abs(np.subtract.outer(np.arange(side), np.arange(side))) <= 1
    return np.kron(line, line) - np.eye(side**2)


def correlation_graph(examples: Float[np.ndarray, "examples nodes"]) -> Similarities:
    """The absolute correlation between columns. A constant one is like itself alone."""
    centred = examples - examples.mean(axis=0, dtype=float)
    spread = centred.std(axis=0)
    standard = centred / np.where(spread > _LEAST_SPREAD, spread, np.inf)
    return np.maximum(np.abs(standard.T @ standard) / len(examples), np.eye(len(spread)))


def walk_neighbours(
    similarities: Similarities, steps: int, count: int
) -> Int[np.ndarray, "nodes _"]:
    """The `count` nodes that a walk of `steps` from each node visits most: by Q = Σ (D⁻¹S)^i.

    Visits that differ only by rounding are a tie, which goes in the order of the nodes. A
    node that reaches too few others takes their places itself.

    >>> walk_neighbours(grid_graph(3), 1, 6)[8].tolist()
    [8, 4, 5, 7, 8, 8]
    """
    totals = similarities.sum(axis=1, keepdims=True)
    transitions = similarities / np.where(totals > 0, totals, 1)
    visits = identity = np.eye(len(similarities))
    for _ in range(steps):
        visits = identity + transitions @ visits
    order = np.argsort(-visits, axis=1)
    falls = -np.diff(np.take_along_axis(visits, order, axis=1), axis=1, prepend=0)
    levels = np.cumsum(falls > _TIE, axis=1)
    nearest = np.take_along_axis(order, np.lexsort((order, levels), axis=1)[:, :count], axis=1)
    reached = np.take_along_axis(visits, nearest, axis=1) > 0
    return np.where(reached, nearest, np.arange(len(nearest))[:, None])
