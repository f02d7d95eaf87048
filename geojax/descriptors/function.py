"""A user's function from a mesh to an array or a dictionary of arrays, as a descriptor."""

import inspect
import pickle
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, ClassVar, Self

import numpy as np

from geojax._base.errors import ShapeError, TransientError, UsageError, is_transient, one_line
from geojax._base.settings import is_plain, leaves, nest
from geojax._base.user_code import code_digest, is_user_file, pack
from geojax.descriptors.contract import Arrays, Readout
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions


@dataclass(frozen=True)
class FunctionDescriptor:
    """A descriptor that calls a user's function.

    Editing the function changes its version, so cached results are not reused after that.

    Attributes:
        function: Takes a `Mesh` as `geojax.load` gives it, and returns an array of numbers, or a
            dictionary of such arrays.
        arguments: The function's keyword arguments that have plain defaults. They are its settings.
        keep_shape: Whether the user's own transforms, heads and networks get the result in its own
            form. If not, they get it flattened to a row.
    """

    name: ClassVar[str] = "function"
    repair_options: ClassVar[RepairOptions] = RepairOptions()

    function: Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)
    keep_shape: bool = True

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
        """The readout that flattens the function's result into the shape's row."""
        return Readout((self,), _flat_result)

    @property
    def shaped_readout(self) -> Readout:
        """The readout that gives the result as it is, as `values`, and the number of `vertices`."""
        return Readout((self,), nest, uneven=True)

    @cached_property
    def packed(self) -> Callable[[Mesh], Arrays]:
        """This descriptor as a callable that any process can unpickle."""
        return partial(_call_user_function, pack(self.function), self.arguments)

    def __call__(self, mesh: Mesh) -> Arrays:
        return self.packed(mesh)


# Cached, so that a worker unpickles a function once and not for every mesh.
_unpickle = lru_cache(maxsize=8)(pickle.loads)


def _call_user_function(packed: bytes, arguments: Mapping[str, Any], mesh: Mesh) -> Arrays:
    """Call a pickled function on a `mesh`, and return its result as named arrays.

    An array is named `values`, and the entries of a dictionary `values.KEY`. `vertices` is the
    mesh's number of vertices, by which arrays with a row for each vertex are recognised.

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
    if isinstance(result, Mapping):
        _check_keys(result)
        arrays = {name: _as_numbers(value, name) for name, value in leaves(result, "values.")}
    else:
        arrays = {"values": np.atleast_1d(_as_numbers(result, "values").astype(float))}
    return arrays | {"vertices": np.array(len(mesh.vertices))}


def _check_keys(result: Mapping[Any, Any]) -> None:
    """Raise `ShapeError` unless a nested dictionary has entries, under keys that can be stored."""
    if not result:
        raise ShapeError("the function gave an empty dictionary")
    for key, value in result.items():
        if not (isinstance(key, str) and re.fullmatch(r"[\w -]+", key)):
            raise ShapeError(
                f"the function's dictionary has the key {key!r}: "
                "keys must be text, of letters, digits, spaces, '_' and '-'"
            )
        if isinstance(value, Mapping):
            _check_keys(value)


def _as_numbers(result: Any, name: str) -> np.ndarray:
    """Convert the `result` of that `name` to float64, unless it holds integers or truth values.

    Raises:
        ShapeError: It is empty, or is not finite real numbers.
    """
    where = f" for {name.partition('.')[2]!r}" if "." in name else ""
    try:
        if result is None or np.iscomplexobj(result):
            raise TypeError
        array = np.asarray(result)
        array = array if array.dtype.kind in "biu" else array.astype(float)
    except (TypeError, ValueError):
        kind = getattr(result, "dtype", type(result).__name__)
        raise ShapeError(
            f"the function must give an array of real numbers{where}, not {kind}"
        ) from None
    if not (array.size and np.isfinite(array).all()):
        raise ShapeError(f"the function gave NaN, infinity or an empty array{where}")
    return array


def _flat_result(arrays: Arrays) -> np.ndarray:
    """Concatenate one shape's `arrays` into a flat row, in the alphabetical order of their names.

    The entry `vertices` is left out, because it is the mesh's vertex count and not a feature.
    """
    names = sorted(arrays.keys() - {"vertices"})
    return np.concatenate([arrays[name].ravel() for name in names], dtype=float)
