"""`geojax predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show_json, show_table
from geojax.outputs import Output

if TYPE_CHECKING:
    from geojax.models.results import Predictions

_COLUMNS = ("path", "label", "probability", "unfamiliar")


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
    """Name the class of each shape."""
    from geojax.cli.tables import table_output

    table = table_output(out, "predictions", overwrite)
    found = geojax.predict(
        model, shapes, method=method, units=units, jobs=options.workers(jobs, scheduler)
    )
    show_predictions(found, "unlike all training shapes", table, json)


def show_predictions(found: "Predictions", remark: str, table: Output | None, json: bool) -> None:
    """Print what was `found`, with a `remark` on the unfamiliar, write any `table`, and finish."""
    from geojax.cli.tables import write_table

    chances = found.probabilities.max(1).tolist()
    rows = list(zip(found.paths, found.labels, chances, found.unfamiliar, strict=True))
    if json:
        show_json([dict(zip(_COLUMNS, row, strict=True)) for row in rows])
    else:
        show_table(
            (path, label, f"{100 * chance:5.1f} %", remark * odd)
            for path, label, chance, odd in rows
        )
    if table and rows:
        write_table(table, _COLUMNS, rows)
    finish(found.notes, found.failures)
