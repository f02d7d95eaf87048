"""The step before any split: describe a collection, and find which of its shapes belong together.

`evaluate`, `compare`, `train` and `analyse` all start here, so they see the same shapes, subjects
and copies.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geojax._base.errors import DataError, some_of
from geojax._base.processes.workers import Jobs
from geojax.copies.sets import find_copy_sets
from geojax.data.extraction.extract import with_digests
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection
from geojax.descriptors.contract import Descriptor
from geojax.evaluation.trials import LabelledInputs
from geojax.methods.contract import Method
from geojax.methods.models.adapting import adapt
from geojax.methods.models.inputs import extract_inputs
from geojax.methods.pipeline import Inputs

Described = tuple[Collection, Descriptors[Inputs]]  # shapes, and the inputs of those that have any


class Prepared(NamedTuple):
    """One method, ready to be fitted.

    Attributes:
        method: The method, with the settings that are decided for a whole collection.
        shapes: Its inputs for the collection.
        queries: Its inputs for separate queries, if there are any.
        seconds: How long describing took.
    """

    method: Method
    shapes: LabelledInputs
    queries: LabelledInputs | None
    seconds: float


def prepare(
    collection: Collection,
    methods: Sequence[Method],
    jobs: Jobs,
    *,
    supervised: bool,
    uses_own_split: bool = False,
    queries: Collection | None = None,
    further: Sequence[Descriptor] = (),
) -> list[Prepared]:
    """Describe a collection for each method, and find the copies among its shapes.

    Args:
        collection: The shapes. One that any of the methods fails on is left out for all.
        methods: The methods.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        supervised: Whether the inputs are for learning from labels.
        uses_own_split: Whether the collection's test part will be scored. Its training part alone
            then decides the settings.
        queries: Further shapes to describe, which decide nothing.
        further: Other descriptors to bring into the cache while each shape is in memory.

    Returns:
        An item for each method. All have the same shapes, in the same order.
    """
    described = []
    for method in methods:
        start, voters = time.perf_counter(), collection.part("train") if uses_own_split else None
        method, collection = adapt(method, collection, jobs, voters)
        found = [
            extract_inputs(
                method, part, jobs, supervised=supervised, fingerprints=True, further=further
            )
            for part in (collection, queries)
            if part
        ]
        found[0].require_some()
        collection = with_digests(collection, found[0])
        described.append((method, found, time.perf_counter() - start))

    common = sorted(set.intersection(*(set(found[0].indices) for _, found, _ in described)))
    if not common:
        raise DataError("no shape could be described by all the methods")
    prepared: list[Prepared] = []
    for method, (own, *asked), seconds in described:
        if len(common) < len(own.indices):
            own = own.select(np.searchsorted(own.indices, common).tolist())
        if prepared and not queries:  # the copies are known by now
            shapes, others = replace(prepared[0].shapes, found=own), []
        else:
            parts = [(collection, own), *([(queries, asked[0])] if queries else [])]
            shapes, *others = with_copies(parts, method, jobs)
        prepared.append(Prepared(method, shapes, others[0] if others else None, seconds))
    return prepared


def prepare_for_statistics(
    collection: Collection, method: Method, jobs: Jobs, further: Sequence[Descriptor] = ()
) -> tuple[Method, LabelledInputs]:
    """`prepare` a `collection` for one `method` without labels, with a note on any copies."""
    ((method, shapes, *_),) = prepare(collection, [method], jobs, supervised=False, further=further)
    notes = copy_notes(shapes, ", and count once")
    return method, replace(shapes, found=shapes.found.with_notes(*notes))


def with_copies(parts: Sequence[Described], method: Method, jobs: Jobs) -> list[LabelledInputs]:
    """Each of the `parts` with its labels, and with the copies that are found among them all."""
    everyone = Collection(())
    for collection, found in parts:
        found.require_some()
        described = with_digests(collection.select(found.indices), found)
        everyone = Collection(everyone.members + described.members).knowing(
            {**everyone.digests, **described.digests}
        )
    numbers = find_copy_sets(everyone, method.loading.units, jobs).firsts
    ends = np.cumsum([len(found.paths) for _, found in parts])
    return [
        LabelledInputs.of(*part, own)
        for part, own in zip(parts, np.split(numbers, ends), strict=False)
    ]


def copy_notes(shapes: LabelledInputs, ending: str = "") -> tuple[str, ...]:
    """A note that names the `shapes` which are in several files, if any are."""
    names: dict[int, list[str]] = defaultdict(list)
    for number, path in zip(shapes.copies.tolist(), shapes.found.paths, strict=True):
        names[number].append(path)
    sets = [" = ".join(paths[:3]) for paths in names.values() if len(paths) > 1]
    note = f"{len(sets):,} shapes are in several files{ending}: {some_of(sets, 3)}"
    return (note,) if sets else ()
