"""The functions that compute scores: `evaluate`, `compare` and `score`."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Unpack, cast

import numpy as np

from geojax._base.errors import UsageError, refuse_with_model
from geojax._base.files import PathLike
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, configure, unused_notes
from geojax.data.collection import (
    CollectionOptions,
    CollectionReader,
    Data,
    Labels,
)
from geojax.data.tables.descriptor_files import as_descriptor_file
from geojax.data.tables.label_columns import Columns
from geojax.data.tables.label_file import read_label_file
from geojax.evaluation.comparison import TITLES, Comparison, MetricName
from geojax.evaluation.experiment import plan_comparison, plan_experiment
from geojax.evaluation.matrices import score_matrix
from geojax.evaluation.part_scores import PartScores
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
from geojax.methods.models.segmenting import for_segmentation
from geojax.training.run import Callbacks, Run

# The number of random splits that `compare` scores by default. Set by judgement, not tuned.
_DEFAULT_REPEATS = 10


def evaluate(
    data: Data,
    method: MethodLike = None,
    *,
    labels: Labels = None,
    config: PathLike | None = None,
    settings: SettingValues = None,
    model: Model | PathLike | None = None,
    task: Task | None = None,
    supervised: bool | None = None,
    zero_shot: bool = False,
    shots: int = 0,
    train_fraction: float | None = None,
    train_per_class: int | None = None,
    repeats: int | None = None,
    part: Part | None = None,
    queries: Data | None = None,
    query_labels: Labels = None,
    list_length: int | None = None,
    validation_fraction: float | None = None,
    callback: Callbacks = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Classification | Retrieval | Regression | PartScores:
    """Fit a method to a labelled collection and score it, or score a stored model.

    By default the task is classification: the method learns from a training part, and its accuracy
    is measured on a test part. The label of a scored shape is never learned from.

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
        model: A model, or its folder, to score in place of fitting a method. A model that learned
            labels is scored only on the shapes that it has not seen.
        task: `classify` is the default. `retrieve` fits without labels, and ranks all the other
            shapes for each shape. `regress` is for labels that are numbers; by default it
            cross-validates the method `morpho`. `segment` is for shapes with a label for each face;
            its default method is `diffusionnet`.
        supervised: For retrieval, learn from the labels of the training part, and rank the test
            part.
        zero_shot: Classify by the names of the classes, without training, as `label` does. A
            collection that has its own split is scored on its test part.
        shots: Classify by the names of the classes together with this many labelled shapes of each
            class.
        train_fraction: Split each class at random, and train on this fraction of it. By default the
            collection's own split is used, or 0.7 if it has none.
        train_per_class: Split each class at random, and train on this many of its shapes.
        repeats: The number of random splits, or of training runs on a fixed split, whose scores are
            averaged. The default is 1.
        part: Use only the `train`, `val` or `test` part of the collection.
        queries: Separate query shapes, for which the collection is ranked. Nothing is fitted on
            them.
        query_labels: The labels of the `queries`, in the same forms as `labels`.
        list_length: Also compute the measures of SHREC 2016 and 2017, on this many results of each
            query.
        validation_fraction: Hold out this fraction of the training shapes, and record a network's
            metrics on them as it trains. By default the collection's `val` part serves, if any.
        callback: A function that gets a `geojax.training.Progress` at each check of each stage of
            a network's training, or a list of them, such as `training.TensorBoard(FOLDER)`.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        seed: The random seed of the splits and the training.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column`, `label_column`, `subject` and `exclude`, which say how the
            collection is read. See `open_collection`.

    Returns:
        The scores of the task, with the conditions under which they were measured.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.evaluate(shapes, "gm", train_fraction=0.5, repeats=3).accuracy > 0.9
        True
        >>> geojax.evaluate(shapes, "gm", task="retrieve").micro.nn > 0.9
        True
    """
    reader = CollectionReader.of("evaluate", labels, options)
    if queries is None and query_labels is not None:
        raise UsageError("--query-labels needs --queries")
    if queries is not None and task in ("classify", "regress", "segment"):
        raise UsageError("--queries is for retrieval: to predict for them, train and pass --model")
    if by_names := zero_shot or shots > 0:
        others = (model, queries, train_fraction, train_per_class, list_length, supervised or None)
        if task not in (None, "classify") or any(value is not None for value in others):
            raise UsageError(
                "--zero-shot classifies, and takes no model, queries or --train-fraction"
            )
        if validation_fraction is not None:
            raise UsageError("--zero-shot trains no network, so it takes no --validation-fraction")
        if method in (None, "fused", "mvcnn"):
            settings = {"network": "siglip", **(settings or {})}
    if model is not None:
        fitting = {"train_fraction": train_fraction, "repeats": repeats}
        fitting |= {"train_per_class": train_per_class, "validation_fraction": validation_fraction}
        refuse_with_model(config=config, settings=settings or None, **fitting)
        model, method = as_model(model, method, units), None
        task = task or ("regress" if model.regressor and queries is None else None)
        task = task or ("segment" if model.segments else None)
    only_ranks = model is not None and not model.classes
    implies_retrieval = queries is not None or list_length or supervised or only_ranks
    protocol = {
        "task": task or ("retrieve" if implies_retrieval else None),
        "supervised": supervised,
        "train_fraction": train_fraction,
        "train_per_class": train_per_class,
        "repeats": repeats,
        "part": part,
        "list_length": list_length,
        "validation_fraction": validation_fraction,
    }
    experiment = plan_experiment(method, config, settings, protocol)
    collection = experiment.protocol.open(reader, data)
    query_shapes = None
    if queries is not None:
        columns = reader.columns._replace(subject=None) if is_path(query_labels) else Columns()
        query_shapes = CollectionReader(query_labels, columns).open(queries).labelled(least=1)
    chosen = experiment.method.in_units(units) if model is None else model.method
    if by_names:
        return score_names(collection, chosen, experiment.protocol, shots, Run(seed), jobs)
    chosen, collection = bind_features(chosen, collection)
    if model is not None:
        if seed:
            collection = collection.with_notes("the seed has no effect with a model")
        model = replace(model, method=chosen)
        return score_model(collection, query_shapes, model, experiment.protocol, jobs)
    collection = collection.with_notes(*experiment.notes)
    run = Run(seed, callback=callback)
    return score_method(collection, query_shapes, chosen, experiment.protocol, run, jobs)


def compare(
    data: Data,
    methods: Sequence[MethodLike] | Mapping[str, MethodLike] = (),
    *,
    labels: Labels = None,
    config: PathLike | Sequence[PathLike] | None = None,
    settings: SettingValues = None,
    task: Task | None = None,
    supervised: bool | None = None,
    metric: MetricName | None = None,
    train_fraction: float | None = None,
    train_per_class: int | None = None,
    repeats: int | None = None,
    part: Part | None = None,
    validation_fraction: float | None = None,
    callback: Callbacks = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Comparison:
    """Score several methods on the same splits, and test the difference between each pair.

    It compares several values of a setting in the same way.

    Args:
        data: A folder with a subfolder for each class. With `labels`, it may be any folder, or a
            list of shapes.
        methods: A list of methods, each a name or anything else that `make_method` takes. To choose
            the names that they are shown under, pass a dictionary from names to methods.
        labels: A label file if `data` is a folder, or a list of labels if it is a list of shapes.
        config: A configuration file that gives a method, a protocol and settings, or several files
            that share one protocol. Their methods are compared too. The other arguments override
            them.
        settings: Changes to settings, by name. Each applies to the methods that have that setting.
            Give a list of values to compare those values. If the setting is itself a list, such as
            `layers`, give a list of lists.
        task: `classify` is the default. `retrieve` fits without labels, and ranks all the other
            shapes for each shape. `segment` is for shapes with a label for each face.
        supervised: For retrieval, learn from the labels of the training part, and rank the test
            part.
        metric: The measure that is tested. For classification it is `accuracy`, and for
            segmentation the `accuracy` of each shape's faces. For retrieval it is `ft` (the first
            tier, which is the default), `nn`, `st`, `e`, `dcg` or `map`.
        train_fraction: Split each class at random, and train on this fraction of it. By default the
            collection's own split is used, or 0.7 if it has none.
        train_per_class: Split each class at random, and train on this many of its shapes.
        repeats: The number of random splits, or of training runs on a fixed split. The default is
            10 for random splits, and 1 otherwise.
        part: Use only the `train`, `val` or `test` part of the collection.
        validation_fraction: Hold out this fraction of the training shapes, and record a network's
            metrics on them as it trains. By default the collection's `val` part serves, if any.
        callback: A function that gets a `geojax.training.Progress` at each check of each stage of
            a network's training, or a list of them, such as `training.TensorBoard(FOLDER)`.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        seed: The random seed of the splits and the training. It gives the same splits as in
            `evaluate`.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column`, `label_column`, `subject` and `exclude`, which say how the
            collection is read. See `open_collection`.

    Returns:
        Each method's score, confidence interval and running times, and each pair's p-value.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> result = geojax.compare(shapes, ["gm", "wks"], settings={"moments": [3, 20]}, repeats=3)
        >>> [method.name for method in result.methods]
        ['gm moments=3', 'gm moments=20', 'wks']
        >>> all(pair.p > 0.05 for pair in result.pairs)  # too few shapes to tell
        True
    """
    reader = CollectionReader.of("compare", labels, options)
    implies_retrieval = supervised or metric not in (None, "accuracy")
    configured, protocol = plan_comparison(
        [config] if is_path(config) else list(cast(Sequence[PathLike], config or ())),
        {
            "task": task or ("retrieve" if implies_retrieval else None),
            "supervised": supervised,
            "train_fraction": train_fraction,
            "train_per_class": train_per_class,
            "repeats": repeats,
            "part": part,
            "validation_fraction": validation_fraction,
        },
    )
    if (task := protocol.task) == "regress":
        raise UsageError(
            "compare is for classify, retrieve and segment: for a number, use evaluate"
        )
    metric = metric or ("ft" if task == "retrieve" else "accuracy")
    if metric not in TITLES or (metric == "accuracy") == (task == "retrieve"):
        raise UsageError(
            f"{metric!r} is no metric of --task {task}: the metrics are {', '.join(TITLES)}"
        )
    named = variants(methods, settings, configured)
    collection = protocol.open(reader, data)
    for name, variant in named.items():
        method = for_segmentation(variant.method) if task == "segment" else variant.method
        bound, collection = bind_features(method.in_units(units), collection)
        named[name] = variant._replace(method=bound)
        notes = unused_notes(
            method, settings, "with labels" if protocol.uses_labels else "without labels"
        )
        collection = collection.with_notes(*(f"{method.name}: {note}" for note in notes))
    collection = protocol.select_members(collection)
    if repeats is None and protocol.repeats == 1 and protocol.split_kind(collection) == "random":
        protocol = replace(protocol, repeats=_DEFAULT_REPEATS)
    return compare_methods(collection, named, protocol, metric, Run(seed, callback=callback), jobs)


def score(
    distances: PathLike | np.ndarray | DescriptorRows,
    labels: Labels = None,
    *,
    metric: Metric | None = None,
    part: Part | None = None,
    list_length: int | None = None,
    **options: Unpack[CollectionOptions],
) -> Retrieval | ListScores:
    """Score retrieval from distances or descriptors that were computed already.

    No shape is read, so this also scores the output of other programs.

    Args:
        distances: One of three things. A square matrix of distances, as an array or a `.npy` or
            `.matrix` file. A folder of result files in the format of SHREC 2016. Or descriptors, as
            `describe` returns them or saves them in a `.npz` or `.csv` file.
        labels: A label file or a list of labels. For a matrix, the labels must be in the order of
            its rows. Descriptors are matched to a label file by their paths, and by default take
            their labels from their class folders.
        metric: The distance between descriptors, `euclidean` or `cityblock`. The default is the one
            that their method uses.
        part: Use only the `train`, `val` or `test` part of the collection.
        list_length: Also compute the measures of SHREC 2016 and 2017, on this many results of each
            query.
        **options: `name_column` and `label_column`, which choose the columns of the label file. See
            `open_collection`.

    Returns:
        The retrieval scores. Result files hold only the start of each ranking, so they get only the
        measures of SHREC.

    Example:
        >>> import geojax, numpy as np
        >>> positions = np.array([0, 1, 5, 6])
        >>> geojax.score(abs(positions - positions[:, None]), ["a", "a", "b", "b"]).micro.ft
        1.0
    """
    reader = CollectionReader.of("score", labels, options, without=("subject", "exclude"))
    configure(Protocol(), {"part": part, "list_length": list_length})  # refuses invalid values
    if metric not in (None, "euclidean", "cityblock"):
        raise UsageError(f"the metric must be euclidean or cityblock, not {metric!r}")
    reader.check_columns()
    is_file = is_path(distances) and Path(distances).suffix.lower() in (".npz", ".csv")
    if is_file or isinstance(distances, DescriptorRows):
        descriptors = as_descriptor_file(distances)
        return score_vectors(descriptors, labels, reader.columns, metric, part, list_length)
    if labels is None or metric:
        raise UsageError("distances need --labels, in the order of their rows, and no --metric")
    if is_path(labels):
        # No shape is read, so every name gets the score 2, that of a file's own name.
        listed = read_label_file(Path(labels), lambda name: 2 * bool(name), reader.columns)
    else:
        names = [f"shape {index}" for index in range(len(cast(Sized, labels)))]
        listed = reader.open(names)
    if not is_path(distances):
        return score_matrix(np.asarray(distances), listed, part, list_length)
    scorer = score_lists if Path(distances).is_dir() else score_matrix
    return scorer(Path(distances), listed, part, list_length)
