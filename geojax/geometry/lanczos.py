"""The lowest eigenpairs of a sparse pencil, by block Lanczos with a shift and an inverse.

With K + σM = CCᵀ, the matrix C⁻¹MC⁻ᵀ is symmetric and has the eigenvalues 1 / (λ + σ). A block of
vectors goes through the triangular solves for little more than the price of one.
"""

from collections.abc import Callable
from itertools import count as counting

import numpy as np
from jaxtyping import Float
from scipy.linalg import eigh, qr
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from geojax.compiled import kernel

_BLOCK = 8
_RESIDUAL = 1e-5  # relative; the error of an eigenvalue is about its square
_ROUNDING = 1e-13
_SAME = 1e-4
_VECTORS_PER_PAIR = 3  # about what is needed

Values = Float[np.ndarray, " _count"]
Vectors = Float[np.ndarray, "_size _vectors"]


def lowest_pairs(
    stiffness: csc_array, masses: csc_array, count: int, shift: float
) -> tuple[Values, Vectors]:
    """In rising order. `stiffness + shift * masses` must be positive definite."""
    # It then needs no pivoting, which would undo the ordering. SuperLU's relaxed supernodes do not
    # suit that ordering, and take ten times as long on a large mesh.
    shifted, options = stiffness + shift * masses, {"SymmetricMode": True}
    factors = splu(shifted, "MMD_AT_PLUS_A", 0, relax=1, options=options)
    lower, order = factors.L, np.argsort(factors.perm_c)
    lower.sort_indices()
    lower.data *= np.repeat(np.sqrt(np.abs(factors.U.diagonal())), np.diff(lower.indptr))
    root = lower.indptr.view(np.uint32), lower.indices.view(np.uint32), lower.data
    ordered = masses.tocsr()[order][:, order]
    del factors

    def operator(block: Vectors) -> Vectors:
        return _solve(*root, ordered @ _solve_transposed(*root, np.array(block, order="C")))

    # A block finds no more copies of a repeated eigenvalue than it has vectors.
    for width in (_BLOCK * 2**doublings for doublings in counting()):
        values, vectors = _largest_pairs(operator, len(order), count, width)
        if width >= count or np.all(values[width - 1 :] < (1 - _SAME) * values[: 1 - width]):
            break
    return 1 / values - shift, _solve_transposed(*root, vectors)[np.argsort(order)]


def _largest_pairs(
    operator: Callable[[Vectors], Vectors], size: int, count: int, width: int
) -> tuple[Values, Vectors]:
    basis, projected = np.empty((0, size)), np.empty((0, 0))
    block = _orthonormal(np.random.default_rng(0).uniform(-1, 1, (width, size)))
    steps = _VECTORS_PER_PAIR * count // width + 4
    while len(basis) + (steps + 1) * width < size:
        done, added = len(basis), steps * width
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
    return qr(rows.T, mode="economic", check_finite=False)[0].T


@kernel
def _solve(starts: np.ndarray, rows: np.ndarray, entries: np.ndarray, block: Vectors) -> Vectors:
    """C⁻¹ block, in place. Each column of C starts with its diagonal."""
    known = np.empty(block.shape[1])
    for column in range(len(block)):
        for lane in range(len(known)):
            block[column, lane] = known[lane] = block[column, lane] / entries[starts[column]]
        for entry in range(np.uint32(starts[column] + 1), starts[column + 1]):
            row, factor = rows[entry], entries[entry]
            for lane in range(len(known)):
                block[row, lane] -= factor * known[lane]
    return block


@kernel
def _solve_transposed(
    starts: np.ndarray, rows: np.ndarray, entries: np.ndarray, block: Vectors
) -> Vectors:
    total = np.empty(block.shape[1])
    for column in range(len(block) - 1, -1, -1):
        for lane in range(len(total)):
            total[lane] = block[column, lane]
        for entry in range(np.uint32(starts[column] + 1), starts[column + 1]):
            row, factor = rows[entry], entries[entry]
            for lane in range(len(total)):
                total[lane] -= factor * block[row, lane]
        for lane in range(len(total)):
            block[column, lane] = total[lane] / entries[starts[column]]
    return block
