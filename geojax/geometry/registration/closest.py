"""Exact closest-point and inside queries on a surface, through a bounding volume hierarchy."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Points

Vector = tuple[float, float, float]
Lengths = Float[np.ndarray, " _lengths"]

_RAYS = ((0.53, 0.61, 0.589), (0.81, -0.33, -0.484))  # along no face or edge that is designed


class BoxTree(NamedTuple):
    """A complete binary tree of axis-aligned boxes around a mesh's triangles.

    Node n has the children 2n and 2n + 1. The last half of the nodes hold a triangle each.

    Attributes:
        triangles: The corners of each leaf's triangle.
        boxes: The lower and upper corner of each node's box.
        faces: The index in the mesh of each leaf's triangle.
    """

    triangles: Float[np.ndarray, "_leaves 3 3"]
    boxes: Float[np.ndarray, "_nodes 2 3"]
    faces: Int[np.ndarray, " _leaves"]

    @classmethod
    def of(cls, vertices: Points, faces: Faces) -> Self:
        """Build the tree. Triangles are repeated to make their number a power of two."""
        # Of a power of two, a k-d tree's medians are the halves that the numbering needs.
        numbers = np.resize(np.arange(len(faces)), 1 << (len(faces) - 1).bit_length())
        numbers = numbers[KDTree(vertices[faces[numbers]].mean(axis=1), leafsize=2).indices]
        triangles = vertices[faces[numbers]]
        lows = _at_nodes(triangles.min(axis=1), np.minimum)
        highs = _at_nodes(triangles.max(axis=1), np.maximum)
        return cls(triangles, np.stack([lows, highs], axis=1), numbers)

    def nearest(self, points: Points) -> tuple[Points, Int[np.ndarray, " points"]]:
        """The vector from each point to its closest on the surface, and the face it ends on."""
        offsets, leaves = _nearest(self.triangles, self.boxes, np.ascontiguousarray(points))
        return offsets, self.faces[leaves]

    def distances(self, points: Points) -> Lengths:
        """The distance from each point to the surface."""
        return np.linalg.norm(self.nearest(points)[0], axis=1)

    def widest_margin(self, points: Points, reach: Lengths, margins: Lengths) -> Lengths:
        """For each point, the largest margin of a face within `reach` plus that margin, or 0.

        `reach` has a length for each point, and `margins` one for each face.
        """
        widest = _at_nodes(margins[self.faces], np.maximum)
        return _widest(self.triangles, self.boxes, widest, points, reach)

    def has_parallel(
        self, points: Points, reach: Lengths, normals: Points, angle: float
    ) -> Bool[np.ndarray, " points"]:
        """Whether a face within each point's `reach` has the point's normal, to within `angle`.

        The sign of a normal is ignored. The angle is in radians.
        """
        return _has_parallel(self.triangles, self.boxes, points, reach, normals, np.cos(angle))

    def encloses(self, points: Points) -> Bool[np.ndarray, " points"]:
        """Whether each point is inside. The faces must be wound alike; a few holes do no harm."""
        points = np.ascontiguousarray(points)
        rays = (sign * np.array(direction) for direction in _RAYS for sign in (1, -1))
        votes = [_windings(self.triangles, self.boxes, self.is_repeat, points, ray) for ray in rays]
        return np.count_nonzero(votes, axis=0) > len(_RAYS)

    @property
    def is_repeat(self) -> Bool[np.ndarray, " leaves"]:
        """Whether each leaf only fills the tree, with a triangle that another has too."""
        repeats = np.ones(len(self.faces), bool)
        repeats[np.unique(self.faces, return_index=True)[1]] = False
        return repeats


def _at_nodes(leaves: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """A value for every node, by combining those of the leaves up the tree."""
    levels = [leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])


@kernel
def _nearest(
    triangles: np.ndarray, boxes: np.ndarray, points: Points
) -> tuple[Points, Int[np.ndarray, " points"]]:
    found, leaves = np.zeros_like(points), np.zeros(len(points), np.int64)
    stack, reach = np.empty(64, np.int64), np.empty(64)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        least, size, stack[0], reach[0] = np.inf, 1, 1, 0
        while size:
            size -= 1
            node = stack[size]
            if reach[size] >= least:
                continue
            if node >= len(triangles):
                offset = _offset_to_triangle(triangles, node - len(triangles), point)
                if _dot(offset, offset) < least:
                    least, leaves[index] = _dot(offset, offset), node - len(triangles)
                    found[index, 0], found[index, 1], found[index, 2] = offset
                continue
            left = _squared_box_distance(boxes, 2 * node, point)
            right = _squared_box_distance(boxes, 2 * node + 1, point)
            stack[size], stack[size + 1] = 2 * node + (left < right), 2 * node + (left >= right)
            reach[size], reach[size + 1] = max(left, right), min(left, right)
            size += 2
    return found, leaves


@kernel
def _widest(
    triangles: np.ndarray, boxes: np.ndarray, widest: Lengths, points: Points, reach: Lengths
) -> Lengths:
    found, stack = np.zeros(len(points)), np.empty(64, np.int64)
    for index in range(len(points)):
        point, size, stack[0] = (points[index, 0], points[index, 1], points[index, 2]), 1, 1
        while size:
            size -= 1
            node = stack[size]
            limit = (reach[index] + widest[node]) ** 2
            if widest[node] <= found[index] or _squared_box_distance(boxes, node, point) > limit:
                continue
            if node < len(triangles):
                stack[size], stack[size + 1], size = 2 * node, 2 * node + 1, size + 2
                continue
            offset = _offset_to_triangle(triangles, node - len(triangles), point)
            if _dot(offset, offset) <= limit:
                found[index] = widest[node]
    return found


@kernel
def _has_parallel(
    triangles: np.ndarray,
    boxes: np.ndarray,
    points: Points,
    reach: Lengths,
    normals: Points,
    cosine: float,
) -> Bool[np.ndarray, " points"]:
    found, stack = np.zeros(len(points), np.bool_), np.empty(64, np.int64)
    for index in range(len(points)):
        point, size, stack[0] = (points[index, 0], points[index, 1], points[index, 2]), 1, 1
        while size and not found[index]:
            size -= 1
            node = stack[size]
            if _squared_box_distance(boxes, node, point) > reach[index] ** 2:
                continue
            if node < len(triangles):
                stack[size], stack[size + 1], size = 2 * node, 2 * node + 1, size + 2
                continue
            offset = _offset_to_triangle(triangles, node - len(triangles), point)
            if _dot(offset, offset) <= reach[index] ** 2:
                a, b, c = _corners_from(triangles, node - len(triangles), point)
                u, v = _add_scaled(b, -1, a), _add_scaled(c, -1, a)
                rise = _triple((normals[index, 0], normals[index, 1], normals[index, 2]), u, v)
                found[index] = rise**2 > cosine**2 * (_dot(u, u) * _dot(v, v) - _dot(u, v) ** 2)
    return found


@kernel
def _windings(
    triangles: np.ndarray, boxes: np.ndarray, skipped: np.ndarray, points: Points, ray: np.ndarray
) -> Int[np.ndarray, " points"]:
    """How often a ray from each point leaves the surface, less how often it enters."""
    found, stack = np.zeros(len(points), np.int64), np.empty(64, np.int64)
    along = ray[0], ray[1], ray[2]
    for index in range(len(points)):
        point, size, stack[0] = (points[index, 0], points[index, 1], points[index, 2]), 1, 1
        while size:
            size -= 1
            node, enters, leaves = stack[size], 0.0, np.inf
            for axis in range(3):
                low = (boxes[node, 0, axis] - point[axis]) / along[axis]
                high = (boxes[node, 1, axis] - point[axis]) / along[axis]
                enters, leaves = max(enters, min(low, high)), min(leaves, max(low, high))
            if enters > leaves + 1e-12:
                continue
            if node < len(triangles):
                stack[size], stack[size + 1], size = 2 * node, 2 * node + 1, size + 2
            elif not skipped[node - len(triangles)]:
                a, b, c = _corners_from(triangles, node - len(triangles), point)
                u, v, w = _triple(along, a, b), _triple(along, b, c), _triple(along, c, a)
                side = _triple(a, b, c)
                if u * side > 0 and v * side > 0 and w * side > 0:
                    found[index] += 1 if side > 0 else -1
    return found


@kernel
def _triple(a: Vector, b: Vector, c: Vector) -> float:
    return _dot(
        a, (b[1] * c[2] - b[2] * c[1], b[2] * c[0] - b[0] * c[2], b[0] * c[1] - b[1] * c[0])
    )


@kernel
def _squared_box_distance(boxes: np.ndarray, node: int, point: Vector) -> float:
    total = 0.0
    for axis in range(3):
        total += max(boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis], 0) ** 2
    return total


@kernel
def _corners_from(triangles: np.ndarray, face: int, point: Vector) -> tuple[Vector, Vector, Vector]:
    a = _add_scaled(
        (triangles[face, 0, 0], triangles[face, 0, 1], triangles[face, 0, 2]), -1, point
    )
    b = _add_scaled(
        (triangles[face, 1, 0], triangles[face, 1, 1], triangles[face, 1, 2]), -1, point
    )
    c = _add_scaled(
        (triangles[face, 2, 0], triangles[face, 2, 1], triangles[face, 2, 2]), -1, point
    )
    return a, b, c


@kernel
def _offset_to_triangle(triangles: np.ndarray, face: int, point: Vector) -> Vector:
    a, b, c = _corners_from(triangles, face, point)
    u, v = _add_scaled(b, -1, a), _add_scaled(c, -1, a)
    uu, uv, vv, au, av = _dot(u, u), _dot(u, v), _dot(v, v), _dot(a, u), _dot(a, v)
    s, t, whole = uv * av - vv * au, uv * au - uu * av, uu * vv - uv**2
    if s > 0 and t > 0 and s + t < whole:
        return _add_scaled(_add_scaled(a, s / whole, u), t / whole, v)
    best = _offset_to_segment(a, b)
    for offset in (_offset_to_segment(b, c), _offset_to_segment(c, a)):
        best = offset if _dot(offset, offset) < _dot(best, best) else best
    return best


@kernel
def _offset_to_segment(start: Vector, end: Vector) -> Vector:
    along = _add_scaled(end, -1, start)
    return _add_scaled(
        start, min(max(-_dot(start, along) / max(_dot(along, along), 1e-300), 0), 1), along
    )


@kernel
def _add_scaled(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
