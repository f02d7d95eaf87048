"""The command `geojax train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.monitoring import MonitoringOptions
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show, show_json, show_weights


def train(
    data: options.Data,
    split: options.SplitOptions,
    describing: options.MethodOptions,
    monitoring: MonitoringOptions,
    output: OutputOptions,
    out: Annotated[Path, OutputOption(metavar="MODEL", help="The folder to store the model in.")],
    method: options.Method = None,
    config: options.Config = None,
    include_test: Annotated[
        bool, Option("--include-test", help="Learn from the test and validation parts too.")
    ] = False,
) -> None:
    """Fit a method to a collection, and store the model.

    If training is interrupted, run the same command again to resume it.
    """
    model = geojax.train(
        data,
        method,
        config=config,
        include_test=include_test,
        out=out,
        overwrite=output.overwrite,
        **vars(split),
        **describing.arguments(),
        **monitoring.arguments(),
    )
    if output.json:
        show_json({"out": str(out)} | model.as_json())
    else:
        show(f"Stored a {model} in {out}")
        show_weights(model.weights)
    output.finish(model.notes + monitoring.notes(), model.failures)
