"""Areas, normals, cotangent weights and gradients on a triangle mesh, for NumPy and JAX alike.

Each function takes `vertices` of shape (vertices, 3) and `faces` of shape (faces, 3), and returns
the same kind of array as `vertices`. A face without area, such as the (0, 0, 0) that pads a mesh,
gives zeros and finite derivatives. So does a vertex that no face uses.
"""

import numpy as np

from geojax._base.arrays import ArrayT
from geojax.mesh import records
from geojax.mesh.topology import group_sums

# A triangle's area counts as at least this times its longest side squared, which keeps the
# cotangents of a degenerate one finite.
_MIN_AREA_RATIO = 1e-8


def area_vectors(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return each face's normal times its area. It faces the side that sees it anticlockwise."""
    xp = vertices.__array_namespace__()
    first, second, third = (vertices[faces[:, corner]] for corner in range(3))
    return xp.linalg.cross(second - first, third - first) / 2


def face_areas(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return the area of each face. NumPy arrays go to the compiled loop that repair uses."""
    if isinstance(vertices, np.ndarray):
        return records.face_areas(vertices, faces)  # type: ignore[return-value]
    return norms(area_vectors(vertices, faces))


def vertex_areas(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return a third of the area of the faces around each vertex."""
    xp = vertices.__array_namespace__()
    thirds = xp.repeat(face_areas(vertices, faces) / 3, 3)
    return sum_by_index(thirds, faces.reshape(-1), len(vertices))


def face_normals(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return the unit normal of each face, with shape (faces, 3)."""
    return normalised(area_vectors(vertices, faces))


def vertex_normals(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return the unit normal at each vertex: the area-weighted mean of its faces' normals."""
    xp = vertices.__array_namespace__()
    at_corners = xp.repeat(area_vectors(vertices, faces), 3, axis=0)
    return normalised(sum_by_index(at_corners, faces.reshape(-1), len(vertices)))


def cotangent_weights(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return half the cotangent of the angle opposite each side of each face.

    The result has shape (faces, 3). Side c runs from corner c to the next, as a half-edge does.
    """
    xp = vertices.__array_namespace__()
    squares = xp.sum(_side_vectors(vertices, faces) ** 2, axis=2)
    areas = xp.maximum(face_areas(vertices, faces), _MIN_AREA_RATIO * xp.max(squares, axis=1))
    return divide_or_zero(xp.sum(squares, axis=1, keepdims=True) - 2 * squares, 8 * areas[:, None])


def hat_gradients(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return the gradient on each face of the linear function that is 1 at one corner only.

    The result has shape (faces, corners, 3). The gradient of a function with the `values` at the
    vertices is the sum over the corners of `values[faces][:, :, None]` times the result.
    """
    xp = vertices.__array_namespace__()
    vectors = area_vectors(vertices, faces)
    opposite_sides = xp.roll(_side_vectors(vertices, faces), -1, axis=1)
    inwards = xp.linalg.cross(normalised(vectors)[:, None], opposite_sides)
    return divide_or_zero(inwards, 2 * norms(vectors)[:, None, None])


def sum_by_index(values: ArrayT, indices: ArrayT, count: int) -> ArrayT:
    """Add each number or row of `values` into the one of `count` sums that its index names.

    The Array API has no such scatter, so each library does it in its own way.
    """
    if not isinstance(values, np.ndarray):
        xp = values.__array_namespace__()
        return xp.zeros((count, *values.shape[1:]), values.dtype).at[indices].add(values)
    sums = group_sums(indices, values.reshape(len(values), -1), count)
    return sums.reshape(count, *values.shape[1:])  # type: ignore[return-value]


def norms(vectors: ArrayT) -> ArrayT:
    """Return the lengths of `vectors` along the last axis, with a derivative of zero at zero."""
    xp = vectors.__array_namespace__()
    squares = xp.sum(vectors**2, axis=-1)
    return xp.where(squares == 0, 0, xp.sqrt(xp.where(squares == 0, 1, squares)))


def normalised(vectors: ArrayT) -> ArrayT:
    """Scale `vectors` to unit length along the last axis. A zero vector stays zero."""
    return divide_or_zero(vectors, norms(vectors)[..., None])


def divide_or_zero(numerator: ArrayT, denominator: ArrayT) -> ArrayT:
    """Return the quotient, or zero with a derivative of zero where the `denominator` is zero."""
    xp = denominator.__array_namespace__()
    is_zero = denominator == 0
    return xp.where(is_zero, 0, numerator / xp.where(is_zero, 1, denominator))


def _side_vectors(vertices: ArrayT, faces: ArrayT) -> ArrayT:
    """Return the vector from each corner of each face to the next, with shape (faces, 3, 3)."""
    return vertices[faces[:, [1, 2, 0]]] - vertices[faces]
