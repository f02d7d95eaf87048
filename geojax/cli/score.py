"""`geojax score`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show_json, tell


def score(
    distances: Annotated[
        Path,
        Argument(
            help="A .matrix or .npy of distances, a .npz or .csv that `describe` wrote, "
            "or a folder of SHREC 2016 result files."
        ),
    ],
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="A label file; for a matrix, in the order of its rows."),
    ] = None,
    name_column: options.NameColumn = None,
    label_column: options.LabelColumn = None,
    metric: Annotated[
        Literal["euclidean", "cityblock"] | None,
        Option(help="For descriptors. A .npz names its own."),
    ] = None,
    part: options.Part = None,
    list_length: options.ListLength = None,
    json: options.Json = False,
) -> None:
    """Score another tool's distances, or the descriptors that `describe` wrote."""
    from geojax.cli.scores import show_scores

    result = geojax.score(
        distances,
        labels,
        name_column=name_column,
        label_column=label_column,
        metric=metric,
        part=part,
        list_length=list_length,
    )
    if json:
        show_json(result.as_json())
    else:
        show_scores(result)
    for failure in result.failures:
        tell(f"error: {failure}")
    finish(result.notes, result.failures)
