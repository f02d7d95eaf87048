"""A user's function from a mesh to an array, as a descriptor."""

import inspect
import pickle
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from typing import Any, ClassVar, Self

import numpy as np

from geojax._base.errors import ShapeError, TransientError, UsageError, is_transient, one_line
from geojax._base.settings import is_plain
from geojax._base.user_code import code_digest, is_user_file, pack
from geojax.descriptors.contract import Arrays, Readout
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions


@dataclass(frozen=True)
class FunctionDescriptor:
    """A descriptor that flattens the result of a user's function into `values`.

    Editing the function changes its version, so cached results are not reused after that.

    Attributes:
        function: Takes a `Mesh` as `geojax.load` gives it, and returns numbers.
        arguments: The function's keyword arguments that have plain defaults. They are its settings.
    """

    name: ClassVar[str] = "function"
    repair_options: ClassVar[RepairOptions] = RepairOptions()

    function: Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Self:
        """Wrap a `function` as a descriptor, whose settings are its arguments with defaults."""
        signature = inspect.signature(function)
        try:
            signature.bind("mesh")
        except TypeError as error:
            raise UsageError(f"a descriptor must take a mesh alone, but: {error}") from None
        others = list(signature.parameters.values())[1:]
        return cls(function, {p.name: p.default for p in others if is_plain(p.default)})

    @cached_property
    def version(self) -> str:
        """The function's own `version` attribute if it has one, and else a digest of its code."""
        return str(getattr(self.function, "version", None) or code_digest(self.function))

    @property
    def readout(self) -> Readout:
        """The readout that takes the function's result as the shape's row."""
        return Readout((self,), itemgetter("values"))

    @cached_property
    def packed(self) -> Callable[[Mesh], Arrays]:
        """This descriptor as a callable that any process can unpickle."""
        return partial(_call_user_function, pack(self.function), self.arguments)

    def __call__(self, mesh: Mesh) -> Arrays:
        return self.packed(mesh)


# Cached, so that a worker unpickles a function once and not for every mesh.
_unpickle = lru_cache(maxsize=8)(pickle.loads)


def _call_user_function(packed: bytes, arguments: Mapping[str, Any], mesh: Mesh) -> Arrays:
    """Call a pickled function on a `mesh`, and return its result as a flat array of `values`.

    Raises:
        ShapeError: The function raised an error, or its result is not finite real numbers.
    """
    try:
        result = _unpickle(packed)(mesh, **arguments)
    except Exception as error:  # it runs the user's code
        frames = [f for f in traceback.extract_tb(error.__traceback__) if is_user_file(f.filename)]
        location = "".join(f" in {frame.name}, line {frame.lineno}" for frame in frames[-1:])
        raise (TransientError if is_transient(error) else ShapeError)(
            f"the function raised {type(error).__name__}{location}: {one_line(error)}"
        ) from error
    try:
        if result is None or np.iscomplexobj(result):
            raise TypeError
        values = np.asarray(result, float).ravel()
    except (TypeError, ValueError):
        kind = getattr(result, "dtype", type(result).__name__)
        raise ShapeError(f"the function must give an array of real numbers, not {kind}") from None
    if not (values.size and np.isfinite(values).all()):
        raise ShapeError("the function gave NaN, infinity or an empty array")
    return {"values": values}
