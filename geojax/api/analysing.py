"""The function `analyse`, which computes statistics on a collection of shapes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from geojax._base.errors import DataError, UsageError, abbreviate
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, leaves, matching_names, unused_notes
from geojax.data.collection import CollectionOptions, CollectionReader, Data
from geojax.data.extraction.results import CachedArrays
from geojax.data.measurements import MeasurementTable, open_measurements
from geojax.data.tables.label_columns import subject_column
from geojax.data.tables.numbers import is_gap
from geojax.data.tables.workbooks import check_calculated
from geojax.descriptors.sizes import Sizes
from geojax.evaluation.analysis.column_tests import Study
from geojax.evaluation.analysis.features import features_of
from geojax.evaluation.analysis.normalisation import normalised_by
from geojax.evaluation.analysis.outliers import most_unusual, outlier_scores
from geojax.evaluation.analysis.results import SIZE, Analysis
from geojax.evaluation.analysis.variables import Variable, heading_named, variables_of
from geojax.evaluation.preparation import prepare_for_statistics
from geojax.learning.contract import Rows
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, make_method
from geojax.methods.contract import Method
from geojax.methods.registry import DEFAULT_FOR_STATISTICS
from geojax.training.run import Run

# The fewest shapes that an analysis takes. Set by judgement, not tuned.
_MIN_SHAPES = 10
# The most shapes that an analysis takes, which bounds its time and memory.
_MAX_SHAPES = 20_000
# The largest number of permutations for one test, which bounds the running time.
_MAX_PERMUTATIONS = 1_000_000
# The number of principal axes that the result keeps. The tests use all of them.
_KEPT_AXES = 10
# A shape that is this many times larger or smaller than the median may be in another unit. Set by
# judgement, not tuned; it lies under 10, the factor between millimetres and centimetres.
_SUSPECT_SIZE_FACTOR = 8


def analyse(
    data: Data,
    method: MethodLike = None,
    *,
    labels: MeasurementTable | None = None,
    columns: Sequence[str] = (),
    factors: Sequence[str] = (),
    permutations: int = 999,
    standardise: bool = False,
    settings: SettingValues = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Analysis:
    """Compute a morphospace of shapes, test a table's columns against it, and find outliers.

    The morphospace is the principal components of the shapes' descriptors. A permutation test for
    each column says whether shape varies with it.

    Args:
        data: A folder or a list of shapes.
        method: The method's name, or anything else that `make_method` takes. The default is
            `morpho`. The method never sees the table.
        labels: The table. For a folder, it is a CSV file or a workbook with a row for each file.
            For a list of shapes, it is a DataFrame or a dictionary of lists. Without a table, the
            class folders are the only column.
        columns: The headings of the columns to test. By default, every column that holds groups or
            numbers is tested.
        factors: The headings of the columns whose numbers are codes for groups, not quantities.
        permutations: The number of permutations in each test. The smallest possible p-value is `1 /
            (permutations + 1)`.
        standardise: Scale the features to equal variance, as the method does when it is scored.
            Changing a setting of the whitening turns this on too. By default the features keep
            their own variances.
        settings: Changes to the method's settings, by name, such as `{"moments": 10}`.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        seed: The random seed of the permutations.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column`, `subject` and `exclude`, which say how the collection is read. See
            `open_collection`.

    Returns:
        The morphospace, the tests and the outliers.

    Example:
        >>> import geojax
        >>> scans = geojax.write_specimens("scans")
        >>> result = geojax.analyse(scans, "shd", labels=scans / "measurements.csv")
        >>> result.tests[0].column, result.tests[0].p < 0.05
        ('species', True)
    """
    reader = CollectionReader.of("analyse", labels, options, without=["label_column"])
    if not 0 < permutations <= _MAX_PERMUTATIONS:
        raise UsageError(f"the permutations must number 1 to {_MAX_PERMUTATIONS:,}")
    chosen = make_method(DEFAULT_FOR_STATISTICS if method is None else method, settings)
    collection, table = open_measurements(data, reader)
    _check_count(len(collection.members), "shapes")
    notes, subject = list(unused_notes(chosen, settings, "without labels")), reader.columns.subject
    if subject := heading_named(subject, table) if subject else subject_column(table):
        check_calculated(table[subject], f"the column {subject!r}")
        pairs = zip(collection.members, table.pop(subject), strict=True)
        members = tuple(replace(m, group=None if is_gap(name) else name) for m, name in pairs)
        collection = replace(collection, members=members)
        notes.append(f"took the scans with the same {subject!r} for those of one subject")
    variables, remarks = variables_of(table, _as_list(columns), _as_list(factors))

    chosen, collection = bind_features(chosen.in_units(units), collection)
    chosen, shapes = prepare_for_statistics(collection, chosen, jobs, [Sizes()])
    found, subjects = shapes.found, shapes.subjects
    _check_count(subjects.max() + 1, "independent shapes, with each subject and its copies as one")
    standardise = standardise or _sets_whitening(chosen, settings)
    rows = features_of(chosen, found.descriptors, Run(seed), standardise=standardise)
    features, sizes = _principal_coordinates(rows), np.asarray(found.descriptors.radii)
    variances = features.var(axis=0) / features.var(axis=0).sum()

    variables = [v._replace(values=v.values[list(found.indices)]) for v in variables]
    measured = CachedArrays.of_found(Sizes(), chosen.loading, collection, found)
    log_sizes = np.log(sizes)
    if measure := normalised_by(np.array([own["lengths"] for own in measured])):
        notes.append(
            f"the shapes all have the same {measure}, as normalised specimens do, so size is "
            "neither tested nor allowed for"
        )
    size = None if measure else Variable(f"log {SIZE}", log_sizes)
    study = Study(features, size, subjects, permutations, Run(seed))
    tests, scores = study.test_all(variables), outlier_scores(features, subjects)
    if untested := [v.name for v in variables if v.name not in {test.column for test in tests}]:
        remarks.append(f"too few subjects to test, or size alone tells: {abbreviate(untested)}")
    return Analysis(
        found.paths,
        features[:, :_KEPT_AXES],
        variances[:_KEPT_AXES],
        sizes.astype(float),
        measure,
        tuple(variables),
        tuple(tests),
        most_unusual(found.paths, features, subjects, scores),
        scores,
        int(subjects.max()) + 1,
        chosen.name,
        chosen.settings,
        chosen.up,
        permutations,
        seed,
        (*found.notes, *notes, *remarks, *_odd_size_notes(found.paths, log_sizes)),
        found.failures,
    )


def _as_list(names: Sequence[str]) -> Sequence[str]:
    """Return the `names` as a sequence, with a single string as a list of one."""
    return [names] if isinstance(names, str) else names


def _sets_whitening(method: Method, settings: SettingValues) -> bool:
    """Return whether the `settings` change any setting of the `method`'s whitening step."""
    own = [name for name in method.settings if "whitening." in name]
    return any(matching_names(name, own) for name, _ in leaves(settings or {}))


def _check_count(count: int, what: str) -> None:
    """Raise a `DataError` if `count` is too few or too many of `what` for an analysis."""
    if not _MIN_SHAPES <= count <= _MAX_SHAPES:
        raise DataError(
            f"an analysis needs {_MIN_SHAPES} to {_MAX_SHAPES:,} {what}, and there are {count:,}"
        )


def _principal_coordinates(vectors: Rows) -> Rows:
    """Return the coordinates of the `vectors` on their principal axes.

    Every axis with any variance is kept, so distances do not change. Each axis points towards the
    shape that lies farthest along it. There are at least two columns, so that they can be plotted.
    """
    left, singular, _ = np.linalg.svd(vectors - vectors.mean(0, float), full_matrices=False)
    if singular[0] <= 1e-6 * np.linalg.norm(vectors):
        raise DataError("the shapes do not differ, except in size")
    scores = (left * singular)[:, singular > 1e-9 * singular[0]]
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])])
    return np.pad(scores, [(0, 0), (0, max(0, 2 - scores.shape[1]))])


def _odd_size_notes(paths: tuple[str, ...], log_sizes: np.ndarray) -> list[str]:
    """Return a note on the shapes whose size suggests that they are in another unit."""
    is_odd = abs(log_sizes - np.median(log_sizes)) > np.log(_SUSPECT_SIZE_FACTOR)
    odd = [paths[row] for row in np.flatnonzero(is_odd)]
    note = f"over {_SUSPECT_SIZE_FACTOR} times larger or smaller than most"
    return [f"{note}, so perhaps in another unit: {abbreviate(odd)}"] if odd else []
