"""`geojax compare`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import geojax
from geojax._base.outputs import Output, comparison_output
from geojax.cli import options
from geojax.cli.output import finish, show, show_json


def compare(
    data: options.Data,
    shared: options.SplitOptions,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="NAME", help="A method, as for `evaluate`; repeatable."),
    ] = None,
    config: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An experiment, as in configs/; repeatable.")
    ] = None,
    metric: Annotated[
        Literal["accuracy", "nn", "ft", "st", "e", "dcg", "map"] | None,
        Option(help="What is tested. The default is accuracy, or for retrieval ft."),
    ] = None,
    repeats: Annotated[
        int | None, Option(help="The default is 10 for random splits, or else 1.")
    ] = None,
    out: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write the table: .md, .csv or .tex; repeatable."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Write a plot: .png, .pdf or .svg.")
    ] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Score several methods or settings on the same splits, with intervals and paired tests.

    `--set KEY=V1,V2` compares values of a setting.
    """
    for path in out or ():
        comparison_output(path, overwrite)  # refuses a bad place before the work
    picture = plot and Output(plot, "plot", (".png", ".pdf", ".svg"), overwrite)
    result = geojax.compare(
        data,
        methods or ([] if config else [None]),
        config=config,
        metric=metric,
        repeats=repeats,
        **shared.arguments(),
    )
    if json:
        show_json(result.as_json())
    for line in () if json else repr(result).splitlines():
        show(line)
    for path in out or ():
        result.save(path, overwrite=overwrite)
    if picture:
        with picture.writing() as scratch:
            geojax.plot_comparison(result).savefig(scratch, dpi=150)
    finish(result.notes, result.failures)
