"""Describing many shapes: from the cache where possible, on all cores, past any bad file."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast

from geojax.datasets.records import Collection, Failure
from geojax.descriptors.contract import Descriptor, TwoStage
from geojax.errors import DataError, ShapeError, check_count
from geojax.extraction.cache import DescriptorCache
from geojax.extraction.tasks import (
    Delivery,
    Measured,
    Order,
    Source,
    digest_of_source,
    finish,
    measure,
    source_of,
)
from geojax.extraction.workers import Jobs, map_in_workers
from geojax.mesh.loading import Loading, Shape
from geojax.mesh.records import Repairs, summarise_repairs
from geojax.progress import progress

Held = TypeVar("Held", bound=Any)
Other = TypeVar("Other", bound=Any)

_WORKER_DIED = "ended the process that was describing it, perhaps for lack of memory"


@dataclass(frozen=True, eq=False)
class Descriptions(Generic[Held]):
    """A row for each shape that could be described, and the cause for each that could not.

    `indices` are the rows' places among the shapes that were asked for.
    """

    paths: tuple[str, ...]
    descriptors: Held
    indices: tuple[int, ...]
    digests: tuple[str, ...]
    repairs: tuple[Repairs, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def require_some(self) -> None:
        if not self.paths:
            raise DataError(f"none of the {len(self.failures):,} shapes could be described")

    def holding(self, descriptors: Other) -> "Descriptions[Other]":
        """The same shapes, a stage further on."""
        fields: dict[str, Any] = vars(self) | {"descriptors": descriptors}
        return Descriptions(**fields)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=self.notes + notes)

    def select(self, rows: Iterable[int]) -> Self:
        rows = list(rows)
        columns = ("paths", "indices", "digests", "repairs")
        kept: dict[str, Any] = {c: tuple(getattr(self, c)[row] for row in rows) for c in columns}
        return replace(self, descriptors=cast(Held, self.descriptors[rows]), **kept)


class _Receipt(NamedTuple):
    """A shape is in the cache under this digest."""

    source: Source
    digest: str
    repairs: Repairs


def extract(
    collection: Collection,
    descriptors: Sequence[Descriptor],
    loading: Loading,
    jobs: Jobs,
    *,
    quiet: bool = False,
) -> Descriptions[Measured]:
    """Each descriptor is stored as soon as it is done, so an interrupted run loses none.

    The result reads the first of `descriptors`, and tells of the repairs made for that one.
    Failures are also logged, so that a program which never looks at them still shows them,
    unless this is a `quiet` pass over shapes that another will report on.
    """
    check_count("jobs", jobs)
    shapes = [member.shape for member in collection.members]
    caches = [DescriptorCache.of(descriptor, loading) for descriptor in descriptors]
    done: dict[int, _Receipt] = {}
    causes: dict[int, str] = {}
    with progress("Describing", len(shapes)) as advance:
        for index, outcome in _outcomes(shapes, caches, jobs):
            if isinstance(outcome, str):
                causes[index] = outcome
            else:
                done[index] = outcome
            advance(1)

    names, done = collection.names, dict(sorted(done.items()))
    failures = collection.failures + tuple(Failure(names[i], causes[i]) for i in sorted(causes))
    for failure in () if quiet else failures:
        logging.getLogger("geojax").error("%s", failure)
    repairs = tuple(receipt.repairs for receipt in done.values())
    return Descriptions(
        paths=tuple(names[index] for index in done),
        descriptors=Measured(caches[0], tuple((r.digest, r.source) for r in done.values())),
        indices=tuple(done),
        digests=tuple(receipt.digest for receipt in done.values()),
        repairs=repairs,
        notes=collection.notes + summarise_repairs(repairs),
        failures=failures,
    )


def _outcomes(
    shapes: Sequence[Shape], caches: Sequence[DescriptorCache], jobs: Jobs
) -> Iterator[tuple[int, _Receipt | str]]:
    orders: list[Order] = []
    waiting: list[tuple[int, Repairs | None]] = []
    for index, shape in enumerate(shapes):
        try:
            source = source_of(shape)
            digest = digest_of_source(source)
        except ShapeError as error:
            yield index, str(error)
            continue
        entries = [cache.find(digest) for cache in caches]
        lacking = tuple(cache for cache, entry in zip(caches, entries, strict=True) if not entry)
        repairs = entries[0].repairs if entries[0] else None
        if repairs is not None and not lacking:
            yield index, _Receipt(source, digest, repairs)
        else:
            orders.append(Order(source, lacking, remote=isinstance(jobs, str)))
            waiting.append((index, repairs))

    # One shape is not worth starting a process for, and there is no batch to protect.
    alone = len(shapes) == 1 and not isinstance(jobs, str)
    results = enumerate(map(measure, orders)) if alone else map_in_workers(measure, orders, jobs)
    size = max(c.descriptor.batch if isinstance(c.descriptor, TwoStage) else 1 for c in caches)
    while batch := list(islice(results, size)):
        delivered = {task: outcome for task, outcome in batch if isinstance(outcome, Delivery)}
        causes = finish([(orders[task], delivery) for task, delivery in delivered.items()])
        failed = {list(delivered)[place]: cause for place, cause in causes.items()}
        for task, outcome in batch:
            (index, repairs), outcome = waiting[task], failed.get(task, outcome)
            if isinstance(outcome, Delivery):
                source = orders[task].source
                yield index, _Receipt(source, outcome.digest, repairs or outcome.repairs[0])
            else:
                yield index, outcome or _WORKER_DIED
