"""The function `analyse`, which computes statistics on a collection of shapes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from geojax._base.errors import DataError, UsageError, abbreviate
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues
from geojax.data.collection import CollectionOptions, CollectionReader, Data
from geojax.data.measurements import MeasurementTable
from geojax.data.tables.label_columns import subject_column
from geojax.data.tables.numbers import is_gap
from geojax.data.tables.workbooks import check_calculated
from geojax.evaluation.analysis.column_tests import Study
from geojax.evaluation.analysis.effect_maps import effect_maps
from geojax.evaluation.analysis.outliers import most_unusual, outlier_scores
from geojax.evaluation.analysis.request import Request
from geojax.evaluation.analysis.results import SIZE, Analysis
from geojax.evaluation.analysis.variables import Variable, heading_named, variables_of
from geojax.learning.contract import Rows
from geojax.mesh.loading import Shape
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike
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
    template: Shape | None = None,
    mirror: bool = True,
    units: Unit | None = None,
    seed: int = 0,
    jobs: Jobs = None,
    **options: Unpack[CollectionOptions],
) -> Analysis:
    """Compute a morphospace of shapes, test a table's columns against it, and find outliers.

    The morphospace is the principal components of the shapes' features. A permutation test for
    each column says whether shape varies with it. Where the features are points that correspond,
    there are also mean shapes, and maps of where each column makes a difference.

    Args:
        data: A folder or a list of shapes. Or landmarks: a folder or a list of their files, a TPS
            file, or a list of `Landmarks`.
        method: `"procrustes"` for dense points from a template, `"landmarks"` for the landmark
            files in `data`, or anything that `make_method` takes. The default for shapes is
            `"procrustes"` if they fit one template, and otherwise `morpho`. None sees the table.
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
        template: The shape whose points are found on all specimens. By default one is chosen.
        mirror: Reflect the specimens of the other side, when points are superimposed.
        units: The unit of length of the shapes that declare none. The default is millimetres.
        seed: The random seed of the permutations.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.
        **options: `name_column`, `subject` and `exclude`, which say how the collection is read. See
            `open_collection`.

    Returns:
        The morphospace, the tests and the outliers, and any mean shapes and maps.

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
    request = Request(method, settings, standardise, template, mirror, units, Run(seed), jobs)
    (collection, table), landmark_sets = request.open(data, reader)
    _check_count(len(collection.members), "shapes")
    notes, subject = [], reader.columns.subject
    if subject := heading_named(subject, table) if subject else subject_column(table):
        check_calculated(table[subject], f"the column {subject!r}")
        pairs = zip(collection.members, table.pop(subject), strict=True)
        members = tuple(replace(m, group=None if is_gap(name) else name) for m, name in pairs)
        collection = replace(collection, members=members)
        notes.append(f"took the scans with the same {subject!r} for those of one subject")
    variables, remarks = variables_of(table, _as_list(columns), _as_list(factors))

    specimens, reason = request.describe(collection, landmark_sets)
    found, subjects = specimens.shapes.found, specimens.shapes.subjects
    _check_count(subjects.max() + 1, "independent shapes, with each subject and its copies as one")
    features, log_sizes = _principal_coordinates(specimens.rows), np.log(specimens.sizes)
    variances = features.var(axis=0) / features.var(axis=0).sum()

    variables = [v._replace(values=v.values[list(found.indices)]) for v in variables]
    if measure := specimens.normalised_by:
        notes.append(
            f"the shapes all have the same {measure}, as normalised specimens do, so size is "
            "neither tested nor allowed for"
        )
    size = None if measure else Variable(f"log {SIZE}", log_sizes)
    study = Study(features, size, subjects, permutations, Run(seed))
    tests, scores = study.test_all(variables), outlier_scores(features, subjects)
    if untested := [v.name for v in variables if v.name not in {test.column for test in tests}]:
        remarks.append(f"too few subjects to test, or size alone tells: {abbreviate(untested)}")
    points = specimens.morphometrics
    return Analysis(
        found.paths,
        features[:, :_KEPT_AXES],
        variances[:_KEPT_AXES],
        specimens.sizes,
        measure,
        tuple(variables),
        tuple(tests),
        most_unusual(found.paths, features, subjects, scores),
        scores,
        int(subjects.max()) + 1,
        specimens.method,
        reason,
        specimens.settings,
        specimens.up,
        permutations,
        seed,
        (*found.notes, *notes, *remarks, *_odd_size_notes(found.paths, log_sizes)),
        points,
        tuple(effect_maps(points, study, variables, tests) if points else ()),
        found.failures,
    )


def _as_list(names: Sequence[str]) -> Sequence[str]:
    """Return the `names` as a sequence, with a single string as a list of one."""
    return [names] if isinstance(names, str) else names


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
