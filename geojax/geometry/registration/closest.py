"""Exact closest-point and inside queries on a surface, through a bounding volume hierarchy."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from geojax._base.compiled import kernel
from geojax.geometry.registration.hierarchy import (
    WIDTH,
    Boxes,
    Children,
    Triangles,
    build_hierarchy,
)
from geojax.mesh.records import Faces, Points

Vector = tuple[float, float, float]
Lengths = Float[np.ndarray, " _lengths"]
PointMask = Bool[np.ndarray, " _points"]

# The directions of the rays that test whether a point is inside. They are arbitrary, so that no
# face or edge of a designed part is likely to be parallel to one.
_RAYS = ((0.53, 0.61, 0.589), (0.81, -0.33, -0.484))


class BoxTree(NamedTuple):
    """A tree of axis-aligned boxes around a mesh's triangles.

    Attributes:
        triangles: The corners of each face.
        boxes: The boxes of each node's children.
        children: Each node's children, which are later nodes or faces.
    """

    triangles: Triangles
    boxes: Boxes
    children: Children

    @classmethod
    def of(cls, vertices: Points, faces: Faces) -> Self:
        """Build the tree of a mesh."""
        triangles = np.asarray(vertices, float).take(faces, axis=0)
        return cls(triangles, *build_hierarchy(triangles))

    def nearest(
        self, points: Float[np.ndarray, "... 3"], guesses: Int[np.ndarray, "..."] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the vector from each point to its closest on the surface, and the face there.

        `guesses` has a face for each point, such as the closest before the point moved a little.
        Good guesses shorten the search, and bad ones do not change the distances.
        """
        flat = np.ascontiguousarray(points, float).reshape(-1, 3)
        faces = np.full(len(flat), -1) if guesses is None else guesses.flatten()
        offsets = _nearest(*self, flat, faces)
        return offsets.reshape(points.shape), faces.reshape(points.shape[:-1])

    def distances(self, points: Float[np.ndarray, "*points 3"]) -> Float[np.ndarray, " *points"]:
        """Return the distance from each point to the surface."""
        return np.linalg.norm(self.nearest(points)[0], axis=-1)

    def widest_margin(self, points: Points, reach: Lengths, margins: Lengths) -> Lengths:
        """Return for each point the largest margin among the faces near it, or 0 if none is near.

        A face is near if it is within the point's `reach` plus the face's own margin. `reach` has
        a length for each point, and `margins` one for each face.
        """
        return _widest_margins(*self, margins, points, reach)

    def has_parallel(
        self, points: Points, reach: Lengths, normals: Points, angle: float
    ) -> PointMask:
        """Return for each point whether a face within its `reach` is parallel to its own plane.

        The face's normal must be within `angle` radians of the point's, whatever their signs.
        """
        return _has_parallel(*self, points, reach, normals, np.cos(angle))

    def encloses(self, points: Points) -> PointMask:
        """Return whether each point is inside the surface.

        The faces must be wound alike. Three of four rays must agree, so a few holes do no harm.
        """
        points = np.ascontiguousarray(points)
        rays = (sign * np.array(direction) for direction in _RAYS for sign in (1, -1))
        votes = [_windings(*self, points, ray) for ray in rays]
        return np.count_nonzero(votes, axis=0) > len(_RAYS)


@kernel
def _nearest(
    triangles: Triangles, boxes: Boxes, children: Children, points: Points, faces: np.ndarray
) -> Points:
    """Return the vector from each point to the closest triangle, and write that to `faces`.

    `faces` comes with a guess for each point, or -1.
    """
    found = np.zeros_like(points)
    stack, reach = np.empty(children.size, np.int32), np.empty(children.size)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        best, size, stack[0], reach[0] = np.inf, 1, 0, 0
        guess = faces[index]
        if guess >= 0:
            size, stack[1], reach[1] = 2, ~guess, 0
        faces[index] = 0
        while size:
            size -= 1
            node = stack[size]
            if reach[size] >= best:
                continue
            if node < 0:
                offset = _offset_to_triangle(triangles, ~node, point)
                if _dot(offset, offset) < best:
                    best, faces[index] = _dot(offset, offset), ~node
                    found[index, 0], found[index, 1], found[index, 2] = offset
                continue
            # The children that may be near enough are pushed, and the nearest is moved to the top.
            nearest, least = size, np.inf
            for slot in range(WIDTH):
                distance = _squared_box_distance(boxes, node, slot, point)
                stack[size], reach[size] = children[node, slot], distance
                nearest = size if distance < least else nearest
                least = distance if distance < least else least
                size += distance < best
            if least < best:
                stack[nearest], stack[size - 1] = stack[size - 1], stack[nearest]
                reach[nearest], reach[size - 1] = reach[size - 1], least
    return found


@kernel
def _widest_margins(
    triangles: Triangles,
    boxes: Boxes,
    children: Children,
    margins: Lengths,
    points: Points,
    reach: Lengths,
) -> Lengths:
    """Return for each point the largest margin of the faces within `reach` plus their margin."""
    widest = np.zeros(children.shape)  # the largest margin under each child
    for node in range(len(children) - 1, -1, -1):
        for slot in range(WIDTH):
            child = children[node, slot]
            for inner in range(WIDTH if child > 0 else 0):
                widest[node, slot] = max(widest[node, slot], widest[child, inner])
            if child < 0:
                widest[node, slot] = margins[~child]
    found, stack = np.zeros(len(points)), np.empty(len(children), np.int32)
    for index in range(len(points)):
        point, size, stack[0] = (points[index, 0], points[index, 1], points[index, 2]), 1, 0
        while size:
            size -= 1
            node = stack[size]
            for slot in range(WIDTH):
                margin, child = widest[node, slot], children[node, slot]
                limit = (reach[index] + margin) ** 2
                if (
                    margin <= found[index]
                    or _squared_box_distance(boxes, node, slot, point) > limit
                ):
                    continue
                if child > 0:
                    stack[size], size = child, size + 1
                    continue
                offset = _offset_to_triangle(triangles, ~child, point)
                if _dot(offset, offset) <= limit:
                    found[index] = margin
    return found


@kernel
def _has_parallel(
    triangles: Triangles,
    boxes: Boxes,
    children: Children,
    points: Points,
    reach: Lengths,
    normals: Points,
    cosine: float,
) -> PointMask:
    """Return for each point whether a face within its `reach` has nearly the point's normal.

    `cosine` is that of the largest angle that is allowed between the normals, whatever their signs.
    """
    found, stack = np.zeros(len(points), np.bool_), np.empty(len(children), np.int32)
    for index in range(len(points)):
        point, size, stack[0] = (points[index, 0], points[index, 1], points[index, 2]), 1, 0
        normal, limit = (normals[index, 0], normals[index, 1], normals[index, 2]), reach[index] ** 2
        while size and not found[index]:
            size -= 1
            node = stack[size]
            for slot in range(WIDTH):
                child = children[node, slot]
                if child == 0 or _squared_box_distance(boxes, node, slot, point) > limit:
                    continue
                if child > 0:
                    stack[size], size = child, size + 1
                    continue
                offset = _offset_to_triangle(triangles, ~child, point)
                if _dot(offset, offset) <= limit:
                    a, b, c = _corners_from(triangles, ~child, point)
                    u, v = _add_scaled(b, -1, a), _add_scaled(c, -1, a)
                    squared_area = _dot(u, u) * _dot(v, v) - _dot(u, v) ** 2
                    found[index] |= _triple(normal, u, v) ** 2 > cosine**2 * squared_area
    return found


@kernel
def _windings(
    triangles: Triangles, boxes: Boxes, children: Children, points: Points, ray: np.ndarray
) -> Int[np.ndarray, " points"]:
    """Count how often a `ray` from each point leaves the surface, less how often it enters."""
    found, stack = np.zeros(len(points), np.int64), np.empty(len(children), np.int32)
    along = ray[0], ray[1], ray[2]
    for index in range(len(points)):
        point, size, stack[0] = (points[index, 0], points[index, 1], points[index, 2]), 1, 0
        while size:
            size -= 1
            node = stack[size]
            for slot in range(WIDTH):
                child, enters, leaves = children[node, slot], 0.0, np.inf
                for axis in range(3):
                    low = (boxes[node, axis, slot] - point[axis]) / along[axis]
                    high = (boxes[node, axis + 3, slot] - point[axis]) / along[axis]
                    enters, leaves = max(enters, min(low, high)), min(leaves, max(low, high))
                if child == 0 or enters > leaves + 1e-12:
                    continue
                if child > 0:
                    stack[size], size = child, size + 1
                    continue
                a, b, c = _corners_from(triangles, ~child, point)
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
def _squared_box_distance(boxes: Boxes, node: int, slot: int, point: Vector) -> float:
    """Return the squared distance from a `point` to the box of one child, which is 0 inside it."""
    total = 0.0
    for axis in range(3):
        below = boxes[node, axis, slot] - point[axis]
        above = point[axis] - boxes[node, axis + 3, slot]
        gap = below if below > above else above  # `max` is slower, since it looks for NaN
        total += (gap + abs(gap)) ** 2
    return total / 4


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
