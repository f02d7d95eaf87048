"""A pytest plugin that checks the shapes and types of geojax's annotated arrays as they run.

jaxtyping's import hook decorates every function and class. Its own decorator would take a third of
the tests' time, mostly on functions without arrays, so `check_arrays` stands in for it.
"""

import dataclasses
import functools
import inspect
import itertools

import jaxtyping
from jaxtyping import AbstractArray, install_import_hook, jaxtyped

# Each function's first calls are all checked. Of the later ones, as in inner loops, one in so many.
_ALWAYS_CHECKED = 500
_LATER_STEP = 17


def check_arrays(function):
    """Wrap a function or a dataclass to check its annotated arrays, if it has any."""
    if inspect.isclass(function):
        if dataclasses.is_dataclass(function):
            function.__init__ = check_arrays(function.__init__)
        return function
    arrays = {
        name: hint
        for name, hint in getattr(function, "__annotations__", {}).items()
        if inspect.isclass(hint) and issubclass(hint, AbstractArray)
    }
    if not arrays:
        return function
    signature = inspect.signature(function)

    def check(name, value):
        if name in arrays and not isinstance(value, arrays[name]):
            raise TypeError(f"{name} of {function.__qualname__} is not {arrays[name]}")
        return value

    calls = itertools.count()

    @functools.wraps(function)
    def checked(*args, **kwargs):
        if (call := next(calls)) > _ALWAYS_CHECKED and call % _LATER_STEP:
            return function(*args, **kwargs)
        with jaxtyped("context"):  # within it, an axis's name stands for one length
            for name, value in signature.bind(*args, **kwargs).arguments.items():
                check(name, value)
            return check("return", function(*args, **kwargs))

    return checked


jaxtyping.jaxtyped = lambda typechecker: check_arrays
install_import_hook("geojax", None)
