"""Errors that a user can act on. Each message is one line that names the cause."""

from collections.abc import Sequence


class GeojaxError(Exception):
    """The base of all errors that geojax raises on purpose. Its message is one line.

    Example:
        >>> import geojax
        >>> try:
        ...     geojax.load("absent.stl")
        ... except geojax.GeojaxError as error:
        ...     print(error)
        absent.stl: no such file or directory
    """


class UsageError(GeojaxError):
    """An unknown or impossible setting, method or option."""


class ShapeError(GeojaxError):
    """A shape cannot be read or described."""


class TransientError(ShapeError):
    """A shape cannot be read or described now, for a cause outside it, so a retry may succeed."""


class DataError(GeojaxError):
    """A collection, its labels or its split cannot be used."""


class TrainingError(GeojaxError):
    """Training diverged."""


class StorageError(GeojaxError):
    """What is stored is damaged or incompatible, or an output would replace something else."""


class MissingLibraryError(GeojaxError, ImportError):
    """A feature needs a library that cannot be imported. The message gives its install command."""


def refuse_with_model(**arguments: object) -> None:
    """Refuse those `arguments` that are not None, since they only serve to fit a model."""
    if given := [name for name, value in arguments.items() if value is not None]:
        raise UsageError(f"a model is already fitted, so give no {' or '.join(given)} with it")


def check_count(name: str, count: float | str | None) -> None:
    """Refuse a `count` under 1, by its `name`. None and text are not checked."""
    if not (count is None or isinstance(count, str)) and count < 1:
        raise UsageError(f"{name} must be 1 or more, not {count}")


def check_instance(role: str, value: object) -> None:
    """Refuse a `value` that is a class, where its `role` needs an object of it."""
    if isinstance(value, type):
        raise UsageError(f"{role} must be an object, not a class: write {value.__name__}(...)")


def check_size_factor(factor: float | None, example: float) -> None:
    """Refuse a `factor` of size that is not above 1, and give an `example` of one that is."""
    if factor is not None and not factor > 1:
        raise UsageError(f"--size-within is a factor above 1, such as {example}, not {factor}")


def one_line(error: BaseException) -> str:
    """The cause of any error, fit for a one-line message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return " ".join(str(error).split()) or type(error).__name__


def is_transient(error: BaseException) -> bool:
    """Return whether an `error` is of the machine or the installation, and not of any input.

    Libraries also raise an OSError for damaged data, but then without an error number.
    """
    if isinstance(error, OSError):
        return error.errno is not None
    return isinstance(error, TransientError | MemoryError | ImportError)


def as_shape_error(error: Exception, verb: str) -> ShapeError:
    """Return any `error` of one shape as a `ShapeError`, so that a batch can go on without it.

    An unexpected error may be a fault of the program and not of the shape, so it is transient. Its
    message says that the shape could not be `verb`, such as "described".
    """
    if isinstance(error, ShapeError):
        return error
    if isinstance(error, MissingLibraryError):
        return TransientError(str(error))
    return TransientError(f"could not be {verb} ({type(error).__name__}: {one_line(error)})")


def some_of(names: Sequence[object], shown: int = 5) -> str:
    """The first few of many names, for a message."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + rest
