"""The lowest eigenpairs of Kx = λMx for sparse K and M, by shift-invert block Lanczos.

With K + σM = CCᵀ, the matrix C⁻¹MC⁻ᵀ is symmetric and has the eigenvalues 1 / (λ + σ).

It is hand-written because SciPy's ARPACK takes one vector at a time, where a block shares each pass
over the factor and the basis. ARPACK makes whole commands on spectra clearly slower:
scripts/benchmarks/solver_commands.py measures by how much.
"""

from collections.abc import Callable
from itertools import count as counting

import numpy as np
from jaxtyping import Float
from scipy.linalg import eigh, qr
from scipy.sparse import csc_array

from geojax._base.blas import one_blas_thread
from geojax.geometry.spectral.cholesky import CholeskyFactor, Vectors

_BLOCK_WIDTH = 8  # the number of vectors in a block at first, which fills the solves' SIMD lanes
_RESIDUAL_TOLERANCE = 1e-5  # a converged pair's relative residual; its value errs by the square
_ROUNDING_FLOOR = 1e-13  # no residual need be below this share of the largest eigenvalue
MULTIPLICITY_TOLERANCE = 1e-4  # eigenvalues that are relatively closer count as one repeated value
_MIN_GRAM_RATIO = 1e-3  # QR is used if a Gram matrix's eigenvalues span a wider ratio than this
_VECTORS_PER_PAIR = 3  # about how many Lanczos vectors an eigenpair needs

Values = Float[np.ndarray, " _count"]


class ShiftInverted:
    """The symmetric matrix C⁻¹MC⁻ᵀ, where K + σM = CCᵀ. Calling it multiplies a block of vectors.

    Attributes:
        factor: The Cholesky factor C.
        masses: The matrix M, in the factor's order.
    """

    def __init__(self, stiffness: csc_array, masses: csc_array, shift: float) -> None:
        self.factor = CholeskyFactor.of(stiffness + shift * masses)
        self.masses = masses.tocsr()[self.factor.order][:, self.factor.order]

    def __call__(self, block: Vectors) -> Vectors:
        return self.factor.solve(self.masses @ self.factor.solve_transposed(block))

    def largest_pairs(self, count: int, rough: bool = False) -> tuple[Values, Vectors]:
        """Return the `count` largest eigenvalues 1 / (λ + σ), and orthonormal eigenvectors."""
        # A block finds no more copies of a repeated eigenvalue than it has vectors. So it is
        # widened for as long as some eigenvalue has that many.
        for width in (_BLOCK_WIDTH * 2**doublings for doublings in counting()):
            values, vectors = _largest_pairs(self, len(self.factor.order), count, width, rough)
            is_repeated = values[width - 1 :] >= (1 - MULTIPLICITY_TOLERANCE) * values[: 1 - width]
            if rough or width >= count or not is_repeated.any():
                break
        return values, vectors

    def at_vertices(self, block: Vectors) -> Vectors:
        """Turn a block of this matrix's vectors y into functions on the vertices, x = C⁻ᵀy."""
        return self.factor.solve_transposed(block)[np.argsort(self.factor.order)]


@one_blas_thread()
def lowest_pairs(
    stiffness: csc_array, masses: csc_array, count: int, shift: float, rough: bool = False
) -> tuple[Values, Vectors]:
    """Solve the generalised eigenproblem Kx = λMx for its lowest eigenpairs.

    Args:
        stiffness: The symmetric matrix K.
        masses: The symmetric matrix M.
        count: The number of eigenpairs.
        shift: A σ for which K + σM is positive definite.
        rough: Stop after a fixed number of steps. The highest pairs are then a little off, and
            an eigenvalue has at most eight copies.

    Returns:
        The eigenvalues in rising order, and the eigenvectors as columns, not normalised.
    """
    operator = ShiftInverted(stiffness, masses, shift)
    values, vectors = operator.largest_pairs(count, rough)
    return 1 / values - shift, operator.at_vertices(vectors)


def _largest_pairs(
    operator: Callable[[Vectors], Vectors], size: int, count: int, width: int, rough: bool
) -> tuple[Values, Vectors]:
    """Return the `count` largest eigenpairs of a symmetric `operator`, the largest first.

    This is block Lanczos with full reorthogonalisation, in blocks of `width` vectors of length
    `size`. With `rough` it stops after a fixed number of steps. A small problem is solved densely.
    """
    block = _orthonormalise(np.random.default_rng(0).uniform(-1, 1, (width, size)))
    steps = _VECTORS_PER_PAIR * count // width + (0 if rough else 4)
    basis, projected = np.empty((steps * width, size)), np.empty((0, 0))
    while len(projected) + (steps + 1) * width < size:
        done, added = len(projected), steps * width
        basis.resize((done + added, size), refcheck=False)
        projected = np.pad(projected, (0, added))
        for stop in range(done + width, len(basis) + 1, width):
            basis[stop - width : stop] = block
            start = max(stop - 2 * width, 0)
            remainder = np.ascontiguousarray(operator(block.T).T)
            projected[stop - width : stop, start:stop] = overlaps = remainder @ basis[start:stop].T
            remainder -= overlaps @ basis[start:stop]
            block = _orthonormalise(remainder)
            block = _orthonormalise(block - (block @ basis[:stop].T) @ basis[:stop])
        values, coefficients = _dense_largest_pairs(projected, count)
        residuals = np.linalg.norm(block @ remainder.T @ coefficients[-width:], axis=0)
        if rough or np.all(residuals < _RESIDUAL_TOLERANCE * values + _ROUNDING_FLOOR * values[0]):
            return values, basis.T @ coefficients
        steps = len(basis) // (8 * width) + 1
    return _dense_largest_pairs(operator(np.eye(size)), count)


def _dense_largest_pairs(lower: np.ndarray, count: int) -> tuple[Values, Vectors]:
    """Return the `count` largest eigenpairs of the symmetric matrix with this `lower` triangle."""
    if not np.isfinite(lower).all():
        raise np.linalg.LinAlgError("the eigenproblem overflows")
    values, vectors = eigh(lower, driver="evd", check_finite=False)
    return values[: -count - 1 : -1], np.ascontiguousarray(vectors[:, : -count - 1 : -1])


def _orthonormalise(rows: Float[np.ndarray, "width size"]) -> Float[np.ndarray, "width size"]:
    """Return orthonormal rows with the same span as `rows`.

    They come from the small Gram matrix where that loses few digits, and otherwise from QR.
    """
    squares, coefficients = np.linalg.eigh(rows @ rows.T)
    if squares[0] > _MIN_GRAM_RATIO * squares[-1]:
        return (coefficients / np.sqrt(squares)).T @ rows
    return qr(rows.T, mode="economic", check_finite=False)[0].T
