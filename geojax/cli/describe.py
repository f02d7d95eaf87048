"""The command `geojax describe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import geojax
from geojax._base.errors import UsageError
from geojax._base.outputs import descriptors_output
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show, show_json

if TYPE_CHECKING:
    from geojax.methods.models.results import DescriptorRows


def describe(
    shapes: options.Shapes,
    folder: options.FolderOptions,
    describing: options.MethodOptions,
    output: OutputOptions,
    out: Annotated[Path, OutputOption(metavar="FILE", help="The .npz or .csv file to write.")],
    method: options.Method = None,
    scored: Annotated[
        bool, Option("--scored", help="Write the scaled rows that evaluate ranks by, not raw ones.")
    ] = False,
    per_vertex: Annotated[
        bool,
        Option(
            "--per-vertex",
            help="Write a row for each vertex. The method must be hks (the default), sihks, wks, "
            "sgws, gps or gm.",
        ),
    ] = False,
    model: Annotated[Path | None, Option(help="Write this model's learned descriptors.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Write a descriptor for each shape, or a signature for each vertex."""
    descriptors_output(out, output.overwrite)  # refuses a bad path before the work
    arguments = describing.arguments()
    if folder.labels is not None and len(shapes) > 1:
        raise UsageError("--labels selects from one folder")
    chosen = geojax.open_collection(shapes if folder.labels is None else shapes[0], **vars(folder))
    rows = geojax.describe(
        chosen, method, scored=scored, per_vertex=per_vertex, model=model, seed=seed, **arguments
    )
    if rows.paths:
        rows.save(out, overwrite=output.overwrite)
    if output.json:
        show_json({"out": str(out) if rows.paths else None} | rows.as_json())
    elif rows.paths:
        show(f"Wrote {repr(rows).strip('<>')} to {out}")
        if rows.kind == "scored":
            show(_how_to_compare(rows))
    output.finish(rows.notes, rows.failures)


def _how_to_compare(rows: "DescriptorRows") -> str:
    """Return a sentence that says by which distance `evaluate` compares these scored `rows`."""
    if (vectors := rows.embedding.vectors).ndim > 2:
        return f"A row holds {vectors.shape[1]} views, which `evaluate` compares as a set"
    reranks = ", and then re-ranks by diffusion" if rows.ranking.neighbours else ""
    return f"`evaluate` ranks them by {rows.ranking.metric} distance{reranks}"
