"""The command `geojax match`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import geojax
from geojax._base.errors import DataError, UsageError
from geojax._base.files import real_path
from geojax._base.outputs import Output
from geojax.cli import options
from geojax.cli.options import OutputOption
from geojax.cli.output import OutputOptions, show, show_table, tell
from geojax.cli.reports import ReportRequest

if TYPE_CHECKING:
    from geojax.correspondence.pairs.results import Correspondence


def match(
    first: Annotated[Path, Argument(metavar="A", help="The first shape.", readable=False)],
    second: Annotated[Path, Argument(metavar="B", help="The second shape.", readable=False)],
    output: OutputOptions,
    landmarks: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Points that correspond: one file with two vertex numbers on each line or, if "
            "given twice, a landmark file for A and one for B.",
        ),
    ] = None,
    mirror: Annotated[bool, Option("--mirror", help="Match A with the mirror image of B.")] = False,
    truth: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Measure the geodesic error against this true map. It is given as --out writes "
            "it, as --landmarks are, or twice with .vts files.",
        ),
    ] = None,
    transfer: Annotated[
        Path | None,
        Option(metavar="FILE", help="Values or part labels of A, to be carried to B."),
    ] = None,
    out: Annotated[
        Path | None,
        OutputOption(
            metavar="FILE.txt",
            help="Write the vertex of B for each vertex of A, from 0. An .npz file also gets the "
            "confidence and the functional map.",
        ),
    ] = None,
    transfer_out: Annotated[
        Path | None, OutputOption(metavar="FILE", help="Write what --transfer gives B.")
    ] = None,
    report: options.ReportFile = None,
) -> None:
    """Find the point of shape B that corresponds to each point of shape A, however they bend."""
    from geojax.correspondence.pairs.match_files import transfer_endings, transfer_file, write_map

    if (transfer is None) != (transfer_out is None):
        raise UsageError("--transfer and --transfer-out need each other")
    if max(len(landmarks or ()), len(truth or ())) > 2:
        raise UsageError("--landmarks and --truth take one file, or one for each shape")
    inputs = {real_path(path) for path in (transfer, *(landmarks or ()), *(truth or ())) if path}
    outputs = [real_path(path) for path in (out, transfer_out) if path]
    if len(set(outputs) - inputs) < len(outputs):
        raise UsageError("an output has the name of another, or of an input")
    if transfer and not transfer.is_file():
        raise DataError(f"{transfer}: no such file")
    page = ReportRequest(report, output.overwrite)
    map_file = out and Output(out, "map", (".txt", ".npz"), output.overwrite)
    if transfer and transfer_out:
        carried = Output(transfer_out, "transfer", transfer_endings(transfer), output.overwrite)

    result = geojax.match(first, second, landmarks=landmarks, truth=truth, mirror=mirror)
    if map_file:
        write_map(result, map_file)
    page.write(result)
    output.show(result, _show_match)
    if transfer:
        transfer_file(result, transfer, carried)
    for path in filter(None, (out, transfer_out)):
        tell(f"note: wrote {path}")
    output.finish(result.notes, ())


def _show_match(result: "Correspondence") -> None:
    """Print the verdict on a match, and its main figures."""
    show(result.sentence)
    show_table(result.summary().items())
