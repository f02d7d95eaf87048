"""The command line. Each command is a thin wrapper around a function of `geojax`.

A command imports heavy modules only when it runs, so that `--help` is quick.
"""

import gc
import logging
import os
import sys
from typing import Annotated

import typer

import geojax
from geojax._base.errors import GeojaxError, UsageError, one_line
from geojax._base.files import cache_folder
from geojax.cli import (
    analyse,
    cluster,
    compare,
    datasets,
    demo,
    describe,
    diff,
    duplicates,
    evaluate,
    explain,
    index,
    inspect,
    label,
    landmarks,
    match,
    predict,
    score,
    search,
    serve,
    train,
)
from geojax.cli.command import Command, with_option_groups
from geojax.cli.output import ErrorPrinter, show, tell

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    serve.serve,
    index.index,
    search.search,
    duplicates.duplicates,
    diff.diff,
    match.match,
    landmarks.landmarks,
    cluster.cluster,
    analyse.analyse,
    describe.describe,
    evaluate.evaluate,
    compare.compare,
    train.train,
    predict.predict,
    explain.explain,
    label.label,
    score.score,
    inspect.inspect,
):
    app.command(cls=Command)(with_option_groups(command))
app.add_typer(datasets.app, name="datasets")


def _print_version(is_asked: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if is_asked:
        show(f"geojax {geojax.__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Print the version and exit.")


@app.callback()
def _global_options(version: Annotated[bool, _VERSION] = False) -> None:
    """Describe, classify and search 3D shapes."""


def start() -> None:
    """Set up the process and run `main`. This is the entry point of the `geojax` program.

    The settings made here are global, such as the folder of XLA's compilation cache, so the library
    never makes them itself.
    """
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "xla"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    # Imports create many long-lived objects. Scanning them for garbage, during the run or at exit,
    # would take a large share of the time of a short command.
    gc.set_threshold(500_000)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run the command that the `arguments` name, and exit.

    The status is 0 if everything was done, 1 if something that was asked for could not be done, and
    2 for wrong usage.
    """
    log, printer = logging.getLogger("geojax"), ErrorPrinter()
    log.addHandler(printer)
    log.propagate = False
    try:
        app(arguments, prog_name="geojax")
    except GeojaxError as error:
        tell(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        tell(f"error: {f'{error.filename}: ' if error.filename else ''}{one_line(error)}")
        sys.exit(1)
    finally:
        log.removeHandler(printer)
        log.propagate = True
