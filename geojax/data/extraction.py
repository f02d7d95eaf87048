"""Describing many shapes: from the cache where possible, on all cores, past any bad file."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from geojax.data.cache import Cache, Entry
from geojax.data.records import Collection, Failure
from geojax.data.workers import map_in_workers
from geojax.descriptors.contract import Descriptor, Rows
from geojax.errors import DataError, ShapeError, UsageError, one_line
from geojax.files import cache_folder, digest_of
from geojax.mesh.loading import Shape, as_surface, from_memory, is_path
from geojax.mesh.reading import parse, read_file
from geojax.mesh.records import Mesh, RawMesh, Repairs, summarise_repairs
from geojax.progress import progress

Source = Path | RawMesh | Mesh

_WORKER_DIED = "ended the process that was describing it, perhaps for lack of memory"


@dataclass(frozen=True, eq=False)
class Descriptions:
    """A row for each shape that could be described, and the cause for each that could not.

    `indices` are the rows' places among the shapes that were asked for.
    """

    paths: tuple[str, ...]
    descriptors: Rows
    indices: tuple[int, ...]
    digests: tuple[str, ...]
    repairs: tuple[Repairs, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def require_some(self) -> None:
        if not self.paths:
            raise DataError(f"none of the {len(self.failures):,} shapes could be described")


def extract(collection: Collection, descriptor: Descriptor, jobs: int | None) -> Descriptions:
    """Each descriptor is stored as soon as it is done, so an interrupted run loses none.

    Failures are also logged, so that a program which never looks at them still shows them.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be 1 or more, not {jobs}")
    shapes = [member.shape for member in collection.members]
    outcomes: dict[int, Entry | str] = {}
    with progress("Describing", len(shapes)) as advance:
        for index, outcome in _outcomes(shapes, Cache(cache_folder(), descriptor), jobs):
            outcomes[index] = outcome
            advance(1)

    names = collection.names
    ordered = sorted(outcomes.items())
    done = {index: entry for index, entry in ordered if isinstance(entry, Entry)}
    repairs = tuple(entry.repairs for entry in done.values())
    failures = collection.failures + tuple(
        Failure(names[index], cause) for index, cause in ordered if isinstance(cause, str)
    )
    for failure in failures:
        logging.getLogger("geojax").error("%s", failure)
    return Descriptions(
        paths=tuple(names[index] for index in done),
        descriptors=np.array([entry.values for entry in done.values()] or np.empty((0, 0))),
        indices=tuple(done),
        digests=tuple(entry.digest for entry in done.values()),
        repairs=repairs,
        notes=collection.notes + summarise_repairs(repairs),
        failures=failures,
    )


def _outcomes(
    shapes: Sequence[Shape], cache: Cache, jobs: int | None
) -> Iterator[tuple[int, Entry | str]]:
    missing: list[tuple[int, Source]] = []
    for index, shape in enumerate(shapes):
        try:
            # Workers outlive a change of the working folder.
            source = Path(shape).absolute() if is_path(shape) else from_memory(shape)
            digest = read_file(source).digest() if isinstance(source, Path) else _digest(source)
        except ShapeError as error:
            yield index, str(error)
            continue
        if entry := cache.find(digest):
            yield index, entry
        else:
            missing.append((index, source))

    if len(shapes) == 1:  # not worth starting a process for, and there is no batch to protect
        yield from ((index, _describe(cache, source)) for index, source in missing)
        return
    sources = [source for _, source in missing]
    for task, outcome in map_in_workers(partial(_describe, cache), sources, jobs):
        yield missing[task][0], outcome or _WORKER_DIED


def _describe(cache: Cache, source: Source) -> Entry | str:
    try:
        if isinstance(source, Path):
            # The key comes from the very bytes that are parsed, in case the file has changed.
            file = read_file(source)
            digest, source = file.digest(), parse(file)
            del file
        else:
            digest = _digest(source)
        repaired = as_surface(source, cache.descriptor.mending)
        entry = Entry(digest, cache.descriptor(repaired.mesh), repaired.repairs)
    except ShapeError as error:
        return str(error)
    except Exception as error:  # one odd shape must not end the batch
        return f"could not be described ({type(error).__name__}: {one_line(error)})"
    cache.store(entry)
    return entry


def _digest(held: RawMesh | Mesh) -> str:
    arrays = [held.vertices, held.faces, *([held.links] if isinstance(held, Mesh) else [])]
    return digest_of(array.tobytes() for array in arrays)
