"""A graph whose shortest paths are close to the surface's geodesics.

A path along mesh edges zigzags, by an amount that depends on the triangulation. So each vertex
also gets chords: straight lines across a few triangles unfolded into the plane, until no gap
between its directions is wider than a fixed angle. Every arc is a true path on the surface,
except for a mesh's links, which are straight steps between its separate pieces.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt32

from geojax._base.compiled import kernel
from geojax.geometry.geodesics.unfolding import find_chords
from geojax.mesh.records import Mesh, pair_lengths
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


def geodesic_graph(mesh: Mesh) -> Graph:
    """Build the graph of a mesh's edges and links, both ways, and of its chords, one way."""
    size = np.sqrt(mesh.area)
    step = max(size, np.linalg.norm(mesh.vertices - mesh.vertices.mean(axis=0), axis=1).max())
    step /= _STEPS_ACROSS
    edges = Edges.of(mesh.faces)
    sides, links = (pair_lengths(mesh.vertices, ends) / step for ends in (edges.ends, mesh.links))
    # Each triangle has its own copy of an edge, whose twin is that of the triangle across it.
    unique = np.flatnonzero(edges.twins < np.arange(len(edges.twins)))
    pairs = np.concatenate([edges.ends.take(unique, axis=0), mesh.links])
    chords = find_chords(mesh.faces.ravel(), edges.twins, sides)
    arcs = _sort_arcs(len(mesh.vertices), pairs, np.concatenate([sides[unique], links]), chords)
    return Graph(*arcs, float(step / size))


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
