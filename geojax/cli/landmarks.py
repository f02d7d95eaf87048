"""The command `geojax landmarks`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import geojax
from geojax._base.errors import UsageError, abbreviate
from geojax._base.files import real_path
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show_table, tell
from geojax.cli.reports import ReportRequest

if TYPE_CHECKING:
    from geojax.correspondence.specimens.placements import Placements


def landmarks(
    shapes: options.Shapes,
    templates: Annotated[
        Path,
        Option(
            metavar="FOLDER",
            help="Shapes that each have a landmark file of the same name, or one such shape.",
        ),
    ],
    workers: options.WorkerOptions,
    output: OutputOptions,
    mirror: options.Mirror = True,
    exclude: options.Exclude = None,
    out: Annotated[
        Path | None, OutputOption(metavar="FOLDER", help="Write a landmark file for each shape.")
    ] = None,
    file_format: Annotated[
        Literal["mrk.json", "fcsv", "tps", "csv"] | None,
        OutputOption("--format", help="The format of those files. The default is the templates'."),
    ] = None,
    report: options.ReportFile = None,
) -> None:
    """Place the landmarks of templates on specimens, in any pose and size, and of either side."""
    if out and out.is_file():
        raise UsageError(f"{out}: is a file, and --out needs a folder")
    if out and real_path(out) == real_path(templates):
        raise UsageError("--out is the folder of the templates, whose files would then be mixed up")
    if file_format and not out:
        raise UsageError("--format needs --out")
    page = ReportRequest(report, output.overwrite, workers.workers)
    result = geojax.landmarks(
        shapes, templates, mirror=mirror, exclude=exclude, jobs=workers.workers
    )
    if out and result.specimens:
        kept = result.save(out, file_format and f".{file_format}", overwrite=output.overwrite)
        tell(f"note: wrote the landmarks to {out}")
        if kept:
            tell(f"note: kept what was edited, since there is no --overwrite: {abbreviate(kept)}")
    page.write(result)
    output.show(result, _show_placements)
    output.finish(result.notes, result.failures)


def _show_placements(result: "Placements") -> None:
    """Print each specimen's side and misfit, and what needs checking."""
    if rows := [(s.path, s.side, f"{s.misfit:.2g}", str(s)) for s in result.specimens]:
        show_table([("Specimen", "Side", "Misfit", ""), *rows])
