"""The command `geojax predict`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import geojax
from geojax._base.outputs import Output
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show_json, show_table
from geojax.cli.tables import write_table

if TYPE_CHECKING:
    from geojax.methods.models.results import Estimates, Predictions

_UNFAMILIAR = "unlike all training shapes"

PredictionsFile = Annotated[
    Path | None, OutputOption(metavar="FILE.csv", help="Also write the predictions as a table.")
]


def predict(
    model: Annotated[Path, Argument(help="The folder of a model that geojax train stored.")],
    shapes: options.Shapes,
    loading: options.LoadingOptions,
    output: OutputOptions,
    out: PredictionsFile = None,
    method: options.OwnMethod = None,
) -> None:
    """Predict the class of each shape, or its number if the model is a regression model."""
    from geojax.methods.models.results import Estimates

    table = output.table(out, "predictions")
    result = geojax.predict(model, shapes, method=method, **loading.arguments())
    if isinstance(result, Estimates):
        _show_estimates(result, table, output.json)
    else:
        show_predictions(result, _UNFAMILIAR, table, output.json)
    output.finish(result.notes, result.failures)


def _show_estimates(result: "Estimates", table: Output | None, json: bool) -> None:
    """Print each shape's estimated number with its interval, and write them to any `table`."""
    numbers = result.values.tolist(), result.low.tolist(), result.high.tolist()
    rows = list(zip(result.paths, *numbers, result.unfamiliar, strict=True))
    lines = [
        (path, f"{value:.4g}", f"90 % interval {low:.4g} to {high:.4g}", _UNFAMILIAR * odd)
        for path, value, low, high, odd in rows
    ]
    _show_rows(("path", "value", "low", "high", "unfamiliar"), rows, lines, table, json)


def show_predictions(result: "Predictions", remark: str, table: Output | None, json: bool) -> None:
    """Print each shape's label with its probability, and write them to any `table`.

    The `remark` is printed beside each unfamiliar shape.
    """
    probabilities = result.probabilities.max(1).tolist()
    rows = list(zip(result.paths, result.labels, probabilities, result.unfamiliar, strict=True))
    lines = [(path, label, f"{100 * p:5.1f} %", remark * odd) for path, label, p, odd in rows]
    _show_rows(("path", "label", "probability", "unfamiliar"), rows, lines, table, json)


def _show_rows(
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    lines: Sequence[Sequence[str]],
    table: Output | None,
    json: bool,
) -> None:
    """Print the `rows` as JSON, or else their formatted `lines`, and write them to any `table`."""
    if json:
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        show_table(lines)
    if table and rows:
        write_table(table, columns, rows)
