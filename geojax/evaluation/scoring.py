"""Scoring a method under a protocol: describe once, then fit and score on each split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from geojax._base.errors import DataError, some_of
from geojax._base.processes.workers import Jobs
from geojax._base.progress import progress
from geojax.data.records import Collection
from geojax.data.splits import Split
from geojax.evaluation.preparation import Prepared, copy_notes, prepare, prepare_for_statistics
from geojax.evaluation.protocol import Protocol, repeat_run
from geojax.evaluation.queries import Indices
from geojax.evaluation.regression import FEWEST_TO_SCORE, Regression, score_regression, with_numbers
from geojax.evaluation.results import Classification, Conditions, Evaluation, Retrieval
from geojax.evaluation.trials import LabelledInputs, Trial, classify, retrieve
from geojax.methods.building import for_regression
from geojax.methods.contract import Method
from geojax.methods.models.fitting import fit_model, held_out_temperature
from geojax.training.run import Run


def score_method(
    collection: Collection,
    queries: Collection | None,
    method: Method,
    protocol: Protocol,
    run: Run,
    jobs: Jobs,
) -> Classification | Retrieval | Regression:
    """Score a `method` on a labelled `collection`, or for `queries`: see `geojax.evaluate`."""
    collection = protocol.narrow(collection)
    if protocol.task == "regress":
        numbered = with_numbers(collection, FEWEST_TO_SCORE)
        prepared = prepare_for_statistics(numbered, for_regression(method), jobs)
        return score_regression(*prepared, protocol, run)
    kind, ((method, shapes, asked, _),), splits = prepare_splits(
        collection, [method], protocol, run, jobs, queries
    )
    return score_splits(method, shapes, asked, splits, kind, protocol, run)


def prepare_splits(
    collection: Collection,
    methods: Sequence[Method],
    protocol: Protocol,
    run: Run,
    jobs: Jobs,
    queries: Collection | None = None,
) -> tuple[str, list[Prepared], list[Split]]:
    """`prepare` a labelled `collection` for some `methods`, and draw the `protocol`'s splits.

    Returns:
        The kind of the splits, each method's inputs, and a split for each repeat.
    """
    kind = protocol.split_kind(collection)
    protocol.splits(collection, kind, run)  # an impossible split should not wait for descriptors
    prepared = prepare(
        collection,
        methods,
        jobs,
        supervised=protocol.uses_labels,
        uses_own_split=kind == "own",
        queries=queries,
    )
    shapes = prepared[0].shapes
    described = Collection(shapes.members).labelled()
    return kind, prepared, protocol.splits(described, kind, run, shapes.copies.tolist())


def score_splits(
    method: Method,
    shapes: LabelledInputs,
    queries: LabelledInputs | None,
    splits: Sequence[Split],
    kind: str,
    protocol: Protocol,
    run: Run,
) -> Classification | Retrieval:
    """Fit and score a method on each split.

    Args:
        method: The method.
        shapes: Its inputs.
        queries: Those of separate queries, if there are any.
        splits: One for each repeat.
        kind: Whether they are the collection's `own`, `random`, or `none`.
        protocol: The task.
        run: The seed.
    """
    trained = {shapes.found.digests[index] for split in splits for index in split.train}
    if queries and protocol.uses_labels and trained.intersection(queries.found.digests):
        raise DataError("some queries are also training shapes, so they cannot be scored")
    conditions = Conditions(
        method=method.name,
        settings=method.settings,
        up=method.up,
        task=protocol.task,
        seed=run.seed,
        repeats=protocol.repeats,
        split=kind,
        train_shapes=len(splits[0].train),
        test_shapes=len(splits[0].test),
        queries=len(queries.members) if queries else len(splits[0].test),
        labels_used=protocol.uses_labels,
        fitted_on_scored_shapes=not protocol.uses_labels,
    )
    notes = _split_notes(shapes, splits, protocol) if protocol.uses_labels else ()
    notes += copy_notes(shapes, "; no split divides them" if kind == "random" else "")
    sides = tuple(shapes.sides(split) for split in splits) if protocol.uses_labels else ()
    about = Evaluation(conditions, sides, shapes.found.notes + notes, shapes.found.failures)
    trials = _fit_each(method, shapes, splits, protocol.uses_labels, run)
    return score_trials(trials, about, queries, protocol)


def score_trials(
    trials: Iterable[Trial], about: Evaluation, queries: LabelledInputs | None, protocol: Protocol
) -> Classification | Retrieval:
    """The result of the `protocol`'s task on these `trials`, with what `about` says of them."""
    if protocol.task == "classify":
        return classify(trials, about)
    if queries:
        notes = tuple(f"queries: {note}" for note in queries.found.notes)
        about = replace(
            about, notes=about.notes + notes, failures=about.failures + queries.found.failures
        )
    return retrieve(trials, about, queries, protocol.list_length)


def _fit_each(
    method: Method, shapes: LabelledInputs, splits: Sequence[Split], uses_labels: bool, run: Run
) -> Iterator[Trial]:
    with progress("Repeats", len(splits)) as advance:
        for repeat, split in enumerate(splits):
            train = shapes.select(split.train)
            stage = replace(repeat_run(run, repeat), subjects=train.subjects)
            model = fit_model(method, train.found, train.labels if uses_labels else None, stage)
            learned = train.copies if uses_labels else train.copies[:0]
            calibrate = partial(_temperature, method, shapes, split.train, stage)
            yield Trial(model, shapes.select(split.test), learned, calibrate)
            advance(1)


def _temperature(method: Method, shapes: LabelledInputs, rows: Indices, run: Run) -> float:
    """It selects the rows only when asked, so that no repeat holds a copy of its inputs."""
    train = shapes.select(rows)
    return held_out_temperature(method, train.found.descriptors, train.labels, run)


def _split_notes(
    shapes: LabelledInputs, splits: Sequence[Split], protocol: Protocol
) -> tuple[str, ...]:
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
