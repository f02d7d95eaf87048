"""`geojax label`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.predict import show_predictions


def label(
    shapes: options.Shapes,
    classes: Annotated[
        str, Option(metavar="A,B,C", help="The names of the classes, in English.")
    ] = "",
    examples: Annotated[
        Path | None, Option(metavar="FOLDER", help="A few labelled shapes, used with the names.")
    ] = None,
    labels: options.Labels = None,
    name_column: options.NameColumn = None,
    label_column: options.LabelColumn = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write a table.")] = None,
    settings: options.Settings = None,
    units: options.Units = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Name shapes by the names of classes, with no training. The first use downloads 813 MB."""
    from geojax.cli.tables import table_output

    table = table_output(out, "predictions", overwrite)
    found = geojax.label(
        shapes,
        classes,
        examples=examples,
        labels=labels,
        name_column=name_column,
        label_column=label_column,
        settings=options.parse_settings(settings, units),
        units=units,
        jobs=options.workers(jobs, scheduler),
    )
    show_predictions(found, "fits none of them well", table, json)
