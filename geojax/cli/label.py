"""The command `geojax label`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import OutputOptions
from geojax.cli.predict import PredictionsFile, show_predictions


def label(
    shapes: options.Shapes,
    labelling: options.LabelOptions,
    describing: options.MethodOptions,
    output: OutputOptions,
    classes: Annotated[
        str, Option(metavar="A,B,C", help="The names of the classes, in English.")
    ] = "",
    examples: Annotated[
        Path | None, Option(metavar="FOLDER", help="A few labelled shapes to use with the names.")
    ] = None,
    out: PredictionsFile = None,
) -> None:
    """Classify shapes by the names of the classes, without training.

    The first use downloads 813 MB.
    """
    table = output.table(out, "predictions")
    result = geojax.label(
        shapes, classes, examples=examples, **vars(labelling), **describing.arguments()
    )
    show_predictions(result, "fits none of them well", table, output.json)
    output.finish(result.notes, result.failures)
