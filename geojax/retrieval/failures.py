"""The files that an index could not take in. They are tried again only when something changes."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from geojax._base.errors import some_of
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
    return {_key(f.path, f.digest): f.cause for f in failures if f.path in files}


def known_failures(
    collection: Collection, places: Sequence[int], failed: Mapping[str, str]
) -> dict[int, str]:
    """Return the key of each member at these `places` that has `failed` before, by its place."""
    shapes = {place: collection.members[place].shape for place in places if failed}
    paths = {place: str(shape) for place, shape in shapes.items() if is_path(shape)}
    own = {place: _key(path, collection.digests.get(path)) for place, path in paths.items()}
    return {place: key for place, key in own.items() if key in failed}


def skipped_note(names: Sequence[str]) -> tuple[str, ...]:
    """Return what a user is told of the known failures with these `names`, if there are any."""
    note = f"left out {len(names):,} unchanged files that failed before: {some_of(names, 3)}"
    return (f"{note}; `geojax inspect` gives the causes",) if names else ()


def _key(path: str, digest: str | None) -> str:
    """Return a digest of a file's name, of its content if it has any, and of what would read it."""
    known = FORMATS.get(format_of(Path(path)))
    texts = Path(path).name, digest or "", version("geojax"), str(known and known.is_installed)
    return digest_of(text.encode(errors="backslashreplace") for text in texts)
