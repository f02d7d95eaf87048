"""Describe a collection before it is split, and find the copies among its shapes.

`evaluate`, `compare`, `train` and `analyse` all start here, so they see the same shapes, subjects
and copies.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from geojax._base.errors import DataError, abbreviate
from geojax._base.processes.workers import Jobs
from geojax.copies.sets import find_copy_sets
from geojax.data.extraction.extract import with_digests
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection, merge_spellings
from geojax.descriptors.contract import Descriptor
from geojax.evaluation.trials import LabelledInputs
from geojax.mesh.units import Unit
from geojax.methods.contract import Method
from geojax.methods.models.adapting import adapt
from geojax.methods.models.inputs import extract_inputs
from geojax.methods.pipeline import Inputs

# A collection, and the inputs of those of its shapes that could be described.
DescribedCollection = tuple[Collection, Descriptors[Inputs]]


class MethodInputs(NamedTuple):
    """A method with its inputs, ready to be fitted.

    Attributes:
        method: The method, with the settings that depend on the whole collection filled in.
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
) -> list[MethodInputs]:
    """Describe a collection for each method, and find the copies among its shapes.

    Args:
        collection: The shapes. One that any of the methods fails on is left out for all.
        methods: The methods.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        supervised: Whether the inputs are for learning from labels.
        uses_own_split: Whether the collection's test part will be scored. Its training part alone
            then decides the settings.
        queries: Further shapes to describe. They have no influence on the settings.
        further: Other descriptors to bring into the cache while each shape is in memory.

    Returns:
        The inputs of each method. All have the same shapes, in the same order.
    """
    described = []
    for method in methods:
        start, deciding = time.perf_counter(), collection.part("train") if uses_own_split else None
        method, collection = adapt(method, collection, jobs, deciding)
        extract = partial(extract_inputs, supervised=supervised, fingerprints=True, further=further)
        found = [extract(method, part, jobs) for part in (collection, queries) if part]
        found[0].require_some()
        collection = with_digests(collection, found[0])
        described.append((method, found, time.perf_counter() - start))

    common = sorted(set.intersection(*(set(found[0].indices) for _, found, _ in described)))
    if not common:
        raise DataError("no shape could be described by all the methods")
    prepared: list[MethodInputs] = []
    for method, (own, *found_queries), seconds in described:
        if len(common) < len(own.indices):
            own = own.select(np.searchsorted(own.indices, common).tolist())
        if prepared and not queries:  # the first method has found the copies already
            shapes, query_inputs = replace(prepared[0].shapes, found=own), None
        else:
            parts = [(collection, own), *([(queries, found_queries[0])] if queries else [])]
            shapes, query_inputs = attach_labels_and_copies(parts, method.loading.units, jobs)
        prepared.append(MethodInputs(method, shapes, query_inputs, seconds))
    return prepared


def prepare_for_statistics(
    collection: Collection, method: Method, jobs: Jobs, further: Sequence[Descriptor] = ()
) -> tuple[Method, LabelledInputs]:
    """Describe a `collection` for one `method` that learns no classes, as for regression.

    Subjects whose names differ only in case or spaces are merged. That, and any copies, are noted.

    Returns:
        The method as adapted to the collection, and its inputs.
    """
    collection = with_merged_subjects(collection)
    ((method, shapes, *_),) = prepare(collection, [method], jobs, supervised=False, further=further)
    return method, with_copies_noted(shapes)


def with_merged_subjects(collection: Collection) -> Collection:
    """Merge a `collection`'s subjects whose names differ only in case or spaces, with a note."""
    groups, notes = merge_spellings([member.group for member in collection.members])
    members = tuple(replace(m, group=g) for m, g in zip(collection.members, groups, strict=True))
    return replace(collection, members=members).with_notes(*notes)


def with_copies_noted(shapes: LabelledInputs) -> LabelledInputs:
    """Return the `shapes` with a note that any copies among them count once."""
    return replace(shapes, found=shapes.found.with_notes(*copy_notes(shapes, ", and count once")))


def attach_labels_and_copies(
    parts: Sequence[DescribedCollection], units: Unit | None, jobs: Jobs
) -> tuple[LabelledInputs, LabelledInputs | None]:
    """Join inputs to their labels, and give the same id to all copies of one shape.

    Args:
        parts: The described collection, followed by the described queries if there are any. Copies
            are sought across both.
        units: The unit of the shapes that declare none.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The inputs of the collection, and those of the queries or None.
    """
    combined = Collection(())
    for collection, found in parts:
        found.require_some()
        described = with_digests(collection.select(found.indices), found)
        members = combined.members + described.members
        combined = replace(combined, members=members).knowing(described.digests)
    copy_ids = find_copy_sets(combined, units, jobs).firsts
    count = len(parts[0][1].paths)
    queries = LabelledInputs.of(*parts[1], copy_ids[count:]) if parts[1:] else None
    return LabelledInputs.of(*parts[0], copy_ids[:count]), queries


def copy_notes(shapes: LabelledInputs, ending: str = "") -> tuple[str, ...]:
    """Return a note that names the sets of copies, if any. `ending` says how they were treated."""
    names: dict[int, list[str]] = defaultdict(list)
    for copy_id, path in zip(shapes.copies.tolist(), shapes.found.paths, strict=True):
        names[copy_id].append(path)
    sets = [" = ".join(paths[:3]) for paths in names.values() if len(paths) > 1]
    note = f"{len(sets):,} shapes are in several files{ending}: {abbreviate(sets, 3)}"
    return (note,) if sets else ()
