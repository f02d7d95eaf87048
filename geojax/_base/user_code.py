"""Digesting a user's own functions and classes for the cache, and pickling them for workers.

Code is the user's unless it lies in the standard library, in an installed package or in geojax.
"""

import dis
import hashlib
import importlib.util
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from geojax._base.errors import UsageError, one_line

# How the paths of Python's own modules, and of geojax's, begin.
_BUILT_IN_PREFIXES = (sysconfig.get_path("stdlib"), "<frozen", str(Path(__file__).parents[1]))
# The names of the folders that hold installed packages.
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
# What objects raise to say that they cannot be pickled, or made into an array.
_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError)


def code_digest(value: Any) -> str:
    """Return a digest of a function, an object or a nesting of them, as loaded in this process.

    It covers the code, the defaults, the closure and the globals that the code reads, and so on
    through all of the user's code that it reaches, and through the installed package that `value`
    itself is from. Other libraries count by name. Comments, file names and line numbers do not.
    """
    return hashlib.sha256(repr(_CodeHasher(value).digest(value)).encode()).hexdigest()[:16]


def pack(function: Any) -> bytes:
    """Pickle a `function` together with the user's modules that it uses.

    Workers then run the code that was digested, even if its files have been edited since.
    """
    hasher = _CodeHasher(function)
    hasher.digest(function)
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in hasher.modules & sys.modules.keys() - already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with suppress(*_UNPICKLABLE):  # if this fails, workers must import the modules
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
    """Return whether the source at `path` is the user's: not installed, Python's or geojax's."""
    if path is None or path.startswith(_BUILT_IN_PREFIXES):
        return False
    return not _PACKAGE_FOLDERS.intersection(PurePath(path).parts)


class _CodeHasher:
    """A recursive hasher of values and of the user's code that they reach.

    Attributes:
        modules: The names of the user's modules that it has come across.
    """

    def __init__(self, root: Any) -> None:
        inner = root.func if isinstance(root, partial) else root
        package = str(getattr(inner, "__module__", None)).partition(".")[0]
        self._package = None if package in ("geojax", *sys.stdlib_module_names) else package
        self._in_progress: list[int] = []
        self._digests: dict[int, tuple[Any, str]] = {}
        self.modules: set[str] = set()

    def digest(self, value: Any) -> Any:
        """Return a scalar `value` as it is, and for any other a hash of its contents."""
        if value is None or isinstance(value, int | float | complex | str | bytes | PurePath):
            return value
        if id(value) in self._in_progress:
            return "recursion"
        if id(value) not in self._digests:
            self._in_progress.append(id(value))
            digest = hashlib.sha256(repr(self._contents(value)).encode()).hexdigest()
            # The value is kept alive, so that no other object takes its id.
            self._digests[self._in_progress.pop()] = value, digest
        return self._digests[id(value)][1]

    def _contents(self, value: Any) -> Any:
        """Return the plain data that stands for a `value`, chosen by its type."""
        match value:
            case ModuleType():
                return value.__name__
            case CodeType():
                names = value.co_names, value.co_varnames
                return value.co_code, names, list(map(self.digest, value.co_consts))
            case FunctionType():
                return self._function(value)
            case MethodType():
                return self.digest(value.__func__), self.digest(value.__self__)
            case partial():
                return self.digest((value.func, value.args, value.keywords))
            case type():
                return self._class(value)
            case list() | tuple():
                return list(map(self.digest, value))
            case set() | frozenset():
                return sorted(repr(self.digest(item)) for item in value)
            case Mapping():
                return [(self.digest(key), self.digest(item)) for key, item in value.items()]
        return self._object(value)

    def _object(self, value: Any) -> Any:
        """Return the plain data for an instance: its class with its fields, bytes or pickle."""
        cls = self.digest(type(value))
        if is_dataclass(value):
            # Fields at their defaults are left out, so a library's new field changes nothing.
            digests = [(f, self.digest(getattr(value, f.name, None))) for f in fields(value)]
            return cls, [(f.name, own) for f, own in digests if own != self.digest(f.default)]
        if hasattr(value, "__wrapped__"):  # jitted, compiled or cached
            return self.digest(value.__wrapped__)
        if self._is_followed(type(value).__module__):
            return cls, self.digest(getattr(value, "__dict__", None))
        # An object that cannot be pickled, such as a lock, counts by its type alone.
        with suppress(*_UNPICKLABLE):
            if hasattr(value, "__array__") and not (array := np.asarray(value)).dtype.hasobject:
                return array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()
            return cls, pickle.dumps(value, protocol=4)
        return cls

    def _function(self, function: FunctionType) -> Any:
        """Return the plain data for a function: its code, closure, defaults, globals and imports.

        A library's function counts only by its name, closure and defaults.
        """
        is_followed = self._is_followed(function.__globals__.get("__name__"))
        if not is_followed and hasattr(function, "__wrapped__"):
            return self.digest(function.__wrapped__)
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a cell may be empty
                cells.append(cell.cell_contents)
        captured = self.digest((cells, function.__defaults__, function.__kwdefaults__))
        if not is_followed:
            return function.__name__, captured
        codes = list(_nested_code(function.__code__))
        names = sorted({name for code in codes for name in code.co_names})
        used = [self._attributes(cell, names) for cell in cells if isinstance(cell, ModuleType)]
        for op in (op for code in codes for op in dis.get_instructions(code)):
            if op.opname in ("LOAD_GLOBAL", "LOAD_NAME") and op.argval in function.__globals__:
                used.append(self._attributes(function.__globals__[op.argval], names))
            elif op.opname == "IMPORT_NAME":
                used.append(_user_source(op.argval))
        return self.digest(function.__code__), captured, used

    def _attributes(self, value: Any, names: list[str]) -> Any:
        """Digest a `value`, or if it is a user's module, only its attributes with these `names`."""
        if not (isinstance(value, ModuleType) and self._is_followed(value.__name__)):
            return self.digest(value)
        members = vars(value)
        return [
            self._attributes(members[name], [other for other in names if other != name])
            for name in names
            if name in members
        ]

    def _class(self, cls: type) -> Any:
        """Return the plain data for a class: its methods, public attributes and bases.

        Generated methods, as of a dataclass, are left out. A library's class counts only by its
        name.
        """
        if not self._is_followed(cls.__module__):
            return cls.__name__
        members = []
        for name, member in sorted(vars(cls).items()):
            if isinstance(member, staticmethod | classmethod):
                member = member.__func__
            elif isinstance(member, property | cached_property):
                member = member.fget if isinstance(member, property) else member.func
            if isinstance(member, FunctionType):
                is_written = inspect.unwrap(member).__code__.co_filename != "<string>"
                members += [(name, self.digest(member))] if is_written else []
            elif not name.startswith("_"):
                members.append((name, self.digest(member)))
        return members, self.digest(cls.__bases__)

    def _is_followed(self, name: str | None) -> bool:
        """Return whether the digest covers the code in the module `name`, and not just its names.

        That holds for the user's modules, which are noted in `modules`, and for the root value's
        own package.
        """
        module = sys.modules.get(name or "")
        if module is None or name == "__main__":  # a script, a notebook, or `exec`
            return True
        if is_user_file(getattr(module, "__file__", None)):
            self.modules.add(module.__name__)
            return True
        return module.__name__.partition(".")[0] == self._package


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield a `code` object and those of all the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _user_source(name: str) -> bytes | None:
    """Return the source of the module `name` if it is the user's, and otherwise None.

    A module that is imported inside a function may not be loaded yet, so its file is read.
    """
    with suppress(ImportError, ValueError, OSError):
        top = importlib.util.find_spec(name.partition(".")[0])
        locations = [top.origin, *(top.submodule_search_locations or ())] if top else []
        if is_user_file(next(filter(None, locations), None)):
            spec = importlib.util.find_spec(name)
            return Path(spec.origin).read_bytes() if spec and spec.origin else None
    return None
