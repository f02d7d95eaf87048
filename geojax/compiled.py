"""How mesh-sized loops are compiled. XLA would compile anew for each mesh size; Numba does not."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk.

    Numba notices edits to a kernel's own file only, so kernels call none from another file.
    """
    # Sums may be reordered so that they vectorise; infinities keep their meaning.
    compiler = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
    # The tests wrap each function in a check of its shapes, which Numba cannot compile.
    return cast(Function, compiler(inspect.unwrap(function)))


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step of a kernel that Numba has no words for, and that writes its own LLVM code."""
    return intrinsic(inspect.unwrap(function))
