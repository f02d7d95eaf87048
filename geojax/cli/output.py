"""Printing and writing results. Results go to standard output, and all else to standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from geojax._base.markup import plain_table, printable
from geojax._base.outputs import Output
from geojax._base.progress import stderr
from geojax.cli.options import Json, OutputOption

# The remark that is printed beside a shape that a model finds unfamiliar.
UNFAMILIAR = "unlike all training shapes"


def show(*lines: str) -> None:
    """Print these `lines` of a result."""
    for line in lines:
        print(printable(line, sys.stdout.encoding), flush=True)


def show_table(rows: Iterable[Sequence[str]]) -> None:
    """Print `rows` in aligned columns."""
    show(*plain_table(list(rows)).splitlines())


def show_json(document: Any) -> None:
    """Print a `document` as JSON, on one line."""
    print(json.dumps(document, allow_nan=False))


def show_weights(weights: Mapping[str, float]) -> None:
    """Print the `weights` of a method's blocks of features, if it has several."""
    if len(weights) > 1:
        show(f"Weights: {', '.join(f'{name} {share:.2f}' for name, share in weights.items())}")


def tell(text: str) -> None:
    """Print a note or an error on standard error."""
    stderr.print(printable(text, stderr.encoding))


class ErrorPrinter(logging.Handler):
    """A logging handler that prints an error line for each shape that fails."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print the message of a `record` as an error."""
        tell(f"error: {record.getMessage()}")


@dataclass(frozen=True)
class PrintOptions:
    """The options that say how a result is printed."""

    json: Json = False
    verbose: Annotated[
        bool, OutputOption("--verbose", help="List each kind of repair that the shapes needed.")
    ] = False

    def show(self, result: Any, as_text: Callable[[Any], None]) -> None:
        """Print a `result` as JSON if that was asked for, and otherwise by calling `as_text`."""
        if self.json:
            show_json(result.as_json())
        else:
            as_text(result)

    def finish(self, notes: Iterable[str], failures: Sequence[object]) -> None:
        """Print the `notes`, and exit. The status is 1 if there are `failures`.

        The failures are not printed, since they were logged when they happened.
        """
        from geojax.mesh.repair.report import without_repair_details

        for note in notes if self.verbose else without_repair_details(notes):
            tell(f"note: {note}")
        raise typer.Exit(1 if failures else 0)


@dataclass(frozen=True)
class OutputOptions(PrintOptions):
    """The options that say how a result is printed, and whether files may be replaced."""

    overwrite: Annotated[
        bool, OutputOption("--overwrite", help="Let an output replace what is already there.")
    ] = False

    def table(self, path: Path | None, kind: str) -> Output | None:
        """Check that a CSV file of this `kind` may be written at `path`, and return that output."""
        return None if path is None else Output(path, kind, (".csv",), self.overwrite)
