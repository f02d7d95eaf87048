"""The command `geojax analyse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import geojax
from geojax._base.errors import UsageError
from geojax._base.files import check_new_folder, real_path
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show, show_table, tell
from geojax.cli.reports import ReportRequest
from geojax.cli.tables import write_table

if TYPE_CHECKING:
    from geojax.evaluation.analysis.results import Analysis

# The number of principal axes whose variance is printed.
_AXES_SHOWN = 5


def analyse(
    data: Annotated[Path, Argument(help="A folder of shapes or of landmark files, or a TPS file.")],
    table: options.TableOptions,
    describing: options.MethodOptions,
    output: OutputOptions,
    column: Annotated[
        list[str] | None,
        Option(metavar="HEADING", help="Test only this column. It can be repeated."),
    ] = None,
    factor: Annotated[
        list[str] | None,
        Option(metavar="HEADING", help="Read this column's numbers as groups. It can be repeated."),
    ] = None,
    subject: options.Subject = None,
    permutations: Annotated[int, Option(help="The number of permutations in each test.")] = 999,
    standardise: Annotated[
        bool, Option("--standardise", help="Scale the features to equal variance.")
    ] = False,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="procrustes for dense points from a template, landmarks for landmark files, or "
            "any method. The default is procrustes if the shapes fit one template, else morpho.",
        ),
    ] = None,
    template: Annotated[
        Path | None, Option(metavar="FILE", help="The template. By default one is chosen.")
    ] = None,
    mirror: options.Mirror = True,
    exclude: options.Exclude = None,
    out: Annotated[
        Path | None,
        OutputOption(
            metavar="FILE.csv", help="Write each shape's coordinates, size and outlier score."
        ),
    ] = None,
    tests: Annotated[
        Path | None, OutputOption(metavar="FILE.csv", help="Write the result of each test.")
    ] = None,
    aligned: Annotated[
        Path | None,
        OutputOption(
            metavar="FOLDER",
            help="Write the aligned meshes and coordinates, for geomorph or SlicerMorph.",
        ),
    ] = None,
    report: options.ReportFile = None,
    seed: options.Seed = 0,
) -> None:
    """Compute a morphospace, test a table's columns against it, and find outliers.

    Give the table with --labels. Without one, the class folders are tested.
    """
    paths = [real_path(path) for path in (table.labels, out, tests) if path]
    if len(set(paths)) < len(paths):
        raise UsageError("an output has the name of another, or of the label file")
    if aligned:
        check_new_folder(aligned)
    page = ReportRequest(report, output.overwrite, describing.workers)
    shape_table, test_table = output.table(out, "morphospace"), output.table(tests, "tests")
    result = geojax.analyse(
        data,
        method,
        columns=column or (),
        factors=factor or (),
        subject=subject,
        permutations=permutations,
        standardise=standardise,
        template=template,
        mirror=mirror,
        exclude=exclude,
        seed=seed,
        **vars(table),
        **describing.arguments(),
    )
    output.show(result, _show_analysis)
    if aligned and result.morphometrics:  # first, since the other outputs may go into that folder
        result.save_aligned(aligned)
    if shape_table:
        write_table(shape_table, *result.shape_table())
    if test_table:
        write_table(test_table, *result.test_table())
    page.write(result, result.up)
    if aligned:
        result.superimposed()  # raises the error that says why nothing could be aligned
        tell(f"note: wrote the aligned specimens to {aligned}")
    output.finish(result.notes, result.failures)


def _show_analysis(result: "Analysis") -> None:
    """Print the variance of the first axes, the tests and their maps, and the outliers."""
    axes = map(result.axis_name, range(min(_AXES_SHOWN, len(result.variances))))
    reason = f": {result.reason}" if result.reason else ""
    show(f"An {repr(result).strip('<>')}{reason}", f"Variance: {', '.join(axes)}", "")
    if result.tests:
        show_table(result.summary_table())
        show("")
    if result.maps:
        show("Where they differ, corrected for the number of points:", *map(str, result.maps), "")
    if flagged := [outlier for outlier in result.outliers if outlier.flagged]:
        rows = ((o.path, f"{o.score:.1f}", "".join(o.nearest[:1])) for o in flagged)
        show_table([("Outlier", "Score", "Nearest ordinary shape"), *rows])
    else:
        show(f"No shape stands out. The most unusual is {result.outliers[0].path}")
