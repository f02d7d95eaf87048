"""Score a method under a protocol: describe the shapes once, then fit and score on each split."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geojax._base.errors import DataError, abbreviate
from geojax._base.processes.workers import Jobs
from geojax._base.progress import progress
from geojax.data.records import Collection
from geojax.data.splits import Split
from geojax.evaluation.part_scores import PartScores
from geojax.evaluation.preparation import MethodInputs, copy_notes, prepare, prepare_for_statistics
from geojax.evaluation.protocol import Protocol, repeat_run
from geojax.evaluation.queries import Indices
from geojax.evaluation.regression import MIN_TO_SCORE, Regression, score_regression, with_numbers
from geojax.evaluation.results import Classification, Evaluation, Retrieval
from geojax.evaluation.segmentation import fit_segmenters, score_parts, with_part_labels
from geojax.evaluation.split_scoring import FittedSplit, conditions_of, score_fitted
from geojax.evaluation.trials import LabelledInputs
from geojax.evaluation.validation import (
    hold_out,
    select_any,
    validation_rows,
    with_validation,
)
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
) -> Classification | Retrieval | Regression | PartScores:
    """Fit and score a `method` on a labelled `collection`, as `geojax.evaluate` describes.

    With `queries`, retrieval ranks the collection for those shapes and not for its own.
    """
    collection = protocol.select_members(collection)
    if protocol.task == "regress":
        numbered = with_numbers(collection, MIN_TO_SCORE)
        method, shapes = prepare_for_statistics(numbered, for_regression(method), jobs)
        return score_regression(method, shapes, protocol, run)
    kind, (inputs,), splits = describe_and_split(collection, [method], protocol, run, jobs, queries)
    return fit_and_score(inputs, splits, kind, protocol, run)


def describe_and_split(
    collection: Collection,
    methods: Sequence[Method],
    protocol: Protocol,
    run: Run,
    jobs: Jobs,
    queries: Collection | None = None,
) -> tuple[str, list[MethodInputs], list[Split]]:
    """Describe a labelled `collection` for each of the `methods`, and draw the protocol's splits.

    Returns:
        The kind of the splits, each method's inputs, and a split for each repeat.
    """
    kind = protocol.split_kind(collection)
    protocol.splits(collection, kind, run)  # refuse an impossible split before describing anything
    supervised, is_own = protocol.uses_labels, kind == "own"
    inputs = prepare(
        collection, methods, jobs, supervised=supervised, uses_own_split=is_own, queries=queries
    )
    if protocol.task == "segment":
        labelled = with_part_labels(inputs[0].shapes)
        rows = np.searchsorted(inputs[0].shapes.found.indices, labelled.found.indices)
        inputs = [
            own._replace(shapes=labelled.with_inputs(own.shapes.select(rows))) for own in inputs
        ]
    shapes = inputs[0].shapes
    described = Collection(shapes.members).labelled(least=1 if protocol.task == "segment" else 2)
    drawn = protocol.splits(described, kind, run, shapes.copies.tolist())
    share = protocol.validation_fraction
    splits = [hold_out(shapes, split, share, repeat_run(run, n)) for n, split in enumerate(drawn)]
    return kind, inputs, splits


def fit_and_score(
    inputs: MethodInputs, splits: Sequence[Split], kind: str, protocol: Protocol, run: Run
) -> Classification | Retrieval | PartScores:
    """Fit a method on the training part of each split, and score it on the test part.

    Args:
        inputs: The method, with its inputs for the collection and for any separate queries.
        splits: One for each repeat.
        kind: Whether they are the collection's `own`, `random`, or `none`.
        protocol: The task.
        run: The seed.
    """
    method, shapes, queries, _ = inputs
    trained = {shapes.found.digests[index] for split in splits for index in split.train}
    if queries and protocol.uses_labels and trained.intersection(queries.found.digests):
        raise DataError("some queries are also training shapes, so they cannot be scored")
    sizes = len(splits[0].train), len(splits[0].test)
    conditions = conditions_of(method, protocol, run.seed, kind, *sizes)
    conditions = replace(conditions, queries=len(queries.members)) if queries else conditions
    notes = _split_notes(shapes, splits[0], protocol) if protocol.uses_labels else ()
    notes += copy_notes(shapes, "; no split divides them" if kind == "random" else "")
    marked = tuple(split.mark(shapes.members) for split in splits) if protocol.uses_labels else ()
    base = Evaluation(conditions, marked, shapes.found.notes + notes, shapes.found.failures)
    if protocol.task == "segment":
        return score_parts(fit_segmenters(method, shapes, splits, run), base)
    fitted = _fit_splits(method, shapes, splits, protocol.uses_labels, run)
    return score_fitted(fitted, base, queries, protocol)


def _fit_splits(
    method: Method, shapes: LabelledInputs, splits: Sequence[Split], uses_labels: bool, run: Run
) -> Iterator[FittedSplit]:
    """Fit a model on the training part of each split in turn, and yield it with the test part."""
    with progress("Repeats", len(splits)) as advance:
        for repeat, split in enumerate(splits):
            train = shapes.select(split.train)
            stage = replace(repeat_run(run, repeat), subjects=train.subjects)
            held_out = partial(select_any, shapes, validation_rows(shapes, split))
            labels = train.labels if uses_labels else None
            model = fit_model(method, train.found, labels, with_validation(stage, train, held_out))
            learned = train.copies if uses_labels else train.copies[:0]
            calibrate = partial(_fit_temperature, method, shapes, split.train, stage)
            yield FittedSplit(model, shapes.select(split.test), learned, calibrate)
            advance(1)


def _fit_temperature(method: Method, shapes: LabelledInputs, rows: Indices, run: Run) -> float:
    """Return the inverse temperature that calibrates a model trained on these `rows`.

    The rows are selected here, when it is needed, so that no repeat holds a copy of its inputs.
    """
    train = shapes.select(rows)
    return held_out_temperature(method, train.found.descriptors, train.labels, run)


def _split_notes(shapes: LabelledInputs, split: Split, protocol: Protocol) -> tuple[str, ...]:
    """Return the notes that tell the user about a `split`.

    They report shapes that are unused or held out for validation, classes without a test shape, and
    a random split that was drawn because the collection marks only a train or only a test part.
    """
    notes = []
    if unused := len(shapes.members) - len(split.train) - len(split.test) - len(split.val):
        notes.append(f"left out {unused:,} shapes that are in neither the train nor the test part")
    if len(split.val):
        notes.append(f"held out {len(split.val):,} of the training shapes for validation")
    if untested := set(shapes.labels) - set(shapes.select(split.test).labels):
        notes.append(f"class {abbreviate(sorted(untested))} has no distinct shape to test on")
    marked = not protocol.part and any(member.split for member in shapes.members)
    if marked and not Collection(shapes.members).has_own_split:
        cause = "the collection does not have both a train and a test part"
        notes.append(f"split at random, since {cause}")
    return tuple(notes)
