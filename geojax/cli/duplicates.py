from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show, show_json, show_table
from geojax.cli.reports import Report


def duplicates(
    data: options.Folder,
    labels: options.Labels = None,
    mirrored: Annotated[bool, Option(help="Whether a mirror image is a duplicate.")] = True,
    size_within: Annotated[
        float | None,
        Option(metavar="FACTOR", help="Keep apart sizes that differ by more than this factor."),
    ] = None,
    tolerance: Annotated[float, Option(help="Multiplies the distances that are allowed.")] = 1.0,
    report: options.Report = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """List the files that hold the same shape, however moved, scaled, mirrored or remeshed."""
    page = Report(report, overwrite, options.workers(jobs, scheduler))
    found = geojax.duplicates(
        data,
        labels=labels,
        mirrored=mirrored,
        size_within=size_within,
        tolerance=tolerance,
        jobs=page.jobs,
    )
    if json:
        show_json(found.as_json())
    else:
        for first, *copies in found.groups:
            show(first.path)
            show_table(
                (
                    "",
                    copy.path,
                    f"scale {copy.scale:.4g}",
                    f"residual {100 * copy.residual:.2f} %",
                    "mirrored" if copy.mirrored else "",
                )
                for copy in copies
            )
        show(f"Groups of duplicates among {found.shapes:,} shapes: {len(found.groups):,}")
    page.write(found)
    finish(found.notes, found.failures)
