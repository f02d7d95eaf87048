"""The verbs at the top of the package, on which the command line is built."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from geojax.copies.sets import find_copy_sets, fingerprints_of
from geojax.datasets.collection import Data, Labels, Shapes, gather, open_collection
from geojax.datasets.label_file import read_label_file
from geojax.datasets.records import Collection
from geojax.descriptors.contract import Rows
from geojax.errors import DataError, UsageError, refuse_with_model
from geojax.evaluation.experiment import plan
from geojax.evaluation.matrices import score_matrix
from geojax.evaluation.protocol import Part, Protocol, Task, repeat_run
from geojax.evaluation.result_files import score_lists
from geojax.evaluation.results import Classification, ListScores, Retrieval
from geojax.evaluation.scoring import score_method
from geojax.evaluation.transfer import score_model
from geojax.extraction.extract import Descriptions
from geojax.extraction.tasks import Measured
from geojax.extraction.workers import Jobs
from geojax.files import PathLike
from geojax.mesh.loading import is_path
from geojax.mesh.units import Unit
from geojax.methods.model import Model, Predictions, fit_model, method_inputs
from geojax.methods.registry import DEFAULT_METHOD, make_method
from geojax.methods.resuming import check_early, fit_into
from geojax.methods.soups import decide_soups
from geojax.methods.storage import opened
from geojax.settings import Changes, configure, unused_notes
from geojax.training.run import Run


def describe(
    shapes: Shapes,
    method: str | None = None,
    *,
    model: Model | PathLike | None = None,
    settings: Changes = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Descriptions[Rows]:
    """A row for each shape: what a method starts from, or what a model has learned to make of it.

    `shapes` is a file, a folder, a trimesh object, `(vertices, faces)`, or a list of those. The
    methods on local features need a vocabulary for it, which is learned from these shapes.
    `units` is the unit of the files that declare none.
    """
    if model is not None:
        refuse_with_model(method=method, settings=settings or None)
        return opened(model, units).describe(shapes, jobs=jobs)
    chosen = make_method(method or DEFAULT_METHOD, settings).in_units(units)
    found = method_inputs(chosen, gather(shapes), jobs)
    found = found.noting(*unused_notes(chosen, settings, "without a model"))
    if not found.paths:
        return found.holding(np.empty((0, 0)))
    note = (
        "the vocabulary was learned from these shapes, so the rows compare only with each other: "
        "for rows that compare between runs, train a model and pass it with --model"
    )
    notes = [note] if isinstance(found.descriptors, Measured) else []
    return found.holding(chosen.rows(found.descriptors, Run(seed))).noting(*notes)


def evaluate(
    data: Data,
    method: str | None = None,
    *,
    labels: Labels = None,
    config: PathLike | None = None,
    settings: Changes = None,
    model: Model | PathLike | None = None,
    task: Task | None = None,
    supervised: bool | None = None,
    train_fraction: float | None = None,
    repeats: int | None = None,
    part: Part | None = None,
    queries: Data | None = None,
    query_labels: Labels = None,
    list_length: int | None = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Classification | Retrieval:
    """Fit and score a method, or score a model. Labels are never learned from a scored shape.

    `classify` uses the collection's own split unless `train_fraction` is given, and 0.7 if there
    is neither. `retrieve` ranks the whole collection, or with `supervised` the test part, for
    each of its shapes or each of the `queries`. `list_length` adds SHREC 2016's measures.
    """
    if queries is None and query_labels is not None:
        raise UsageError("--query-labels needs --queries")
    if queries is not None and task == "classify":
        raise UsageError("--queries is for retrieval: to classify them, train and pass --model")
    if model is not None:
        fitting = {"train_fraction": train_fraction, "repeats": repeats}
        refuse_with_model(method=method, config=config, settings=settings or None, **fitting)
        model = opened(model, units)
    ranks = (
        queries is not None
        or list_length
        or supervised
        or (model is not None and not model.classes)
    )
    protocol = {
        "task": task or ("retrieve" if ranks else None),
        "supervised": supervised,
        "train_fraction": train_fraction,
        "repeats": repeats,
        "part": part,
        "list_length": list_length,
    }
    experiment = plan(method, config, settings, protocol)
    collection = open_collection(data, labels)
    asked = None if queries is None else open_collection(queries, query_labels).labelled(least=1)
    if model is not None:
        idle = ["the seed has no effect with a model"] if seed else []
        return score_model(collection.noting(*idle), asked, model, experiment.protocol, jobs)
    chosen, collection = experiment.method.in_units(units), collection.noting(*experiment.notes)
    return score_method(collection, asked, chosen, experiment.protocol, Run(seed), jobs)


def score(
    distances: PathLike | np.ndarray,
    labels: PathLike | Sequence[Any],
    *,
    part: Part | None = None,
    list_length: int | None = None,
) -> Retrieval | ListScores:
    """Score another tool's distances: a square matrix, or a folder of SHREC 2016 result files.

    A matrix is an array, a `.npy` or a `.matrix`, with its rows in the order of the labels.
    """
    configure(Protocol(), {"part": part, "list_length": list_length})
    if is_path(labels):
        listed = read_label_file(Path(labels), is_file=bool)
    else:
        names = [f"shape {index}" for index in range(len(cast(Sized, labels)))]
        listed = open_collection(names, labels)
    if not is_path(distances):
        return score_matrix(np.asarray(distances), listed, part, list_length)
    scorer = score_lists if Path(distances).is_dir() else score_matrix
    return scorer(Path(distances), listed, part, list_length)


def train(
    data: Data,
    method: str | None = None,
    *,
    labels: Labels = None,
    config: PathLike | None = None,
    settings: Changes = None,
    task: Task | None = None,
    supervised: bool | None = None,
    include_test: bool = False,
    train_fraction: float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Model:
    """Fit a model. With `out` it is stored there, and an interrupted run goes on where it was.

    Labels are learned from the training part alone, if the collection has one, unless
    `include_test` is set. The task `retrieve` needs no labels, and uses every shape.
    `train_fraction` fits on the shapes that `evaluate` would train on first with the same seed.
    """
    experiment = plan(method, config, settings, {"task": task, "supervised": supervised})
    run, uses_labels = Run(seed), experiment.protocol.uses_labels
    if out is not None:
        check_early(Path(out), overwrite)
    collection = open_collection(data, labels).noting(*experiment.notes)
    if include_test and (train_fraction is not None or not uses_labels):
        cause = "with --train-fraction" if uses_labels else "without labels"
        collection = collection.noting(f"--include-test has no effect {cause}")
    if experiment.protocol.part:
        collection = collection.part(experiment.protocol.part)
    if uses_labels or (train_fraction is not None and collection.classes):
        collection = collection.labelled()
    if uses_labels and not include_test and train_fraction is None:
        collection = _training_part(collection)
    sampling = configure(Protocol(), {"train_fraction": train_fraction})
    chosen = decide_soups(experiment.method.in_units(units), collection, jobs)
    found = method_inputs(chosen, collection, jobs)
    found.require_some()
    if train_fraction is not None:
        # As in `evaluate`, the split is of the shapes that could be described.
        copies = find_copy_sets(collection, jobs).firsts[list(found.indices)].tolist()
        (split,) = sampling.splits(collection.select(found.indices), "random", run, copies)
        note = f"fitted on {len(split.train):,} of all {len(found.paths):,} shapes, drawn at random"
        found = found.select(split.train).noting(note)
    names, fingerprints = None, None
    if uses_labels:
        learned, run = collection.select(found.indices), repeat_run(run, 0)
        names = [str(member.label) for member in learned.members]
        fingerprints = fingerprints_of(learned, jobs)
    if out is None:
        model = fit_model(chosen, found, names, run, fingerprints=fingerprints)
    else:
        model = fit_into(Path(out), chosen, found, names, run, overwrite, fingerprints)
    return replace(model, notes=found.notes + model.notes, failures=found.failures)


def predict(
    model: Model | PathLike, shapes: Shapes, *, units: Unit | None = None, jobs: Jobs = None
) -> Predictions:
    """The most probable class of each shape, by a model or the folder that holds one."""
    return opened(model, units).predict(shapes, jobs=jobs)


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
