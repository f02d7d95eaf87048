"""`geojax analyse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import geojax
from geojax._base.errors import UsageError
from geojax._base.files import real_path
from geojax.cli import options
from geojax.cli.output import finish, show, show_json, show_table
from geojax.cli.reports import Report

if TYPE_CHECKING:
    from geojax.evaluation.analysis.results import Analysis

_AXES_SHOWN = 5


def analyse(
    data: options.Folder,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A table with a row for each file.")
    ] = None,
    name_column: options.NameColumn = None,
    column: Annotated[
        list[str] | None, Option(metavar="HEADING", help="Test only this column; repeatable.")
    ] = None,
    factor: Annotated[
        list[str] | None,
        Option(metavar="HEADING", help="This column's numbers are codes for groups; repeatable."),
    ] = None,
    subject: options.Subject = None,
    permutations: Annotated[int, Option(help="How many each test draws.")] = 999,
    standardise: Annotated[
        bool, Option("--standardise", help="Give the features equal variance, as scoring does.")
    ] = False,
    method: Annotated[
        str | None, Option(metavar="NAME", help="morpho (the default), or any that evaluate takes.")
    ] = None,
    exclude: options.Exclude = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write each shape's coordinates, size and outlier score."),
    ] = None,
    tests: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the tests.")] = None,
    report: options.Report = None,
    settings: options.Settings = None,
    units: options.Units = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Statistics on shapes: a morphospace, tests of a table's columns, and outliers."""
    from geojax.cli.tables import table_output, write_table

    paths = [real_path(path) for path in (labels, out, tests) if path]
    if len(set(paths)) < len(paths):
        raise UsageError("an output has the name of another, or of the label file")
    page = Report(report, overwrite, options.workers(jobs, scheduler))
    shape_table = table_output(out, "morphospace", overwrite)
    test_table = table_output(tests, "tests", overwrite)
    result = geojax.analyse(
        data,
        method,
        labels=labels,
        name_column=name_column,
        columns=column or (),
        factors=factor or (),
        subject=subject,
        permutations=permutations,
        standardise=standardise,
        exclude=exclude,
        settings=options.parse_settings(settings, units),
        units=units,
        seed=seed,
        jobs=page.jobs,
    )
    if json:
        show_json(result.as_json())
    else:
        _show(result)
    if shape_table:
        write_table(shape_table, *result.shape_table())
    if test_table:
        write_table(test_table, *result.test_table())
    page.write(result, result.up)
    finish(result.notes, result.failures)


def _show(result: "Analysis") -> None:
    axes = map(result.axis_name, range(min(_AXES_SHOWN, len(result.variances))))
    show(f"An {repr(result).strip('<>')}")
    show(f"Variance: {', '.join(axes)}")
    if result.tests:
        show()
        show_table(result.summary_table())
    show()
    if flagged := [outlier for outlier in result.outliers if outlier.flagged]:
        rows = ((o.path, f"{o.score:.1f}", "".join(o.nearest[:1])) for o in flagged)
        show_table([("Outlier", "Score", "Nearest ordinary shape"), *rows])
    else:
        show(f"No shape stands out. The most unusual is {result.outliers[0].path}")
