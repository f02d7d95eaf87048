"""Remember the files that failed to be indexed, so that they are retried only after a change."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from geojax import __version__
from geojax._base.files import digest_of
from geojax.data.records import Collection, Failure
from geojax.mesh.io.formats import FORMATS, format_of
from geojax.mesh.loading import is_path


def failure_record(collection: Collection, failures: Sequence[Failure]) -> dict[str, str]:
    """Return the cause of each of these `failures` of a `collection`'s files, under its key.

    A failure that does not blame its file's content gets the key of an unreadable file. So the file
    is tried again whenever it can be read.
    """
    files = {str(member.shape) for member in collection.members if is_path(member.shape)}
    return {_failure_key(f.path, f.digest): f.cause for f in failures if f.path in files}


def known_failures(collection: Collection, failed: Mapping[str, str]) -> dict[int, str]:
    """Return the key of each file of a `collection` that is among the `failed`, by its index."""
    shapes = enumerate(member.shape for member in collection.members if failed)
    paths = {file: str(shape) for file, shape in shapes if is_path(shape)}
    keys = {file: _failure_key(path, collection.digests.get(path)) for file, path in paths.items()}
    return {file: key for file, key in keys.items() if key in failed}


def _failure_key(path: str, digest: str | None) -> str:
    """Return a digest of a file's name, its content and its reader, under which a failure is kept.

    A new version of geojax, or a newly installed reader, gives another key and so a retry.
    """
    known = FORMATS.get(format_of(Path(path)))
    texts = Path(path).name, digest or "", __version__, str(known and known.is_installed)
    return digest_of(text.encode(errors="backslashreplace") for text in texts)
