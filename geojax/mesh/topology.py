"""Which faces share an edge, and what hangs together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geojax.compiled import kernel
from geojax.mesh.records import Faces, Pairs, Points

Labels = Int[np.ndarray, " _items"]


def sides(faces: Faces) -> Pairs:
    """Side 3f + c runs from corner c of face f to the next corner."""
    return faces.take([0, 1, 1, 2, 2, 0], axis=1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Edges:
    """For each side of each face: its ends, how many faces meet there, and the side across.

    `twins` is -1 unless exactly two faces meet. Their winding does not matter.
    """

    ends: Int[np.ndarray, "sides 2"]
    sharing: Int[np.ndarray, " sides"]
    twins: Int[np.ndarray, " sides"]

    @classmethod
    def of(cls, faces: Faces) -> Self:
        ends = sides(faces)
        return cls(ends, *_match(np.ascontiguousarray(ends, np.int64)))

    @property
    def is_open(self) -> Bool[np.ndarray, " sides"]:
        return self.sharing == 1

    @property
    def non_manifold_count(self) -> int:
        return round(float(np.sum(1 / self.sharing[self.sharing > 2])))

    def twin_pairs(self) -> Pairs:
        """The two sides of each manifold edge."""
        first = np.flatnonzero(self.twins > np.arange(len(self.twins)))
        return np.column_stack([first, self.twins[first]])

    def patches(self) -> Labels:
        """Label the faces so that those that meet in a manifold edge are alike."""
        return components(len(self.twins) // 3, self.twin_pairs() // 3)


def components(count: int, pairs: Pairs) -> Labels:
    """Label `count` items from 0, so that paired ones are alike."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def pieces(vertex_count: int, faces: Faces) -> Labels:
    """Label the vertices so that those that hang together through faces are alike."""
    return components(vertex_count, faces[:, [0, 1, 1, 2]].reshape(-1, 2))


def unique_pairs(pairs: Pairs) -> Pairs:
    """Each unordered pair of two different items, once."""
    keys = np.unique(_pair_keys(pairs[pairs[:, 0] != pairs[:, 1]]))
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def unique_rows(rows: np.ndarray) -> tuple[Labels, Labels]:
    """The first of each distinct row, in sorted order, and each row's place among those."""
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    is_new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])[: len(rows)]
    places = np.empty(len(rows), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places


def z_order_keys(points: Points) -> Labels:
    """Sorted by these, points that follow each other lie close together."""
    offsets = points - points.min(axis=0)
    cells = (offsets / (offsets.max() or 1) * 1023).astype(np.int64)
    bits = np.arange(10)
    spread = (np.arange(1024)[:, None] >> bits & 1) @ 8**bits
    return spread[cells] @ np.array([1, 2, 4])


def drop_unused(vertices: Points, faces: Faces) -> tuple[Points, Faces]:
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    return vertices[used], (np.cumsum(used) - 1)[faces]


def _pair_keys(pairs: Pairs) -> Labels:
    first, second = pairs.T.astype(np.int64, copy=False)
    return np.minimum(first, second) << 32 | np.maximum(first, second)


@kernel
def _match(ends: Pairs) -> tuple[Labels, Labels]:
    """Chain the sides by their lower end. In one chain, those with one upper end are one edge."""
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
