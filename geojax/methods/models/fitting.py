"""Fit a method to described shapes, and calibrate the model that results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geojax._base.errors import DataError
from geojax.data.extraction.results import Descriptors
from geojax.data.splits import folds
from geojax.learning.calibration import Scores, cross_validated_temperature, log_probabilities
from geojax.learning.contract import Targets
from geojax.learning.gaussian_process import Values, fit_process, predict_process
from geojax.learning.novelty import MAX_REFERENCES, fit_novelty
from geojax.learning.sampling import stratified_sample
from geojax.methods.contract import Method
from geojax.methods.models.model import SEEN_DIGITS, Model
from geojax.methods.models.regression import (
    conformal_margin,
    fit_regressor,
    novelty_rows,
    regression_blocks,
)
from geojax.methods.pipeline import Inputs
from geojax.training.run import Run

# The fewest independent shapes for regression. A 90% conformal interval needs nine errors.
MIN_SUBJECTS = 10


def fit_model(
    method: Method, found: Descriptors[Inputs], labels: Sequence[str] | None, run: Run
) -> Model:
    """Fit a method's transforms and head.

    Args:
        method: The method.
        found: Its inputs for the training shapes.
        labels: Their labels, or None to fit it without.
        run: The seed, the shapes' subjects, and the place for checkpoints.

    Returns:
        The model, which lacks what `add_diagnostics` adds.
    """
    if len(found.paths) < 2:
        raise DataError(f"fitting needs two shapes or more, and there are {len(found.paths)}")
    classes = tuple(sorted(set(labels or ())))
    if labels is not None and len(classes) < 2:
        raise DataError(f"a classifier needs two classes, and only {classes[0]!r} is left")
    targets, curves = None if labels is None else _class_indices(labels), dict[str, np.ndarray]()
    recording = replace(run, on_curves=curves.update)
    state = method.pipeline(labels is not None).fit(found.descriptors, targets, recording)
    seen = frozenset(digest[:SEEN_DIGITS] for digest in found.digests)
    return Model(method, state, classes, method.versions, seen, curves=curves)


def fit_regression(method: Method, found: Descriptors[Inputs], values: Values, run: Run) -> Model:
    """Fit a method without labels, and on its features a regressor with intervals.

    The intervals come from a cross-validation in which the method is fitted anew too, since what
    it has learned from a shape makes that shape's error too small.

    Args:
        method: The method.
        found: Its inputs for the training shapes, with their fingerprints.
        values: Their numbers.
        run: The seed, the shapes' subjects, and the place for checkpoints.
    """
    subjects = run.subjects_of(len(values))
    if (count := len(set(subjects.tolist()))) < MIN_SUBJECTS:
        raise DataError(
            f"regression needs {MIN_SUBJECTS} independent shapes to learn from, and there are "
            f"{count}: copies count once, and so do the shapes of one subject or group"
        )
    if not np.ptp(values):
        raise DataError(f"every shape has the number {values[0]:g}, so there is nothing to learn")
    model, inputs = fit_model(method, found, None, run), found.descriptors
    pipeline = model.pipeline
    features = regression_blocks(pipeline, model.state, inputs)
    regressor = fit_regressor(features, values, subjects, run.seed)

    errors, targets = np.empty(len(values)), np.log(values) if regressor.logarithmic else values
    for number, split in enumerate(folds(subjects, fold_count(count), run.generator("folds"))):
        stage = run.stage(f"fold {number + 1}").select(split.train, len(values))
        train, test = inputs[split.train], inputs[split.test]
        blocks = partial(regression_blocks, pipeline, pipeline.fit(train, None, stage))
        process = fit_process(
            blocks(train), targets[split.train], subjects[split.train], stage.generator("process")
        )
        errors[split.test] = predict_process(process, blocks(test)) - targets[split.test]

    sample = run.generator("novelty").permutation(len(values))[:MAX_REFERENCES]
    return replace(
        model,
        regressor=regressor._replace(margin=conformal_margin(errors)),
        novelty=fit_novelty(novelty_rows(pipeline, model.state, inputs[sample]), subjects[sample]),
        fingerprints=np.asarray(inputs.fingerprints, np.float32),
    )


def fold_count(subjects: int) -> int:
    """Return the number of cross-validation folds for this many `subjects`.

    Small sets get more folds, so that each fit still sees most of the data.
    """
    return 10 if subjects <= 100 else 5


def add_diagnostics(model: Model, inputs: Inputs, labels: Sequence[str] | None, run: Run) -> Model:
    """Return the `model` with a calibrated temperature, a novelty detector and fingerprints.

    These are fitted on the training `inputs` and `labels`. They change no accuracy, so evaluation
    leaves them out. A model without labels is returned as it is.
    """
    if labels is None:
        return model
    novelty = None
    if not model.pipeline.classifier.judges_novelty:
        sample = stratified_sample(_class_indices(labels), MAX_REFERENCES, run.generator("novelty"))
        features = model.pipeline.novelty_features(model.state, inputs[sample])
        novelty = fit_novelty(features, run.subjects_of(len(labels))[sample])
    return replace(
        model,
        inverse_temperature=held_out_temperature(model.method, inputs, labels, run),
        novelty=novelty,
        fingerprints=np.asarray(inputs.fingerprints, np.float32),
    )


def held_out_temperature(method: Method, inputs: Inputs, labels: Sequence[str], run: Run) -> float:
    """Return the inverse temperature of a `method` on these `inputs` and `labels`.

    Unless its head sets one by itself, the method is fitted again without some of the `run`'s
    subjects, whose probabilities then set it.
    """
    pipeline, targets = method.pipeline(supervised=True), _class_indices(labels)
    if pipeline.classifier.calibrates:
        return 1.0

    def scores(fold: int, kept: Targets, held_out: Targets) -> Scores:
        stage = run.stage(f"calibration {fold + 1}" if fold else "calibration")
        state = pipeline.fit(inputs[kept], targets[kept], stage.select(kept, len(targets)))
        return log_probabilities(pipeline.probabilities(state, inputs[held_out]))

    subjects, rng = run.subjects_of(len(targets)), run.generator("calibration")
    return cross_validated_temperature(scores, targets, subjects, len(targets), rng)


def _class_indices(labels: Sequence[str]) -> Targets:
    """Return the index of each label among the sorted classes."""
    number = {label: index for index, label in enumerate(sorted(set(labels)))}
    return np.array([number[label] for label in labels], np.int32)
