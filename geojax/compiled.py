"""How mesh-sized loops are compiled. XLA would compile anew for each mesh size; Numba does not."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

from geojax.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code beside the source, or else in the cache.

    Numba notices edits to a kernel's own file only, so kernels call none from another file.
    """
    # The tests wrap each function in a check of its shapes, which Numba cannot compile.
    plain, settings = inspect.unwrap(function), cast(Any, numba.config)
    chosen = settings.CACHE_DIR
    if not (chosen or os.access(Path(inspect.getfile(plain)).parent, os.W_OK)):
        settings.CACHE_DIR = str(cache_folder() / "kernels")
    try:
        # Sums may be reordered so that they vectorise; infinities keep their meaning.
        compiler = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
        return cast(Function, compiler(plain))
    finally:
        settings.CACHE_DIR = chosen  # other libraries' kernels are not ours to move


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """A step of a kernel that Numba has no words for, and that writes its own LLVM code."""
    return intrinsic(inspect.unwrap(function))
