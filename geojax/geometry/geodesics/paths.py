"""The shortest paths behind geodesic distances, and the derivatives of their lengths.

A small move of the vertices leaves a shortest path on the same arcs, so its length changes as
theirs do. A chord is a chain of straight segments between the edges that it crosses. It is the
shortest such chain, so sliding a crossing along its edge changes nothing to first order, and the
crossings can be held at their shares of the edges.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int, UInt32
from scipy.sparse import csr_array

from geojax._base.compiled import kernel
from geojax.geometry.differential import normalised
from geojax.geometry.geodesics.distances import Sources, check_sources, graph_distances
from geojax.geometry.geodesics.graph import Arcs
from geojax.geometry.geodesics.unfolding import trace_chords
from geojax.mesh.records import Mesh, Points

Distances = Float[np.ndarray, "_sources _vertices"]
Indices = Int[np.ndarray, " _count"]
# The tree of shortest paths from one source. It has a row for each other vertex, after that of its
# parent: the vertex, its parent, and the number of the arc between them.
Tree = UInt32[np.ndarray, "_branches 3"]


class ShortestPaths:
    """The shortest paths in a mesh's geodesic graph, from some sources to every vertex.

    Arcs are numbered as in `Arcs`: first the pairs, and then the chords.
    """

    def __init__(self, mesh: Mesh, sources: Sources) -> None:
        self._mesh, self._sources = mesh, check_sources(sources, len(mesh.vertices))
        self._arcs = Arcs.of(mesh, with_aims=True)
        self._ends = np.concatenate([self._arcs.pairs, self._arcs.chords[:, :2]])

    def lengths(self) -> Distances:
        """Return the paths' lengths.

        They are the `geodesic_distances` without the graph's rounding of each arc to a whole number
        of steps, so they are smooth enough for finite differences.
        """
        chords = np.hypot(self._arcs.aims[:, 1], self._arcs.aims[:, 2])
        return self._sum_along(self._arcs.step * np.concatenate([self._arcs.pair_lengths, chords]))

    def derivatives(self, velocities: Points) -> Distances:
        """Return how fast the `lengths` change when the vertices move with these `velocities`."""
        owners, differences, directions = self._segments()
        rates = np.einsum("sx,sx->s", directions, differences @ velocities)
        return self._sum_along(np.bincount(owners, rates, len(self._ends)))

    def gradient(self, weights: Distances) -> Points:
        """Return the gradient of the `lengths`' sum under `weights`, by the vertices."""
        loads = np.zeros(len(self._ends))
        for tree, row in zip(self._trees(), weights, strict=True):
            _add_loads(tree, np.array(row, float), loads)
        owners, differences, directions = self._segments()
        return differences.T @ (loads[owners, None] * directions)

    def _sum_along(self, values: Float[np.ndarray, " arcs"]) -> Distances:
        """Return the sum of the arcs' `values` along each path."""
        sums = np.zeros((len(self._sources), len(self._mesh.vertices)))
        for tree, row in zip(self._trees(), sums, strict=True):
            _accumulate(tree, values, row)
        return sums

    def _trees(self) -> Iterator[Tree]:
        """Yield the tree of shortest paths from each source."""
        # The graph's distance at a chord's start is taken from that at its end, so a path runs from
        # the second of an arc's ends to the first. It may run either way between a pair.
        arcs, size = self._arcs, len(self._mesh.vertices)
        heads, tails = np.concatenate([self._ends, arcs.pairs[:, ::-1]]).T
        numbers = np.concatenate([np.arange(len(self._ends)), np.arange(len(arcs.pairs))])
        steps = np.concatenate([np.rint(arcs.pair_lengths), arcs.chords[:, 2]])[numbers]
        order = np.argsort(tails, kind="stable")
        starts = np.searchsorted(tails[order], np.arange(size + 1)).astype(np.uint32)
        heads, steps, numbers = (a[order].astype(np.uint32) for a in (heads, steps, numbers))
        for block in graph_distances(arcs.graph(self._mesh), self._sources):
            for source, distances in zip(
                self._sources[block.columns], block.distances.T, strict=True
            ):
                yield _grow_tree(starts, heads, steps, numbers, distances.copy(), source)

    def _segments(self) -> tuple[Indices, csr_array, Points]:
        """Divide the arcs into straight segments, at the edges that the chords cross.

        Returns:
            The arc of each segment, the matrix that takes the vertices to the segments as vectors,
            and their unit directions.
        """
        crossings = trace_chords(*self._arcs.sides, self._arcs.aims)
        # A point on an arc is a mix of two vertices, here in the order start, crossings, end.
        numbers, zeros = np.arange(len(self._ends)), np.zeros(len(self._ends))
        crossings[:, 0] += len(self._arcs.pairs)
        starts, ends = (np.column_stack([numbers, end, end, zeros]) for end in self._ends.T)
        points = np.concatenate([starts, crossings, ends])
        points = points[np.argsort(points[:, 0], kind="stable")]
        owners, shares = points[:, 0].astype(int), points[:, 3]
        mixes = csr_array(
            (
                np.column_stack([1 - shares, shares]).ravel(),
                points[:, 1:3].astype(int).ravel(),
                2 * np.arange(len(points) + 1),
            ),
            (len(points), len(self._mesh.vertices)),
        )
        first = np.flatnonzero(owners[1:] == owners[:-1])
        differences = mixes[first + 1] - mixes[first]
        centred = self._mesh.vertices - self._mesh.vertices[0]
        return owners[first], differences, normalised(differences @ centred)


@kernel
def _grow_tree(
    starts: np.ndarray,
    heads: np.ndarray,
    steps: np.ndarray,
    numbers: np.ndarray,
    distances: UInt32[np.ndarray, " vertices"],
    source: int,
) -> Tree:
    """Search breadth first from a `source`, along the arcs that account for the `distances`.

    The arcs from vertex v are `starts[v] : starts[v + 1]`, with their `heads`, their lengths in
    `steps`, and their `numbers`. A vertex that has been found gets a distance that no arc can
    match, in place, so arcs without length make no cycle.
    """
    tree, reached = np.empty((len(distances), 3), np.uint32), np.empty(len(distances), np.uint32)
    found = np.iinfo(np.uint32).max
    tree[0, 0], reached[0], distances[source] = source, 0, found
    count, position = 1, 0
    while position < count:
        parent, distance = tree[position, 0], reached[position]
        for arc in range(starts[parent], starts[parent + 1]):
            vertex = heads[arc]
            if distances[vertex] == distance + steps[arc]:
                tree[count, 0], tree[count, 1], tree[count, 2] = vertex, parent, numbers[arc]
                reached[count], distances[vertex] = distances[vertex], found
                count += 1
        position += 1
    return tree[1:count]


@kernel
def _accumulate(tree: Tree, values: np.ndarray, sums: np.ndarray) -> None:
    """Write to `sums`, for each vertex, the sum of the arcs' `values` on its way from the root."""
    for branch in range(len(tree)):
        sums[tree[branch, 0]] = sums[tree[branch, 1]] + values[tree[branch, 2]]


@kernel
def _add_loads(tree: Tree, weights: np.ndarray, loads: np.ndarray) -> None:
    """Add to `loads`, for each arc of a shortest-path `tree`, the weight of the subtree below it.

    The vertices' `weights` are overwritten.
    """
    for branch in range(len(tree) - 1, -1, -1):
        loads[tree[branch, 2]] += weights[tree[branch, 0]]
        weights[tree[branch, 1]] += weights[tree[branch, 0]]
