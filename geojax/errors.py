"""Errors that a user can act on. Each message is one line that names the cause."""


class GeojaxError(Exception):
    """The base of all errors that geojax raises on purpose."""


class UsageError(GeojaxError):
    """An unknown or impossible setting, method or option."""


class ShapeError(GeojaxError):
    """A shape cannot be read or described."""


class DataError(GeojaxError):
    """A collection, its labels or its split cannot be used."""


class TrainingError(GeojaxError):
    """Training diverged."""


class StorageError(GeojaxError):
    """What is stored is damaged or incompatible, or an output would replace something else."""


def refuse_with_model(**arguments: object) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise UsageError(f"a model is already fitted, so give no {' or '.join(given)} with it")


def one_line(error: BaseException) -> str:
    """The cause of any error, fit for a one-line message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return " ".join(str(error).split()) or type(error).__name__
