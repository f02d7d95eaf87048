"""Mesh connectivity: which faces share an edge, and which vertices are connected.

A side is a half-edge: an edge as one of its faces sees it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Int

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Pairs, Points

Labels = Int[np.ndarray, " _items"]


def sides(faces: Faces) -> Pairs:
    """The two vertices of each side. Side 3f + c runs from corner c of face f to the next."""
    return faces.take([0, 1, 1, 2, 2, 0], axis=1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Edges:
    """The half-edge table of a mesh. Side 3f + c starts at corner c of face f.

    Attributes:
        ends: The two vertices of each side.
        sharing: The number of faces that meet in its edge.
        twins: The other side of its edge, or -1 unless exactly two faces meet there. Their winding
            does not matter.
    """

    ends: Int[np.ndarray, "sides 2"]
    sharing: Int[np.ndarray, " sides"]
    twins: Int[np.ndarray, " sides"]

    @classmethod
    def of(cls, faces: Faces) -> Self:
        """Build the table of these triangles."""
        ends = sides(faces)
        return cls(ends, *_match_sides(np.ascontiguousarray(ends, np.int64)))

    @property
    def is_open(self) -> Bool[np.ndarray, " sides"]:
        """Whether each side is a boundary edge, which only one face has."""
        return self.sharing == 1

    @property
    def non_manifold_count(self) -> int:
        """The number of edges in which more than two faces meet."""
        return round(float(np.sum(1 / self.sharing[self.sharing > 2])))

    def twin_pairs(self) -> Pairs:
        """The two sides of each manifold edge."""
        first = np.flatnonzero(self.twins > np.arange(len(self.twins)))
        return np.column_stack([first, self.twins[first]])

    def patches(self) -> Labels:
        """Label each face with its patch: the faces connected to it through manifold edges."""
        return components(len(self.twins) // 3, self.twin_pairs() // 3)


def components(count: int, pairs: Pairs) -> Labels:
    """Label `count` items with their connected components, from 0. `pairs` are the edges."""
    return _components(count, np.array(pairs, np.int64, order="C"))


def pieces(vertex_count: int, faces: Faces) -> Labels:
    """Label each vertex with its piece: the vertices connected to it through faces."""
    return components(vertex_count, faces[:, [0, 1, 1, 2]].reshape(-1, 2))


def unique_pairs(pairs: Pairs) -> Pairs:
    """Each unordered pair of two different items, once."""
    keys = np.unique(_pair_keys(pairs[pairs[:, 0] != pairs[:, 1]]))
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def unique_rows(rows: np.ndarray) -> tuple[Labels, Labels]:
    """Find the distinct rows of an array, faster than `np.unique` does.

    Returns:
        The index of the first occurrence of each distinct row, in sorted order, and for each row
        its position among those.
    """
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    is_new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])[: len(rows)]
    places = np.empty(len(rows), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places


def unique_faces(faces: Faces) -> Labels:
    """The index of the first face on each set of corners, in the order of the sorted corners."""
    a, b, c = faces.T.astype(np.int64)
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    middle = a + b + c - low - high
    if high.max(initial=0) < 2**21:  # all three fit in one number, which sorts quicker
        return np.unique(low << 42 | middle << 21 | high, return_index=True)[1]
    return unique_rows(np.column_stack([low << 32 | middle, high]))[0]


def z_order_keys(points: Points) -> Labels:
    """The Morton code of each point. Sorted by it, neighbours in space stay close together."""
    offsets = points - points.min(axis=0)
    cells = (offsets / (offsets.max() or 1) * 1023).astype(np.int64)
    bits = np.arange(10)
    spread = (np.arange(1024)[:, None] >> bits & 1) @ 8**bits
    return spread[cells] @ np.array([1, 2, 4])


def drop_unused(vertices: Points, faces: Faces) -> tuple[Points, Faces]:
    """Remove the vertices that no face uses. Returns the rest, and the renumbered faces."""
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    return vertices[used], (np.cumsum(used) - 1)[faces]


def _pair_keys(pairs: Pairs) -> Labels:
    first, second = pairs.T.astype(np.int64, copy=False)
    return np.minimum(first, second) << 32 | np.maximum(first, second)


@kernel
def _components(count: int, pairs: Pairs) -> Labels:
    """Union-find, in which a root is the lowest of its set. It needs no sparse matrix built."""
    parents = np.arange(count)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        while a != b:
            a, b = max(a, b), min(a, b)
            if parents[a] == a:
                parents[a] = b
            above = parents[parents[a]]
            parents[a], a = above, above
    found = 0
    for item in range(count):
        is_root = parents[item] == item
        parents[item] = found if is_root else parents[parents[item]]
        found += is_root
    return parents


@kernel
def _match_sides(ends: Pairs) -> tuple[Labels, Labels]:
    """`Edges.sharing` and `Edges.twins`, in linear time.

    The sides go into a linked list for each lower vertex. Within a list, those that also have the
    same upper vertex are one edge.
    """
    size = ends.max() + 1 if len(ends) else 0
    heads, following = np.full(size, -1, np.int32), np.empty(len(ends), np.int32)
    for side in range(len(ends)):
        lower = min(ends[side, 0], ends[side, 1])
        following[side], heads[lower] = heads[lower], side
    sharing, twins = np.empty(len(ends), np.int32), np.empty(len(ends), np.int32)
    counts, sums, owners = np.zeros(size, np.int32), np.zeros(size, np.int64), np.full(size, -1)
    for lower in range(size):
        side = heads[lower]
        while side >= 0:
            upper = max(ends[side, 0], ends[side, 1])
            known, owners[upper] = owners[upper] == lower, lower
            counts[upper], sums[upper] = known * counts[upper] + 1, known * sums[upper] + side
            side = following[side]
        side = heads[lower]
        while side >= 0:
            upper = max(ends[side, 0], ends[side, 1])
            sharing[side] = counts[upper]
            twins[side] = sums[upper] - side if counts[upper] == 2 else -1
            side = following[side]
    return sharing, twins
