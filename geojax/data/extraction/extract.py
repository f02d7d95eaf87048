"""Describe many shapes: from the cache where possible, on all cores, and past any bad file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from geojax._base.errors import ShapeError, abbreviate
from geojax._base.processes.workers import WORKER_DIED, Jobs, check_jobs, map_in_workers
from geojax._base.progress import progress
from geojax.data.extraction.finishing import result_writer
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.extraction.sources import Source, read_content, source_of
from geojax.data.extraction.tasks import (
    DescriptorStep,
    ExtractionFailure,
    ExtractionResult,
    ExtractionTask,
    run_task,
)
from geojax.data.records import Collection, Failure, log_failures
from geojax.descriptors.contract import Arrays, Descriptor
from geojax.descriptors.function import FunctionDescriptor
from geojax.mesh.io.reading import ShapeFile
from geojax.mesh.loading import Loading, Shape, is_path
from geojax.mesh.repair.report import Repairs, summarise_repairs

# A file up to this size is sent to its worker. The worker reads a larger one itself, so that few
# large files are in memory at once.
_MAX_BYTES_SENT = 2**26
# Arrays that are found in the cache stay in memory up to this total, to spare a second reading.
_MAX_BYTES_KEPT = 2**29


class _ShapeRecord(NamedTuple):
    """What is known of one readable shape. `repairs` is None until it has been described."""

    source: Source
    digest: str
    repairs: Repairs | None
    fallbacks: tuple[str, ...] = ()


@dataclass
class _Planner:
    """Looks shapes up in the cache, and makes a task of what each one lacks.

    Attributes:
        steps: The descriptors whose arrays the caller will read.
        prefetch: Those that only have to be in the cache afterwards.
        follow_ups: See `ExtractionTask`.
        loading: How shapes are read and repaired.
        is_remote: Whether the workers are on other machines.
        kept: For each of the `steps`, the arrays that were found in the cache, by digest.
        kept_bytes: Their total size.
    """

    steps: Sequence[DescriptorStep]
    prefetch: Sequence[DescriptorStep]
    follow_ups: Mapping[bool, Sequence[DescriptorStep]]
    loading: Loading
    is_remote: bool
    kept: dict[int, dict[str, Arrays]] = field(default_factory=lambda: defaultdict(dict))
    kept_bytes: int = 0

    def plan(self, shape: Shape, digest: str | None) -> tuple[_ShapeRecord, ExtractionTask | None]:
        """Return a `shape`'s record, and its task unless the cache has everything.

        The shape's file is read only if its `digest` is not known yet.
        """
        source, content = source_of(shape), None
        if digest is None:
            digest, content = read_content(source)
        missing, repairs = self._look_up(digest)
        record = _ShapeRecord(source, digest, repairs)
        if not (missing := missing + _absent(self.prefetch, digest)):
            return record, None
        is_sent = isinstance(content, ShapeFile) and content.size <= _MAX_BYTES_SENT
        sent = content if content and is_sent and not self.is_remote else source
        follow_ups = {vote: _absent(steps, digest) for vote, steps in self.follow_ups.items()}
        return record, ExtractionTask(sent, self.loading, missing, follow_ups)

    def _look_up(self, digest: str) -> tuple[tuple[DescriptorStep, ...], Repairs | None]:
        """Read a shape's cache entries, and keep their arrays while there is room.

        Returns:
            The steps that must be computed, and the first step's repairs if it is in the cache.
        """
        entries, missing = [step.cache.find(digest) for step in self.steps], []
        for number, (step, entry) in enumerate(zip(self.steps, entries, strict=True)):
            if entry is None or step.fell_back(entry):
                missing.append(step)
            elif self.kept_bytes < _MAX_BYTES_KEPT:
                self.kept[number][digest] = entry.arrays
                self.kept_bytes += sum(array.nbytes for array in entry.arrays.values())
        return tuple(missing), entries[0].repairs if entries[0] else None


def extract(
    collection: Collection,
    descriptors: Sequence[Descriptor],
    loading: Loading,
    jobs: Jobs,
    *,
    quiet: bool = False,
    prefetch: Sequence[Descriptor] = (),
    follow_ups: Mapping[bool, Sequence[Descriptor]] | None = None,
) -> Descriptors[CachedArrays]:
    """Bring each shape's descriptors into the cache, reading and repairing the shape once.

    Each descriptor is stored as soon as it is done, so an interrupted run loses none.

    Args:
        collection: The shapes. A file whose digest it knows is not read if all is in the cache.
        descriptors: What to compute.
        loading: How shapes are read and repaired.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        quiet: Do not log the failures, because a later call will report on these shapes.
        prefetch: Descriptors that a later call will need. They are computed while the shape is in
            memory, but their cache entries are not read.
        follow_ups: Like `prefetch`, but chosen for each shape by the first descriptor, which must
            then give one truth value.

    Returns:
        The arrays of the first descriptor, and the repairs that were made for it. The others are
        reached through `CachedArrays.of`.
    """
    check_jobs(jobs)
    is_remote, names, follow_ups = isinstance(jobs, str), collection.names, follow_ups or {}

    def steps_for(wanted: Sequence[Descriptor]) -> list[DescriptorStep]:
        return [DescriptorStep.of(descriptor, loading, remote=is_remote) for descriptor in wanted]

    later = {vote: steps_for(wanted) for vote, wanted in follow_ups.items()}
    planner = _Planner(steps_for(descriptors), steps_for(prefetch), later, loading, is_remote)
    everything = [*descriptors, *prefetch, *(d for wanted in follow_ups.values() for d in wanted)]
    records, failed = dict[int, _ShapeRecord](), dict[int, ExtractionFailure]()

    with progress("Describing", len(names)) as advance, result_writer(everything) as store:

        def tasks() -> Iterator[tuple[int, ExtractionTask]]:
            for index, member in enumerate(collection.members):
                try:
                    digest = collection.digests.get(names[index])
                    records[index], task = planner.plan(member.shape, digest)
                except ShapeError as error:
                    failed[index], task = ExtractionFailure(str(error)), None
                if task:
                    yield index, task
                else:
                    advance(1)

        if len(names) == 1 and not is_remote:  # one shape is not worth starting a process
            results: Iterator = ((index, run_task(task)) for index, task in tasks())
        else:
            code = "".join(d.version for d in everything if isinstance(d, FunctionDescriptor))
            results = map_in_workers(run_task, tasks(), jobs, code)
        for index, result in results:
            source, _, repairs, _ = records.pop(index)
            if isinstance(result, ExtractionResult):
                store(result)
                repairs = repairs or result.repairs
                records[index] = _ShapeRecord(source, result.digest, repairs, result.fallbacks)
            else:
                failed[index] = result or ExtractionFailure(WORKER_DIED)
            advance(1)

    records = dict(sorted(records.items()))
    shapes = tuple((record.digest, record.source) for record in records.values())
    kept = tuple((descriptors[number], arrays) for number, arrays in planner.kept.items())
    found = _gather(
        collection, records, failed, CachedArrays(descriptors[0], loading, shapes, kept)
    )
    log_failures(() if quiet else found.failures)
    return found


def with_digests(collection: Collection, found: Descriptors) -> Collection:
    """Return the `collection` with the digests that were `found`, so no file is hashed again."""
    files = {str(member.shape) for member in collection.members if is_path(member.shape)}
    known = zip(found.paths, found.digests, strict=True)
    return collection.knowing({path: digest for path, digest in known if path in files})


def _absent(steps: Sequence[DescriptorStep], digest: str) -> tuple[DescriptorStep, ...]:
    """Return those `steps` that have no cache entry for the shape with this `digest`."""
    return tuple(step for step in steps if not step.cache.contains(digest))


def _gather(
    collection: Collection,
    records: Mapping[int, _ShapeRecord],
    failed: Mapping[int, ExtractionFailure],
    arrays: CachedArrays,
) -> Descriptors[CachedArrays]:
    """Build the result of `extract`, with a note on the repairs and on each kind of fallback."""
    names, fell_back = collection.names, defaultdict(list)
    for index, record in records.items():
        for meaning in record.fallbacks:
            fell_back[meaning].append(names[index])
    notes = (
        f"{len(own):,} shapes {meaning}: {abbreviate(own)}" for meaning, own in fell_back.items()
    )
    repairs = tuple(record.repairs or Repairs() for record in records.values())
    return Descriptors(
        paths=tuple(names[index] for index in records),
        descriptors=arrays,
        indices=tuple(records),
        digests=tuple(record.digest for record in records.values()),
        repairs=repairs,
        notes=(*collection.notes, *summarise_repairs(repairs), *notes),
        failures=(*collection.failures, *(Failure(names[i], *failed[i]) for i in sorted(failed))),
    )
