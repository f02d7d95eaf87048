"""Measuring one shape into the cache, and reading a collection back from it a shape at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from geojax.descriptors.contract import Arrays, Descriptor, TwoStage
from geojax.errors import ShapeError, StorageError, one_line
from geojax.extraction.cache import DescriptorCache, Entry
from geojax.files import digest_of
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.loading import Shape, from_memory, is_path
from geojax.mesh.records import Mesh, RawMesh, Repairs

Source = Path | RawMesh | Mesh


class Order(NamedTuple):
    """A shape, and the caches that lack it. A `remote` worker cannot reach those."""

    source: Source
    caches: tuple[DescriptorCache, ...]
    remote: bool = False


class Delivery(NamedTuple):
    """For each cache of an order, the repairs made, and the arrays if they are not yet stored."""

    digest: str
    repairs: tuple[Repairs, ...]
    unfinished: tuple[Arrays | None, ...]


@dataclass(frozen=True, eq=False)
class Measured:
    """The arrays of many shapes, which stay on disk: together they may not fit in memory."""

    cache: DescriptorCache
    shapes: tuple[tuple[str, Source], ...]  # each with its digest

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, indices: Iterable[int]) -> Self:
        return replace(self, shapes=tuple(self.shapes[index] for index in indices))

    def by(self, descriptor: Descriptor) -> Self:
        """The same shapes, by another of the descriptors that were extracted together."""
        return replace(self, cache=DescriptorCache.of(descriptor, self.cache.loading))

    def __iter__(self) -> Iterator[Arrays]:
        for digest, source in self.shapes:
            entry = self.cache.find(digest)
            if entry is None:  # the cache may be emptied at any time
                order = Order(source, (self.cache,))
                if isinstance(delivery := measure(order), Delivery):
                    finish([(order, delivery)])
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
        sent = order.remote or isinstance(cache.descriptor, TwoStage)
        unfinished.append(entry.arrays if sent else None)
        if not sent:
            cache.store(entry)
    return Delivery(entries[0].digest, tuple(e.repairs for e in entries), tuple(unfinished))


def finish(delivered: Sequence[tuple[Order, Delivery]]) -> dict[int, str]:
    """Store what workers sent back, after its last step. Gives the causes of failures, by place."""
    waiting: dict[Descriptor, list[tuple[int, DescriptorCache, Entry]]] = defaultdict(list)
    for place, (order, sent) in enumerate(delivered):
        for cache, arrays, repairs in zip(order.caches, sent.unfinished, sent.repairs, strict=True):
            if arrays is not None:
                waiting[cache.descriptor].append(
                    (place, cache, Entry(sent.digest, arrays, repairs))
                )
    causes = {}
    for descriptor, shapes in waiting.items():
        batch = [entry.arrays for _, _, entry in shapes]
        finished = descriptor.finish(batch) if isinstance(descriptor, TwoStage) else batch
        for (place, cache, entry), whole in zip(shapes, finished, strict=True):
            if isinstance(whole, str):
                causes[place] = whole
            else:
                cache.store(replace(entry, arrays=whole))
    return causes


def source_of(shape: Shape) -> Source:
    # Workers outlive a change of the working folder.
    return Path(shape).absolute() if is_path(shape) else from_memory(shape)


def digest_of_source(source: Source) -> str:
    if isinstance(source, Path):
        return read_file(source).digest
    arrays = [source.vertices, source.faces, *([source.links] if isinstance(source, Mesh) else [])]
    return digest_of(array.tobytes() for array in arrays)


def digest_if_readable(shape: Shape) -> str | None:
    try:
        return digest_of_source(source_of(shape))
    except ShapeError:
        return None  # describing it will report why


def read_source(source: Source) -> tuple[str, RawMesh | Mesh]:
    """The digest comes from the very bytes that are parsed, in case the file has changed."""
    if not isinstance(source, Path):
        return digest_of_source(source), source
    file = read_file(source)
    return file.digest, parse(file)


def _entries(order: Order) -> list[Entry]:
    digest, source = read_source(order.source)
    descriptors = [cache.descriptor for cache in order.caches]
    loading = order.caches[0].loading
    wanted = [loading.completed(d.repair_options) for d in descriptors]
    made = loading.surfaces(source, wanted)
    return [
        Entry(digest, d(made[o].mesh), made[o].repairs)
        for d, o in zip(descriptors, wanted, strict=True)
    ]
