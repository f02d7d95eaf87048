"""The sparse Cholesky factorisation A = CCᵀ, and triangular solves for blocks of vectors.

The factorisation is SciPy's. The solves are hand-written because, with SIMD, eight vectors cost
little more than one. SuperLU's own solves make whole commands on spectra clearly slower:
scripts/benchmarks/solver_commands.py measures by how much.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from llvmlite import ir
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from geojax._base.compiled import broadcast, cgutils, kernel, llvm_intrinsic, types, vector_address

Vectors = Float[np.ndarray, "_size _vectors"]

_LANES = 8  # the number of vectors that are solved together, which is a block of Lanczos vectors
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)  # the LLVM type of one row of such a block


class CholeskyFactor(NamedTuple):
    """The Cholesky factor C = (I + `lower`) diag(`scales`) of a permuted matrix.

    Attributes:
        lower: The strictly lower triangle.
        scales: The diagonal of C.
        order: The fill-reducing permutation: CCᵀ is `matrix[order][:, order]`.
    """

    lower: csc_array
    scales: Float[np.ndarray, "_size 1"]
    order: Int[np.ndarray, " _size"]

    @classmethod
    def of(cls, matrix: csc_array) -> Self:
        """Factorise a sparse symmetric positive definite matrix."""
        # It needs no pivoting, which would undo the ordering. SuperLU's relaxed supernodes do not
        # suit that ordering, and take ten times as long on a large mesh.
        try:
            factors = splu(matrix, "MMD_AT_PLUS_A", 0, relax=1, options={"SymmetricMode": True})
        except RuntimeError as error:  # SuperLU's way to report a singular matrix
            raise np.linalg.LinAlgError(str(error)) from error
        scales, order = np.sqrt(np.abs(factors.U.diagonal())), np.argsort(factors.perm_c)
        lower = csc_array(factors.L)
        del factors
        lower.data[lower.indices == np.repeat(np.arange(len(order)), np.diff(lower.indptr))] = 0
        return cls(lower, scales[:, None], order)

    def solve(self, block: Vectors) -> Vectors:
        """Solve Cx = b for each column b of `block`."""
        return _solve_triangular(self.lower, block, transposed=False) / self.scales

    def solve_transposed(self, block: Vectors) -> Vectors:
        """Solve Cᵀx = b for each column b of `block`."""
        return _solve_triangular(self.lower, block / self.scales, transposed=True)


def _solve_triangular(lower: csc_array, block: Vectors, *, transposed: bool) -> Vectors:
    """Solve (I + `lower`) x = b, or its transposed system, for each column b of `block`."""
    padded = np.zeros((len(block), -(-block.shape[1] // _LANES) * _LANES))
    padded[:, : block.shape[1]] = block
    starts, rows = (a.astype(np.int32, copy=False) for a in (lower.indptr, lower.indices))
    _substitute(starts.view(np.uint32), rows.view(np.uint32), lower.data, padded, transposed)
    return padded[:, : block.shape[1]]


@kernel
def _substitute(
    starts: np.ndarray, rows: np.ndarray, entries: np.ndarray, block: Vectors, transposed: bool
) -> None:
    """Do forward substitution on `block` in place, or back substitution if `transposed`.

    The matrix is a unit lower triangle, in compressed sparse column form.
    """
    for first in range(0, block.shape[1], _LANES):
        for step in range(len(block)):
            column = len(block) - 1 - step if transposed else step
            start, stop = starts[column], starts[column + 1]
            if transposed:
                _gather(block, column, first, rows, entries, start, stop)
            else:
                _scatter(block, column, first, rows, entries, start, stop)


def _elimination_step(gathers: bool) -> Callable[..., Any]:
    """Return the SIMD intrinsic that applies one column of the triangle in a substitution.

    If it `gathers`, it subtracts `entries[i] * block[others[i]]` from `block[own]`, for each i from
    `start` to `stop`. Otherwise it subtracts `entries[i] * block[own]` from `block[others[i]]`. It
    works on the lanes from `first`. Numba would leave so short a loop unvectorised.
    """

    @llvm_intrinsic
    def step(
        _: Any, block: Any, own: Any, first: Any, others: Any, entries: Any, start: Any, stop: Any
    ) -> Any:
        index = types.intp
        signature = types.void(block, index, index, others, entries, index, index)

        def generate(context: Any, code: ir.IRBuilder, _: Any, values: Any) -> None:
            table, *lists = (
                context.make_array(signature.args[i])(context, code, values[i]) for i in (0, 3, 4)
            )
            own_address = vector_address(code, table, values[1], values[2], _VECTOR)
            own_row = cgutils.alloca_once_value(code, code.load(own_address, align=8))
            begin, end = values[5:]
            with cgutils.for_range_slice(code, begin, end, begin.type(1)) as (entry, _):
                other, factor = (code.load(code.gep(a.data, [entry])) for a in lists)
                other_address = vector_address(code, table, other, values[2], _VECTOR)
                known, rest = (other_address, own_row) if gathers else (own_row, other_address)
                share = code.fmul(code.load(known, align=8), broadcast(code, factor, _VECTOR))
                code.store(code.fsub(code.load(rest, align=8), share), rest, align=8)
            code.store(code.load(own_row), own_address, align=8)

        return signature, generate

    return step


_gather, _scatter = _elimination_step(gathers=True), _elimination_step(gathers=False)
