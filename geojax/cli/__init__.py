"""Thin commands. Each imports what it needs when it runs, so that `--help` is quick."""

import gc
import logging
import os
import sys

import typer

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
    index,
    inspect,
    label,
    predict,
    score,
    search,
    serve,
    train,
)
from geojax.cli.command import Command, with_option_groups
from geojax.cli.output import ErrorLines, tell

app = typer.Typer(
    help="Describe, classify and search 3D shapes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    serve.serve,
    index.index,
    search.search,
    duplicates.duplicates,
    diff.diff,
    cluster.cluster,
    analyse.analyse,
    describe.describe,
    evaluate.evaluate,
    compare.compare,
    train.train,
    predict.predict,
    label.label,
    score.score,
    inspect.inspect,
):
    app.command(cls=Command)(with_option_groups(command))
app.add_typer(datasets.app, name="datasets")


def start() -> None:
    """The program itself, which unlike a library may say where XLA keeps its programs."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "xla"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    # Importing makes many objects that stay, and collecting among them is much of a short command.
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 if all was done, 1 if something asked for was not, and 2 for wrong usage."""
    log, lines = logging.getLogger("geojax"), ErrorLines()
    log.addHandler(lines)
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
        log.removeHandler(lines)
        log.propagate = True
