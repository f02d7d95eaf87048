"""`geojax search`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geojax
from geojax.cli import options
from geojax.cli.output import finish, near_path, show, show_json, show_table
from geojax.cli.reports import Report


def search(
    index: Annotated[Path, Argument(help="A folder that `geojax index` wrote.")],
    shapes: Annotated[
        list[Path] | None,
        Argument(
            metavar="[PATH]...",
            help="Shapes, folders, photos, sketches or depth images.",
            readable=False,
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(
            metavar="WORDS",
            help="Search for these words, or with a PATH for it so changed; repeatable.",
        ),
    ] = None,
    names: Annotated[
        bool, Option(help="Whether the names of files and folders count for words.")
    ] = True,
    intrinsics: Annotated[
        str | None,
        Option(
            metavar="FX,FY,CX,CY", help="A depth image's camera, in pixels, or a JSON file of it."
        ),
    ] = None,
    one_side: Annotated[
        bool | None,
        Option(
            "--one-side/--whole",
            help="Whether the shapes are scans of one side.",
            show_default="by each",
        ),
    ] = None,
    k: Annotated[int, Option("-k", help="How many results for each query.")] = 10,
    size_within: Annotated[
        float | None,
        Option(metavar="FACTOR", help="Only shapes within this factor of the query's size."),
    ] = None,
    include_self: Annotated[
        bool, Option("--include-self", help="List a query's own file too, if it is indexed.")
    ] = False,
    method: options.OwnMethod = None,
    units: options.Units = None,
    report: options.Report = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Find the shapes of an index that are most like each query, or fit some words."""
    from geojax.learning.neighbours.ranking import distance_text
    from geojax.mesh.parts.records import part_label

    page = Report(report, overwrite, options.workers(jobs, scheduler))
    opened = geojax.open_index(index, method)
    found = opened.search(
        shapes or None,
        k,
        text=text,
        names=names,
        intrinsics=intrinsics,
        one_side=one_side,
        size_within=size_within,
        include_self=include_self,
        units=units,
        jobs=page.jobs,
    )
    if json:
        show_json(found.as_json())
    for ranking in () if json else found.rankings:
        show(ranking.query)
        if ranking.paths and not ranking.fits:
            show("  nothing fits well; these come nearest")
        results = zip(ranking.paths, ranking.parts, ranking.distances, strict=True)
        show_table(
            (
                "",
                f"{distance_text(distance):>7}",
                part_label(near_path(path), part),
                found.remark(path),
            )
            for path, part, distance in results
        )
        if not ranking.paths:
            show("  nothing of that size" if size_within else "  nothing else")
    page.write(found, opened.model.method.up)
    finish(found.notes, found.failures)
