"""Finding the faces of different pieces that touch or pass through each other."""

import numpy as np
from jaxtyping import Float, Int

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Pairs, Points, morton_codes
from geojax.mesh.topology import Labels

_LEAF_FACES = 8  # the faces in a leaf of the bounding volume hierarchy; it affects only speed
_MIXED = -1  # the piece label of a tree node that holds faces of several pieces

Vector = tuple[float, float, float]
Triangle = tuple[Vector, Vector, Vector]


def touching_faces(vertices: Points, faces: Faces, pieces: Labels, gap: float) -> Pairs:
    """Pair each face with the nearest one of another piece that comes within `gap` of it.

    A bounding volume hierarchy is tested against itself, skipping the nodes that lie in a single
    piece.

    Args:
        vertices: The positions.
        faces: The triangles.
        pieces: The label of each face's connected piece.
        gap: The largest distance at which faces touch.

    Returns:
        Pairs of face indices, one for each face that touches another piece.
    """
    local = vertices - vertices[0]
    centres = local.take(faces.T, axis=0).mean(axis=0)
    order = np.argsort(morton_codes(centres), kind="stable")
    faces, pieces, centres = faces[order], pieces[order], centres[order]
    by_corner = local.take(faces.T, axis=0)
    # A box is its lower corner and its negated upper corner, so a union of boxes is their minimum.
    boxes = np.hstack([by_corner.min(axis=0), -by_corner.max(axis=0) - gap])
    corners = local.take(faces, axis=0)
    tree = _build_hierarchy(boxes, pieces)
    partners = _nearest_partners(corners, centres, boxes, pieces, *tree, gap)
    found = np.flatnonzero(partners >= 0)
    return order[np.column_stack([found, partners[found]])]


def _build_hierarchy(
    boxes: Float[np.ndarray, "faces 6"], pieces: Labels
) -> tuple[Float[np.ndarray, "nodes 6"], Int[np.ndarray, " nodes"]]:
    """Build a bounding volume hierarchy over consecutive runs of faces with these `boxes`.

    It is a full binary tree, in which node n has the children 2n and 2n + 1.

    Returns:
        The box of each node, and the piece that all its faces belong to, or `_MIXED`.
    """
    starts = np.arange(0, len(boxes), _LEAF_FACES)
    leaves = 1 << (len(starts) - 1).bit_length()
    # Piece labels are treated as a fourth axis, which gives each node's lowest and highest label.
    spans = np.column_stack([boxes, pieces, -pieces])
    nodes = np.full((2 * leaves, spans.shape[1]), np.inf)
    nodes[leaves : leaves + len(starts)] = np.minimum.reduceat(spans, starts)
    while leaves > 1:
        level = nodes[leaves : 2 * leaves]
        nodes[leaves // 2 : leaves] = np.minimum(level[::2], level[1::2])
        leaves //= 2
    single = np.where(nodes[:, 6] == -nodes[:, 7], nodes[:, 6], _MIXED)
    return np.ascontiguousarray(nodes[:, :6]), single.astype(np.int64)


@kernel
def _nearest_partners(
    corners: Float[np.ndarray, "faces 3 3"],
    centres: Float[np.ndarray, "faces 3"],
    boxes: Float[np.ndarray, "faces 6"],
    pieces: Labels,
    tree_boxes: Float[np.ndarray, "nodes 6"],
    tree_pieces: Int[np.ndarray, " nodes"],
    gap: float,
) -> Labels:
    """Return for each face the touching face of another piece with the nearest centre, or -1."""
    partners, nearest = np.full(len(boxes), -1), np.full(len(boxes), np.inf)
    leaves = len(tree_boxes) // 2
    pending = [(1, 1)]
    while pending:
        a, b = pending.pop()
        if tree_pieces[a] == tree_pieces[b] != _MIXED or _boxes_apart(tree_boxes, a, tree_boxes, b):
            continue
        if a < leaves:
            pending.append((2 * a, 2 * b + 1))
            if a != b:
                pending.append((2 * a + 1, 2 * b))
            pending.append((2 * a, 2 * b))
            pending.append((2 * a + 1, 2 * b + 1))
            continue
        first_a, first_b = (a - leaves) * _LEAF_FACES, (b - leaves) * _LEAF_FACES
        for f in range(first_a, min(first_a + _LEAF_FACES, len(boxes))):
            if pieces[f] == tree_pieces[b] or _boxes_apart(boxes, f, tree_boxes, b):
                continue
            centre = centres[f, 0], centres[f, 1], centres[f, 2]
            for g in range(max(first_b, f + 1), min(first_b + _LEAF_FACES, len(boxes))):
                if pieces[f] == pieces[g] or _boxes_apart(boxes, f, boxes, g):
                    continue
                step = _difference(centre, (centres[g, 0], centres[g, 1], centres[g, 2]))
                distance = _dot(step, step)
                if distance >= max(nearest[f], nearest[g]):
                    continue
                if _triangles_touch(_triangle(corners, f), _triangle(corners, g), gap):
                    if distance < nearest[f]:
                        partners[f], nearest[f] = g, distance
                    if distance < nearest[g]:
                        partners[g], nearest[g] = f, distance
    return partners


@kernel
def _boxes_apart(boxes: np.ndarray, a: int, others: np.ndarray, b: int) -> bool:
    """Return whether box `a` of `boxes` and box `b` of `others` do not overlap."""
    apart = False
    for axis in range(3):
        apart |= (boxes[a, axis] > -others[b, axis + 3]) | (others[b, axis] > -boxes[a, axis + 3])
    return apart


@kernel
def _triangles_touch(a: Triangle, b: Triangle, gap: float) -> bool:
    """Return whether two triangles come within about `gap`, by the separating axis test."""
    a_sides = (_difference(a[0], a[1]), _difference(a[1], a[2]), _difference(a[2], a[0]))
    b_sides = (_difference(b[0], b[1]), _difference(b[1], b[2]), _difference(b[2], b[0]))
    a_normal, b_normal = _cross(a_sides[0], a_sides[1]), _cross(b_sides[0], b_sides[1])
    if _separates(a_normal, a, b, gap) or _separates(b_normal, a, b, gap):
        return False
    for i in range(3):
        u, v = a_sides[i], b_sides[i]
        axes = (
            _cross(a_normal, u), _cross(b_normal, v), u, v,
            _cross(u, b_sides[0]), _cross(u, b_sides[1]), _cross(u, b_sides[2]),
        )  # fmt: skip
        for axis in axes:
            if _separates(axis, a, b, gap):
                return False
    return True


@kernel
def _separates(axis: Vector, a: Triangle, b: Triangle, gap: float) -> bool:
    """Return whether the projections of two triangles on an `axis` are more than `gap` apart."""
    a0, a1, a2 = _dot(axis, a[0]), _dot(axis, a[1]), _dot(axis, a[2])
    b0, b1, b2 = _dot(axis, b[0]), _dot(axis, b[1]), _dot(axis, b[2])
    space = max(min(a0, a1, a2) - max(b0, b1, b2), min(b0, b1, b2) - max(a0, a1, a2))
    return space > 0 and space**2 > gap**2 * _dot(axis, axis)


@kernel
def _triangle(corners: Float[np.ndarray, "faces 3 3"], face: int) -> Triangle:
    """Return the corners of a `face` as tuples, which Numba keeps in registers."""
    return (
        (corners[face, 0, 0], corners[face, 0, 1], corners[face, 0, 2]),
        (corners[face, 1, 0], corners[face, 1, 1], corners[face, 1, 2]),
        (corners[face, 2, 0], corners[face, 2, 1], corners[face, 2, 2]),
    )


@kernel
def _difference(start: Vector, end: Vector) -> Vector:
    """Return the vector from `start` to `end`."""
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


@kernel
def _dot(u: Vector, v: Vector) -> float:
    """Return the dot product of two vectors."""
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@kernel
def _cross(u: Vector, v: Vector) -> Vector:
    """Return the cross product of two vectors."""
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
