"""Describing many shapes: from the cache where possible, on all cores, past any bad file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from geojax._base.errors import ShapeError, some_of
from geojax._base.processes.workers import WORKER_DIED, Jobs, check_jobs, map_in_workers
from geojax._base.progress import progress
from geojax.data.extraction.finishing import storing
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.extraction.sources import Source, read_content, source_of
from geojax.data.extraction.tasks import Failed, Result, Step, Task, run_task
from geojax.data.records import Collection, Failure, log_failures
from geojax.descriptors.contract import Descriptor
from geojax.descriptors.function import FunctionDescriptor
from geojax.mesh.io.reading import ShapeFile
from geojax.mesh.loading import Loading
from geojax.mesh.repair.report import Repairs, summarise_repairs

_MOST_BYTES_SENT = 2**26  # a worker reads a larger file itself, so that few are held at once


class _Done(NamedTuple):
    source: Source
    digest: str
    repairs: Repairs
    fallbacks: tuple[str, ...] = ()


def extract(
    collection: Collection,
    descriptors: Sequence[Descriptor],
    loading: Loading,
    jobs: Jobs,
    *,
    quiet: bool = False,
    follow_ups: Mapping[bool, Sequence[Descriptor]] | None = None,
) -> Descriptors[CachedArrays]:
    """Bring each shape's descriptors into the cache, reading and repairing the shape once.

    Each is stored as soon as it is done, so an interrupted run loses none.

    Args:
        collection: The shapes. Those whose digests it knows are not read if all is in the cache.
        descriptors: What to compute.
        loading: How shapes are taken in.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        quiet: Do not log the failures, since another pass will report on these shapes.
        follow_ups: Descriptors that a later pass is likely to need, and that are computed while a
            shape is in memory: those under the truth of the first descriptor's one value.

    Returns:
        The arrays of the first descriptor, and the repairs that were made for it.
    """
    check_jobs(jobs)
    remote, names = isinstance(jobs, str), collection.names
    steps = [Step.of(descriptor, loading, remote=remote) for descriptor in descriptors]
    later = {
        verdict: tuple(Step.of(descriptor, loading, remote=remote) for descriptor in further)
        for verdict, further in (follow_ups or {}).items()
    }
    everything = [*descriptors, *(d for further in (follow_ups or {}).values() for d in further)]
    outcomes: dict[int, _Done | Failed] = {}

    def lacking(digest: str) -> tuple[tuple[Step, ...], Repairs | None]:
        entries = [step.cache.find(digest) for step in steps]
        pairs = zip(steps, entries, strict=True)
        missing = tuple(step for step, entry in pairs if not entry or step.fell_back(entry))
        return missing, entries[0].repairs if entries[0] else None

    def plan(index: int) -> tuple[Source, Repairs | None, Task] | _Done:
        source = source_of(collection.members[index].shape)
        digest, content = collection.digests.get(names[index]), None
        if digest is None:
            digest, content = read_content(source)
        missing, repairs = lacking(digest)
        if repairs is not None and not missing:
            return _Done(source, digest, repairs)
        is_sent = isinstance(content, ShapeFile) and content.size <= _MOST_BYTES_SENT
        sent = content if content and is_sent and not remote else source
        return source, repairs, Task(sent, loading, missing, later)

    with progress("Describing", len(names)) as advance, storing(everything) as store:

        def tasks() -> Iterator[tuple[tuple[int, Source, Repairs | None], Task]]:
            for index in range(len(names)):
                try:
                    planned = plan(index)
                except ShapeError as error:
                    outcomes[index] = Failed(str(error))
                else:
                    if not isinstance(planned, _Done):
                        yield (index, *planned[:2]), planned[2]
                        continue
                    outcomes[index] = planned
                advance(1)

        if len(names) == 1 and not remote:  # not worth a process, and there is no batch to protect
            results: Iterator = ((key, run_task(task)) for key, task in tasks())
        else:
            code = "".join(d.version for d in everything if isinstance(d, FunctionDescriptor))
            results = map_in_workers(run_task, tasks(), jobs, code)
        for (index, source, repairs), result in results:
            if isinstance(result, Result):
                store(result)
                repairs = repairs or result.repairs
                outcomes[index] = _Done(source, result.digest, repairs, result.fallbacks)
            else:
                outcomes[index] = result or Failed(WORKER_DIED)
            advance(1)

    found = _collected(collection, dict(sorted(outcomes.items())), descriptors[0], loading)
    log_failures(() if quiet else found.failures)
    return found


def with_digests(collection: Collection, found: Descriptors) -> Collection:
    """The `collection`, knowing the digests that were `found`, so no file is hashed again."""
    files = {str(m.shape) for m in collection.members if isinstance(m.shape, str | Path)}
    known = zip(found.paths, found.digests, strict=True)
    return collection.knowing({path: digest for path, digest in known if path in files})


def _collected(
    collection: Collection,
    outcomes: Mapping[int, _Done | Failed],
    first: Descriptor,
    loading: Loading,
) -> Descriptors[CachedArrays]:
    names = collection.names
    done = {index: outcome for index, outcome in outcomes.items() if isinstance(outcome, _Done)}
    failures = (Failure(names[i], *own) for i, own in outcomes.items() if isinstance(own, Failed))
    fell_back = defaultdict(list)
    for index, shape in done.items():
        for meaning in shape.fallbacks:
            fell_back[meaning].append(names[index])
    notes = (f"{len(own):,} shapes {meaning}: {some_of(own)}" for meaning, own in fell_back.items())
    repairs = tuple(shape.repairs for shape in done.values())
    return Descriptors(
        paths=tuple(names[index] for index in done),
        descriptors=CachedArrays(
            first, loading, tuple((s.digest, s.source) for s in done.values())
        ),
        indices=tuple(done),
        digests=tuple(shape.digest for shape in done.values()),
        repairs=repairs,
        notes=(*collection.notes, *summarise_repairs(repairs), *notes),
        failures=(*collection.failures, *failures),
    )
