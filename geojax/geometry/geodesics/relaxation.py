"""Exact shortest paths in a graph to many sources at once, with a SIMD lane for each source.

It is hand-written because SciPy's Dijkstra searches from one source at a time, which makes whole
commands on geodesic moments much slower: scripts/benchmarks/solver_commands.py measures by how
much.
"""

from typing import Any

import numpy as np
from jaxtyping import Int, UInt32
from llvmlite import ir

from geojax._base.compiled import broadcast, cgutils, kernel, llvm_intrinsic, types, vector_address
from geojax.geometry.geodesics.graph import UNREACHED

_LANES = 64  # the number of sources at a time; so many stay in the registers of AVX2 and of NEON
_PREFETCH_DISTANCE = 3  # a vertex's arcs are prefetched this many vertices ahead of the sweep
_CACHE_LINE = 16  # the number of 32-bit numbers in a cache line of 64 bytes

_INT32 = ir.IntType(32)  # the LLVM type of a distance
_VECTOR = ir.VectorType(_INT32, _LANES)  # the LLVM type of one vertex's distances in all lanes


@kernel
def relax(
    starts: np.ndarray,
    neighbours: np.ndarray,
    lengths: np.ndarray,
    sources: Int[np.ndarray, " sources"],
    orders: UInt32[np.ndarray, "orders vertices"],
) -> UInt32[np.ndarray, "vertices sources"]:
    """Find shortest paths by Gauss-Seidel sweeps of d[v] = min(d[u] + length), to convergence.

    A vertex reads only the neighbours that have changed since its last visit.

    Args:
        starts: The arcs at vertex v are `starts[v] : starts[v + 1]`.
        neighbours: The other end of each arc.
        lengths: The integer length of each arc.
        sources: The vertices to measure from.
        orders: Permutations of the vertices, which the sweeps follow in turn.

    Returns:
        The distance of each vertex from each source, or `UNREACHED`.
    """
    vertices, width = len(starts) - 1, -(-len(sources) // _LANES) * _LANES
    distances = np.full((vertices, width), UNREACHED, np.uint32)
    changed_at, visited_at = np.zeros(vertices, np.int64), np.zeros(vertices, np.int64)
    for lane, source in enumerate(sources):
        distances[source, lane], changed_at[source] = 0, 1
    max_arcs = np.diff(starts).max()
    others, spans = np.empty(max_arcs, np.uint32), np.empty(max_arcs, np.uint32)
    clock, sweep, converged = 1, 0, False
    while not converged:
        order, converged = orders[sweep % len(orders)], True
        for position in range(vertices):
            vertex = order[position]
            # A sweep jumps about in memory, and would wait for each vertex's arcs.
            coming = starts[order[min(position + _PREFETCH_DISTANCE, vertices - 1)]]
            for arc in (coming + 0, coming + _CACHE_LINE):  # adding 0 gives both one type
                _prefetch(neighbours, arc)
                _prefetch(lengths, arc)
            count, since = np.uint64(0), visited_at[vertex]
            for arc in range(starts[vertex], starts[vertex + np.uint32(1)]):
                other = neighbours[arc]
                others[count], spans[count] = other, lengths[arc]
                count += np.uint64(changed_at[other] > since)
            if count == 0:
                continue
            clock += 1
            visited_at[vertex], changed = clock, False
            for first in range(0, width, _LANES):
                changed |= _relax_vertex(distances, vertex, first, others, spans, count)
            if changed:
                changed_at[vertex], converged = clock, False
        sweep += 1
    return np.ascontiguousarray(distances[:, : len(sources)])


@llvm_intrinsic
def _relax_vertex(
    _: Any, table: Any, vertex: Any, first: Any, others: Any, spans: Any, count: Any
) -> Any:
    """Lower `table[vertex]` to each `table[others[i]] + spans[i]`, and return whether it changed.

    It works on the lanes from `first`, for the first `count` arcs. In a plain Numba loop the
    running minimum would go through memory for every arc, which is slower.
    """
    signature = types.boolean(table, types.intp, types.intp, others, spans, types.intp)

    def generate(context: Any, code: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        rows, ends, lengths = (
            context.make_array(signature.args[i])(context, code, values[i]) for i in (0, 3, 4)
        )
        own = vector_address(code, rows, values[1], values[2], _VECTOR)
        lowest = cgutils.alloca_once_value(code, code.load(own, align=4))
        with cgutils.for_range(code, values[5]) as loop:
            other, span = (code.load(code.gep(a.data, [loop.index])) for a in (ends, lengths))
            known = code.load(vector_address(code, rows, other, values[2], _VECTOR), align=4)
            new, old = code.add(known, broadcast(code, span, _VECTOR)), code.load(lowest)
            code.store(code.select(code.icmp_unsigned("<", new, old), new, old), lowest)
        differences = code.xor(code.load(lowest), code.load(own, align=4))
        code.store(code.load(lowest), own, align=4)
        any_bits = _emit_call(code, f"llvm.vector.reduce.or.v{_LANES}i32", _INT32, differences)
        return code.icmp_unsigned("!=", any_bits, _INT32(0))

    return signature, generate


@llvm_intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the nearest cache. Past the end, this does nothing."""

    def generate(context: Any, code: ir.IRBuilder, _: Any, values: Any) -> None:
        address = code.gep(context.make_array(array)(context, code, values[0]).data, [values[1]])
        to_read, nearest, as_data = map(_INT32, (0, 3, 1))
        _emit_call(code, "llvm.prefetch.p0", ir.VoidType(), address, to_read, nearest, as_data)

    return types.void(array, types.intp), generate


def _emit_call(code: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to the LLVM intrinsic with that `name`, which returns the type `result`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return code.call(cgutils.get_or_insert_function(code.module, kind, name), arguments)
