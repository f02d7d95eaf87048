"""`geojax describe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import geojax
from geojax._base.errors import UsageError
from geojax._base.outputs import descriptors_output
from geojax.cli import options
from geojax.cli.output import finish, show, show_json

if TYPE_CHECKING:
    from geojax.methods.models.results import DescriptorRows


def describe(
    shapes: options.Shapes,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write: .npz or .csv.")],
    method: options.Method = None,
    scored: Annotated[
        bool, Option("--scored", help="Write the features that `evaluate` ranks by, not raw ones.")
    ] = False,
    per_vertex: Annotated[
        bool,
        Option(
            "--per-vertex", help="Write a row for each vertex: hks, sihks, wks, sgws, gps or gm."
        ),
    ] = False,
    model: Annotated[Path | None, Option(help="Write this model's learned descriptors.")] = None,
    labels: options.Labels = None,
    name_column: options.NameColumn = None,
    label_column: options.LabelColumn = None,
    exclude: options.Exclude = None,
    settings: options.Settings = None,
    units: options.Units = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a descriptor for each shape, or a signature for each vertex."""
    descriptors_output(out, overwrite)  # refuses a bad place before the work
    changes = options.parse_settings(settings, units)
    if labels is not None and len(shapes) > 1:
        raise UsageError("--labels selects from one folder")
    chosen = geojax.open_collection(
        shapes if labels is None else shapes[0],
        labels,
        name_column=name_column,
        label_column=label_column,
        exclude=exclude,
    )
    found = geojax.describe(
        chosen,
        method,
        scored=scored,
        per_vertex=per_vertex,
        model=model,
        settings=changes,
        units=units,
        seed=seed,
        jobs=options.workers(jobs, scheduler),
    )
    if found.paths:
        found.save(out, overwrite=overwrite)
    if json:
        failures = [failure.as_json() for failure in found.failures]
        about = {"out": str(out) if found.paths else None, "kind": found.kind, "paths": found.paths}
        show_json(about | {"failures": failures})
    elif found.paths:
        show(f"Wrote {repr(found).strip('<>')} to {out}")
        if found.kind == "scored":
            show(_how_to_compare(found))
    finish(found.notes, found.failures)


def _how_to_compare(found: "DescriptorRows") -> str:
    if (vectors := found.embedding.vectors).ndim > 2:
        return f"A row holds {vectors.shape[1]} views, which `evaluate` compares as a set"
    reranks = ", and then re-ranks by diffusion" if found.ranking.neighbours else ""
    return f"`evaluate` ranks them by {found.ranking.metric} distance{reranks}"
