"""The verb of statistics: `analyse`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geojax._base.errors import DataError, UsageError, some_of
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, leaves, matching_names, unused_notes
from geojax.data.collection import Data
from geojax.data.exclusions import Patterns
from geojax.data.extraction.results import CachedArrays
from geojax.data.measurements import Table, open_measurements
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

FEWEST_SHAPES, MOST_SHAPES, MOST_PERMUTATIONS = 10, 20_000, 1_000_000

_AXES = 10
_OTHER_UNIT = 8  # a size that is this factor from the median may be in another unit


def analyse(
    data: Data,
    method: MethodLike = None,
    *,
    labels: Table | None = None,
    name_column: str | None = None,
    columns: Sequence[str] = (),
    factors: Sequence[str] = (),
    subject: str | None = None,
    permutations: int = 999,
    standardise: bool = False,
    exclude: Patterns = None,
    settings: SettingValues = None,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Analysis:
    """Lay shapes out in a morphospace, test a table's columns against them, and find outliers.

    Args:
        data: A folder, or a list of shapes.
        method: Any that `make_method` takes. By default it is `morpho`. It never sees the table.
        labels: For a folder, a CSV file or a workbook with a row for each file; without one, class
            folders are the only column. For a list, a DataFrame or a dictionary of lists.
        name_column: The heading of the file's column of names. By default it is found.
        columns: The headings to test. By default it is all that hold groups or numbers.
        factors: The headings whose numbers are codes for groups.
        subject: The column that says which scans are of one subject, if it is not `subject`.
        permutations: How many each test draws. The least p is one over this plus one.
        standardise: Give the features equal variance, as the method does for its scores. A
            setting of the whitening asks for that too. By default they keep their variances.
        exclude: Patterns of the files and folders to leave out, as in `.gitignore`.
        settings: Changes to the method's settings, by name.
        units: The unit of the shapes that declare none. By default it is millimetres.
        seed: Decides the permutations.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Returns:
        The morphospace, the tests and the outliers.

    Example:
        >>> import geojax
        >>> scans = geojax.write_specimens("scans")
        >>> result = geojax.analyse(scans, "shd", labels=scans / "measurements.csv")
        >>> result.tests[0].column, result.tests[0].p < 0.05
        ('species', True)
    """
    if not 0 < permutations <= MOST_PERMUTATIONS:
        raise UsageError(f"the permutations must number 1 to {MOST_PERMUTATIONS:,}")
    chosen = make_method(DEFAULT_FOR_STATISTICS if method is None else method, settings)
    collection, table = open_measurements(data, labels, name_column, exclude)
    _check_count(len(collection.members), "shapes")
    notes = list(unused_notes(chosen, settings, "without labels"))
    if subject := heading_named(subject, table) if subject else subject_column(table):
        check_calculated(table[subject], f"the column {subject!r}")
        pairs = zip(collection.members, table.pop(subject), strict=True)
        members = tuple(replace(m, group=None if is_gap(name) else name) for m, name in pairs)
        collection = replace(collection, members=members)
        notes.append(f"took the scans with the same {subject!r} for those of one subject")
    variables, remarks = variables_of(table, _names(columns), _names(factors))

    chosen, collection = bind_features(chosen.in_units(units), collection)
    chosen, shapes = prepare_for_statistics(collection, chosen, jobs, [Sizes()])
    found, subjects = shapes.found, shapes.subjects
    _check_count(subjects.max() + 1, "independent shapes, with each subject and its copies as one")
    standardise = standardise or _sets_whitening(chosen, settings)
    rows = features_of(chosen, found.descriptors, Run(seed), standardise=standardise)
    features, sizes = _on_principal_axes(rows), np.asarray(found.descriptors.radii)
    variances = features.var(axis=0) / features.var(axis=0).sum()

    variables = [v._replace(values=v.values[list(found.indices)]) for v in variables]
    measured = CachedArrays.of_found(Sizes(), chosen.loading, collection, found)
    logs, measure = np.log(sizes), normalised_by(np.array([own["lengths"] for own in measured]))
    if measure:
        notes.append(
            f"the shapes all have the same {measure}, as normalised specimens do, so size is "
            "neither tested nor allowed for"
        )
    size = None if measure else Variable(f"log {SIZE}", logs)
    study = Study(features, size, subjects, permutations, Run(seed))
    tests, scores = study.test_all(variables), outlier_scores(features, subjects)
    if untested := [v.name for v in variables if v.name not in {test.column for test in tests}]:
        remarks.append(f"too few subjects to test, or size alone tells: {some_of(untested)}")
    return Analysis(
        found.paths,
        features[:, :_AXES],
        variances[:_AXES],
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
        (*found.notes, *notes, *remarks, *_size_notes(found.paths, logs)),
        found.failures,
    )


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _sets_whitening(method: Method, settings: SettingValues) -> bool:
    """Return whether any of the given `settings` is one of the `method`'s whitening."""
    own = [name for name in method.settings if "whitening." in name]
    return any(matching_names(name, own) for name, _ in leaves(settings or {}))


def _check_count(count: int, what: str) -> None:
    if not FEWEST_SHAPES <= count <= MOST_SHAPES:
        raise DataError(
            f"an analysis needs {FEWEST_SHAPES} to {MOST_SHAPES:,} {what}, and there are {count:,}"
        )


def _on_principal_axes(vectors: Rows) -> Rows:
    """All the axes are kept, so distances stay as they are. Each points to its farthest shape."""
    left, strengths, _ = np.linalg.svd(vectors - vectors.mean(0, float), full_matrices=False)
    if strengths[0] <= 1e-6 * np.linalg.norm(vectors):
        raise DataError("the shapes do not differ, except in size")
    scores = (left * strengths)[:, strengths > 1e-9 * strengths[0]]
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])])
    return np.pad(scores, [(0, 0), (0, max(0, 2 - scores.shape[1]))])


def _size_notes(paths: tuple[str, ...], logs: np.ndarray) -> list[str]:
    odd = [paths[row] for row in np.flatnonzero(abs(logs - np.median(logs)) > np.log(_OTHER_UNIT))]
    note = f"over {_OTHER_UNIT} times larger or smaller than most, so perhaps in another unit"
    return [f"{note}: {some_of(odd)}"] if odd else []
