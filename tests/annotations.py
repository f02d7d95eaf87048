"""The checker that jaxtyping's import hook puts around every function while the tests run."""

import functools
import inspect

from jaxtyping import AbstractArray


def check_arrays(function):
    """Wrap a `function` to check the shapes and types of its annotated arrays, and nothing else."""
    signature = inspect.signature(function)
    arrays = {
        name: hint
        for name, hint in function.__annotations__.items()
        if inspect.isclass(hint) and issubclass(hint, AbstractArray)
    }

    def check(name, value):
        if name in arrays and not isinstance(value, arrays[name]):
            raise TypeError(f"{name} is not {arrays[name]}")
        return value

    @functools.wraps(function)
    def checked(*args, **kwargs):
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            check(name, value)
        return check("return", function(*args, **kwargs))

    return checked
