"""The command `geojax explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import UNFAMILIAR, OutputOptions, show_table, tell
from geojax.cli.reports import ReportRequest

if TYPE_CHECKING:
    from geojax.methods.models.explanations import Explanations


def explain(
    model: Annotated[Path, Argument(help="A stored model that classifies.")],
    shapes: options.Shapes,
    loading: options.LoadingOptions,
    output: OutputOptions,
    label: Annotated[
        str | None, Option(help="Explain this class, in place of the predicted one.")
    ] = None,
    regions: Annotated[
        int, Option(help="More regions find smaller features, and take longer.")
    ] = 64,
    out: Annotated[
        Path | None, OutputOption(metavar="FOLDER", help="Write the support at each vertex.")
    ] = None,
    report: options.ReportFile = None,
    method: options.OwnMethod = None,
) -> None:
    """Paint the regions of each shape that support its predicted class."""
    page = ReportRequest(report, output.overwrite)
    result = geojax.explain(
        model, shapes, label=label, regions=regions, method=method, **loading.arguments()
    )
    output.show(result, _show_explanations)
    if out and result.shapes:
        result.save(out, overwrite=output.overwrite)
        tell(f"note: wrote the support to {out}")
    page.write(result)
    output.finish(result.notes, result.failures)


def _show_explanations(result: "Explanations") -> None:
    """Print each shape's class, with its probability with and without the marked regions."""
    rows = [(s.path, str(s), UNFAMILIAR * s.unfamiliar) for s in result.shapes]
    show_table(rows)
