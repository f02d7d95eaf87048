"""The files that an index could not take in. They are tried again only when something changes."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from geojax.datasets.records import Collection, Failure
from geojax.errors import ShapeError, some_of
from geojax.extraction.tasks import is_passing
from geojax.files import digest_of
from geojax.mesh.io.formats import FORMATS, format_of
from geojax.mesh.io.reading import read_file
from geojax.mesh.loading import is_path


def failure_keys(collection: Collection, failures: Sequence[Failure]) -> set[str]:
    """The key of each file of a `collection` among these `failures`, unless it may pass."""
    lasting = {failure.path for failure in failures if not is_passing(failure.cause)}
    files = (
        Path(m.shape) for m in collection.members if is_path(m.shape) and str(m.shape) in lasting
    )
    return {_key(path, collection.digests) for path in files}


def known_failures(
    collection: Collection, places: Sequence[int], keys: frozenset[str]
) -> dict[int, str]:
    """Those members at these `places` that have one of the `keys`, each with its key."""
    shapes = {place: collection.members[place].shape for place in places if keys}
    own = {place: _key(Path(s), collection.digests) for place, s in shapes.items() if is_path(s)}
    return {place: key for place, key in own.items() if key in keys}


def skipped_note(names: Sequence[str]) -> tuple[str, ...]:
    """What a user is told of the known failures with these `names`, if there are any."""
    note = f"left out {len(names):,} unchanged files that failed before: {some_of(names, 3)}"
    return (f"{note}; `geojax inspect` gives the causes",) if names else ()


def _key(path: Path, digests: Mapping[str, str]) -> str:
    """It covers the name, the content or why that cannot be read, and what would read it."""
    try:
        state = digests.get(str(path)) or read_file(path).digest
    except ShapeError as error:
        state = str(error)
    known = FORMATS.get(format_of(path))
    texts = (path.name, state, version("geojax"), str(known and known.is_installed))
    return digest_of(text.encode(errors="backslashreplace") for text in texts)
