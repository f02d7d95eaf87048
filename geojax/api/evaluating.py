"""The verbs that score: `evaluate`, `compare` and `score`."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from geojax._base.errors import UsageError, refuse_with_model
from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, configure, unused_notes
from geojax.data.collection import Data, Labels, chosen_columns, open_collection
from geojax.data.exclusions import Patterns
from geojax.data.tables.descriptor_files import as_descriptor_file
from geojax.data.tables.label_file import read_label_file
from geojax.evaluation.comparison import TITLES, Comparison, MetricName
from geojax.evaluation.experiment import plan_comparison, plan_experiment
from geojax.evaluation.matrices import score_matrix
from geojax.evaluation.protocol import Part, Protocol, Task
from geojax.evaluation.regression import Regression
from geojax.evaluation.result_files import score_lists
from geojax.evaluation.results import Classification, ListScores, Retrieval
from geojax.evaluation.scoring import score_method
from geojax.evaluation.side_by_side import compare_methods
from geojax.evaluation.transfer import score_model
from geojax.evaluation.variants import variants
from geojax.evaluation.vectors import score_vectors
from geojax.evaluation.zero_shot import score_names
from geojax.learning.neighbours.ranking import Metric
from geojax.mesh.loading import is_path
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features
from geojax.methods.models.loading import as_model
from geojax.methods.models.model import Model
from geojax.methods.models.results import DescriptorRows
from geojax.training.run import Run

_USUAL_REPEATS = 10


def evaluate(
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
    model: Model | PathLike | None = None,
    task: Task | None = None,
    supervised: bool | None = None,
    zero_shot: bool = False,
    shots: int = 0,
    train_fraction: float | None = None,
    repeats: int | None = None,
    part: Part | None = None,
    queries: Data | None = None,
    query_labels: Labels = None,
    list_length: int | None = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Classification | Retrieval | Regression:
    """Fit and score a method, or score a model. Labels are never learned from a scored shape.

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
        model: A model or its folder, which is scored on the shapes that it has not learned.
        task: `classify`, the default; `retrieve`, which ranks all shapes without labels; or
            `regress`, for labels that are numbers, by default cross-validated with `morpho`.
        supervised: For retrieval: learn the training part's labels, and rank the test part.
        zero_shot: Classify by the names of the classes, as `label` does. A collection with a split
            of its own is scored on its test part.
        shots: The same, together with so many labelled shapes of each class.
        train_fraction: Split each class at random. By default the collection's own split is
            used, and without one the fraction is 0.7.
        repeats: How many random splits, or runs on a fixed one, are averaged. By default 1.
        part: Use only the `train`, `val` or `test` part of the collection.
        queries: Rank for these shapes, on which nothing is fitted, and not for its own.
        query_labels: Their labels, as `labels`.
        list_length: Add SHREC's measures of 2016 and 2017, of each query's first so many.
        units: The unit of the shapes that declare none. By default it is millimetres.
        seed: Decides the splits and the training.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The scores of the task, with the conditions under which they hold.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.evaluate(shapes, "gm", train_fraction=0.5, repeats=3).accuracy > 0.9
        True
        >>> geojax.evaluate(shapes, "gm", task="retrieve").micro.nn > 0.9
        True
    """
    if queries is None and query_labels is not None:
        raise UsageError("--query-labels needs --queries")
    if queries is not None and task in ("classify", "regress"):
        raise UsageError("--queries is for retrieval: to predict for them, train and pass --model")
    if by_names := zero_shot or shots > 0:
        others = (model, queries, train_fraction, list_length, supervised or None)
        if task not in (None, "classify") or any(value is not None for value in others):
            raise UsageError(
                "--zero-shot classifies, and takes no model, queries or --train-fraction"
            )
        settings = (
            {"network": "siglip", **(settings or {})}
            if method in (None, "fused", "mvcnn")
            else settings
        )
    if model is not None:
        fitting = {"train_fraction": train_fraction, "repeats": repeats}
        refuse_with_model(config=config, settings=settings or None, **fitting)
        model, method = as_model(model, method, units), None
        task = task or ("regress" if model.regressor and queries is None else None)
    implies_retrieval = (
        queries is not None
        or list_length
        or supervised
        or (model is not None and not model.classes)
    )
    protocol = {
        "task": task or ("retrieve" if implies_retrieval else None),
        "supervised": supervised,
        "train_fraction": train_fraction,
        "repeats": repeats,
        "part": part,
        "list_length": list_length,
    }
    experiment = plan_experiment(method, config, settings, protocol)
    collection = open_collection(
        data,
        labels,
        name_column=name_column,
        label_column=label_column,
        subject=subject,
        exclude=exclude,
    )
    query_shapes = None
    if queries is not None:
        headings = (name_column, label_column) if is_path(query_labels) else (None, None)
        query_shapes = open_collection(
            queries, query_labels, name_column=headings[0], label_column=headings[1]
        ).labelled(least=1)
    chosen = experiment.method.in_units(units) if model is None else model.method
    if by_names:
        return score_names(collection, chosen, experiment.protocol, shots, Run(seed), jobs)
    chosen, collection = bind_features(chosen, collection)
    if model is not None:
        if seed:
            collection = collection.with_notes("the seed has no effect with a model")
        return score_model(
            collection, query_shapes, replace(model, method=chosen), experiment.protocol, jobs
        )
    collection = collection.with_notes(*experiment.notes)
    return score_method(collection, query_shapes, chosen, experiment.protocol, Run(seed), jobs)


def compare(
    data: Data,
    methods: Sequence[MethodLike] | Mapping[str, MethodLike] = (),
    *,
    labels: Labels = None,
    name_column: str | None = None,
    label_column: str | None = None,
    subject: str | None = None,
    exclude: Patterns = None,
    config: PathLike | Sequence[PathLike] | None = None,
    settings: SettingValues = None,
    task: Task | None = None,
    supervised: bool | None = None,
    metric: MetricName | None = None,
    train_fraction: float | None = None,
    repeats: int | None = None,
    part: Part | None = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Comparison:
    """Score several methods, or values of a setting, on the same splits, and test each pair.

    Args:
        data: A folder of class folders, any folder with `labels`, or a list of shapes with them.
        methods: A list of any that `make_method` takes, or a mapping from the names to give them.
        labels: A label file for a folder, or a list for a list of shapes.
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        subject: The heading of its column of subjects, whose scans no split divides.
        exclude: Patterns of the files and folders to leave out, as in `.gitignore`.
        config: A file with a method, a protocol and settings, or several files with one protocol.
            Their methods are compared too. The other arguments win over them.
        settings: Each applies to the methods that have it, and a list of values compares those.
            A setting that is itself a list, such as `layers`, needs a list of lists for that.
        task: `classify`, the default, or `retrieve`, which ranks all shapes without labels.
        supervised: For retrieval: learn the training part's labels, and rank the test part.
        metric: What is tested: `accuracy`, or for retrieval `ft` (the default), `nn`, `st`, `e`,
            `dcg` or `map`.
        train_fraction: Split each class at random. By default the collection's own split is
            used, and without one the fraction is 0.7.
        repeats: By default 10 for random splits, and otherwise 1.
        part: Use only the `train`, `val` or `test` part of the collection.
        units: The unit of the shapes that declare none. By default it is millimetres.
        seed: Decides the splits and the training, as in `evaluate`.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        Each method's score with its interval and its times, and each pair's p-value.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> result = geojax.compare(shapes, ["gm", "wks"], settings={"moments": [3, 20]}, repeats=3)
        >>> [method.name for method in result.methods]
        ['gm moments=3', 'gm moments=20', 'wks']
        >>> all(pair.p > 0.05 for pair in result.pairs)  # too few shapes to tell
        True
    """
    implies_retrieval = supervised or metric not in (None, "accuracy")
    configured, protocol = plan_comparison(
        [config] if is_path(config) else list(cast(Sequence[PathLike], config or ())),
        {
            "task": task or ("retrieve" if implies_retrieval else None),
            "supervised": supervised,
            "train_fraction": train_fraction,
            "repeats": repeats,
            "part": part,
        },
    )
    if (task := protocol.task) == "regress":
        raise UsageError("compare is for classify and retrieve: for a number, use evaluate")
    metric = metric or ("accuracy" if task == "classify" else "ft")
    if metric not in TITLES or (metric == "accuracy") != (task == "classify"):
        raise UsageError(
            f"{metric!r} is no metric of --task {task}: the metrics are {', '.join(TITLES)}"
        )
    named = variants(methods, settings, configured)
    collection = open_collection(
        data,
        labels,
        name_column=name_column,
        label_column=label_column,
        subject=subject,
        exclude=exclude,
    )
    for name, method in named.items():
        named[name], collection = bind_features(method.in_units(units), collection)
        notes = unused_notes(
            method, settings, "with labels" if protocol.uses_labels else "without labels"
        )
        collection = collection.with_notes(*(f"{method.name}: {note}" for note in notes))
    collection = protocol.narrow(collection)
    if repeats is None and protocol.repeats == 1 and protocol.split_kind(collection) == "random":
        protocol = replace(protocol, repeats=_USUAL_REPEATS)
    return compare_methods(collection, named, protocol, metric, Run(seed), jobs)


def score(
    distances: PathLike | np.ndarray | DescriptorRows,
    labels: Labels = None,
    *,
    name_column: str | None = None,
    label_column: str | None = None,
    metric: Metric | None = None,
    part: Part | None = None,
    list_length: int | None = None,
) -> Retrieval | ListScores:
    """Score retrieval from distances or descriptors that are at hand. No shape is read.

    Args:
        distances: A square matrix, as an array, a `.npy` or a `.matrix`; a folder of SHREC 2016
            result files; or what `describe` gives or writes, as `.npz` or `.csv`.
        labels: A label file or a list. For a matrix it is in the order of the rows. Descriptors
            find theirs by their paths, and by default in their class folders.
        name_column: The heading of the label file's column of names. By default it is found.
        label_column: The heading of its column of labels, if that is not `label` or the like.
        metric: For descriptors: `euclidean` or `cityblock`. By default it is their method's own.
        part: Use only the `train`, `val` or `test` part.
        list_length: Add SHREC's measures of 2016 and 2017, of each query's first so many.

    Returns:
        The scores of retrieval. Result files are short lists, so they get SHREC's measures alone.

    Example:
        >>> import geojax, numpy as np
        >>> places = np.array([0, 1, 5, 6])
        >>> geojax.score(abs(places - places[:, None]), ["a", "a", "b", "b"]).micro.ft
        1.0
    """
    configure(Protocol(), {"part": part, "list_length": list_length})
    if metric not in (None, "euclidean", "cityblock"):
        raise UsageError(f"the metric must be euclidean or cityblock, not {metric!r}")
    columns = chosen_columns(labels, name_column, label_column)
    is_file = is_path(distances) and Path(distances).suffix.lower() in (".npz", ".csv")
    if is_file or isinstance(distances, DescriptorRows):
        return score_vectors(
            as_descriptor_file(distances), labels, columns, metric, part, list_length
        )
    if labels is None or metric:
        raise UsageError("distances need --labels, in the order of their rows, and no --metric")
    if is_path(labels):
        # No shape is read, so any name counts as a file.
        listed = read_label_file(Path(labels), lambda name: 2 * bool(name), columns)
    else:
        names = [f"shape {index}" for index in range(len(cast(Sized, labels)))]
        listed = open_collection(names, labels)
    if not is_path(distances):
        return score_matrix(np.asarray(distances), listed, part, list_length)
    scorer = score_lists if Path(distances).is_dir() else score_matrix
    return scorer(Path(distances), listed, part, list_length)
