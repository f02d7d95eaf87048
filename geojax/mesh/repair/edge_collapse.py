"""Edge collapse with the quadric error metric of Garland and Heckbert (1997).

Each vertex's quadric also holds a little of its squared distance, so that the shortest edges go
first where the surface is flat. Without that, a finely divided flat face turns into slivers that
cannot collapse, and curved parts are eaten away in its place.
"""

import numpy as np
from jaxtyping import Float

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Pairs, Points
from geojax.mesh.topology import Edges, Labels, drop_unused, half_edges, unique_faces, unique_pairs

# These were set by judgement, and checked on divided training shapes of COSEG.

# The weight of the squared distance to a vertex, beside that to the planes of its faces.
_POINT_WEIGHT = 1e-3
# The weight of the plane that holds a boundary edge in place, for each unit of its squared length.
_BOUNDARY_WEIGHT = 10.0
# The share of the edges, the cheapest, that one pass may collapse.
_SHARE_PER_PASS = 0.3
# An edge that is this much cheaper than the last pass's limit may change the topology or fold a
# face. So a tiny handle or piece goes before a large feature does.
_FORCED_BELOW = 0.01
# The least cosine between a face's normals before and after a collapse.
_MIN_COSINE = 0.2

Quadrics = Float[np.ndarray, "_count 4 4"]
Vector = tuple[float, float, float]


def collapse_edges(vertices: Points, faces: Faces, count: int) -> tuple[Points, Faces]:
    """Collapse the cheapest edges of a mesh around the origin, until about `count` faces remain."""
    vertices, faces, limit = np.array(vertices), np.array(faces), 0.0
    quadrics = _vertex_quadrics(vertices, faces)
    while len(faces) > count:
        edges = unique_pairs(half_edges(faces))
        targets, costs = _cheapest_points(quadrics, edges)
        order, corners = np.argsort(costs), np.argsort(faces.ravel(), kind="stable")
        starts = np.searchsorted(faces.ravel()[corners], np.arange(len(vertices) + 1))
        forced, edges = int(np.searchsorted(costs[order], _FORCED_BELOW * limit)), edges[order]
        mesh, wanted = (vertices, faces, quadrics), (len(faces) - count + 1) // 2
        last = _collapse_pass(*mesh, starts, corners // 3, edges, targets[order], forced, wanted)
        limit = costs[order[last]] if last >= 0 else np.inf
        faces = faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]
        faces = faces[unique_faces(faces)] if forced else faces
    return drop_unused(vertices, faces)


def _vertex_quadrics(vertices: Points, faces: Faces) -> Quadrics:
    """Return each vertex's matrix Q, for which (x, 1)ᵀ Q (x, 1) is the cost of moving it to x."""
    a, b, c = vertices[faces.T]
    normals = np.cross(b - a, c - a)
    areas = np.linalg.norm(normals, axis=1).clip(min=1e-30)
    quadrics = np.zeros((len(vertices), 4, 4))
    _add_planes(quadrics, vertices, faces, normals / np.sqrt(areas)[:, None])

    edges = Edges.of(faces)
    ends, sides = edges.ends[edges.is_open], np.flatnonzero(edges.is_open) // 3
    across = np.cross(np.subtract(*vertices[ends.T]), normals[sides] / areas[sides, None])
    _add_planes(quadrics, vertices, ends, np.sqrt(_BOUNDARY_WEIGHT) * across)

    # The squared distance to a point is the sum of those to three perpendicular planes through it.
    weights = _POINT_WEIGHT * np.trace(quadrics[:, :3, :3], axis1=1, axis2=2).clip(min=1e-30)
    for axis in np.eye(3):
        own = np.arange(len(vertices))[:, None]
        _add_planes(quadrics, vertices, own, np.outer(np.sqrt(weights), axis))
    return quadrics


@kernel
def _add_planes(quadrics: Quadrics, vertices: Points, groups: np.ndarray, normals: Points) -> None:
    """Add to each group of vertices the plane through it, weighted by its normal's squared norm."""
    plane = np.empty(4)
    for row in range(len(groups)):
        plane[3] = 0
        for axis in range(3):
            plane[axis] = normals[row, axis]
            plane[3] -= normals[row, axis] * vertices[groups[row, 0], axis]
        for vertex in groups[row]:
            for i in range(4):
                for j in range(4):
                    quadrics[vertex, i, j] += plane[i] * plane[j]


@kernel
def _cheapest_points(quadrics: Quadrics, edges: Pairs) -> tuple[Points, np.ndarray]:
    """Return the point that minimises the sum of each edge's two quadrics, and the cost there."""
    targets, costs, q = np.empty((len(edges), 3)), np.empty(len(edges)), np.empty((4, 4))
    for row in range(len(edges)):
        for i in range(4):
            for j in range(4):
                q[i, j] = quadrics[edges[row, 0], i, j] + quadrics[edges[row, 1], i, j]
        # Gaussian elimination needs no pivoting, since the point term makes Q positive definite.
        for pivot in range(3):
            for i in range(pivot + 1, 4):
                for j in range(pivot + 1, 4):
                    q[i, j] -= q[i, pivot] * q[pivot, j] / q[pivot, pivot]
        z = -q[2, 3] / q[2, 2]
        y = -(q[1, 3] + q[1, 2] * z) / q[1, 1]
        targets[row, 0] = -(q[0, 3] + q[0, 1] * y + q[0, 2] * z) / q[0, 0]
        targets[row, 1], targets[row, 2], costs[row] = y, z, max(q[3, 3], 0.0)
    return targets, costs


@kernel
def _collapse_pass(
    vertices: Points,
    faces: Faces,
    quadrics: Quadrics,
    starts: Labels,
    incident: Labels,
    edges: Pairs,
    targets: Points,
    forced: int,
    wanted: int,
) -> int:
    """Collapse up to `wanted` of the sorted `edges` in place, no two of which share a vertex.

    The faces around vertex v are `incident[starts[v] : starts[v + 1]]`. The first `forced` edges
    are collapsed whatever that does. Returns the index of the last collapsed edge, or −1.
    """
    is_moved, marks = np.zeros(len(vertices), np.bool_), np.full(len(vertices), -1)
    last, budget = -1, 1 + int(_SHARE_PER_PASS * len(edges))
    for row in range(len(edges)):
        a, b = edges[row, 0], edges[row, 1]
        if not (is_moved[a] or is_moved[b]):
            around_a = incident[starts[a] : starts[a + 1]]
            around_b = incident[starts[b] : starts[b + 1]]
            if row >= forced and (
                _changes_topology(faces, around_a, around_b, a, b, marks, row)
                or _folds(vertices, faces, around_a, a, b, targets[row])
                or _folds(vertices, faces, around_b, b, a, targets[row])
            ):
                continue
            for face in around_b:
                for corner in range(3):
                    faces[face, corner] = a if faces[face, corner] == b else faces[face, corner]
            for i in range(16):
                quadrics[a, i // 4, i % 4] += quadrics[b, i // 4, i % 4]
            vertices[a, 0], vertices[a, 1], vertices[a, 2] = targets[row]
            is_moved[a], is_moved[b], last, wanted = True, True, row, wanted - 1
        budget -= 1
        if not (budget and wanted):
            break
    return last


@kernel
def _other_corners(faces: Faces, face: int, vertex: int) -> tuple[int, int]:
    """Return the corners of a `face` that follow a `vertex`. They are equal if it has collapsed."""
    corner = 0 if faces[face, 0] == vertex else 1 if faces[face, 1] == vertex else 2
    return faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]


@kernel
def _holders(faces: Faces, around: Labels, vertex: int, end: int) -> int:
    """Return how many of the faces `around` a `vertex` hold its edge to `end`."""
    count = 0
    for face in around:
        p, q = _other_corners(faces, face, vertex)
        count += p != q and end in (p, q)
    return count


@kernel
def _changes_topology(
    faces: Faces, around_a: Labels, around_b: Labels, a: int, b: int, marks: Labels, stamp: int
) -> bool:
    """Return whether collapsing the edge from `a` to `b` would pinch or flatten the surface.

    That is so if its ends share a neighbour that is on none of its faces, or have no others. But a
    hole with three sides may close, or the pinholes of a scan would use up all the faces.
    `marks` is scratch space, in which the number `stamp` must not occur yet.
    """
    on_edge, shared, remaining = 0, 0, 0
    for face in around_a:
        p, q = _other_corners(faces, face, a)
        if p != q:
            marks[p], marks[q] = stamp, stamp
            on_edge, remaining = on_edge + (b in (p, q)), remaining + (b not in (p, q))
    for face in around_b:
        p, q = _other_corners(faces, face, b)
        if p != q:
            for end in (p, q):
                if marks[end] == stamp:
                    holders = _holders(faces, around_a, a, end) + _holders(faces, around_b, b, end)
                    shared += holders > 2
            marks[p], marks[q], remaining = -1, -1, remaining + (a not in (p, q))
    return shared > on_edge or remaining < 1 + on_edge


@kernel
def _folds(
    vertices: Points, faces: Faces, around: Labels, moved: int, other: int, target: np.ndarray
) -> bool:
    """Return whether moving a vertex to `target` turns over a face that does not hold `other`."""
    for face in around:
        p, q = _other_corners(faces, face, moved)
        if p != q and other not in (p, q):
            x, y, z = _normal(vertices[moved], vertices[p], vertices[q])
            u, v, w = _normal(target, vertices[p], vertices[q])
            lengths = np.sqrt((x * x + y * y + z * z) * (u * u + v * v + w * w))
            if x * u + y * v + z * w < _MIN_COSINE * lengths:
                return True
    return False


@kernel
def _normal(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Vector:
    """Return (b − a) × (c − a) as a tuple, which Numba need not allocate."""
    x, y, z, u, v, w = b[0] - a[0], b[1] - a[1], b[2] - a[2], c[0] - a[0], c[1] - a[1], c[2] - a[2]
    return y * w - z * v, z * u - x * w, x * v - y * u
