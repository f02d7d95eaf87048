"""Running a protocol: describe once, then fit and score on each split, or score a given model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geojax.data.records import Collection, Member, some_of
from geojax.data.splits import Split, shared_content
from geojax.errors import DataError, StorageError, UsageError
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.results import Classification, Conditions, Retrieval
from geojax.evaluation.trials import Described, Trial, classify, retrieve
from geojax.methods.contract import Method
from geojax.methods.model import Model, fit_model, method_inputs
from geojax.progress import progress
from geojax.settings import flatten
from geojax.training.run import Run


def score_method(
    collection: Collection,
    queries: Collection | None,
    method: Method,
    protocol: Protocol,
    run: Run,
    jobs: int | None,
) -> Classification | Retrieval:
    collection = protocol.narrow(collection)
    kind = protocol.split_kind(collection)
    protocol.splits(collection, kind, run)  # an impossible split should not wait for descriptors
    asked = Described.of(queries, method_inputs(method, queries, jobs)) if queries else None
    shapes = Described.of(collection, method_inputs(method, collection, jobs))
    splits = protocol.splits(collection.select(shapes.found.indices).labelled(), kind, run)

    trained = {shapes.found.digests[index] for split in splits for index in split.train}
    overlaps = bool(trained.intersection(asked.found.digests)) if asked else False
    if overlaps and protocol.uses_labels:
        raise DataError("some queries are also training shapes, so they cannot be scored")
    conditions = {
        "seed": run.seed,
        "repeats": protocol.repeats,
        "split": kind,
        "train_shapes": len(splits[0].train),
        "test_shapes": len(splits[0].test),
        "fitted_on_scored_shapes": not protocol.uses_labels,
    }
    notes = _split_notes(shapes, splits) if protocol.uses_labels else _twin_notes(shapes)
    sides = tuple(_sides(shapes, split) for split in splits) if protocol.uses_labels else ()
    trials = _fit_each(method, shapes, splits, protocol.uses_labels, run)
    return _score(method, protocol, trials, shapes, asked, conditions, sides, notes)


def score_model(
    collection: Collection,
    queries: Collection | None,
    model: Model,
    protocol: Protocol,
    jobs: int | None,
) -> Classification | Retrieval:
    """A model that learned labels is scored on the test part, less the shapes that it has seen."""
    if protocol.uses_labels and not model.classes:
        raise UsageError(
            "this model was fitted without labels: score it with --task retrieve alone"
        )
    if not model.seen:
        raise StorageError("the model does not record the shapes that it has seen: train it again")
    own_test = model.classes and collection.has_own_split and not protocol.part
    protocol = replace(
        protocol, supervised=bool(model.classes), part="test" if own_test else protocol.part
    )
    collection = protocol.narrow(collection)
    unknown = (
        sorted(set(collection.classes) - set(model.classes)) if protocol.task == "classify" else []
    )
    if len(unknown) == len(collection.classes):
        raise DataError(
            f"the model knows none of the classes {some_of(unknown)}: try --task retrieve"
        )

    notes = (
        [f"the model has no class {some_of(unknown)}, so those count as wrong"] if unknown else []
    )
    notes += ["scored the collection's test part alone"] if own_test else []
    asked = _unseen(model, queries, jobs) if queries else None
    shapes = _unseen(model, collection, jobs)
    digests = shapes.found.digests + (asked.found.digests if asked else ())
    conditions = {
        "seed": None,
        "repeats": 1,
        "split": "model",
        "train_shapes": len(model.seen),
        "test_shapes": len(shapes.members),
        "fitted_on_scored_shapes": any(map(model.has_seen, digests)),
    }
    notes += _twin_notes(shapes) if protocol.task == "retrieve" else ()
    return _score(model.method, protocol, [(model, shapes)], shapes, asked, conditions, (), notes)


def _score(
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
    return Retrieval(conditions, splits, notes, failures, **scores)


def _fit_each(
    method: Method, shapes: Described, splits: Sequence[Split], uses_labels: bool, run: Run
) -> Iterator[Trial]:
    with progress("Repeats", len(splits)) as advance:
        for repeat, split in enumerate(splits):
            train, stage = shapes.select(split.train), run.stage(f"repeat {repeat}")
            model = fit_model(method, train.found, train.labels if uses_labels else None, stage)
            yield model, shapes.select(split.test)
            advance(1)


def _unseen(model: Model, collection: Collection, jobs: int | None) -> Described:
    shapes = Described.of(collection, model.inputs_of(collection, jobs))
    seen = np.array([model.has_seen(digest) for digest in shapes.found.digests])
    if not (model.classes and seen.any()):
        return shapes
    if seen.all():
        raise DataError("the model learned the labels of all these shapes, so none can be scored")
    kept = shapes.select(np.flatnonzero(~seen))
    note = f"left out the {seen.sum():,} shapes whose labels the model has learned"
    return replace(kept, found=kept.found.holding(kept.found.descriptors, note))


def _sides(shapes: Described, split: Split) -> list[Member]:
    side = dict.fromkeys(split.train.tolist(), "train") | dict.fromkeys(split.test.tolist(), "test")
    return [replace(member, split=side.get(row)) for row, member in enumerate(shapes.members)]


def _split_notes(shapes: Described, splits: Sequence[Split]) -> tuple[str, ...]:
    notes, found = [], shapes.found
    if unused := len(found.paths) - len(splits[0].train) - len(splits[0].test):
        notes.append(f"left out {unused:,} shapes that are in neither the train nor the test part")
    if shared := {pair for s in splits for pair in shared_content(found.paths, found.digests, s)}:
        notes.append(f"identical files lie on both sides of a split: {some_of(sorted(shared))}")
    if not Collection(shapes.members).has_own_split and any(m.split for m in shapes.members):
        notes.append(
            "split at random, since the collection does not have both a train and a test part"
        )
    return tuple(notes)


def _twin_notes(shapes: Described) -> tuple[str, ...]:
    first: dict[str, str] = {}
    pairs = (
        (first.setdefault(d, path), path)
        for d, path in zip(shapes.found.digests, shapes.found.paths, strict=True)
    )
    twins = [" = ".join(pair) for pair in pairs if pair[0] != pair[1]]
    return (f"identical files find each other first: {some_of(twins)}",) if twins else ()
