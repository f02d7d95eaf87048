"""Scoring a segmentation: read each face's label, train on some shapes, and score on the others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geojax._base.errors import DataError, ShapeError, abbreviate
from geojax._base.progress import progress
from geojax.data.records import Failure, log_failures
from geojax.data.segments.reading import PartLabels, read_part_labels, sorted_parts
from geojax.data.splits import Split
from geojax.evaluation.part_scores import PartScores, SegmentedShape
from geojax.evaluation.protocol import repeat_run
from geojax.evaluation.results import Evaluation
from geojax.evaluation.trials import LabelledInputs
from geojax.evaluation.validation import select_any, validation_rows
from geojax.mesh.file_faces import FileFaces
from geojax.methods.contract import Method
from geojax.methods.models.face_transfer import read_unchanged
from geojax.methods.models.model import Model
from geojax.methods.models.segmenting import Segmented, fit_segmenter
from geojax.training.run import Run


class FittedSegmenter(NamedTuple):
    """A `model` that segments, with the `test` shapes that it is to be scored on."""

    model: Model
    test: LabelledInputs


def with_part_labels(shapes: LabelledInputs) -> LabelledInputs:
    """Read the labels of each shape's faces, and put them in its member as `PartLabels`.

    A shape whose labels do not fit it becomes a failure.

    Raises:
        DataError: That leaves no shape.
    """
    members, failures = list(shapes.members), list[Failure]()
    for row, source in enumerate(shapes.found.descriptors.values.shapes):
        if isinstance(members[row].face_labels, PartLabels):
            continue
        try:
            labels = read_part_labels(
                members[row].face_labels, FileFaces.of(read_unchanged(*source))
            )
        except ShapeError as error:
            labels = None
            failures.append(Failure(shapes.found.paths[row], str(error)))
        members[row] = replace(members[row], face_labels=labels)
    kept = np.flatnonzero([member.face_labels is not None for member in members])
    if not len(kept):
        raise DataError(f"no shape has labels that fit it ({failures[0]})")
    log_failures(failures)
    found = replace(shapes.found, failures=(*shapes.found.failures, *failures))
    return replace(shapes, found=found, members=tuple(members)).select(kept)


def segmented(shapes: LabelledInputs) -> Segmented:
    """Return the inputs of these `shapes`, with the labels that `with_part_labels` has read."""
    return Segmented(shapes.found, [member.face_labels for member in shapes.members])


def fit_segmenters(
    method: Method, shapes: LabelledInputs, splits: Sequence[Split], run: Run
) -> Iterator[FittedSegmenter]:
    """Train a model on the training part of each split in turn, and yield it with the test part."""
    with progress("Repeats", len(splits)) as advance:
        for repeat, split in enumerate(splits):
            train = shapes.select(split.train)
            stage = replace(repeat_run(run, repeat), subjects=train.subjects)
            held_out = select_any(shapes, validation_rows(shapes, split))
            held = segmented(held_out) if held_out else None
            model = fit_segmenter(method, segmented(train), held, stage)
            yield FittedSegmenter(model, shapes.select(split.test))
            advance(1)


def score_parts(fitted: Iterable[FittedSegmenter], base: Evaluation) -> PartScores:
    """Segment the test shapes of each repeat, and return the scores with the `base` record."""
    answers = [(model.segment(test.found), segmented(test).labels) for model, test in fitted]
    true_names = {name for _, labels in answers for own in labels for name in own.names}
    parts = sorted_parts(true_names.union(*(predicted.parts for predicted, _ in answers)))
    confusions, outcomes = np.zeros((len(answers), len(parts), len(parts)), np.int64), []
    for repeat, (predicted, labels) in enumerate(answers):
        for row, own in enumerate(labels):
            truth = own.numbered_as(parts)
            given = PartLabels(predicted.indices[row], predicted.parts).numbered_as(parts)
            scored = (truth >= 0) & (given >= 0)
            np.add.at(confusions[repeat], (truth[scored], given[scored]), 1)
            is_right, areas = (truth == given)[scored], predicted.faces_of(row).areas[scored]
            shares = is_right.mean(), np.average(is_right, weights=areas if areas.any() else None)
            outcomes.append(SegmentedShape(repeat + 1, predicted.paths[row], *map(float, shares)))

    first, first_labels = answers[0]
    unknown = sorted_parts({n for own in first_labels for n in own.names} - set(first.parts))
    if not true_names.intersection(first.parts):
        raise DataError(f"the model has none of the parts {abbreviate(unknown)}")
    note = f"no training shape has the part {abbreviate(unknown)}, so its faces count as wrong"
    return PartScores(
        **vars(replace(base, notes=base.notes + (note,) * bool(unknown))),
        parts=parts,
        outcomes=tuple(outcomes),
        confusions=confusions,
        predicted=first,
        truth=tuple(own.numbered_as(parts) for own in first_labels),
    )
