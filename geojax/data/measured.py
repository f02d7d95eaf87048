"""Measuring one shape into the cache, and reading a collection back from it a shape at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from geojax.data.cache import Cache, Entry
from geojax.descriptors.contract import Arrays, Descriptor, TwoStage
from geojax.errors import ShapeError, StorageError, one_line
from geojax.files import digest_of
from geojax.mesh.loading import Shape, as_surface, from_memory, is_path
from geojax.mesh.reading import parse, read_file
from geojax.mesh.records import Mesh, RawMesh, Repairs

Source = Path | RawMesh | Mesh


class Order(NamedTuple):
    """A shape, and the caches that lack it."""

    source: Source
    caches: tuple[Cache, ...]


class Delivery(NamedTuple):
    """For each cache of an order, the repairs made, and the arrays if they await a last step."""

    digest: str
    repairs: tuple[Repairs, ...]
    unfinished: tuple[Arrays | None, ...]


@dataclass(frozen=True, eq=False)
class Measured:
    """The arrays of many shapes, which stay on disk: together they may not fit in memory."""

    cache: Cache
    shapes: tuple[tuple[str, Source], ...]  # each with its digest

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, indices: Iterable[int]) -> Self:
        return replace(self, shapes=tuple(self.shapes[index] for index in indices))

    def by(self, descriptor: Descriptor) -> Self:
        """The same shapes, by another of the descriptors that were extracted together."""
        return replace(self, cache=Cache.of(descriptor))

    def __iter__(self) -> Iterator[Arrays]:
        for digest, source in self.shapes:
            entry = self.cache.find(digest)
            if entry is None:  # the cache may be emptied at any time
                order = Order(source, (self.cache,))
                if isinstance(delivery := measure(order), Delivery):
                    finish(order, delivery)
                entry = self.cache.find(digest)
            if entry is None:
                raise StorageError(f"{source}: changed while it was in use: run this again")
            yield entry.arrays


def measure(order: Order) -> Delivery | str:
    """Compute a shape's arrays and store those that are whole, or give the cause of failure."""
    try:
        entries = _entries(order)
    except ShapeError as error:
        return str(error)
    except Exception as error:  # one odd shape must not end the batch
        return f"could not be described ({type(error).__name__}: {one_line(error)})"
    unfinished = []
    for cache, entry in zip(order.caches, entries, strict=True):
        unfinished.append(entry.arrays if isinstance(cache.descriptor, TwoStage) else None)
        if unfinished[-1] is None:
            cache.store(entry)
    return Delivery(entries[0].digest, tuple(e.repairs for e in entries), tuple(unfinished))


def finish(order: Order, delivery: Delivery) -> None:
    parts = zip(order.caches, delivery.unfinished, delivery.repairs, strict=True)
    for cache, arrays, repairs in parts:
        if arrays is not None and isinstance(cache.descriptor, TwoStage):
            cache.store(Entry(delivery.digest, cache.descriptor.finish(arrays), repairs))


def source_of(shape: Shape) -> Source:
    # Workers outlive a change of the working folder.
    return Path(shape).absolute() if is_path(shape) else from_memory(shape)


def digest_of_source(source: Source) -> str:
    if isinstance(source, Path):
        return read_file(source).digest()
    arrays = [source.vertices, source.faces, *([source.links] if isinstance(source, Mesh) else [])]
    return digest_of(array.tobytes() for array in arrays)


def _entries(order: Order) -> list[Entry]:
    source = order.source
    if isinstance(source, Path):
        # The key comes from the very bytes that are parsed, in case the file has changed.
        file = read_file(source)
        digest, source = file.digest(), parse(file)
        del file
    else:
        digest = digest_of_source(source)
    descriptors = [cache.descriptor for cache in order.caches]
    mended = {mending: as_surface(source, mending) for mending in {d.mending for d in descriptors}}
    return [
        Entry(digest, d(mended[d.mending].mesh), mended[d.mending].repairs) for d in descriptors
    ]
