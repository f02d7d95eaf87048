"""The command `geojax score`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.output import PrintOptions, tell


def score(
    distances: Annotated[
        Path,
        Argument(
            help="A .matrix or .npy file of distances, a .npz or .csv file that geojax describe "
            "wrote, or a folder of SHREC 2016 result files."
        ),
    ],
    labelling: options.LabelOptions,
    output: PrintOptions,
    metric: Annotated[
        Literal["euclidean", "cityblock"] | None,
        Option(help="The distance between descriptors. The default is the one that a .npz names."),
    ] = None,
    part: options.Part = None,
    list_length: options.ListLength = None,
) -> None:
    """Score retrieval from distances or descriptors that were computed already.

    For a matrix, --labels must list the shapes in the order of its rows.
    """
    from geojax.cli.scores import show_scores

    result = geojax.score(
        distances, metric=metric, part=part, list_length=list_length, **vars(labelling)
    )
    output.show(result, show_scores)
    for failure in result.failures:
        tell(f"error: {failure}")
    output.finish(result.notes, result.failures)
