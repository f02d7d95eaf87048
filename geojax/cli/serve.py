"""`geojax serve`."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geojax
from geojax.cli import options


def serve(
    path: Annotated[Path, Argument(metavar="INDEX|DATA", help="An index, or a folder of shapes.")],
    port: Annotated[
        int | None, Option(help="8642 by default, or another if that is taken. 0 is any.")
    ] = None,
    host: Annotated[
        str,
        Option(
            metavar="ADDRESS", help="Where to listen. By default only this machine can connect."
        ),
    ] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Whether to open a browser.")] = True,
    out: Annotated[
        Path | None, Option(metavar="INDEX", help="Where to keep a folder's index and labels.")
    ] = None,
    text: Annotated[
        bool, Option("--text", help="Index a folder for words and pictures. Downloads 813 MB.")
    ] = False,
    method: options.Method = None,
    exclude: options.Exclude = None,
    units: options.Units = None,
    jobs: options.Jobs = None,
) -> None:
    """Browse, search, tidy and label a library in the browser."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up then too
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
