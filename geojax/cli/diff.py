"""The command `geojax diff`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.output import OutputOptions, show, show_table
from geojax.cli.reports import ReportRequest

if TYPE_CHECKING:
    from geojax.copies.difference import Difference

# The number of changed regions that are printed.
_REGIONS_SHOWN = 10


def diff(
    first: Annotated[Path, Argument(metavar="A", help="The first shape.", readable=False)],
    second: Annotated[Path, Argument(metavar="B", help="The shape to align.", readable=False)],
    output: OutputOptions,
    ignore_below: Annotated[
        float | None, Option(metavar="MM", help="Ignore deviations below this many millimetres.")
    ] = None,
    units: options.Units = None,
    report: options.ReportFile = None,
) -> None:
    """Align shape B to shape A, and say what was added and what was removed."""
    page = ReportRequest(report, output.overwrite)
    result = geojax.diff(first, second, ignore_below=ignore_below, units=units)
    output.show(result, _show_difference)
    page.write(result)
    output.finish(result.notes, ())


def _show_difference(result: "Difference") -> None:
    """Print the summary of a difference, and its largest changed regions."""
    show_table(result.summary().items())
    for number, region in enumerate(result.regions[:_REGIONS_SHOWN], 1):
        show(f"{number:>2}. {region}")
    if len(result.regions) > _REGIONS_SHOWN:
        show(f"    and {len(result.regions) - _REGIONS_SHOWN:,} smaller changes")
