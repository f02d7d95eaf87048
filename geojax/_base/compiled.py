"""Compiling mesh-sized loops with Numba, since XLA would compile anew for each mesh size."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

from geojax._base.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Decorate a function so that Numba compiles it on first use.

    The machine code is kept beside the source or, if that is read-only, in geojax's cache. Numba
    notices edits only in a kernel's own file, so a kernel must not call one from another file.
    """
    # The tests wrap each function in a check of its shapes, which Numba cannot compile.
    unwrapped, config = inspect.unwrap(function), cast(Any, numba.config)
    previous_folder = config.CACHE_DIR
    if not (previous_folder or os.access(Path(inspect.getfile(unwrapped)).parent, os.W_OK)):
        config.CACHE_DIR = str(cache_folder() / "kernels")
    try:
        # These flags let sums be reordered so that they vectorise, but keep infinities and NaNs.
        compiler = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
        return cast(Function, compiler(unwrapped))
    finally:
        config.CACHE_DIR = previous_folder  # the setting is global, and others use it too


def llvm_intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that writes its own LLVM code, for SIMD that Numba cannot express.

    The function takes Numba types, and returns a signature and a code generator. Numba does not
    notice edits to the helpers below: delete its `.nbi` files after one.
    """
    return intrinsic(inspect.unwrap(function))


def vector_address(
    code: ir.IRBuilder, table: Any, row: ir.Value, first: ir.Value, vector: ir.VectorType
) -> ir.Value:
    """Emit the address of `table[row, first:]`, as a pointer to the SIMD type `vector`."""
    width = code.extract_value(table.shape, 1)
    offset = code.add(code.mul(code.zext(row, width.type), width), first)
    return code.bitcast(code.gep(table.data, [offset]), vector.as_pointer())


def broadcast(code: ir.IRBuilder, number: ir.Value, vector: ir.VectorType) -> ir.Value:
    """Emit a value of the SIMD type `vector` that has `number` in every lane."""
    first_lane = code.insert_element(vector(None), number, ir.IntType(32)(0))
    return code.shuffle_vector(
        first_lane, first_lane, ir.VectorType(ir.IntType(32), vector.count)(None)
    )
