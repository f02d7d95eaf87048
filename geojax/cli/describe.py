from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, show, show_json
from geojax.errors import UsageError


def describe(
    shapes: options.Shapes,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write: .npz or .csv.")],
    method: options.Method = None,
    model: Annotated[Path | None, Option(help="Write this model's learned descriptors.")] = None,
    labels: options.Labels = None,
    settings: options.Settings = None,
    units: options.Units = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a descriptor for each shape."""
    from geojax.cli.tables import write_descriptors
    from geojax.outputs import Output

    output = Output(out, "descriptors", (".csv", ".npz"), overwrite)
    changes = options.parse_settings(settings, units)
    if labels is not None and len(shapes) > 1:
        raise UsageError("--labels selects from one folder")
    chosen = shapes if labels is None else geojax.open_collection(shapes[0], labels)
    found = geojax.describe(
        chosen,
        method,
        model=model,
        settings=changes,
        units=units,
        seed=seed,
        jobs=options.workers(jobs, scheduler),
    )
    if found.paths:
        write_descriptors(output, found)
    if json:
        written = str(out) if found.paths else None
        failures = [asdict(failure) for failure in found.failures]
        show_json({"out": written, "paths": found.paths, "failures": failures})
    elif found.paths:
        rows, columns = found.descriptors.shape
        show(f"Wrote {rows:,} × {columns:,} numbers to {out}")
    finish(found.notes, found.failures)
