"""Compiling mesh-sized loops with Numba, since XLA would compile anew for each mesh size."""

import inspect
import os
from collections.abc import Callable
from functools import cached_property, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite import ir

from geojax._base.files import cache_folder
from geojax._base.optional import LazyModule

# Importing Numba takes a fifth of a second, and many processes never run a kernel.
numba = LazyModule("numba")
cgutils = LazyModule("numba.core.cgutils")
types = LazyModule("numba.core.types")

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Decorate a function so that Numba compiles it on first use.

    The machine code is kept beside the source or, if that is read-only, in geojax's cache. Numba
    notices edits only in a kernel's own file, so a kernel must not call one from another file.
    """
    return cast(Function, _Deferred(function, _cached_njit))


def llvm_intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that writes its own LLVM code, for SIMD that Numba cannot express.

    The function takes Numba types, and returns a signature and a code generator. Numba does not
    notice edits to the helpers below: delete its `.nbi` files after one.
    """
    return _Deferred(function, lambda own: numba.extending.intrinsic(own))


class _Deferred:
    """A `function` to which one of Numba's decorators is applied only when it is first needed."""

    def __init__(self, function: Callable[..., Any], decorator: Callable[[Any], Any]) -> None:
        # The tests wrap each function in a check of its shapes, which Numba cannot compile.
        self._function, self._decorator = inspect.unwrap(function), decorator
        update_wrapper(self, self._function)

    @cached_property
    def decorated(self) -> Any:
        """What the decorator makes of the function."""
        return self._decorator(self._function)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.decorated(*arguments, **named)

    @property
    def _numba_type_(self) -> Any:
        """The function's type, for which Numba asks when it compiles a kernel that calls this."""
        function, context = self.decorated, numba.core.registry.cpu_target.typing_context
        context.refresh()  # so that it knows an intrinsic that has just been defined
        return context.resolve_value_type(function)


def _cached_njit(function: Callable[..., Any]) -> Any:
    """Apply `numba.njit` to a `function`, with a cache in a folder that can be written to."""
    previous_folder = numba.config.CACHE_DIR
    if not (previous_folder or os.access(Path(inspect.getfile(function)).parent, os.W_OK)):
        numba.config.CACHE_DIR = str(cache_folder() / "kernels")
    try:
        # These flags let sums be reordered so that they vectorise, but keep infinities and NaNs.
        compiler = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
        return compiler(function)
    finally:
        numba.config.CACHE_DIR = previous_folder  # the setting is global, and others use it too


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
