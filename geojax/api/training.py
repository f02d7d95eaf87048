"""The verbs of a model: `train` and `predict`."""

from dataclasses import replace
from pathlib import Path

from geojax.datasets.collection import Data, Labels, Shapes, open_collection
from geojax.datasets.exclusions import Patterns
from geojax.datasets.records import Collection
from geojax.errors import DataError
from geojax.evaluation.experiment import plan_experiment
from geojax.evaluation.protocol import Protocol, Task, repeat_run
from geojax.evaluation.scoring import with_copies
from geojax.extraction.workers import Jobs
from geojax.files import PathLike
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features
from geojax.models.adapting import adapt
from geojax.models.fitting import fit_model, with_safeguards
from geojax.models.inputs import extract_inputs
from geojax.models.loading import as_model
from geojax.models.model import Model
from geojax.models.results import Predictions
from geojax.models.resuming import check_early, fit_into
from geojax.settings import SettingValues, configure
from geojax.training.run import Run


def train(
    data: Data,
    method: MethodLike = None,
    *,
    labels: Labels = None,
    name_column: str | None = None,
    label_column: str | None = None,
    exclude: Patterns = None,
    config: PathLike | None = None,
    settings: SettingValues = None,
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
    """Fit a method to a collection. To train a Flax module on arrays, see `training.train`.

    Args:
        data: A folder of class folders, any folder with `labels`, or a list of shapes with them.
        method: Any that `make_method` takes. By default it is `fused`.
        labels: A label file for a folder, or a list for a list of shapes.
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        exclude: Patterns of the files and folders to leave out, as in `.gitignore`.
        config: A file with a method, a protocol and settings. The other arguments win over it.
        settings: Changes to the method's settings, by name.
        task: `classify`, the default, or `retrieve`, which needs no labels and uses every shape.
        supervised: For retrieval: learn the labels too.
        include_test: Learn from all shapes. By default labels are learned from the training part
            alone, if the collection has one.
        train_fraction: Fit on the shapes that `evaluate` trains on first with the same seed.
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
    experiment = plan_experiment(method, config, settings, {"task": task, "supervised": supervised})
    run, uses_labels = Run(seed), experiment.protocol.uses_labels
    if out is not None:
        check_early(Path(out), overwrite)
    collection = open_collection(
        data, labels, name_column=name_column, label_column=label_column, exclude=exclude
    ).with_notes(*experiment.notes)
    chosen, collection = bind_features(experiment.method.in_units(units), collection)
    if include_test and (train_fraction is not None or not uses_labels):
        cause = "with --train-fraction" if uses_labels else "without labels"
        collection = collection.with_notes(f"--include-test has no effect {cause}")
    if experiment.protocol.part:
        collection = collection.part(experiment.protocol.part)
    if uses_labels or (train_fraction is not None and collection.classes):
        collection = collection.labelled()
    if uses_labels and not include_test and train_fraction is None:
        collection = _training_part(collection)
    sampling = configure(Protocol(), {"train_fraction": train_fraction})

    chosen, collection = adapt(chosen, collection, jobs)
    wants_copies = uses_labels or train_fraction is not None
    found = extract_inputs(
        chosen, collection, jobs, supervised=uses_labels, fingerprints=wants_copies
    )
    found.require_some()
    if train_fraction is not None:
        # As in `evaluate`, the split is of the shapes that could be described.
        (shapes,) = with_copies([(collection, found)], chosen, jobs)
        (split,) = sampling.splits(
            Collection(shapes.members), "random", run, shapes.copies.tolist()
        )
        note = f"fitted on {len(split.train):,} of all {len(found.paths):,} shapes, drawn at random"
        found = found.select(split.train).with_notes(note)
    names = None
    if uses_labels:
        names, run = [str(collection.members[i].label) for i in found.indices], repeat_run(run, 0)
    if out is None:
        model = with_safeguards(fit_model(chosen, found, names, run), found.descriptors, names, run)
    else:
        model = fit_into(Path(out), chosen, found, names, run, overwrite)
    return replace(model, notes=found.notes + model.notes, failures=found.failures)


def predict(
    model: Model | PathLike,
    shapes: Shapes,
    *,
    method: MethodLike = None,
    units: Unit | None = None,
    jobs: Jobs = None,
) -> Predictions:
    """Name the class of each shape.

    Args:
        model: A model with classes, or its folder.
        shapes: One shape, or a list of shapes and folders.
        method: For a model of your own method: that method, or these shapes' ready features.
        units: The unit of the shapes that declare none, if that is not the model's.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The labels and the probabilities of the shapes that could be described.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.predict(geojax.train(shapes, "gm"), shapes / "bird").labels
        ('bird', 'bird', 'bird', 'bird')
    """
    return as_model(model, method, units).predict(shapes, jobs=jobs)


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
