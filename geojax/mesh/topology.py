"""Mesh connectivity: which faces share an edge, and which vertices are connected.

A half-edge is an edge of one face. Half-edge 3f + c runs from corner c of face f to the next
corner. The module also has the helpers that group rows by label.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Int

from geojax._base.arrays import ArrayT
from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Pairs, Points

Labels = Int[np.ndarray, " _items"]


def half_edges(faces: ArrayT) -> ArrayT:
    """Return the start and end vertex of each half-edge of the `faces`."""
    return faces.take(np.array([0, 1, 1, 2, 2, 0]), axis=1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Edges:
    """The half-edge table of a mesh. Half-edge 3f + c starts at corner c of face f.

    Attributes:
        ends: The start and end vertex of each half-edge.
        sharing: For each half-edge, the number of faces that have its edge.
        twins: For each half-edge, the other one on its edge, or -1 unless exactly two faces meet
            there. The winding of the two faces does not matter.
    """

    ends: Int[np.ndarray, "sides 2"]
    sharing: Int[np.ndarray, " sides"]
    twins: Int[np.ndarray, " sides"]

    @classmethod
    def of(cls, faces: Faces) -> Self:
        """Build the table of these triangles."""
        ends = half_edges(faces)
        return cls(ends, *_match_half_edges(np.ascontiguousarray(ends, np.int64)))

    @property
    def is_open(self) -> Bool[np.ndarray, " sides"]:
        """Whether each half-edge is on the boundary, so that no other face has its edge."""
        return self.sharing == 1

    @property
    def non_manifold_count(self) -> int:
        """The number of edges in which more than two faces meet."""
        return round(float(np.sum(1 / self.sharing[self.sharing > 2])))

    def twin_pairs(self) -> Pairs:
        """Return the two half-edges of each edge that has exactly two faces."""
        first = np.flatnonzero(self.twins > np.arange(len(self.twins)))
        return np.column_stack([first, self.twins[first]])

    def patches(self) -> Labels:
        """Label each face with its patch: the faces connected to it through manifold edges."""
        return components(len(self.twins) // 3, self.twin_pairs() // 3)


def components(count: int, pairs: Pairs) -> Labels:
    """Label `count` nodes with their connected components, from 0. `pairs` are the edges."""
    return _union_find(int(count), np.array(pairs, np.int64, order="C").reshape(-1, 2))


def vertex_components(vertex_count: int, faces: Faces) -> Labels:
    """Label each vertex with its piece: the vertices connected to it through faces."""
    return components(vertex_count, faces[:, [0, 1, 1, 2]].reshape(-1, 2))


def unique_pairs(pairs: Pairs) -> Pairs:
    """Return each unordered pair of two different indices once, with the lower index first."""
    first, second = pairs[pairs[:, 0] != pairs[:, 1]].T.astype(np.int64, copy=False)
    keys = np.sort(np.minimum(first, second) << 32 | np.maximum(first, second))
    keys = keys[np.diff(keys, prepend=-1) > 0]  # `np.unique` hashes, which is several times slower
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def unique_rows(rows: np.ndarray) -> tuple[Labels, Labels]:
    """Find the distinct rows of an array, faster than `np.unique` does.

    Returns:
        The index of the first occurrence of each distinct row, in sorted order, and for each row
        its position among those.
    """
    if not len(rows):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    bits = 63 // rows.shape[1]
    if rows.dtype.kind == "i" and rows.min() >= 0 and int(rows.max()) < 2**bits:
        # Sorting one packed key is several times as fast as sorting by each column in turn.
        keys = sum(column.astype(np.int64) << bits * n for n, column in enumerate(rows.T[::-1]))
        order = np.argsort(keys)
        is_new = np.diff(np.take(keys, order), prepend=-1) > 0
    else:
        order = np.lexsort(rows.T[::-1])
        ordered = rows[order]
        is_new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), inverse


def unique_faces(faces: Faces) -> Labels:
    """Return the index of the first face with each distinct set of three vertices.

    The indices are in the lexicographic order of the faces' sorted vertex numbers.
    """
    a, b, c = faces.T.astype(np.int64)
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    middle = a + b + c - low - high
    if high.max(initial=0) < 2**21:  # three indices fit in one integer, which sorts faster
        return np.unique(low << 42 | middle << 21 | high, return_index=True)[1]
    return unique_rows(np.column_stack([low << 32 | middle, high]))[0]


def drop_unused(vertices: Points, faces: Faces) -> tuple[Points, Faces]:
    """Return the vertices that some face uses, and the faces renumbered to match."""
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    return vertices[used], (np.cumsum(used) - 1)[faces]


def group_sums(groups: Labels, rows: np.ndarray, count: int = 0) -> np.ndarray:
    """Return the sum of the `rows` with each label in `groups`, for at least `count` labels."""
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])


def group_means(groups: Labels, rows: np.ndarray) -> np.ndarray:
    """Return the mean of the `rows` that have each label in `groups`. No label may be unused."""
    return group_sums(groups, rows) / np.bincount(groups)[:, None]


@kernel
def _union_find(count: int, pairs: Pairs) -> Labels:
    """Label the components in the order of their lowest nodes.

    SciPy gives the same labels, but spends ten times as long on building its sparse matrix.
    """
    parents = np.arange(count)  # a node's parent is never a higher node
    for row in range(len(pairs)):
        a, b = pairs[row, 0], pairs[row, 1]
        while parents[a] != parents[b]:  # Rem's algorithm, which shortens the paths as it climbs
            if parents[a] < parents[b]:
                a, b = b, a
            parents[a], a = parents[b], parents[a]
    found = 0
    for node in range(count):
        is_root = parents[node] == node
        parents[node] = found if is_root else parents[parents[node]]
        found += is_root
    return parents


@kernel
def _match_half_edges(ends: Pairs) -> tuple[Labels, Labels]:
    """Compute `Edges.sharing` and `Edges.twins` from the `ends` of the half-edges, in linear time.

    The half-edges are put in one linked list for each lower vertex. Within a list, those that also
    have the same upper vertex lie on one edge. A twin is the sum of the edge's two half-edge
    numbers, minus the half-edge's own.
    """
    size = ends.max() + 1 if len(ends) else 0
    heads, following = np.full(size, -1, np.int32), np.empty(len(ends), np.int32)
    for half_edge in range(len(ends)):
        lower = min(ends[half_edge, 0], ends[half_edge, 1])
        following[half_edge], heads[lower] = heads[lower], half_edge
    sharing, twins = np.empty(len(ends), np.int32), np.empty(len(ends), np.int32)
    counts, sums, owners = np.zeros(size, np.int32), np.zeros(size, np.int64), np.full(size, -1)
    for lower in range(size):
        half_edge = heads[lower]
        while half_edge >= 0:
            upper = max(ends[half_edge, 0], ends[half_edge, 1])
            known, owners[upper] = owners[upper] == lower, lower
            counts[upper], sums[upper] = known * counts[upper] + 1, known * sums[upper] + half_edge
            half_edge = following[half_edge]
        half_edge = heads[lower]
        while half_edge >= 0:
            upper = max(ends[half_edge, 0], ends[half_edge, 1])
            sharing[half_edge] = counts[upper]
            twins[half_edge] = sums[upper] - half_edge if counts[upper] == 2 else -1
            half_edge = following[half_edge]
    return sharing, twins
