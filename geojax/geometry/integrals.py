"""Exact means of monomials over a surface, so that its triangulation plays no part in them."""

from functools import cache
from itertools import product
from math import factorial, prod

import numpy as np
from jaxtyping import Float, Int

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Points, face_areas

# The number of faces that the kernel handles together, as SIMD lanes. It affects only the speed.
_FACES_AT_ONCE = 64

Moments = Float[np.ndarray, "_x_powers _y_powers _z_powers"]


def surface_moments(vertices: Points, faces: Faces, degree: int) -> Moments:
    """Return the table whose entry [a, b, c] is the mean of xᵃyᵇzᶜ over a surface.

    It is filled for a + b + c up to the `degree`.

    On a triangle with corners u, v and w, the mean of the monomial with powers α and degree n is
    2 α! / (n + 2)! times the coefficient of t^α in 1 / ((1 − u·t)(1 − v·t)(1 − w·t)).
    """
    powers, lower, factors = _monomials(degree)
    areas, table = face_areas(vertices, faces), np.zeros((degree + 1,) * 3)
    sums = _coefficient_sums(np.ascontiguousarray(vertices), faces, areas / areas.sum(), lower)
    table[*powers.T] = factors * sums.sum(axis=1)
    return table


def moment_tensor(moments: Moments, degree: int) -> Float[np.ndarray, "..."]:
    """Return the mean of x ⊗ x ⊗ …, with `degree` factors, from a table of `moments`."""
    axes = np.indices((3,) * degree)
    return moments[tuple((axes == axis).sum(axis=0) for axis in range(3))]


@cache
def _monomials(degree: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return three lookup tables, with a row for each monomial in x, y and z up to a `degree`.

    The first holds the monomial's exponents α. The second holds the row numbers of the monomial
    divided by x, by y and by z. The third holds the factor 2 α! / (n + 2)!, where n is the sum of
    α.
    """
    powers = np.array([p for p in product(range(degree + 1), repeat=3) if sum(p) <= degree])
    indices = np.full((degree + 2,) * 3, len(powers))  # a power of −1 finds a row of zeros
    indices[*powers.T] = np.arange(len(powers))
    lower = np.column_stack([indices[*(powers - step).T] for step in np.eye(3, dtype=int)])
    factors = [2 * prod(map(factorial, p)) / factorial(sum(p) + 2) for p in powers.tolist()]
    return powers, lower, np.array(factors)


@kernel
def _coefficient_sums(
    vertices: Points,
    faces: Faces,
    weights: Float[np.ndarray, " faces"],
    lower: Int[np.ndarray, "monomials 3"],
) -> Float[np.ndarray, "monomials lanes"]:
    """Integrate every monomial in x, y and z over the weighted faces, up to a constant for each.

    The series is that of `surface_moments`, and comes from dividing by each corner's factor in
    turn. `lower` is the second table of `_monomials`. Each row of the result must still be summed.
    """
    series = np.zeros((len(lower) + 1, _FACES_AT_ONCE))
    sums = np.zeros((len(lower), _FACES_AT_ONCE))
    point, step = np.zeros((3, _FACES_AT_ONCE)), np.zeros(_FACES_AT_ONCE)
    for start in range(0, len(faces), _FACES_AT_ONCE):
        count = min(_FACES_AT_ONCE, len(faces) - start)
        series[:] = 0
        for face in range(count):
            series[0, face] = weights[start + face]
        for corner in range(3):
            for face in range(count):
                for axis in range(3):
                    point[axis, face] = vertices[faces[start + face, corner], axis]
            for term in range(np.uint64(1), np.uint64(len(lower))):
                # Unsigned indices and no views of rows: either would keep this from vectorising.
                x = np.uint64(lower[term, 0])
                y = np.uint64(lower[term, 1])
                z = np.uint64(lower[term, 2])
                for face in range(_FACES_AT_ONCE):
                    step[face] = (
                        point[0, face] * series[x, face]
                        + point[1, face] * series[y, face]
                        + point[2, face] * series[z, face]
                    )
                for face in range(_FACES_AT_ONCE):
                    series[term, face] += step[face]
        for term in range(len(lower)):
            for face in range(_FACES_AT_ONCE):
                sums[term, face] += series[term, face]
    return sums
