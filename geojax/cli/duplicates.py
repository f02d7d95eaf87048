"""`geojax duplicates`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show, show_json, show_table
from geojax.cli.reports import Report

if TYPE_CHECKING:
    from geojax.copies.results import Duplicates


def duplicates(
    data: options.Folder,
    labels: options.Labels = None,
    name_column: options.NameColumn = None,
    label_column: options.LabelColumn = None,
    exclude: options.Exclude = None,
    mirrored: Annotated[bool, Option(help="Whether a mirror image joins its group.")] = False,
    size_within: Annotated[
        float | None,
        Option(metavar="FACTOR", help="Group sizes that differ by up to this factor; inf for any."),
    ] = None,
    tolerance: Annotated[float, Option(help="Multiplies the distances that are allowed.")] = 1.0,
    units: options.Units = None,
    report: options.Report = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """List the files with the same surface, size and hand, and those that are only related."""
    page = Report(report, overwrite, options.workers(jobs, scheduler))
    found = geojax.duplicates(
        data,
        labels=labels,
        name_column=name_column,
        label_column=label_column,
        exclude=exclude,
        mirrored=mirrored,
        size_within=size_within,
        tolerance=tolerance,
        units=units,
        jobs=page.jobs,
    )
    if json:
        show_json(found.as_json())
    else:
        _show(found)
    page.write(found)
    finish(found.notes, found.failures)


def _show(found: "Duplicates") -> None:
    for number, (first, *copies) in enumerate(found.groups, 1):
        show(f"Group {number}")
        show_table([_row(first.path), *(_row(copy.path, str(copy)) for copy in copies)])
    for pair in found.related:
        show(f"Related: {pair}")
        show_table(map(_row, pair.paths))
    show(
        f"Groups of duplicates among {found.shapes:,} shapes: {len(found.groups):,}. "
        f"Related pairs, which are no duplicates: {len(found.related):,}"
    )


def _row(path: str, remark: str = "") -> list[str]:
    from geojax.copies.results import file_cells

    return ["", path, *(file_cells(path) or ("", "")), remark]
