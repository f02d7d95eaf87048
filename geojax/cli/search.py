"""The command `geojax search`."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.output import (
    OutputOptions,
    show,
    show_table,
)
from geojax.cli.reports import ReportRequest
from geojax.cli.tables import write_matches

if TYPE_CHECKING:
    from geojax.methods.models.results import Matches


def search(
    index: Annotated[Path, Argument(help="The folder of an index that geojax index made.")],
    loading: options.LoadingOptions,
    output: OutputOptions,
    shapes: Annotated[
        list[Path] | None,
        Argument(
            metavar="[PATH]...",
            help="The queries: shapes, folders, photos, sketches or depth images.",
            readable=False,
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(
            metavar="WORDS",
            help="Search for these words. With a PATH, search for that shape changed as the words "
            "say. It can be repeated.",
        ),
    ] = None,
    by: Annotated[
        Literal["looks", "figure"] | None,
        Option(
            help="Find what looks like the query, or the same figure in any pose.",
            show_default="both count",
        ),
    ] = None,
    picture: Annotated[
        Literal["photo", "sketch"] | None,
        Option(help="Treat the pictures as this kind.", show_default="detected for each picture"),
    ] = None,
    names: Annotated[
        bool, Option(help="Also match the words against the names of files and folders.")
    ] = True,
    intrinsics: Annotated[
        str | None,
        Option(metavar="FX,FY,CX,CY", help="A depth image's camera, in pixels or as a JSON file."),
    ] = None,
    one_side: Annotated[
        bool | None,
        Option(
            "--one-side/--whole",
            help="Treat the queries as scans of one side, or as whole shapes.",
            show_default="detected for each query",
        ),
    ] = None,
    k: Annotated[int, Option("-k", help="The number of results for each query.")] = 10,
    size_within: Annotated[
        float | None,
        Option(metavar="FACTOR", help="List only shapes within this factor of the query's size."),
    ] = None,
    min_dimensions: Annotated[
        str | None,
        Option(
            metavar="LxWxH",
            help="List only shapes whose sides are at least this long, in mm. One or two numbers "
            "are for the longest sides.",
        ),
    ] = None,
    max_dimensions: Annotated[
        str | None,
        Option(metavar="LxWxH", help="List only shapes whose sides are at most this long, in mm."),
    ] = None,
    include_self: Annotated[
        bool, Option("--include-self", help="List a query's own file too, if it is indexed.")
    ] = False,
    method: options.OwnMethod = None,
    out: Annotated[
        Path | None, options.OutputOption(metavar="FILE.csv", help="Write the results as a table.")
    ] = None,
    report: options.ReportFile = None,
) -> None:
    """Find the shapes in an index that best match a shape, a picture, a scan or some words."""
    page = ReportRequest(report, output.overwrite, loading.workers)
    table = output.table(out, "matches")
    opened = geojax.open_index(index, method)
    matches = opened.search(
        shapes or None,
        k,
        text=text,
        by=by,
        picture=picture,
        names=names,
        intrinsics=intrinsics,
        one_side=one_side,
        size_within=size_within,
        min_dimensions=min_dimensions,
        max_dimensions=max_dimensions,
        include_self=include_self,
        **loading.arguments(),
    )
    is_limited = size_within or min_dimensions or max_dimensions
    if_empty = "nothing of that size" if is_limited else "nothing else"
    output.show(matches, partial(_show_matches, if_empty=if_empty))
    if table:
        write_matches(table, matches)
    page.write(matches, opened.model.method.up)
    output.finish(matches.notes, matches.failures)


def _show_matches(matches: "Matches", if_empty: str) -> None:
    """Print each query with its results, or with the text `if_empty` if it has none.

    Paths under the working folder are printed relative to it.
    """
    from geojax.learning.neighbours.ranking import distance_text
    from geojax.mesh.parts.records import part_label

    for ranking in matches.rankings:
        show(ranking.query)
        if not (ranking.paths and ranking.fits):
            show("  nothing fits well; these come nearest" if ranking.paths else f"  {if_empty}")
        rows, results = [], zip(ranking.paths, ranking.parts, ranking.distances, strict=True)
        for rank, (path, part, distance) in enumerate(results):
            name = part_label(path.removeprefix(f"{Path.cwd()}{os.sep}"), part)
            remarks = ranking.dimensions_text(rank), matches.remark(path)
            rows.append(("", f"{distance_text(distance):>7}", name, *remarks))
        show_table(rows)
