"""Dividing triangles until no edge is long. The surface itself does not move."""

import numpy as np

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Points, pair_lengths
from geojax.mesh.topology import half_edges

# These were set by judgement, not tuned.
_MAX_ADDED_VERTICES = 200_000  # edges are left longer if dividing them would add more vertices
_MAX_SEGMENTS = 4000  # or if one edge would have more segments, as that of a needle would
_MAX_STRIP_HEIGHT = 0.8  # a face lower than this many longest edges needs no vertex inside it

Point = tuple[float, float, float]
# A straight row of vertices along a divided edge: the start vertex, the end vertex, the number of
# segments, the first inner vertex, and the step (+1 or -1) from one inner vertex to the next.
Row = tuple[int, int, int, int, int]


def refine(
    vertices: Points, faces: Faces, longest: float, max_added: int = _MAX_ADDED_VERTICES
) -> tuple[Points, Faces, int]:
    """Divide triangles until their edges are about `longest` at most.

    Each long edge is cut into equal parts, so the faces on both its sides agree on the new
    vertices. A face is bisected across its longest side until it is narrow, and then filled with a
    triangle strip: bisecting a sliver to the end would add needless vertices. Edges stay longer
    where over about `max_added` vertices would be needed, or thousands on one edge.

    Returns:
        The vertices, with the new ones last; the faces; and how many faces were divided.
    """
    lengths = pair_lengths(vertices, half_edges(faces)).reshape(-1, 3)
    longest = max(longest, lengths.max(initial=0) / _MAX_SEGMENTS)
    # A wire mesh has a great length of edges for its area, so accept longer ones there.
    while _cuts(lengths, longest) > max_added:
        longest *= 1.25
    coarse = lengths.max(axis=1) > longest
    if not coarse.any():
        return vertices, faces, 0
    added, divided = _divide_faces(np.ascontiguousarray(vertices), faces[coarse], longest)
    all_faces = np.concatenate([faces[~coarse], divided])
    return np.concatenate([vertices, added]), all_faces, int(coarse.sum())


def vertices_to_add(vertices: Points, faces: Faces, longest: float) -> float:
    """Return about how many vertices `refine` would add to the edges, if it had no limit."""
    return _cuts(pair_lengths(vertices, half_edges(faces)), longest)


def _cuts(lengths: np.ndarray, longest: float) -> float:
    """Return how many cuts bring half-edges of these `lengths` to `longest`. Two share a cut."""
    return float(np.floor(lengths / longest).sum() / 2)


@kernel
def _divide_faces(vertices: Points, faces: Faces, longest: float) -> tuple[Points, Faces]:
    """Divide `faces` into edges of about `longest`, and return the new vertices and triangles."""
    points = [(vertex[0], vertex[1], vertex[2]) for vertex in vertices]
    triangles = [(0, 0, 0)][:0]  # empty, with a type that Numba can infer
    rows = {(0, 0): (0, 0, 0, 0, 0)}
    for face in faces:
        for corner in range(3):
            start, end = face[corner], face[(corner + 1) % 3]
            if (start, end) not in rows:
                rows[start, end] = _divide_edge(points, start, end, longest)
                rows[end, start] = _reverse_row(rows[start, end])
        pending = [(rows[face[0], face[1]], rows[face[1], face[2]], rows[face[2], face[0]])]
        while pending:
            base, right, left = pending.pop()
            for _ in range(2):  # rotate the sides until the base is the longest
                key = _size_key(points, base)
                if key < _size_key(points, right) or key < _size_key(points, left):
                    base, right, left = right, left, base
            segments, apex = base[2], right[1]
            height = _height(points[base[0]], points[base[1]], points[apex])
            if segments == 1:
                triangles.append((base[0], base[1], apex))
            elif height < _MAX_STRIP_HEIGHT * longest:
                _triangulate_strip(points, base, right, left, triangles)
            else:
                middle = (segments + (_size_key(points, right) < _size_key(points, left))) // 2
                median = _divide_edge(points, _vertex_at(base, middle), apex, longest)
                pending.append((_sub_row(base, 0, middle), median, left))
                pending.append((_sub_row(base, middle, segments), right, _reverse_row(median)))
    return np.array(points)[len(vertices) :], np.array(triangles)


@kernel
def _triangulate_strip(
    points: list[Point], base: Row, right: Row, left: Row, triangles: list[tuple[int, int, int]]
) -> None:
    """Fill a narrow triangle with a strip, and append the strip's faces to `triangles`.

    The triangle's sides are the rows `base`, `right` and `left`. The strip joins the vertices of
    the base to those of the other two sides, always by the shorter diagonal.
    """
    upper = [_vertex_at(left, left[2] - step) for step in range(left[2])]
    upper += [_vertex_at(right, right[2] - step) for step in range(right[2])]
    low, high = 1, 1
    triangles.append((base[0], _vertex_at(base, 1), upper[1]))
    while low < base[2] - 1 or high < len(upper) - 1:
        below, ahead, above = _vertex_at(base, low), _vertex_at(base, low + 1), upper[high]
        if high == len(upper) - 1 or (
            low < base[2] - 1
            and _distance(points[ahead], points[above])
            < _distance(points[below], points[upper[high + 1]])
        ):
            triangles.append((below, ahead, above))
            low += 1
        else:
            triangles.append((below, upper[high + 1], above))
            high += 1
    triangles.append((_vertex_at(base, low), base[1], upper[high]))


@kernel
def _divide_edge(points: list[Point], start: int, end: int, longest: float) -> Row:
    """Cut the edge from `start` to `end` into equal segments no longer than `longest`.

    The inner vertices are appended to `points`, and the row of all its vertices is returned.
    """
    a, b = points[start], points[end]
    # With this margin, rounding cannot add a segment to a length that is an exact multiple.
    segments = int(_distance(a, b) / longest - 1e-4) + 1
    row = (start, end, segments, len(points), 1)
    for step in range(1, segments):
        t = step / segments
        point = a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1]), a[2] + t * (b[2] - a[2])
        points.append(point)
    return row


@kernel
def _vertex_at(row: Row, index: int) -> int:
    """Return the number of the vertex at position `index` along a `row`, where 0 is its start."""
    start, end, segments, first, step = row
    return start if index == 0 else end if index == segments else first + step * (index - 1)


@kernel
def _sub_row(row: Row, begin: int, stop: int) -> Row:
    """Return the part of a `row` from position `begin` to position `stop`, both included."""
    first, step = row[3], row[4]
    return _vertex_at(row, begin), _vertex_at(row, stop), stop - begin, first + step * begin, step


@kernel
def _reverse_row(row: Row) -> Row:
    """Return the same `row` of vertices in the opposite direction."""
    start, end, segments, first, step = row
    return end, start, segments, first + step * (segments - 2), -step


@kernel
def _size_key(points: list[Point], row: Row) -> tuple[int, float]:
    """Return a `row`'s number of segments and its length, as a key for finding the longest side."""
    return row[2], _distance(points[row[0]], points[row[1]])


@kernel
def _distance(a: Point, b: Point) -> float:
    """Return the Euclidean distance between two points."""
    return np.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)


@kernel
def _height(start: Point, end: Point, apex: Point) -> float:
    """Return the distance from `apex` to the line through `start` and `end`."""
    base, left, right = _distance(start, end), _distance(start, apex), _distance(end, apex)
    foot = (base**2 + left**2 - right**2) / (2 * base)
    return np.sqrt(max(left**2 - foot**2, 0.0))
