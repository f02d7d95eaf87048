"""Running a protocol: describe once, then fit and score on each split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from geojax.data.records import Collection, Member
from geojax.data.splits import Split, shared_content
from geojax.data.workers import Jobs
from geojax.errors import DataError, some_of
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.results import Classification, Conditions, Retrieval
from geojax.evaluation.trials import Described, Trial, classify, retrieve
from geojax.methods.contract import Method
from geojax.methods.model import fit_model, method_inputs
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
    asked = Described.of(queries, method_inputs(method, queries, jobs)) if queries else None
    shapes = Described.of(collection, method_inputs(method, collection, jobs))
    splits = protocol.splits(collection.select(shapes.found.indices).labelled(), kind, run)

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
    notes = _split_notes(shapes, splits, protocol) if protocol.uses_labels else twin_notes(shapes)
    sides = tuple(_sides(shapes, split) for split in splits) if protocol.uses_labels else ()
    trials = _fit_each(method, shapes, splits, protocol.uses_labels, run)
    return score_trials(method, protocol, trials, shapes, asked, conditions, sides, notes)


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
            train, stage = shapes.select(split.train), run.stage(f"repeat {repeat}")
            labels = train.labels if uses_labels else None
            model = fit_model(method, train.found, labels, stage, for_scoring=True)
            yield model, shapes.select(split.test)
            advance(1)


def _sides(shapes: Described, split: Split) -> list[Member]:
    side = dict.fromkeys(split.train.tolist(), "train") | dict.fromkeys(split.test.tolist(), "test")
    return [replace(member, split=side.get(row)) for row, member in enumerate(shapes.members)]


def _split_notes(shapes: Described, splits: Sequence[Split], protocol: Protocol) -> tuple[str, ...]:
    notes, found = [], shapes.found
    if unused := len(found.paths) - len(splits[0].train) - len(splits[0].test):
        notes.append(f"left out {unused:,} shapes that are in neither the train nor the test part")
    if shared := {pair for s in splits for pair in shared_content(found.paths, found.digests, s)}:
        notes.append(f"identical files lie on both sides of a split: {some_of(sorted(shared))}")
    marked = not protocol.part and any(member.split for member in shapes.members)
    if marked and not Collection(shapes.members).has_own_split:
        notes.append(
            "split at random, since the collection does not have both a train and a test part"
        )
    return tuple(notes)


def twin_notes(shapes: Described) -> tuple[str, ...]:
    first: dict[str, str] = {}
    pairs = (
        (first.setdefault(d, path), path)
        for d, path in zip(shapes.found.digests, shapes.found.paths, strict=True)
    )
    twins = [" = ".join(pair) for pair in pairs if pair[0] != pair[1]]
    return (f"identical files find each other first: {some_of(twins)}",) if twins else ()
