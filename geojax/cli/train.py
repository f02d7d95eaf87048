"""`geojax train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show, show_json


def train(
    data: options.Data,
    shared: options.SplitOptions,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to store the model in.")],
    method: options.Method = None,
    config: options.Config = None,
    include_test: Annotated[
        bool, Option("--include-test", help="Learn from the test and validation parts too.")
    ] = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a model. The same command goes on from where an interrupted one stopped."""
    from geojax.cli.scores import show_weights

    model = geojax.train(
        data,
        method,
        config=config,
        include_test=include_test,
        out=out,
        overwrite=overwrite,
        **shared.arguments(),
    )
    if json:
        about = {"out": str(out), "method": model.method.name, "classes": model.classes}
        show_json(
            about
            | {
                "weights": model.weights,
                "failures": [failure.as_json() for failure in model.failures],
            }
        )
    else:
        show(f"Stored a {model} in {out}")
        show_weights(model.weights)
    finish(model.notes, model.failures)
