"""The verbs of a model: `train` and `predict`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from geojax._base.errors import DataError
from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, configure
from geojax.data.collection import Data, Labels, Shapes, open_collection
from geojax.data.exclusions import Patterns
from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection
from geojax.data.splits import Split
from geojax.evaluation.experiment import plan_experiment
from geojax.evaluation.preparation import prepare, prepare_for_statistics
from geojax.evaluation.protocol import Part, Protocol, Task, repeat_run
from geojax.evaluation.regression import numbers_of, regression_splits, with_numbers
from geojax.evaluation.trials import LabelledInputs
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, for_regression
from geojax.methods.contract import Method
from geojax.methods.models.adapting import adapt
from geojax.methods.models.fitting import (
    FEWEST_SUBJECTS,
    fit_model,
    fit_regression,
    with_safeguards,
)
from geojax.methods.models.inputs import extract_inputs
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model
from geojax.methods.models.results import Estimates, Predictions
from geojax.methods.models.resuming import check_early, fit_into
from geojax.methods.pipeline import Inputs
from geojax.training.run import Run


def train(
    data: Data,
    method: MethodLike = None,
    *,
    labels: Labels = None,
    name_column: str | None = None,
    label_column: str | None = None,
    subject: str | None = None,
    exclude: Patterns = None,
    config: PathLike | None = None,
    settings: SettingValues = None,
    task: Task | None = None,
    supervised: bool | None = None,
    include_test: bool = False,
    train_fraction: float | None = None,
    part: Part | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Model:
    """Fit a method to a collection. To train a Flax module on arrays, see `training.train`.

    Args:
        data: A folder of class folders, any folder with `labels`, or a list of shapes with them.
        method: Any that `make_method` takes. By default it is `fused`.
        labels: A label file for a folder, or a list for a list of shapes.
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        subject: The heading of its column of subjects, whose scans no split divides.
        exclude: Patterns of the files and folders to leave out, as in `.gitignore`.
        config: A file with a method, a protocol and settings. The other arguments win over it.
        settings: Changes to the method's settings, by name.
        task: `classify`, the default; `retrieve`, which needs no labels and uses every shape; or
            `regress`, for labels that are numbers, by default with the method `morpho`.
        supervised: For retrieval: learn the labels too.
        include_test: Learn from all shapes. By default labels are learned from the training part
            alone, if the collection has one.
        train_fraction: Fit on the shapes that `evaluate` trains on first with the same seed.
        part: Use only the `train`, `val` or `test` part of the collection.
        out: A folder to store the model in. The same call then goes on after an interruption.
        overwrite: Allows an `out` that holds something else. Only a model in it is replaced.
        units: The unit of the shapes that declare none. By default it is millimetres.
        seed: Decides the training.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The model.

    Example:
        >>> import geojax
        >>> geojax.train(geojax.write_creatures("shapes", poses=4), "wks", out="model")
        <wks model with 6 classes>
    """
    protocol = {"task": task, "supervised": supervised, "part": part}
    experiment = plan_experiment(method, config, settings, protocol)
    run, uses_labels = Run(seed), experiment.protocol.uses_labels
    if out is not None:
        check_early(Path(out), overwrite)
    collection = open_collection(
        data,
        labels,
        name_column=name_column,
        label_column=label_column,
        subject=subject,
        exclude=exclude,
    ).with_notes(*experiment.notes)
    chosen, collection = bind_features(experiment.method.in_units(units), collection)
    if include_test and (train_fraction is not None or not uses_labels):
        cause = "with --train-fraction" if uses_labels else "without labels"
        collection = collection.with_notes(f"--include-test has no effect {cause}")
    if experiment.protocol.part:
        collection = collection.part(experiment.protocol.part)
    if is_regression := experiment.protocol.task == "regress":
        collection = with_numbers(collection, FEWEST_SUBJECTS)
    elif uses_labels or (train_fraction is not None and collection.classes):
        collection = collection.labelled()
    if uses_labels and not include_test and train_fraction is None and part is None:
        collection = _training_part(collection)
    sampling = configure(Protocol(), {"train_fraction": train_fraction})
    if is_regression:
        job = _regression(collection, chosen, sampling, run, jobs)
    else:
        job = _classes_or_ranking(collection, chosen, sampling, uses_labels, run, jobs)
    model = job.fit(job.run) if out is None else fit_into(Path(out), *job, overwrite)
    return replace(model, notes=job.found.notes + model.notes, failures=job.found.failures)


def predict(
    model: Model | PathLike,
    shapes: Shapes,
    *,
    method: MethodLike = None,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> Predictions | Estimates:
    """Name the class of each shape, or estimate its number.

    Args:
        model: A model of classes or of a number, or its folder.
        shapes: One shape, or a list of shapes and folders.
        method: For a model of your own method: that method, or these shapes' ready features.
        units: The unit of the shapes that declare none, if that is not the model's.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        For the shapes that could be described: the labels and their probabilities, or the numbers
        and their intervals.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.predict(geojax.train(shapes, "gm"), shapes / "bird").labels
        ('bird', 'bird', 'bird', 'bird')
    """
    return as_model(model, method, units).predict(shapes, jobs=jobs)


class _Job(NamedTuple):
    """The arguments of `fit_into`."""

    method: Method
    found: Descriptors[Inputs]
    labels: object
    fit: Callable[[Run], Model]
    run: Run


def _classes_or_ranking(
    collection: Collection, method: Method, sampling: Protocol, labelled: bool, run: Run, jobs: Jobs
) -> _Job:
    if not labelled and sampling.train_fraction is None:  # nothing is split, so no copy matters
        method, collection = adapt(method, collection, jobs)
        found = extract_inputs(method, collection, jobs, supervised=False)
        found.require_some()
        return _Job(method, found, None, partial(fit_model, method, found, None), run)
    ((method, shapes, *_),) = prepare(collection, [method], jobs, supervised=labelled)
    if sampling.train_fraction is not None:
        # As in `evaluate`, the split is of the shapes that could be described.
        copies = shapes.copies.tolist()
        (split,) = sampling.splits(Collection(shapes.members), "random", run, copies)
        shapes = _drawn(shapes, split)
    found, names = shapes.found, shapes.labels if labelled else None

    def fit(run: Run) -> Model:
        return with_safeguards(fit_model(method, found, names, run), found.descriptors, names, run)

    run = replace(repeat_run(run, 0) if labelled else run, subjects=shapes.subjects)
    return _Job(method, found, names, fit, run)


def _regression(
    collection: Collection, method: Method, sampling: Protocol, run: Run, jobs: Jobs
) -> _Job:
    method, shapes = prepare_for_statistics(collection, for_regression(method), jobs)
    if sampling.train_fraction is not None:
        ((split,),) = regression_splits(shapes, sampling, run)[1]
        shapes = _drawn(shapes, split)
    values, run = numbers_of(shapes), replace(repeat_run(run, 0), subjects=shapes.subjects)
    fit = partial(fit_regression, method, shapes.found, values)
    return _Job(method, shapes.found, [values.tolist(), shapes.subjects.tolist()], fit, run)


def _drawn(shapes: LabelledInputs, split: Split) -> LabelledInputs:
    """Return the training side of a random `split`, with a note that says so."""
    trained, total = len(split.train), len(split.train) + len(split.test)
    note = f"fitted on {trained:,} of all {total:,} shapes, drawn at random"
    kept = shapes.select(split.train)
    return replace(kept, found=kept.found.with_notes(note))


def _training_part(collection: Collection) -> Collection:
    """The shapes marked for training or, if none are, those not marked for anything else."""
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
