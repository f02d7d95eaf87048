"""The command `geojax compare`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import geojax
from geojax._base.outputs import Output, comparison_output
from geojax.cli import options
from geojax.cli.monitoring import MonitoringOptions
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show


def compare(
    data: options.Data,
    split: options.SplitOptions,
    describing: options.MethodOptions,
    monitoring: MonitoringOptions,
    output: OutputOptions,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="NAME", help="A method to compare. Repeat it for each one."),
    ] = None,
    config: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Add the method of a configuration file. It can be repeated."),
    ] = None,
    metric: Annotated[
        Literal["accuracy", "nn", "ft", "st", "e", "dcg", "map"] | None,
        Option(help="The measure to test. The default is accuracy, or ft for retrieval."),
    ] = None,
    repeats: Annotated[
        int | None,
        Option(help="The number of runs. The default is 10, or 1 if the split is fixed."),
    ] = None,
    out: Annotated[
        list[Path] | None,
        OutputOption(metavar="FILE", help="Write a .md, .csv or .tex table. It can be repeated."),
    ] = None,
    plot: Annotated[
        Path | None, OutputOption(metavar="FILE", help="Write a .png, .pdf or .svg plot.")
    ] = None,
) -> None:
    """Score several methods on the same splits, with confidence intervals and paired tests.

    To compare the values of a setting, list them: --set KEY=V1,V2.
    """
    for path in out or ():
        comparison_output(path, output.overwrite)  # refuses a bad path before the work
    picture = plot and Output(plot, "plot", (".png", ".pdf", ".svg"), output.overwrite)
    result = geojax.compare(
        data,
        methods or ([] if config else [None]),
        config=config,
        metric=metric,
        repeats=repeats,
        **vars(split),
        **describing.arguments(),
        **monitoring.arguments(),
    )
    output.show(result, lambda _: show(*repr(result).splitlines()))
    for path in out or ():
        result.save(path, overwrite=output.overwrite)
    if picture:
        with picture.writing() as scratch:
            geojax.plot_comparison(result).savefig(scratch, dpi=150)
    output.finish(result.notes + monitoring.notes(), result.failures)
