"""Results to standard output, and everything else to standard error."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import typer

from geojax._base.markup import plain_table, printable
from geojax._base.progress import stderr


def near_path(path: str) -> str:
    """A `path` without the working folder, if it lies under that."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def show(text: str = "") -> None:
    """Print one line of a result."""
    print(printable(text, sys.stdout.encoding), flush=True)


def show_table(rows: Iterable[Sequence[str]]) -> None:
    """Print `rows` in aligned columns."""
    for line in plain_table(list(rows)).splitlines():
        show(line)


def show_json(document: Any) -> None:
    """Print a `document` as JSON, on one line."""
    print(json.dumps(document, allow_nan=False))


def tell(text: str) -> None:
    """Print a note or an error."""
    stderr.print(printable(text, stderr.encoding))


class ErrorLines(logging.Handler):
    """Prints what geojax logs, which is the shapes that failed."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(f"error: {record.getMessage()}")


def finish(notes: Iterable[str], failures: Sequence[object]) -> None:
    """Print the `notes`, and exit with 1 if there are `failures`. Those were logged already."""
    for note in notes:
        tell(f"note: {note}")
    raise typer.Exit(1 if failures else 0)
