"""A pytest plugin that checks the shapes and types of geojax's annotated arrays on every call.

jaxtyping's import hook decorates every function and class. Its own decorator would take a third of
the tests' time, mostly on functions without arrays, so `check_arrays` stands in for it.
"""

import dataclasses
import functools
import inspect

import jaxtyping
from jaxtyping import AbstractArray, install_import_hook, jaxtyped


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

    @functools.wraps(function)
    def checked(*args, **kwargs):
        with jaxtyped("context"):  # within it, an axis's name stands for one length
            for name, value in signature.bind(*args, **kwargs).arguments.items():
                check(name, value)
            return check("return", function(*args, **kwargs))

    return checked


jaxtyping.jaxtyped = lambda typechecker: check_arrays
install_import_hook("geojax", None)
