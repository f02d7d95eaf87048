"""A graph whose shortest paths are close to the surface's geodesics.

A path along mesh edges zigzags, by an amount that depends on the triangulation. So each vertex
also gets chords: straight lines across a few triangles unfolded into the plane, until no gap
between its directions is wider than a fixed angle. Every arc is a true path on the surface,
except for a mesh's links, which are straight steps between its separate pieces.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, UInt32

from geojax._base.compiled import kernel
from geojax.geometry.geodesics.unfolding import Aims, Sides, find_chords
from geojax.mesh.records import Mesh, Pairs, pair_lengths
from geojax.mesh.topology import Edges

UNREACHED = 2**31  # stands for an infinite distance

# The number of whole units of length in the shape's size. With `UNREACHED`, it lets a path be 512
# times as long as that size.
_STEPS_ACROSS = 2**22


class Graph(NamedTuple):
    """A weighted directed graph on a mesh's vertices, in compressed sparse row form.

    Lengths are integers: their sums do not depend on the order of the work, and their minimum
    vectorises on every processor.

    Attributes:
        starts: The arcs at vertex v are `starts[v] : starts[v + 1]`.
        neighbours: The other end of each arc.
        lengths: The length of each arc, in multiples of `unit`.
        unit: The factor that gives lengths on the surface scaled to unit area.
    """

    starts: UInt32[np.ndarray, " _vertices_and_one"]
    neighbours: UInt32[np.ndarray, " _arcs"]
    lengths: UInt32[np.ndarray, " _arcs"]
    unit: float

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `starts`, `neighbours` and `lengths`, as the compiled searches take them."""
        return self.starts, self.neighbours, self.lengths


class Arcs(NamedTuple):
    """The straight paths on a mesh of which its graph consists. Lengths are in multiples of `step`.

    Attributes:
        pairs: The two ends of each edge and link.
        pair_lengths: Their lengths.
        chords: Each chord's starting vertex, other end and rounded length.
        aims: The chords' aims if they were asked for, and otherwise empty.
        sides: The corners, twins and lengths of the faces' sides, as `find_chords` takes them.
        step: The unit of length, in the mesh's units.
    """

    pairs: Pairs
    pair_lengths: Float[np.ndarray, " _pairs"]
    chords: UInt32[np.ndarray, "_chords 3"]
    aims: Aims
    sides: tuple[Sides, Sides, np.ndarray]
    step: float

    @classmethod
    def of(cls, mesh: Mesh, with_aims: bool = False) -> Self:
        """Find the edges, links and chords of a `mesh`."""
        radius = np.linalg.norm(mesh.vertices - mesh.vertices.mean(axis=0), axis=1).max()
        step = max(np.sqrt(mesh.area), radius) / _STEPS_ACROSS
        edges = Edges.of(mesh.faces)
        lengths, links = (pair_lengths(mesh.vertices, e) / step for e in (edges.ends, mesh.links))
        # Each triangle has its own copy of an edge, whose twin is that of the triangle across it.
        unique = np.flatnonzero(edges.twins < np.arange(len(edges.twins)))
        pairs = np.concatenate([edges.ends.take(unique, axis=0), mesh.links])
        sides = mesh.faces.ravel(), edges.twins, lengths
        chords, aims = find_chords(*sides, with_aims)
        return cls(pairs, np.concatenate([lengths[unique], links]), chords, aims, sides, step)

    def graph(self, mesh: Mesh) -> Graph:
        """Return the graph on the `mesh`, with each pair both ways and each chord one way."""
        arrays = _sort_arcs(len(mesh.vertices), self.pairs, self.pair_lengths, self.chords)
        return Graph(*arrays, float(self.step / np.sqrt(mesh.area)))


def geodesic_graph(mesh: Mesh) -> Graph:
    """Build the graph of a mesh's edges and links, both ways, and of its chords, one way."""
    return Arcs.of(mesh).graph(mesh)


@kernel
def _sort_arcs(
    vertex_count: int,
    pairs: Int[np.ndarray, "pairs 2"],
    pair_lengths: Float[np.ndarray, " pairs"],
    chords: UInt32[np.ndarray, "chords 3"],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a graph's three arrays, by a counting sort of the arcs by the vertex that they leave.

    Each of the `pairs` gives an arc both ways, and each of the `chords` gives one.
    """
    starts = np.zeros(vertex_count + 1, np.uint32)
    for owner in pairs.ravel():
        starts[owner] += 1
    for chord in range(len(chords)):
        starts[chords[chord, 0]] += 1
    for vertex in range(vertex_count):
        starts[vertex + 1] += starts[vertex]
    neighbours, lengths = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint32)
    for chord in range(len(chords)):
        owner = chords[chord, 0]
        starts[owner] -= 1
        neighbours[starts[owner]], lengths[starts[owner]] = chords[chord, 1], chords[chord, 2]
    for pair in range(len(pairs)):
        for end in range(2):
            owner = pairs[pair, end]
            starts[owner] -= 1
            neighbours[starts[owner]] = pairs[pair, 1 - end]
            lengths[starts[owner]] = round(pair_lengths[pair])
    return starts, neighbours, lengths
