"""Building a bounding volume hierarchy of axis-aligned boxes, with four children to a node.

A triangle's box is a point in six dimensions: its lower and its upper corner. A set of triangles is
split at the middle of the widest of those six ranges. That also separates the large triangles of a
designed part from its small ones, which a split by their centres would not.
"""

import numpy as np
from jaxtyping import Float, Int

from geojax._base.compiled import kernel

# The number of children of a node.
WIDTH = 4

Triangles = Float[np.ndarray, "_faces 3 3"]
# For each node, the lower x, y and z of each child's box, and then the upper. An empty slot has a
# box that is infinitely far from every point.
Boxes = Float[np.ndarray, "_nodes 6 4"]
# For each node, its children: the index of a later node, or `~face` for a triangle.
Children = Int[np.ndarray, "_nodes 4"]


@kernel
def build_hierarchy(triangles: Triangles) -> tuple[Boxes, Children]:
    """Return the boxes and the children of a tree over some `triangles`. Node 0 is the root."""
    count = len(triangles)
    bounds = np.empty((count, 6))
    for face in range(count):
        for axis in range(3):
            a, b, c = triangles[face, 0, axis], triangles[face, 1, axis], triangles[face, 2, axis]
            bounds[face, axis], bounds[face, axis + 3] = min(a, b, c), max(a, b, c)
    order, children = np.arange(count), np.empty((max(count, 1), WIDTH), np.int32)
    ranges, cuts = np.empty((len(children), 2), np.int64), np.empty(WIDTH + 1, np.int64)
    ranges[0, 0], ranges[0, 1], node, nodes = 0, count, 0, 1
    while node < nodes:
        _divide(bounds, order, ranges[node, 0], ranges[node, 1], cuts)
        for slot in range(WIDTH):
            start, stop = cuts[slot], cuts[slot + 1]
            if stop - start > 1:
                children[node, slot], ranges[nodes, 0], ranges[nodes, 1] = nodes, start, stop
                nodes += 1
            else:
                children[node, slot] = ~order[start] if stop > start else 0
        node += 1
    children = children[:nodes].copy()
    return _fit_boxes(bounds, children), children


@kernel
def _divide(bounds: np.ndarray, order: np.ndarray, start: int, stop: int, cuts: np.ndarray) -> None:
    """Reorder `order[start:stop]` into the children of one node, and write their limits to `cuts`.

    The largest child is split in two until there are enough.
    """
    if stop - start <= WIDTH:
        for slot in range(WIDTH + 1):
            cuts[slot] = min(start + slot, stop)
        return
    cuts[0], cuts[1] = start, stop
    for made in range(1, WIDTH):
        largest = 0
        for slot in range(1, made):
            if cuts[slot + 1] - cuts[slot] > cuts[largest + 1] - cuts[largest]:
                largest = slot
        for slot in range(made, largest, -1):
            cuts[slot + 1] = cuts[slot]
        cuts[largest + 1] = _split(bounds, order, cuts[largest], cuts[largest + 2])


@kernel
def _split(bounds: np.ndarray, order: np.ndarray, start: int, stop: int) -> int:
    """Partition `order[start:stop]` at the middle of its widest range, and return the boundary."""
    widest, middle, column = 0.0, 0.0, 0
    step = 1 + (stop - start) // 32  # a sample shows the ranges well enough
    for tried in range(6):
        low, high = np.inf, -np.inf
        for index in range(start, stop, step):
            value = bounds[order[index], tried]
            low, high = value if value < low else low, value if value > high else high
        if high - low > widest:
            widest, middle, column = high - low, (low + high) / 2, tried
    boundary = start
    for index in range(start, stop):  # without a branch, which could not be predicted
        face = order[index]
        order[index], order[boundary] = order[boundary], face
        boundary += bounds[face, column] < middle
    return boundary if start < boundary < stop else (start + stop) // 2


@kernel
def _fit_boxes(bounds: np.ndarray, children: Children) -> Boxes:
    """Return the box of every child, from the `bounds` of the triangles upwards."""
    boxes = np.empty((len(children), 6, WIDTH))
    for node in range(len(children) - 1, -1, -1):
        for slot in range(WIDTH):
            child = children[node, slot]
            for axis in range(3):
                low, high = np.inf, -np.inf
                if child < 0:
                    low, high = bounds[~child, axis], bounds[~child, axis + 3]
                elif child > 0:
                    for inner in range(WIDTH):
                        low = min(low, boxes[child, axis, inner])
                        high = max(high, boxes[child, axis + 3, inner])
                boxes[node, axis, slot], boxes[node, axis + 3, slot] = low, high
    return boxes
