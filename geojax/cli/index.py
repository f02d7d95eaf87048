"""The command `geojax index`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, confirm

import geojax
from geojax._base.markup import printable
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show, show_json, show_weights


def index(
    data: options.Folder,
    folder: options.FolderOptions,
    describing: options.MethodOptions,
    output: OutputOptions,
    out: Annotated[Path, OutputOption(metavar="INDEX", help="The folder to keep the index in.")],
    method: options.Method = None,
    model: Annotated[Path | None, Option(help="Use this stored model, and fit nothing.")] = None,
    parts: Annotated[
        bool | None,
        Option(help="Also index each part of a plate, scene or assembly.", show_default="parts"),
    ] = None,
    text: Annotated[
        bool, Option("--text", help="Allow search by words, pictures and scans. Downloads 813 MB.")
    ] = False,
    scans: Annotated[
        bool, Option("--scans", help="Allow search by depth images and by scans of one side.")
    ] = False,
    seed: Annotated[
        int | None, Option(min=0, help="The seed of the fit. The default is 0, or the index's own.")
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Drop all missing and unreachable files, without asking.")
    ] = False,
) -> None:
    """Make a folder of shapes searchable. Run it again to update the index."""
    made = geojax.index(
        data,
        method,
        out=out,
        model=model,
        parts=parts,
        text=text,
        scans=scans,
        overwrite=output.overwrite,
        prune=prune or _confirm,
        seed=seed,
        **vars(folder),
        **describing.arguments(),
    )
    name, weights, part_count = made.model.method.name, made.model.weights, len(made.gallery.parts)
    if output.json:
        show_json({"out": str(out)} | made.as_json())
    else:
        within = f", and {part_count:,} parts within them," if part_count else ""
        show(f"Indexed {len(made):,} shapes{within} with {name} in {out}")
        show_weights(weights)
    output.finish(made.notes, made.failures)


def _confirm(question: str) -> bool:
    """Ask the user a yes-or-no `question`. Without a terminal, the answer is no."""
    return sys.stdin.isatty() and confirm(printable(question), err=True)
