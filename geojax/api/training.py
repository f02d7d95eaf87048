"""The functions that fit a model and use it: `train` and `predict`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from geojax._base.errors import DataError
from geojax._base.files import PathLike, digest_of
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, configure
from geojax.data.collection import (
    CollectionOptions,
    CollectionReader,
    Data,
    Labels,
    Shapes,
)
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection
from geojax.data.splits import Split
from geojax.evaluation.experiment import plan_experiment
from geojax.evaluation.preparation import prepare, prepare_for_statistics
from geojax.evaluation.protocol import Part, Protocol, Task, repeat_run
from geojax.evaluation.regression import numbers_of, regression_splits, with_numbers
from geojax.evaluation.segmentation import segmented, with_part_labels
from geojax.evaluation.trials import LabelledInputs
from geojax.evaluation.validation import hold_out, select_any, with_validation
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, for_regression
from geojax.methods.contract import Method
from geojax.methods.models.adapting import adapt
from geojax.methods.models.fitting import (
    MIN_SUBJECTS,
    add_diagnostics,
    fit_model,
    fit_regression,
)
from geojax.methods.models.inputs import extract_inputs
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model
from geojax.methods.models.results import Estimates, Predictions
from geojax.methods.models.resuming import check_early, fit_into
from geojax.methods.models.segmentations import Segmentations
from geojax.methods.models.segmenting import fit_segmenter
from geojax.methods.pipeline import Inputs
from geojax.training.run import Callbacks, Run


def train(
    data: Data,
    method: MethodLike = None,
    *,
    labels: Labels = None,
    config: PathLike | None = None,
    settings: SettingValues = None,
    task: Task | None = None,
    supervised: bool | None = None,
    include_test: bool = False,
    train_fraction: float | None = None,
    train_per_class: int | None = None,
    part: Part | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    validation_fraction: float | None = None,
    callback: Callbacks = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Model:
    """Fit a method to a collection of shapes, and return the model.

    To train a Flax module on arrays, use `geojax.training.train` instead.

    Args:
        data: A folder with a subfolder for each class. With `labels`, it may be any folder, or a
            list of shapes.
        method: The method's name, such as `"deepgm"`, or anything else that `make_method` takes.
            The default is `fused`.
        labels: A label file if `data` is a folder, or a list of labels if it is a list of shapes.
            To segment a list of shapes, each one's labels are an array or a file.
        config: A configuration file that gives a method, a protocol and settings. The other
            arguments override it.
        settings: Changes to the method's settings, by name, such as `{"moments": 10}`.
        task: `classify` is the default. `retrieve` needs no labels, and uses every shape. `regress`
            is for labels that are numbers; its default method is `morpho`. `segment` is for shapes
            with a label for each face; its default method is `diffusionnet`.
        supervised: For retrieval, learn from the labels too.
        include_test: Learn from all the shapes. By default, if the collection has a training part,
            labels are learned from that part alone.
        train_fraction: Fit on this fraction of each class, drawn at random. With the same seed,
            these are the training shapes of the first split of `evaluate`.
        train_per_class: Fit on this many shapes of each class, drawn in the same way.
        part: Use only the `train`, `val` or `test` part of the collection.
        out: A folder to store the model in. Checkpoints are kept there too, so that the same call
            resumes an interrupted training.
        overwrite: Allow `out` to be a folder that already holds something else. A model in it is
            replaced, and other files are left alone.
        validation_fraction: Hold out this fraction of the training shapes, and record a network's
            metrics on them as it trains. By default the collection's `val` part serves, if any.
        callback: A function that gets a `geojax.training.Progress` at each check of each stage of
            a network's training, or a list of them, such as `training.TensorBoard(FOLDER)`.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        seed: The random seed of the training.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column`, `label_column`, `subject` and `exclude`, which say how the
            collection is read. See `open_collection`.

    Returns:
        The fitted model.

    Example:
        >>> import geojax
        >>> geojax.train(geojax.write_creatures("shapes", poses=4), "wks", out="model")
        <wks model with 6 classes>
    """
    reader = CollectionReader.of("train", labels, options)
    protocol = {"task": task, "supervised": supervised, "part": part}
    experiment = plan_experiment(
        method, config, settings, protocol | {"validation_fraction": validation_fraction}
    )
    experiment.protocol.check_validation()
    run, uses_labels = Run(seed, callback=callback), experiment.protocol.uses_labels
    if out is not None:
        check_early(Path(out), overwrite)
    sizes = {"train_fraction": train_fraction, "train_per_class": train_per_class}
    sampling = configure(Protocol(experiment.protocol.task), sizes)
    is_sampled = sampling.asks_for_random_split
    collection = experiment.protocol.open(reader, data).with_notes(*experiment.notes)
    chosen, collection = bind_features(experiment.method.in_units(units), collection)
    if include_test and (is_sampled or not uses_labels):
        option = "--train-fraction" if train_fraction else "--train-per-class"
        cause = f"with {option}" if uses_labels else "without labels"
        collection = collection.with_notes(f"--include-test has no effect {cause}")
    if experiment.protocol.part:
        collection = collection.part(experiment.protocol.part)
    if is_regression := experiment.protocol.task == "regress":
        collection = with_numbers(collection, MIN_SUBJECTS)
    elif uses_labels or (is_sampled and collection.classes):
        collection = sampling.select_members(collection)
    val_part = Collection(())
    if uses_labels and not include_test and not is_sampled and part is None:
        val_part = _validation_part(collection)
        collection = _training_part(collection)
    sampling = replace(sampling, validation_fraction=experiment.protocol.validation_fraction)
    if is_regression:
        plan = _plan_regression(collection, chosen, sampling, run, jobs)
    elif sampling.task == "segment":
        plan = _plan_segmentation(collection, val_part, chosen, sampling, run, jobs)
    else:
        plan = _plan_classes_or_ranking(
            collection, val_part, chosen, sampling, uses_labels, run, jobs
        )
    model = plan.fit(plan.run) if out is None else fit_into(Path(out), *plan, overwrite)
    return replace(model, notes=plan.found.notes + model.notes, failures=plan.found.failures)


def predict(
    model: Model | PathLike,
    shapes: Shapes,
    *,
    method: MethodLike = None,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> Predictions | Estimates | Segmentations:
    """Predict what a model has learned for each shape: its class, its number or its parts.

    Args:
        model: A model that was trained with labels, or its folder.
        shapes: One shape, or a list of shapes and folders.
        method: Needed only if the model was trained with your own method. Pass that method again
            or, if it was a table of features, the features of these shapes.
        units: The unit of length of the shapes that declare none. The default is the one that the
            model was trained with.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.

    Returns:
        The labels with their probabilities, the numbers with their intervals, or the part of each
        face. Shapes that could not be described are listed in its `failures`.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.predict(geojax.train(shapes, "gm"), shapes / "bird").labels
        ('bird', 'bird', 'bird', 'bird')
    """
    return as_model(model, method, units).predict(shapes, jobs=jobs)


class _FitPlan(NamedTuple):
    """A fit that is ready to run, in the order of the arguments of `fit_into`.

    Attributes:
        method: The method, adapted to the shapes.
        found: The method's inputs for each training shape.
        labels: What is learned, which identifies the run when it is resumed.
        fit: The function that fits the model.
        run: The seed and the subjects to fit with.
    """

    method: Method
    found: Descriptors[Inputs]
    labels: object
    fit: Callable[[Run], Model]
    run: Run


def _plan_classes_or_ranking(
    collection: Collection,
    val_part: Collection,
    method: Method,
    sampling: Protocol,
    labelled: bool,
    run: Run,
    jobs: Jobs,
) -> _FitPlan:
    """Compute the training descriptors, and return the plan for fitting a classifier or ranker.

    The labels are learned only if `labelled` is true. If `sampling` has a training fraction, only
    the training side of a random split is used. A network is validated on the `val_part`, unless
    `sampling` holds out training shapes for that.
    """
    if not labelled and not sampling.asks_for_random_split:  # no split, so copies need not be found
        method, collection = adapt(method, collection, jobs)
        found = extract_inputs(method, collection, jobs, supervised=False)
        found.require_some()
        return _FitPlan(method, found, None, partial(fit_model, method, found, None), run)
    ((method, shapes, *_),) = prepare(collection, [method], jobs, supervised=labelled)
    shapes = _sampled(shapes, sampling, run)
    run = repeat_run(run, 0) if labelled else run
    shapes, held_out = _with_held_out(shapes, val_part, method, sampling, run, jobs)
    found, names = shapes.found, shapes.labels if labelled else None

    def fit(run: Run) -> Model:
        return add_diagnostics(fit_model(method, found, names, run), found.descriptors, names, run)

    run = with_validation(replace(run, subjects=shapes.subjects), shapes, held_out)
    return _FitPlan(method, found, names, fit, run)


def _with_held_out(
    shapes: LabelledInputs,
    val_part: Collection,
    method: Method,
    sampling: Protocol,
    run: Run,
    jobs: Jobs,
) -> tuple[LabelledInputs, Callable[[], LabelledInputs | None]]:
    """Return the training shapes, and a function that returns the validation shapes or None.

    The validation shapes are the `val_part`, unless `sampling` holds out some of the `shapes`.
    """
    if not (fraction := sampling.validation_fraction):
        return shapes, partial(_describe_val_part, val_part, shapes, method, jobs)
    split = hold_out(shapes, Split(np.arange(len(shapes.members)), np.arange(0)), fraction, run)
    kept = shapes.select(split.train)
    note = f"held out {len(split.val):,} of the training shapes for validation"
    return replace(kept, found=kept.found.with_notes(note)), partial(select_any, shapes, split.val)


def _describe_val_part(
    part: Collection, training: LabelledInputs, method: Method, jobs: Jobs
) -> LabelledInputs | None:
    """Return the shapes of the validation `part` with their inputs, or None if there are none.

    A shape is left out if it cannot be described, or if its file is among the `training` shapes.
    """
    if not part.members:
        return None
    found = extract_inputs(method, part, jobs, supervised=True)
    described = LabelledInputs.of(part, found, np.arange(len(found.paths)))
    return select_any(described, np.flatnonzero(~np.isin(found.digests, training.found.digests)))


def _plan_segmentation(
    collection: Collection,
    val_part: Collection,
    method: Method,
    sampling: Protocol,
    run: Run,
    jobs: Jobs,
) -> _FitPlan:
    """Return the plan for fitting a segmentation model.

    This computes the descriptors of the training shapes, and reads their part labels. The network
    is validated on the `val_part`, unless `sampling` holds out training shapes for that.
    """
    ((method, shapes, *_),) = prepare(collection, [method], jobs, supervised=True)
    shapes, run = _sampled(with_part_labels(shapes), sampling, run), repeat_run(run, 0)
    shapes, find_held_out = _with_held_out(shapes, val_part, method, sampling, run, jobs)
    training, held_out = segmented(shapes), find_held_out()
    learned = [(own.names, digest_of([own.indices.tobytes()])) for own in training.labels]
    held = segmented(with_part_labels(held_out)) if held_out else None
    fit = partial(fit_segmenter, method, training, held)
    return _FitPlan(method, shapes.found, learned, fit, replace(run, subjects=shapes.subjects))


def _sampled(shapes: LabelledInputs, sampling: Protocol, run: Run) -> LabelledInputs:
    """Return the training side of a random split if `sampling` asks for one, and else all shapes.

    As in `evaluate`, the split is of the shapes that could be described.
    """
    if not sampling.asks_for_random_split:
        return shapes
    (split,) = sampling.splits(Collection(shapes.members), "random", run, shapes.copies.tolist())
    return _training_side(shapes, split)


def _plan_regression(
    collection: Collection, method: Method, sampling: Protocol, run: Run, jobs: Jobs
) -> _FitPlan:
    """Compute the training descriptors, and return the plan for fitting a regression model.

    If `sampling` has a training fraction, only the training side of a random split is used.
    """
    method, shapes = prepare_for_statistics(collection, for_regression(method), jobs)
    if sampling.train_fraction is not None:
        ((split,),) = regression_splits(shapes, sampling, run)[1]
        shapes = _training_side(shapes, split)
    values, run = numbers_of(shapes), replace(repeat_run(run, 0), subjects=shapes.subjects)
    fit = partial(fit_regression, method, shapes.found, values)
    return _FitPlan(method, shapes.found, [values.tolist(), shapes.subjects.tolist()], fit, run)


def _training_side(shapes: LabelledInputs, split: Split) -> LabelledInputs:
    """Return the training side of a random `split`, with a note that says so."""
    trained, total = len(split.train), len(split.train) + len(split.test)
    note = f"fitted on {trained:,} of all {total:,} shapes, drawn at random"
    kept = shapes.select(split.train)
    return replace(kept, found=kept.found.with_notes(note))


def _validation_part(collection: Collection) -> Collection:
    """Return the shapes that are marked `val`, without those whose subject is in another part."""
    members = collection.members
    elsewhere = {member.group for member in members if member.group and member.split != "val"}
    return collection.select(
        [i for i, m in enumerate(members) if m.split == "val" and m.group not in elsewhere]
    )


def _training_part(collection: Collection) -> Collection:
    """Return the shapes that are marked `train`, or the unmarked shapes if none is."""
    splits = [member.split for member in collection.members]
    wanted = "train" if "train" in splits else None
    chosen = [index for index, split in enumerate(splits) if split == wanted]
    if not chosen:
        raise DataError("every shape is marked test or val: --include-test trains on them")
    if len(chosen) == len(splits):
        return collection
    return collection.select(chosen).with_notes(
        f"trained on the {len(chosen):,} shapes of the training part; "
        f"--include-test uses all {len(splits):,}"
    )
