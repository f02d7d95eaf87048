"""Measuring one shape into the cache, and reading a collection back from it a shape at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from geojax.data.cache import Cache, Entry
from geojax.descriptors.contract import Arrays
from geojax.errors import ShapeError, StorageError, one_line
from geojax.files import digest_of
from geojax.mesh.loading import Shape, as_surface, from_memory, is_path
from geojax.mesh.reading import parse, read_file
from geojax.mesh.records import Mesh, RawMesh, Repairs

Source = Path | RawMesh | Mesh


class Receipt(NamedTuple):
    """A shape is in the cache under this digest."""

    digest: str
    repairs: Repairs


@dataclass(frozen=True, eq=False)
class Measured:
    """The arrays of many shapes, which stay on disk: together they may not fit in memory."""

    cache: Cache
    shapes: tuple[tuple[str, Source], ...]  # each with its digest

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, indices: Iterable[int]) -> Self:
        return replace(self, shapes=tuple(self.shapes[index] for index in indices))

    def __iter__(self) -> Iterator[Arrays]:
        for digest, source in self.shapes:
            # The cache may be emptied at any time.
            entry = self.cache.find(digest) or _entry(self.cache, source)
            if isinstance(entry, str) or entry.digest != digest:
                raise StorageError(f"{source}: changed while it was in use: run this again")
            yield entry.arrays


def measure(cache: Cache, source: Source) -> Receipt | str:
    """Compute and store a shape's arrays, or give the cause that prevents it."""
    entry = _entry(cache, source)
    return entry if isinstance(entry, str) else Receipt(entry.digest, entry.repairs)


def source_of(shape: Shape) -> Source:
    # Workers outlive a change of the working folder.
    return Path(shape).absolute() if is_path(shape) else from_memory(shape)


def digest_of_source(source: Source) -> str:
    if isinstance(source, Path):
        return read_file(source).digest()
    arrays = [source.vertices, source.faces, *([source.links] if isinstance(source, Mesh) else [])]
    return digest_of(array.tobytes() for array in arrays)


def _entry(cache: Cache, source: Source) -> Entry | str:
    try:
        if isinstance(source, Path):
            # The key comes from the very bytes that are parsed, in case the file has changed.
            file = read_file(source)
            digest, source = file.digest(), parse(file)
            del file
        else:
            digest = digest_of_source(source)
        repaired = as_surface(source, cache.descriptor.mending)
        entry = Entry(digest, cache.descriptor(repaired.mesh), repaired.repairs)
    except ShapeError as error:
        return str(error)
    except Exception as error:  # one odd shape must not end the batch
        return f"could not be described ({type(error).__name__}: {one_line(error)})"
    cache.store(entry)
    return entry
