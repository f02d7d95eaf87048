"""The lowest eigenpairs of a sparse pencil, by block Lanczos with a shift and an inverse.

With K + σM = CCᵀ, the matrix C⁻¹MC⁻ᵀ is symmetric and has the eigenvalues 1 / (λ + σ).
"""

from collections.abc import Callable
from itertools import count as counting

import numpy as np
from jaxtyping import Float
from scipy.linalg import eigh, qr
from scipy.sparse import csc_array

from geojax.geometry.spectral.cholesky import CholeskyFactor, Vectors

_BLOCK = 8
_RESIDUAL = 1e-5  # relative; the error of an eigenvalue is about its square
_ROUNDING = 1e-13
_SAME = 1e-4
_WELL_SPREAD = 1e-3
_VECTORS_PER_PAIR = 3  # about what is needed

Values = Float[np.ndarray, " _count"]


def lowest_pairs(
    stiffness: csc_array, masses: csc_array, count: int, shift: float
) -> tuple[Values, Vectors]:
    """In rising order. `stiffness + shift * masses` must be positive definite."""
    root = CholeskyFactor.of(stiffness + shift * masses)
    order = root.order
    ordered = masses.tocsr()[order][:, order]

    def operator(block: Vectors) -> Vectors:
        return root.solve(ordered @ root.solve_transposed(block))

    # A block finds no more copies of a repeated eigenvalue than it has vectors.
    for width in (_BLOCK * 2**doublings for doublings in counting()):
        values, vectors = _largest_pairs(operator, len(order), count, width)
        if width >= count or np.all(values[width - 1 :] < (1 - _SAME) * values[: 1 - width]):
            break
    return 1 / values - shift, root.solve_transposed(vectors)[np.argsort(order)]


def _largest_pairs(
    operator: Callable[[Vectors], Vectors], size: int, count: int, width: int
) -> tuple[Values, Vectors]:
    block = _orthonormal(np.random.default_rng(0).uniform(-1, 1, (width, size)))
    steps = _VECTORS_PER_PAIR * count // width + 4
    basis, projected = np.empty((steps * width, size)), np.empty((0, 0))
    while len(projected) + (steps + 1) * width < size:
        done, added = len(projected), steps * width
        basis.resize((done + added, size), refcheck=False)
        projected = np.pad(projected, (0, added))
        for stop in range(done + width, len(basis) + 1, width):
            basis[stop - width : stop] = block
            start = max(stop - 2 * width, 0)
            rest = np.ascontiguousarray(operator(block.T).T)
            projected[stop - width : stop, start:stop] = shares = rest @ basis[start:stop].T
            rest -= shares @ basis[start:stop]
            block = _orthonormal(rest)
            block = _orthonormal(block - (block @ basis[:stop].T) @ basis[:stop])
        values, mixtures = _top(projected, count)
        residuals = np.linalg.norm(block @ rest.T @ mixtures[-width:], axis=0)
        if np.all(residuals < _RESIDUAL * values + _ROUNDING * values[0]):
            return values, basis.T @ mixtures
        steps = len(basis) // (8 * width) + 1
    return _top(operator(np.eye(size)), count)


def _top(lower: Float[np.ndarray, "size size"], count: int) -> tuple[Values, Vectors]:
    values, vectors = eigh(lower, driver="evd")
    return values[: -count - 1 : -1], np.ascontiguousarray(vectors[:, : -count - 1 : -1])


def _orthonormal(rows: Float[np.ndarray, "width size"]) -> Float[np.ndarray, "width size"]:
    """Through the small Gram matrix, which is quick, where that loses few digits."""
    squares, mixtures = np.linalg.eigh(rows @ rows.T)
    if squares[0] > _WELL_SPREAD * squares[-1]:
        return (mixtures / np.sqrt(squares)).T @ rows
    return qr(rows.T, mode="economic", check_finite=False)[0].T
