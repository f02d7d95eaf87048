"""The errors that a user can act on, and checks of arguments. Each message is one line."""

from collections.abc import Sequence


class GeojaxError(Exception):
    """The base class of all errors that geojax raises on purpose. Its message is one line.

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
    """A shape cannot be read or described for a cause outside the file, so a retry may succeed."""


class DataError(GeojaxError):
    """A collection, its labels or its split cannot be used."""


class TrainingError(GeojaxError):
    """Training diverged."""


class StorageError(GeojaxError):
    """A stored file is damaged, is incompatible, or cannot be written."""


class MissingLibraryError(GeojaxError, ImportError):
    """A feature needs a library that cannot be imported. The message gives its install command."""


def refuse_with_model(**arguments: object) -> None:
    """Raise a `UsageError` if any of these `arguments`, which only serve fitting, is not None.

    Call this when the user has given a model that is already fitted.
    """
    if given := [name for name, value in arguments.items() if value is not None]:
        raise UsageError(f"a model is already fitted, so give no {' or '.join(given)} with it")


def check_count(name: str, count: float | str | None) -> None:
    """Raise a `UsageError` that gives its `name` if a `count` is under 1. None and text pass."""
    if not (count is None or isinstance(count, str)) and count < 1:
        raise UsageError(f"{name} must be 1 or more, not {count}")


def check_instance(role: str, value: object) -> None:
    """Raise a `UsageError` if a `value` is a class, where its `role` needs an instance."""
    if isinstance(value, type):
        raise UsageError(f"{role} must be an object, not a class: write {value.__name__}(...)")


def check_size_factor(factor: float | None, example: float) -> None:
    """Raise a `UsageError` unless the `factor` of `--size-within` is None or above 1.

    The message offers `example` as a valid value.
    """
    if factor is not None and not factor > 1:
        raise UsageError(f"--size-within is a factor above 1, such as {example}, not {factor}")


def one_line(error: BaseException) -> str:
    """Return the cause of any `error` as one line of text, for use in a message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return " ".join(str(error).split()) or type(error).__name__


def is_transient(error: BaseException) -> bool:
    """Return whether an `error` comes from the machine or the installation, and not from an input.

    Libraries also raise an OSError for damaged data, but then without an error number.
    """
    if isinstance(error, OSError):
        return error.errno is not None
    return isinstance(error, TransientError | MemoryError | ImportError)


def as_shape_error(error: Exception, verb: str) -> ShapeError:
    """Convert any `error` raised for one shape to a `ShapeError`, so that a batch can go on.

    An unexpected error may be a fault of the program and not of the shape, so it becomes a
    `TransientError`. Its message says that the shape could not be `verb`, such as "described".
    """
    if isinstance(error, ShapeError):
        return error
    if isinstance(error, MissingLibraryError):
        return TransientError(str(error))
    return TransientError(f"could not be {verb} ({type(error).__name__}: {one_line(error)})")


def abbreviate(names: Sequence[object], shown: int = 5) -> str:
    """Join the first `shown` of some `names` for a message, and say how many more there are."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + rest
