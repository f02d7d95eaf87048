"""The verbs at the top of the package, on which the command line is built."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from geojax.data.collection import Data, Labels, gather, open_collection
from geojax.data.extraction import Descriptions, extract
from geojax.data.records import Collection
from geojax.errors import DataError, UsageError
from geojax.evaluation.experiment import plan
from geojax.evaluation.protocol import Task
from geojax.evaluation.results import Classification, Retrieval
from geojax.evaluation.scoring import run_protocol
from geojax.files import PathLike
from geojax.mesh.loading import Shape
from geojax.methods.model import Model, Predictions, fit_model
from geojax.methods.registry import DEFAULT_METHOD, make_method
from geojax.methods.resuming import check_early, fit_into
from geojax.methods.storage import load_model
from geojax.training.run import Run

Settings = Mapping[str, Any] | None


def describe(
    shapes: Shape | Sequence[Shape],
    method: str | None = None,
    *,
    model: Model | PathLike | None = None,
    settings: Settings = None,
    jobs: int | None = None,
) -> Descriptions:
    """A row for each shape: what a method starts from, or what a model has learned to make of it.

    `shapes` is a file, a folder, a trimesh object, `(vertices, faces)`, or a list of those.
    """
    if model is None:
        descriptor = make_method(method or DEFAULT_METHOD, settings).descriptor
        return extract(gather(shapes), descriptor, jobs)
    if method is not None or settings:
        raise UsageError("a model has its own method and settings, so give neither with it")
    return _opened(model).describe(shapes, jobs=jobs)


def evaluate(
    data: Data,
    method: str | None = None,
    *,
    labels: Labels = None,
    config: PathLike | None = None,
    settings: Settings = None,
    task: Task | None = None,
    supervised: bool | None = None,
    train_fraction: float | None = None,
    repeats: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Classification | Retrieval:
    """Fit and score a method. What is fitted with labels is scored on other shapes only.

    `classify` uses the collection's own split unless `train_fraction` is given, and 0.7 if there
    is neither. `retrieve` ranks the whole collection, or with `supervised` the test part.
    """
    protocol = {
        "task": task,
        "supervised": supervised,
        "train_fraction": train_fraction,
        "repeats": repeats,
    }
    experiment = plan(method, config, settings, protocol)
    collection = open_collection(data, labels)
    return run_protocol(collection, experiment.method, experiment.protocol, Run(seed), jobs)


def train(
    data: Data,
    method: str | None = None,
    *,
    labels: Labels = None,
    config: PathLike | None = None,
    settings: Settings = None,
    task: Task | None = None,
    supervised: bool | None = None,
    include_test: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Model:
    """Fit a model. With `out` it is stored there, and an interrupted run goes on where it was.

    Labels are learned from the training part alone, if the collection has one, unless
    `include_test` is set. The task `retrieve` needs no labels, and uses every shape.
    """
    experiment = plan(method, config, settings, {"task": task, "supervised": supervised})
    run, uses_labels = Run(seed), experiment.protocol.uses_labels
    if out is not None:
        check_early(Path(out), overwrite)
    collection = open_collection(data, labels)
    if uses_labels:
        collection = collection.labelled()
        collection = collection if include_test else _training_part(collection)
    found = extract(collection, experiment.method.descriptor, jobs)
    found.require_some()
    names = [str(collection.members[i].label) for i in found.indices] if uses_labels else None
    if out is None:
        model = fit_model(experiment.method, found.descriptors, names, run)
    else:
        model = fit_into(Path(out), experiment.method, found, names, run, overwrite)
    return replace(model, notes=found.notes + model.notes, failures=found.failures)


def predict(
    model: Model | PathLike, shapes: Shape | Sequence[Shape], *, jobs: int | None = None
) -> Predictions:
    """The most probable class of each shape, by a model or the folder that holds one."""
    return _opened(model).predict(shapes, jobs=jobs)


def _opened(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def _training_part(collection: Collection) -> Collection:
    """The shapes marked for training or, if none are, those not marked for anything else."""
    splits = [member.split for member in collection.members]
    wanted = "train" if "train" in splits else None
    chosen = [index for index, split in enumerate(splits) if split == wanted]
    if not chosen:
        raise DataError("every shape is marked test or val: --include-test trains on them")
    if len(chosen) == len(splits):
        return collection
    return collection.select(chosen).noting(
        f"trained on the {len(chosen):,} shapes of the training part; "
        f"--include-test uses all {len(splits):,}"
    )
