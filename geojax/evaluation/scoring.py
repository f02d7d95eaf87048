"""Running a protocol: describe once, then fit and score on each split."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from geojax.copies.sets import find_copy_sets
from geojax.datasets.records import Collection, Member
from geojax.datasets.splits import Split
from geojax.errors import DataError, some_of
from geojax.evaluation.comparison import Indices
from geojax.evaluation.protocol import Protocol, repeat_run
from geojax.evaluation.results import Classification, Conditions, Retrieval
from geojax.evaluation.trials import Described, Trial, classify, retrieve
from geojax.extraction.extract import Descriptions
from geojax.extraction.workers import Jobs
from geojax.methods.contract import Fitted, Inputs, Method
from geojax.methods.model import fit_model, method_inputs
from geojax.methods.safeguards import fit_temperature
from geojax.methods.soups import decide_soups
from geojax.progress import progress
from geojax.settings import flatten
from geojax.training.run import Run


def score_method(
    collection: Collection,
    queries: Collection | None,
    method: Method,
    protocol: Protocol,
    run: Run,
    jobs: Jobs,
) -> Classification | Retrieval:
    collection = protocol.narrow(collection)
    kind = protocol.split_kind(collection)
    protocol.splits(collection, kind, run)  # an impossible split should not wait for descriptors
    method = decide_soups(method, collection.part("train") if kind == "own" else collection, jobs)
    asked, shapes = describe_both(collection, queries, partial(method_inputs, method), jobs)
    kept = collection.select(shapes.found.indices).labelled()
    splits = protocol.splits(kept, kind, run, shapes.copies.tolist())

    trained = {shapes.found.digests[index] for split in splits for index in split.train}
    overlaps = bool(trained.intersection((asked or shapes).found.digests))
    if asked and overlaps and protocol.uses_labels:
        raise DataError("some queries are also training shapes, so they cannot be scored")
    conditions = {
        "seed": run.seed,
        "repeats": protocol.repeats,
        "split": kind,
        "train_shapes": len(splits[0].train),
        "test_shapes": len(splits[0].test),
        "fitted_on_scored_shapes": not protocol.uses_labels,
    }
    notes = _split_notes(shapes, splits, protocol) if protocol.uses_labels else ()
    notes += copy_notes(shapes, "; no split divides them" if kind == "random" else "")
    sides = tuple(_sides(shapes, split) for split in splits) if protocol.uses_labels else ()
    trials = _fit_each(method, shapes, splits, protocol.uses_labels, run)
    return score_trials(method, protocol, trials, shapes, asked, conditions, sides, notes)


def describe_both(
    collection: Collection,
    queries: Collection | None,
    inputs_of: Callable[[Collection, Jobs], Descriptions[Inputs]],
    jobs: Jobs,
) -> tuple[Described | None, Described]:
    """The queries and the collection, with the copies found among them all."""
    asked, found = queries and inputs_of(queries, jobs), inputs_of(collection, jobs)
    everyone = Collection(collection.members + (queries.members if queries else ()))
    own, others = np.split(find_copy_sets(everyone, jobs).firsts, [len(collection.members)])
    shapes = Described.of(collection, found, own)
    return Described.of(queries, asked, others) if queries and asked else None, shapes


def copy_notes(shapes: Described, ending: str = "") -> tuple[str, ...]:
    names: dict[int, list[str]] = defaultdict(list)
    for number, path in zip(shapes.copies.tolist(), shapes.found.paths, strict=True):
        names[number].append(path)
    sets = [" = ".join(paths[:3]) for paths in names.values() if len(paths) > 1]
    note = f"{len(sets):,} shapes are in several files{ending}: {some_of(sets, 3)}"
    return (note,) if sets else ()


def score_trials(
    method: Method,
    protocol: Protocol,
    trials: Iterable[Trial],
    shapes: Described,
    queries: Described | None,
    fitting: dict[str, Any],
    splits: tuple[Sequence[Member], ...],
    notes: Sequence[str],
) -> Classification | Retrieval:
    conditions = Conditions(
        method=method.name,
        settings=flatten(method),
        up=method.up,
        task=protocol.task,
        queries=len(queries.members) if queries else fitting["test_shapes"],
        labels_used=protocol.uses_labels,
        **fitting,
    )
    notes, failures = (*shapes.found.notes, *notes), shapes.found.failures
    if protocol.task == "classify":
        return Classification(conditions, splits, notes, failures, **classify(trials))
    if queries:
        notes += tuple(f"queries: {note}" for note in queries.found.notes)
        failures += queries.found.failures
    scores = retrieve(trials, queries, protocol.list_length)
    return Retrieval(conditions, splits, notes + scores["repeats"][0].notes, failures, **scores)


def _fit_each(
    method: Method, shapes: Described, splits: Sequence[Split], uses_labels: bool, run: Run
) -> Iterator[Trial]:
    with progress("Repeats", len(splits)) as advance:
        for repeat, split in enumerate(splits):
            train, stage = shapes.select(split.train), repeat_run(run, repeat)
            labels = train.labels if uses_labels else None
            model = fit_model(method, train.found, labels, stage, for_scoring=True)
            learned = train.copies if uses_labels else train.copies[:0]
            calibrate = None
            if not method.calibrates:
                calibrate = partial(_temperature, method, shapes, split.train, stage)
            yield Trial(model, shapes.select(split.test), learned, calibrate)
            advance(1)


def _temperature(method: Method, shapes: Described, rows: Indices, run: Run) -> Fitted:
    train = shapes.select(rows)
    targets = np.unique(train.labels, return_inverse=True)[1].astype(np.int32)
    return fit_temperature(method, train.found.descriptors, targets, run)


def _sides(shapes: Described, split: Split) -> list[Member]:
    side = dict.fromkeys(split.train.tolist(), "train") | dict.fromkeys(split.test.tolist(), "test")
    return [replace(member, split=side.get(row)) for row, member in enumerate(shapes.members)]


def _split_notes(shapes: Described, splits: Sequence[Split], protocol: Protocol) -> tuple[str, ...]:
    notes, found = [], shapes.found
    if unused := len(found.paths) - len(splits[0].train) - len(splits[0].test):
        notes.append(f"left out {unused:,} shapes that are in neither the train nor the test part")
    if untested := set(shapes.labels) - set(shapes.select(splits[0].test).labels):
        notes.append(f"class {some_of(sorted(untested))} has no distinct shape to test on")
    marked = not protocol.part and any(member.split for member in shapes.members)
    if marked and not Collection(shapes.members).has_own_split:
        notes.append(
            "split at random, since the collection does not have both a train and a test part"
        )
    return tuple(notes)
