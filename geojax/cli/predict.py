"""`geojax predict`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import geojax
from geojax._base.outputs import Output
from geojax.cli import options
from geojax.cli.output import finish, show_json, show_table

if TYPE_CHECKING:
    from geojax.methods.models.results import Estimates, Predictions

_UNFAMILIAR = "unlike all training shapes"


def predict(
    model: Annotated[Path, Argument(help="A folder that `geojax train` wrote.")],
    shapes: options.Shapes,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write a table.")] = None,
    method: options.OwnMethod = None,
    units: options.Units = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Name the class of each shape, or estimate its number."""
    from geojax.cli.tables import table_output
    from geojax.methods.models.results import Estimates

    table = table_output(out, "predictions", overwrite)
    found = geojax.predict(
        model, shapes, method=method, units=units, jobs=options.workers(jobs, scheduler)
    )
    if isinstance(found, Estimates):
        _show_estimates(found, table, json)
    else:
        show_predictions(found, _UNFAMILIAR, table, json)


def _show_estimates(found: "Estimates", table: Output | None, json: bool) -> None:
    numbers = found.values.tolist(), found.low.tolist(), found.high.tolist()
    rows = list(zip(found.paths, *numbers, found.unfamiliar, strict=True))
    lines = [
        (path, f"{value:.4g}", f"90 % interval {low:.4g} to {high:.4g}", _UNFAMILIAR * odd)
        for path, value, low, high, odd in rows
    ]
    _show(("path", "value", "low", "high", "unfamiliar"), rows, lines, table, json)
    finish(found.notes, found.failures)


def show_predictions(found: "Predictions", remark: str, table: Output | None, json: bool) -> None:
    """Print what was `found`, with a `remark` on the unfamiliar, write any `table`, and finish."""
    chances = found.probabilities.max(1).tolist()
    rows = list(zip(found.paths, found.labels, chances, found.unfamiliar, strict=True))
    lines = [(path, label, f"{100 * p:5.1f} %", remark * odd) for path, label, p, odd in rows]
    _show(("path", "label", "probability", "unfamiliar"), rows, lines, table, json)
    finish(found.notes, found.failures)


def _show(
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    lines: Sequence[Sequence[str]],
    table: Output | None,
    json: bool,
) -> None:
    from geojax.cli.tables import write_table

    if json:
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        show_table(lines)
    if table and rows:
        write_table(table, columns, rows)
