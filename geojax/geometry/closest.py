"""The exact closest points of a surface, through a binary tree of boxes around its triangles."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from geojax.compiled import kernel
from geojax.mesh.records import Faces, Points

Vector = tuple[float, float, float]


class BoxTree(NamedTuple):
    """Node n has the children 2n and 2n + 1. The last half of the nodes hold a triangle each."""

    triangles: Float[np.ndarray, "_leaves 3 3"]
    boxes: Float[np.ndarray, "_nodes 2 3"]

    @classmethod
    def of(cls, vertices: Points, faces: Faces) -> Self:
        # Of a power of two, a k-d tree's medians are the halves that the numbering needs.
        triangles = vertices[np.resize(faces, (1 << (len(faces) - 1).bit_length(), 3))]
        triangles = triangles[KDTree(triangles.mean(axis=1), leafsize=2).indices]
        lows, highs = [triangles.min(axis=1)], [triangles.max(axis=1)]
        while len(lows[0]) > 1:
            lows.insert(0, np.minimum(lows[0][::2], lows[0][1::2]))
            highs.insert(0, np.maximum(highs[0][::2], highs[0][1::2]))
        corners = [np.concatenate([levels[0], *levels]) for levels in (lows, highs)]
        return cls(triangles, np.stack(corners, axis=1))

    def offsets(self, points: Points) -> Points:
        """From each point to the nearest point of the surface."""
        return _offsets(self.triangles, self.boxes, np.ascontiguousarray(points))


@kernel
def _offsets(triangles: np.ndarray, boxes: np.ndarray, points: Points) -> Points:
    found, stack, reach = np.empty_like(points), np.empty(64, np.int64), np.empty(64)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        least, size, stack[0], reach[0] = np.inf, 1, 1, 0
        while size:
            size -= 1
            node = stack[size]
            if reach[size] >= least:
                continue
            if node >= len(triangles):
                offset = _to_triangle(triangles, node - len(triangles), point)
                if _dot(offset, offset) < least:
                    least = _dot(offset, offset)
                    found[index, 0], found[index, 1], found[index, 2] = offset
                continue
            left, right = _to_box(boxes, 2 * node, point), _to_box(boxes, 2 * node + 1, point)
            stack[size], stack[size + 1] = 2 * node + (left < right), 2 * node + (left >= right)
            reach[size], reach[size + 1] = max(left, right), min(left, right)
            size += 2
    return found


@kernel
def _to_box(boxes: np.ndarray, node: int, point: Vector) -> float:
    total = 0.0
    for axis in range(3):
        total += max(boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis], 0) ** 2
    return total


@kernel
def _to_triangle(triangles: np.ndarray, face: int, point: Vector) -> Vector:
    a = _sum((triangles[face, 0, 0], triangles[face, 0, 1], triangles[face, 0, 2]), -1, point)
    b = _sum((triangles[face, 1, 0], triangles[face, 1, 1], triangles[face, 1, 2]), -1, point)
    c = _sum((triangles[face, 2, 0], triangles[face, 2, 1], triangles[face, 2, 2]), -1, point)
    u, v = _sum(b, -1, a), _sum(c, -1, a)
    uu, uv, vv, au, av = _dot(u, u), _dot(u, v), _dot(v, v), _dot(a, u), _dot(a, v)
    s, t, whole = uv * av - vv * au, uv * au - uu * av, uu * vv - uv**2
    if s > 0 and t > 0 and s + t < whole:
        return _sum(_sum(a, s / whole, u), t / whole, v)
    best = _to_side(a, b)
    for offset in (_to_side(b, c), _to_side(c, a)):
        best = offset if _dot(offset, offset) < _dot(best, best) else best
    return best


@kernel
def _to_side(start: Vector, end: Vector) -> Vector:
    along = _sum(end, -1, start)
    return _sum(start, min(max(-_dot(start, along) / max(_dot(along, along), 1e-300), 0), 1), along)


@kernel
def _sum(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
