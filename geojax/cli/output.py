"""Results to standard output, and everything else to standard error."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import typer

from geojax.progress import stderr


def printable(text: str, encoding: str | None = None) -> str:
    """A name stays on its line, and cannot send commands to the terminal."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return shown.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def near_path(path: str) -> str:
    """Without the working folder, if it lies under that."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def show(text: str = "") -> None:
    print(printable(text, sys.stdout.encoding), flush=True)


def show_table(rows: Iterable[Sequence[str]]) -> None:
    table = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        show("  ".join(map(str.ljust, row, widths)).rstrip())


def show_json(document: Any) -> None:
    print(json.dumps(document, allow_nan=False))


def tell(text: str) -> None:
    stderr.print(printable(text, stderr.encoding))


class ErrorLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"error: {record.getMessage()}")


def finish(notes: Iterable[str], failures: Sequence[object]) -> None:
    """The failures themselves were logged when they were found."""
    for note in notes:
        tell(f"note: {note}")
    raise typer.Exit(1 if failures else 0)
