"""The command `geojax predict`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import geojax
from geojax._base.errors import UsageError
from geojax._base.outputs import Output
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import UNFAMILIAR, OutputOptions, show_json, show_table, tell
from geojax.cli.reports import ReportRequest
from geojax.cli.tables import write_table

if TYPE_CHECKING:
    from geojax.methods.models.results import Estimates, Predictions
    from geojax.methods.models.segmentations import Segmentations

PredictionsFile = Annotated[
    Path | None, OutputOption(metavar="FILE.csv", help="Also write the predictions as a table.")
]


def predict(
    model: Annotated[Path, Argument(help="The folder of a model that geojax train stored.")],
    shapes: options.Shapes,
    loading: options.LoadingOptions,
    output: OutputOptions,
    out: Annotated[
        Path | None,
        OutputOption(
            metavar="FILE.csv|FOLDER",
            help="Also write the predictions as a table or, for a model that segments, a label "
            "file and a coloured PLY file for each shape.",
        ),
    ] = None,
    method: options.OwnMethod = None,
    report: Annotated[
        Path | None,
        OutputOption(metavar="FILE.html", help="For a model that segments: paint the parts."),
    ] = None,
) -> None:
    """Predict what a model has learned for each shape: its class, its number or its parts."""
    from geojax.methods.models.results import Estimates
    from geojax.methods.models.segmentations import Segmentations

    opened = geojax.load_model(model, method)
    if opened.segments and out and (out.is_file() or out.suffix.lower() == ".csv"):
        raise UsageError(f"{out}: a model that segments writes into a folder")
    if report and not opened.segments:
        raise UsageError("--report is for a model that segments")
    page = ReportRequest(report, output.overwrite)
    table = None if opened.segments else output.table(out, "predictions")
    result = geojax.predict(opened, shapes, **loading.arguments())
    if isinstance(result, Segmentations):
        _show_segmentations(result, out, output)
        page.write(result)
    elif isinstance(result, Estimates):
        _show_estimates(result, table, output.json)
    else:
        show_predictions(result, UNFAMILIAR, table, output.json)
    output.finish(result.notes, result.failures)


def _show_segmentations(
    result: "Segmentations", folder: Path | None, output: OutputOptions
) -> None:
    """Print how many faces each shape has in each part, and write their labels to any `folder`."""
    if folder and result.paths:
        result.save(folder, overwrite=output.overwrite)
    shapes = result.as_json()
    if output.json:
        show_json(shapes)
    else:
        rows = [
            (
                shape["path"],
                "  ".join(f"{part}: {count:,}" for part, count in shape["faces"].items() if count),
                UNFAMILIAR * shape["unfamiliar"],
            )
            for shape in shapes
        ]
        show_table([("shape", "faces or points in each part", ""), *rows])
    if result.paths:
        tell(f"note: wrote the labels to {folder}" if folder else "note: --out FOLDER writes them")


def _show_estimates(result: "Estimates", table: Output | None, json: bool) -> None:
    """Print each shape's estimated number with its interval, and write them to any `table`."""

    def line(path: str, value: float, low: float, high: float, unfamiliar: bool) -> Sequence[str]:
        interval = f"90 % interval {low:.4g} to {high:.4g}"
        return path, f"{value:.4g}", interval, UNFAMILIAR * unfamiliar

    _show_records(result.as_json(), line, table, json)


def show_predictions(result: "Predictions", remark: str, table: Output | None, json: bool) -> None:
    """Print each shape's label with its probability, and write them to any `table`.

    The `remark` is printed beside each unfamiliar shape.
    """

    def line(path: str, label: str, probability: float, unfamiliar: bool) -> Sequence[str]:
        return path, label, f"{100 * probability:5.1f} %", remark * unfamiliar

    _show_records(result.as_json(), line, table, json)


def _show_records(
    records: list[dict[str, Any]],
    line: Callable[..., Sequence[str]],
    table: Output | None,
    json: bool,
) -> None:
    """Print the `records` as JSON, or else a `line` of each, and write them to any `table`."""
    if json:
        show_json(records)
    else:
        show_table(line(**record) for record in records)
    if table and records:
        write_table(table, list(records[0]), (list(record.values()) for record in records))
