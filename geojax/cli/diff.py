"""`geojax diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show, show_json, show_table
from geojax.cli.reports import Report

_SHOWN_REGIONS = 10


def diff(
    first: Annotated[Path, Argument(metavar="A", help="A shape's file.", readable=False)],
    second: Annotated[Path, Argument(metavar="B", help="The one to lay on it.", readable=False)],
    ignore_below: Annotated[
        float | None, Option(metavar="MM", help="Take smaller deviations for no change.")
    ] = None,
    units: options.Units = None,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Lay one shape on another, and say what was added and removed."""
    page = Report(report, overwrite, None)
    found = geojax.diff(first, second, ignore_below=ignore_below, units=units)
    if json:
        show_json(found.as_json())
    else:
        show_table(found.summary().items())
        for number, region in enumerate(found.regions[:_SHOWN_REGIONS], 1):
            show(f"{number:>2}. {region}")
        if len(found.regions) > _SHOWN_REGIONS:
            show(f"    and {len(found.regions) - _SHOWN_REGIONS:,} smaller changes")
    page.write(found)
    finish(found.notes, ())
