"""`geojax index`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, confirm

import geojax
from geojax._base.markup import printable
from geojax.cli import options
from geojax.cli.output import finish, show, show_json


def index(
    data: options.Folder,
    out: Annotated[Path, Option(metavar="INDEX", help="The folder to keep the index in.")],
    method: options.Method = None,
    model: Annotated[Path | None, Option(help="Use this model, and fit nothing.")] = None,
    labels: options.Labels = None,
    name_column: options.NameColumn = None,
    label_column: options.LabelColumn = None,
    exclude: options.Exclude = None,
    parts: Annotated[
        bool | None,
        Option(
            help="Whether the objects of plates and assemblies are found by themselves too.",
            show_default="parts",
        ),
    ] = None,
    text: Annotated[
        bool,
        Option("--text", help="Make it searchable by words, pictures and scans. Downloads 813 MB."),
    ] = False,
    scans: Annotated[
        bool, Option("--scans", help="Make it searchable by depth images and scans of one side.")
    ] = False,
    settings: options.Settings = None,
    units: options.Units = None,
    seed: Annotated[int | None, Option(min=0, help="Decides the fit; 0 at first.")] = None,
    prune: Annotated[
        bool, Option("--prune", help="Drop all that is gone or out of reach, without asking.")
    ] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Make a folder of shapes searchable. Run it again to take in what has changed."""
    from geojax.cli.scores import show_weights

    made = geojax.index(
        data,
        method,
        out=out,
        model=model,
        labels=labels,
        name_column=name_column,
        label_column=label_column,
        exclude=exclude,
        parts=parts,
        text=text,
        scans=scans,
        settings=options.parse_settings(settings, units),
        overwrite=overwrite,
        prune=prune or _ask,
        units=units,
        seed=seed,
        jobs=options.workers(jobs, scheduler),
    )
    name, weights, found = made.model.method.name, made.model.weights, len(made.gallery.parts)
    if json:
        about = {
            "out": str(out),
            "method": name,
            "shapes": len(made),
            "parts": found,
            "weights": weights,
        }
        show_json(about | {"failures": [failure.as_json() for failure in made.failures]})
    else:
        within = f", and {found:,} parts within them," if found else ""
        show(f"Indexed {len(made):,} shapes{within} with {name} in {out}")
        show_weights(weights)
    finish(made.notes, made.failures)


def _ask(question: str) -> bool:
    return sys.stdin.isatty() and confirm(printable(question), err=True)
