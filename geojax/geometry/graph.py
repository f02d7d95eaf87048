"""A graph whose shortest paths are close to the surface's geodesics.

A path along mesh edges zigzags, by an amount that depends on the triangulation. So each vertex
also gets chords: straight lines across a few triangles unfolded into the plane, until no gap
between its directions is wider than a fixed angle. Every arc is a true path on the surface.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt32

from geojax.compiled import kernel
from geojax.mesh.records import Mesh, pair_lengths
from geojax.mesh.topology import Edges

UNREACHED = 2**31

_STEPS_ACROSS = 2**22  # so paths may be 512 times as long as the shape is wide
_WIDEST_GAP = np.radians(32)
_MAX_UNFOLDINGS = 128  # for each corner; bounds the work among slivers
_MAX_CHORDS = 8  # for each corner


class Graph(NamedTuple):
    """The arcs at vertex v are `starts[v] : starts[v + 1]`.

    Lengths are whole numbers of `unit`, which is a length at unit area. Sums of integers do not
    depend on the order of the work, and their minimum vectorises on every processor.
    """

    starts: UInt32[np.ndarray, " _vertices_and_one"]
    neighbours: UInt32[np.ndarray, " _arcs"]
    lengths: UInt32[np.ndarray, " _arcs"]
    unit: float


def geodesic_graph(mesh: Mesh) -> Graph:
    """Edges, links and chords. Edges and links run both ways; a chord belongs to one end."""
    size = np.sqrt(mesh.area)
    step = max(size, np.linalg.norm(mesh.vertices - mesh.vertices.mean(axis=0), axis=1).max())
    step /= _STEPS_ACROSS
    edges = Edges.of(mesh.faces)
    side_lengths = pair_lengths(mesh.vertices, edges.ends) / step
    once = edges.twins < np.arange(len(edges.twins))
    pairs = np.concatenate([edges.ends[once], mesh.links])
    lengths = np.concatenate([side_lengths[once], pair_lengths(mesh.vertices, mesh.links) / step])
    chords = _chords(mesh.faces.ravel(), edges.twins, side_lengths, _WIDEST_GAP)
    return Graph(*_by_vertex(len(mesh.vertices), pairs, lengths, chords), float(step / size))


@kernel
def _chords(
    corners: Int[np.ndarray, " sides"],
    twins: Int[np.ndarray, " sides"],
    lengths: Float[np.ndarray, " sides"],
    widest: float,
) -> UInt32[np.ndarray, "chords 3"]:
    """Look out from each corner through the far side of its face, sweeping from right to left.

    Points of the plane are complex numbers, with the corner at zero. A chord is its owner, its
    other end and its length.
    """
    # Memory that is never written is never claimed.
    chords = np.empty((_MAX_CHORDS * len(corners), 3), np.uint32)
    count = 0
    cosine = np.cos(widest)
    # A window is a side, whether that runs from right to left, its two ends, the left limit of
    # the view through it, and the vertex at that limit.
    windows = [(0, True, 0j, 0j, 0j, 0)][:0]
    for corner in range(len(corners)):
        far, back = _next(corner), _next(_next(corner))
        right = complex(lengths[corner], 0)
        left = _apex(0j, right, lengths[corner], lengths[back], lengths[far])
        windows.append((far, True, right, left, left, -1))
        swept, swept_vertex, last_kept = right, -1, right
        budget, stop = _MAX_UNFOLDINGS, count + _MAX_CHORDS
        while windows:
            side, leftward, right, left, limit, limit_vertex = windows.pop()
            if budget > 0 and twins[side] >= 0 and _is_wide(swept, limit, cosine):
                budget -= 1
                twin = twins[side]
                leftward = leftward == (corners[twin] == corners[side])
                after, before = _next(twin), _next(_next(twin))
                on_right, on_left = (before, after) if leftward else (after, before)
                apex = _apex(left, right, lengths[side], lengths[on_left], lengths[on_right])
                sees_right, sees_left = _turns_left(swept, apex), _turns_left(apex, limit)
                if sees_left or not sees_right:
                    windows.append((on_left, not leftward, apex, left, limit, limit_vertex))
                if sees_right:
                    if sees_left:
                        limit, limit_vertex = apex, corners[before]
                    windows.append((on_right, not leftward, right, apex, limit, limit_vertex))
                continue
            # Keep the last vertex seen only if the gap would be too wide without it.
            if swept_vertex >= 0 and count < stop and _is_wide(last_kept, limit, cosine):
                chords[count, 0], chords[count, 1] = corners[corner], swept_vertex
                chords[count, 2] = round(np.sqrt(_square(swept)))
                count += 1
                last_kept = swept
            swept, swept_vertex = limit, limit_vertex
    return chords[:count]


@kernel
def _next(side: int) -> int:
    return side - 2 if side % 3 == 2 else side + 1


@kernel
def _apex(start: complex, end: complex, base: float, from_start: float, from_end: float) -> complex:
    """The third corner of a triangle, on the left of the line from `start` to `end`."""
    along = (base**2 + from_start**2 - from_end**2) / (2 * base**2)
    height = np.sqrt(max(from_start**2 / base**2 - along**2, 0.0))
    return start + (end - start) * complex(along, height)


@kernel
def _square(point: complex) -> float:
    return point.real**2 + point.imag**2


@kernel
def _is_wide(first: complex, second: complex, cosine: float) -> bool:
    dot = first.real * second.real + first.imag * second.imag
    return dot < 0 or dot**2 < cosine**2 * _square(first) * _square(second)


@kernel
def _turns_left(first: complex, second: complex) -> bool:
    """Points in line, as regular meshes have them, count as not turning, whatever the rounding."""
    cross = first.real * second.imag - first.imag * second.real
    return cross > 0 and cross**2 > 1e-8 * _square(first) * _square(second)


@kernel
def _by_vertex(
    vertex_count: int,
    pairs: Int[np.ndarray, "pairs 2"],
    spans: Float[np.ndarray, " pairs"],
    chords: UInt32[np.ndarray, "chords 3"],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort of the arcs by the vertex that owns them."""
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
            lengths[starts[owner]] = round(spans[pair])
    return starts, neighbours, lengths
