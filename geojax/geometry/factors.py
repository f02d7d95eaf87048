"""A sparse positive definite matrix as CCᵀ, and solving with C for blocks of vectors.

Eight vectors go through a triangular solve for little more than the price of one.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from llvmlite import ir
from numba import types
from numba.core import cgutils
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import splu

from geojax.compiled import in_every_lane, instruction, kernel, lanes_at

Vectors = Float[np.ndarray, "_size _vectors"]

_LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)


class Root(NamedTuple):
    """C = (I + `lower`) diag(`scales`), for the matrix with its rows and columns in `order`."""

    lower: csr_array
    upper: csr_array
    scales: Float[np.ndarray, "_size 1"]
    order: Int[np.ndarray, " _size"]

    @classmethod
    def of(cls, matrix: csc_array) -> Self:
        # It needs no pivoting, which would undo the ordering. SuperLU's relaxed supernodes do not
        # suit that ordering, and take ten times as long on a large mesh.
        factors = splu(matrix, "MMD_AT_PLUS_A", 0, relax=1, options={"SymmetricMode": True})
        scales, order = np.sqrt(np.abs(factors.U.diagonal())), np.argsort(factors.perm_c)
        upper = csr_array(factors.L.T)
        del factors
        upper.data[upper.indices == np.repeat(np.arange(len(order)), np.diff(upper.indptr))] = 0
        return cls(upper.T.tocsr(), upper, scales[:, None], order)

    def solve(self, block: Vectors) -> Vectors:
        """C⁻¹ block."""
        return _solved(self.lower, block, backwards=False) / self.scales

    def solve_transposed(self, block: Vectors) -> Vectors:
        return _solved(self.upper, block / self.scales, backwards=True)


def _solved(triangle: csr_array, block: Vectors, *, backwards: bool) -> Vectors:
    padded = np.zeros((len(block), -(-block.shape[1] // _LANES) * _LANES))
    padded[:, : block.shape[1]] = block
    starts, columns = (a.astype(np.int32, copy=False) for a in (triangle.indptr, triangle.indices))
    _substitute(starts.view(np.uint32), columns.view(np.uint32), triangle.data, padded, backwards)
    return padded[:, : block.shape[1]]


@kernel
def _substitute(
    starts: np.ndarray, columns: np.ndarray, entries: np.ndarray, block: Vectors, backwards: bool
) -> None:
    """In place, with ones on the diagonal."""
    for first in range(0, block.shape[1], _LANES):
        for step in range(len(block)):
            row = len(block) - 1 - step if backwards else step
            _subtract(block, row, first, columns, entries, starts[row], starts[row + 1])


@instruction
def _subtract(
    _: Any, block: Any, row: Any, first: Any, columns: Any, entries: Any, start: Any, stop: Any
) -> Any:
    """In the lanes from `first`, take each `entries[i] * block[columns[i]]` from `block[row]`.

    Numba leaves so short a loop over lanes unvectorised.
    """
    signature = types.void(block, types.intp, types.intp, columns, entries, types.intp, types.intp)

    def generate(context: Any, code: ir.IRBuilder, _: Any, values: Any) -> None:
        rows, others, factors = (
            context.make_array(signature.args[i])(context, code, values[i]) for i in (0, 3, 4)
        )
        own = lanes_at(code, rows, values[1], values[2], _VECTOR)
        rest = cgutils.alloca_once_value(code, code.load(own, align=8))
        with cgutils.for_range_slice(code, values[5], values[6], values[5].type(1)) as (entry, _):
            other, factor = (code.load(code.gep(a.data, [entry])) for a in (others, factors))
            known = code.load(lanes_at(code, rows, other, values[2], _VECTOR), align=8)
            share = code.fmul(known, in_every_lane(code, factor, _VECTOR))
            code.store(code.fsub(code.load(rest), share), rest)
        code.store(code.load(rest), own, align=8)

    return signature, generate
