"""A user's own functions and classes: a digest that changes when they do, and a copy for workers.

Code is the user's unless it lies in the standard library, in an installed package or in geojax.
"""

import dataclasses
import dis
import hashlib
import importlib.util
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from geojax._base.errors import UsageError, one_line

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_INSTALLED = {"site-packages", "dist-packages"}
# What objects raise to say that they cannot be pickled, or made into an array.
_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError)


def code_digest(value: Any) -> str:
    """A digest of a function, an object or a nesting of them, by what is loaded in this process.

    It covers the code, the defaults, the closure and the globals that the code reads, and so on
    through all of the user's code that it reaches, and through the installed package that `value`
    itself is from. Other libraries count by name. Comments, file names and line numbers do not.
    """
    return hashlib.sha256(repr(_Reader(value).read(value)).encode()).hexdigest()[:16]


def pack(function: Any) -> bytes:
    """A pickle of `function` with the user's code in it, so that workers run what was digested."""
    reader = _Reader(function)
    reader.read(function)
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in reader.modules & sys.modules.keys() - already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with suppress(*_UNPICKLABLE):  # then workers must import it
            return cloudpickle.dumps(function)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return cloudpickle.dumps(function)
    except _UNPICKLABLE as error:
        raise UsageError(
            f"the function cannot be sent to worker processes ({one_line(error)}): "
            "define it in a module that they can import"
        ) from error


def is_user_file(path: str | None) -> bool:
    """Whether the source file at `path` is neither installed, nor Python's, nor geojax's."""
    if path is None or path.startswith(
        (_STANDARD_LIBRARY, str(Path(__file__).parents[1]), "<frozen")
    ):
        return False
    return not _INSTALLED.intersection(PurePath(path).parts)


class _Reader:
    """Turns a value into nested plain data. `modules` names the user's that it came across."""

    def __init__(self, root: Any) -> None:
        inner = root.func if isinstance(root, partial) else root
        package = str(getattr(inner, "__module__", None)).partition(".")[0]
        self._package = None if package in ("geojax", *sys.stdlib_module_names) else package
        self._open: list[int] = []
        self._read: dict[int, tuple[Any, str]] = {}
        self.modules: set[str] = set()

    def read(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | complex | str | bytes | PurePath):
            return value
        if id(value) in self._open:
            return "recursion"
        if id(value) not in self._read:
            self._open.append(id(value))
            digest = hashlib.sha256(repr(self._contents(value)).encode()).hexdigest()
            self._read[self._open.pop()] = value, digest  # holding the value keeps its id its own
        return self._read[id(value)][1]

    def _contents(self, value: Any) -> Any:
        match value:
            case ModuleType():
                return value.__name__
            case CodeType():
                names = value.co_names, value.co_varnames
                return value.co_code, names, list(map(self.read, value.co_consts))
            case FunctionType():
                return self._function(value)
            case MethodType():
                return self.read(value.__func__), self.read(value.__self__)
            case partial():
                return self.read((value.func, value.args, value.keywords))
            case type():
                return self._class(value)
            case list() | tuple():
                return list(map(self.read, value))
            case set() | frozenset():
                return sorted(repr(self.read(item)) for item in value)
            case Mapping():
                return [(self.read(key), self.read(item)) for key, item in value.items()]
        return self._object(value)

    def _object(self, value: Any) -> Any:
        kind = self.read(type(value))
        if dataclasses.is_dataclass(value):
            # Only what was set, so that a library's new field changes nothing.
            fields = [
                (f, self.read(getattr(value, f.name, None))) for f in dataclasses.fields(value)
            ]
            return kind, [(f.name, own) for f, own in fields if own != self.read(f.default)]
        if hasattr(value, "__wrapped__"):  # jitted, compiled or cached
            return self.read(value.__wrapped__)
        if self._is_followed(type(value).__module__):
            return kind, self.read(getattr(value, "__dict__", None))
        # What has no contents to tell, such as a lock, counts by its type.
        with suppress(*_UNPICKLABLE):
            if hasattr(value, "__array__") and not (array := np.asarray(value)).dtype.hasobject:
                return array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()
            return kind, pickle.dumps(value, protocol=4)
        return kind

    def _function(self, function: FunctionType) -> Any:
        is_followed = self._is_followed(function.__globals__.get("__name__"))
        if not is_followed and hasattr(function, "__wrapped__"):
            return self.read(function.__wrapped__)
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a cell may be empty
                cells.append(cell.cell_contents)
        captured = self.read((cells, function.__defaults__, function.__kwdefaults__))
        if not is_followed:
            return function.__name__, captured
        codes = list(_nested(function.__code__))
        names = sorted({name for code in codes for name in code.co_names})
        used = [self._attributes(cell, names) for cell in cells if isinstance(cell, ModuleType)]
        for step in (step for code in codes for step in dis.get_instructions(code)):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used.append(self._attributes(function.__globals__[step.argval], names))
            elif step.opname == "IMPORT_NAME":
                used.append(_user_source(step.argval))
        return self.read(function.__code__), captured, used

    def _attributes(self, value: Any, names: list[str]) -> Any:
        """A user's module counts by those of its attributes that the code could mean."""
        if not (isinstance(value, ModuleType) and self._is_followed(value.__name__)):
            return self.read(value)
        members = vars(value)
        return [
            self._attributes(members[name], [other for other in names if other != name])
            for name in names
            if name in members
        ]

    def _class(self, kind: type) -> Any:
        if not self._is_followed(kind.__module__):
            return kind.__name__
        members = []
        for name, member in sorted(vars(kind).items()):
            if isinstance(member, staticmethod | classmethod):
                member = member.__func__
            elif isinstance(member, property | cached_property):
                member = member.fget if isinstance(member, property) else member.func
            if isinstance(member, FunctionType):
                is_written = inspect.unwrap(member).__code__.co_filename != "<string>"
                members += [(name, self.read(member))] if is_written else []
            elif not name.startswith("_"):
                members.append((name, self.read(member)))
        return members, self.read(kind.__bases__)

    def _is_followed(self, name: str | None) -> bool:
        module = sys.modules.get(name or "")
        if module is None or name == "__main__":  # a script, a notebook, or `exec`
            return True
        if is_user_file(getattr(module, "__file__", None)):
            self.modules.add(module.__name__)
            return True
        return module.__name__.partition(".")[0] == self._package


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _user_source(name: str) -> bytes | None:
    """A module that is imported inside a function may not be loaded yet, so its file counts."""
    with suppress(ImportError, ValueError, OSError):
        top = importlib.util.find_spec(name.partition(".")[0])
        if top and is_user_file(
            top.origin or next(iter(top.submodule_search_locations or ()), None)
        ):
            spec = importlib.util.find_spec(name)
            return Path(spec.origin).read_bytes() if spec and spec.origin else None
    return None
