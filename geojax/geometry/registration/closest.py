"""Exact closest-point and inside queries on a surface, through a bounding volume hierarchy."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Points

Vector = tuple[float, float, float]
Lengths = Float[np.ndarray, " _lengths"]
PointMask = Bool[np.ndarray, " _points"]

# The directions of the rays that test whether a point is inside. They are arbitrary, so that no
# face or edge of a designed part is likely to be parallel to one.
_RAYS = ((0.53, 0.61, 0.589), (0.81, -0.33, -0.484))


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
        # A k-d tree splits a power of two into equal halves, so its order is that of the leaves.
        numbers = np.resize(np.arange(len(faces)), 1 << (len(faces) - 1).bit_length())
        numbers = numbers[KDTree(vertices[faces[numbers]].mean(axis=1), leafsize=2).indices]
        triangles = vertices[faces[numbers]]
        lows = _node_values(triangles.min(axis=1), np.minimum)
        highs = _node_values(triangles.max(axis=1), np.maximum)
        return cls(triangles, np.stack([lows, highs], axis=1), numbers)

    def nearest(self, points: Float[np.ndarray, "... 3"]) -> tuple[np.ndarray, np.ndarray]:
        """Return the vector from each point to its closest on the surface, and the face there."""
        flat = np.ascontiguousarray(points).reshape(-1, 3)
        offsets, leaves = _nearest(self.triangles, self.boxes, flat)
        return offsets.reshape(points.shape), self.faces[leaves].reshape(points.shape[:-1])

    def distances(self, points: Float[np.ndarray, "*points 3"]) -> Float[np.ndarray, " *points"]:
        """Return the distance from each point to the surface."""
        return np.linalg.norm(self.nearest(points)[0], axis=-1)

    def widest_margin(self, points: Points, reach: Lengths, margins: Lengths) -> Lengths:
        """Return for each point the largest margin among the faces near it, or 0 if none is near.

        A face is near if it is within the point's `reach` plus the face's own margin. `reach` has
        a length for each point, and `margins` one for each face.
        """
        widest = _node_values(margins[self.faces], np.maximum)
        return _widest_margins(self.triangles, self.boxes, widest, points, reach)

    def has_parallel(
        self, points: Points, reach: Lengths, normals: Points, angle: float
    ) -> PointMask:
        """Return for each point whether a face within its `reach` is parallel to its own plane.

        The face's normal must be within `angle` radians of the point's, whatever their signs.
        """
        return _has_parallel(self.triangles, self.boxes, points, reach, normals, np.cos(angle))

    def encloses(self, points: Points) -> PointMask:
        """Return whether each point is inside the surface.

        The faces must be wound alike. Three of four rays must agree, so a few holes do no harm.
        """
        points = np.ascontiguousarray(points)
        rays = (sign * np.array(direction) for direction in _RAYS for sign in (1, -1))
        is_padding = np.ones(len(self.faces), bool)  # a repeated triangle must count only once
        is_padding[np.unique(self.faces, return_index=True)[1]] = False
        votes = [_windings(self.triangles, self.boxes, is_padding, points, ray) for ray in rays]
        return np.count_nonzero(votes, axis=0) > len(_RAYS)


def _node_values(leaves: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """Return a value for every node, by combining the values of the `leaves` up the tree."""
    levels = [leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])


@kernel
def _nearest(triangles: np.ndarray, boxes: np.ndarray, points: Points) -> tuple[Points, np.ndarray]:
    """Return the vector from each point to the closest triangle, and the leaf that holds that."""
    found, leaves = np.zeros_like(points), np.zeros(len(points), np.int64)
    stack, reach = np.empty(64, np.int64), np.empty(64)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        best, size, stack[0], reach[0] = np.inf, 1, 1, 0
        while size:
            size -= 1
            node = stack[size]
            if reach[size] >= best:
                continue
            if node >= len(triangles):
                offset = _offset_to_triangle(triangles, node - len(triangles), point)
                if _dot(offset, offset) < best:
                    best, leaves[index] = _dot(offset, offset), node - len(triangles)
                    found[index, 0], found[index, 1], found[index, 2] = offset
                continue
            left = _squared_box_distance(boxes, 2 * node, point)
            right = _squared_box_distance(boxes, 2 * node + 1, point)
            stack[size], stack[size + 1] = 2 * node + (left < right), 2 * node + (left >= right)
            reach[size], reach[size + 1] = max(left, right), min(left, right)
            size += 2
    return found, leaves


@kernel
def _widest_margins(
    triangles: np.ndarray, boxes: np.ndarray, widest: Lengths, points: Points, reach: Lengths
) -> Lengths:
    """Return for each point the largest margin of the faces within `reach` plus their margin.

    `widest` holds the largest margin under each node of the tree.
    """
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
) -> PointMask:
    """Return for each point whether a face within its `reach` has nearly the point's normal.

    `cosine` is that of the largest angle that is allowed between the normals, whatever their signs.
    """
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
    """Count how often a `ray` from each point leaves the surface, less how often it enters."""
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
    """Return the scalar triple product a · (b × c)."""
    cross = b[1] * c[2] - b[2] * c[1], b[2] * c[0] - b[0] * c[2], b[0] * c[1] - b[1] * c[0]
    return _dot(a, cross)


@kernel
def _squared_box_distance(boxes: np.ndarray, node: int, point: Vector) -> float:
    """Return the squared distance from a `point` to a node's box, which is 0 inside it."""
    total = 0.0
    for axis in range(3):
        total += max(boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis], 0) ** 2
    return total


@kernel
def _corners_from(triangles: np.ndarray, face: int, point: Vector) -> tuple[Vector, Vector, Vector]:
    """Return a triangle's three corners, relative to a `point`."""
    a = triangles[face, 0, 0], triangles[face, 0, 1], triangles[face, 0, 2]
    b = triangles[face, 1, 0], triangles[face, 1, 1], triangles[face, 1, 2]
    c = triangles[face, 2, 0], triangles[face, 2, 1], triangles[face, 2, 2]
    return _add_scaled(a, -1, point), _add_scaled(b, -1, point), _add_scaled(c, -1, point)


@kernel
def _offset_to_triangle(triangles: np.ndarray, face: int, point: Vector) -> Vector:
    """Return the vector from a `point` to the closest point of a triangle."""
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
    """Return the point of a line segment that is closest to the origin."""
    along = _add_scaled(end, -1, start)
    share = -_dot(start, along) / max(_dot(along, along), 1e-300)
    return _add_scaled(start, min(max(share, 0), 1), along)


@kernel
def _add_scaled(a: Vector, factor: float, b: Vector) -> Vector:
    """Return the vector `a + factor * b`."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def _dot(a: Vector, b: Vector) -> float:
    """Return the dot product of two vectors."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
