"""The command `geojax serve`."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geojax
from geojax.cli import options


def serve(
    path: Annotated[Path, Argument(metavar="INDEX|DATA", help="An index, or a folder of shapes.")],
    port: Annotated[
        int | None, Option(help="The port. The default is 8642 if that is free. 0 takes any.")
    ] = None,
    host: Annotated[
        str,
        Option(metavar="ADDRESS", help="Listen here. By default only this machine can connect."),
    ] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    out: Annotated[
        Path | None, Option(metavar="INDEX", help="Keep the index and labels of DATA here.")
    ] = None,
    text: Annotated[
        bool, Option("--text", help="Allow search by words and pictures. Downloads 813 MB.")
    ] = False,
    method: options.Method = None,
    exclude: options.Exclude = None,
    units: options.Units = None,
    jobs: options.Jobs = None,
) -> None:
    """Start a web app in which to browse, search, tidy and label a library of shapes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # shut down cleanly, as on Ctrl-C
    geojax.serve(
        path,
        method,
        out=out,
        exclude=exclude,
        text=text,
        units=units,
        host=host,
        port=port,
        browser=browser,
        jobs=jobs,
    )
