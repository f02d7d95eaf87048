"""Describing many shapes: from the cache where possible, on all cores, past any bad file."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from geojax.data.cache import Cache
from geojax.data.measured import Measured, Receipt, Source, digest_of_source, measure, source_of
from geojax.data.records import Collection, Failure
from geojax.data.workers import map_in_workers
from geojax.descriptors.contract import Descriptor
from geojax.errors import DataError, ShapeError, UsageError
from geojax.files import cache_folder
from geojax.mesh.loading import Shape
from geojax.mesh.records import Repairs, summarise_repairs
from geojax.progress import progress

Held = TypeVar("Held", bound=np.ndarray | Measured)
Other = TypeVar("Other", bound=np.ndarray | Measured)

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


def extract(
    collection: Collection, descriptor: Descriptor, jobs: int | None
) -> Descriptions[Measured]:
    """Each descriptor is stored as soon as it is done, so an interrupted run loses none.

    Failures are also logged, so that a program which never looks at them still shows them.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be 1 or more, not {jobs}")
    shapes, cache = (
        [member.shape for member in collection.members],
        Cache(cache_folder(), descriptor),
    )
    done: dict[int, tuple[Source, Receipt]] = {}
    causes: dict[int, str] = {}
    with progress("Describing", len(shapes)) as advance:
        for index, outcome in _outcomes(shapes, cache, jobs):
            if isinstance(outcome, str):
                causes[index] = outcome
            else:
                done[index] = outcome
            advance(1)

    names, done = collection.names, dict(sorted(done.items()))
    failures = collection.failures + tuple(Failure(names[i], causes[i]) for i in sorted(causes))
    for failure in failures:
        logging.getLogger("geojax").error("%s", failure)
    repairs = tuple(receipt.repairs for _, receipt in done.values())
    return Descriptions(
        paths=tuple(names[index] for index in done),
        descriptors=Measured(cache, tuple((r.digest, source) for source, r in done.values())),
        indices=tuple(done),
        digests=tuple(receipt.digest for _, receipt in done.values()),
        repairs=repairs,
        notes=collection.notes + summarise_repairs(repairs),
        failures=failures,
    )


def _outcomes(
    shapes: Sequence[Shape], cache: Cache, jobs: int | None
) -> Iterator[tuple[int, tuple[Source, Receipt] | str]]:
    missing: list[tuple[int, Source]] = []
    for index, shape in enumerate(shapes):
        try:
            source = source_of(shape)
            entry = cache.find(digest_of_source(source))
        except ShapeError as error:
            yield index, str(error)
            continue
        if entry:
            yield index, (source, Receipt(entry.digest, entry.repairs))
        else:
            missing.append((index, source))

    work, sources = partial(measure, cache), [source for _, source in missing]
    # One shape is not worth starting a process for, and there is no batch to protect.
    alone = len(shapes) == 1
    results = enumerate(map(work, sources)) if alone else map_in_workers(work, sources, jobs)
    for task, outcome in results:
        index, source = missing[task]
        yield index, (source, outcome) if isinstance(outcome, Receipt) else outcome or _WORKER_DIED
