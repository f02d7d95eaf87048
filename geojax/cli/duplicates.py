"""The command `geojax duplicates`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import geojax
from geojax.cli import options
from geojax.cli.output import OutputOptions, show, show_table
from geojax.cli.reports import ReportRequest
from geojax.cli.tables import write_duplicates

if TYPE_CHECKING:
    from geojax.copies.results import Duplicates


def duplicates(
    data: options.Folder,
    folder: options.FolderOptions,
    loading: options.LoadingOptions,
    output: OutputOptions,
    mirrored: Annotated[bool, Option(help="Count mirror images as duplicates.")] = False,
    size_within: Annotated[
        float | None,
        Option(
            metavar="FACTOR",
            help="Count scaled copies as duplicates if their sizes differ by at most this factor, "
            "such as 1.01. Give inf to allow any size.",
        ),
    ] = None,
    tolerance: Annotated[
        float, Option(help="Multiply the allowed distance between surfaces by this, at most 10.")
    ] = 1.0,
    out: Annotated[
        Path | None,
        options.OutputOption(metavar="FILE.csv", help="Write the groups and pairs as a table."),
    ] = None,
    report: options.ReportFile = None,
) -> None:
    """List the files that hold the same shape, and the pairs that are only related.

    Duplicates have the same surface, size and handedness. No file is changed.
    """
    page = ReportRequest(report, output.overwrite, loading.workers)
    table = output.table(out, "duplicates")
    result = geojax.duplicates(
        data,
        mirrored=mirrored,
        size_within=size_within,
        tolerance=tolerance,
        **vars(folder),
        **loading.arguments(),
    )
    output.show(result, _show_duplicates)
    if table:
        write_duplicates(table, result)
    page.write(result)
    output.finish(result.notes, result.failures)


def _show_duplicates(result: "Duplicates") -> None:
    """Print each group of duplicates, each related pair, and the number of both."""
    for number, (first, *copies) in enumerate(result.groups, 1):
        show(f"Group {number}")
        show_table([_file_row(first.path), *(_file_row(copy.path, str(copy)) for copy in copies)])
    for pair in result.related:
        show(f"Related: {pair}")
        show_table(map(_file_row, pair.paths))
    show(
        f"Groups of duplicates among {result.shapes:,} shapes: {len(result.groups):,}. "
        f"Related pairs, which are no duplicates: {len(result.related):,}"
    )


def _file_row(path: str, remark: str = "") -> list[str]:
    """Return an indented table row with a file's `path`, its size, its date and a `remark`."""
    from geojax.copies.results import file_cells

    return ["", path, *(file_cells(path) or ("", "")), remark]
