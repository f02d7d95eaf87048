"""Writing a result as one HTML file that holds its own pictures, styles and scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from geojax._base.files import PathLike
from geojax._base.outputs import report_output
from geojax._base.processes.workers import Jobs
from geojax.api.report.contents import Page, PageResult, page_contents
from geojax.api.report.correspondence import match_page
from geojax.api.report.differences import MAX_CLOSE_UPS, paint_difference
from geojax.api.report.maps import MAX_POINTS
from geojax.api.report.markup import TEMPLATES, data_uri, figure_uri, png_uri
from geojax.api.report.parts import segmentation_page
from geojax.api.report.specimens import aligned_pictures, placement_page
from geojax.api.report.support import explanation_page
from geojax.api.report.thumbnails import SIZE, ShapeKey, as_webp, thumbnails
from geojax.copies.difference import Difference
from geojax.copies.results import file_cells
from geojax.correspondence.pairs.results import Correspondence
from geojax.correspondence.specimens.placements import Placements
from geojax.evaluation.analysis.results import SIZE as SIZE_HEADING
from geojax.evaluation.analysis.results import Analysis
from geojax.evaluation.analysis.variables import Variable
from geojax.evaluation.part_scores import PartScores
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.loading import Shape
from geojax.methods.models.explanations import Explanations
from geojax.methods.models.results import Matches
from geojax.methods.models.segmentations import Segmentations

# A page with more thumbnails than this has small ones, to keep the file light.
_MAX_AT_FULL_SIZE = 1000
# The width of a small thumbnail, in pixels.
_SMALL_SIZE = 128
# The largest number of changed regions that the page on a difference lists.
_MAX_REGIONS = 200

Reportable = (
    PageResult
    | Difference
    | PartScores
    | Segmentations
    | Explanations
    | Correspondence
    | Placements
)


def write_report(
    result: Reportable,
    path: PathLike,
    *,
    shapes: Sequence[Shape] = (),
    queries: Sequence[Shape] = (),
    up: Axis | None = None,
    overwrite: bool = False,
    jobs: Jobs = None,
) -> None:
    """Write a result as one HTML page that opens offline.

    The page has a picture of each shape, which is drawn from the shape's file.

    Args:
        result: What `evaluate`, a search, `duplicates`, `diff`, `cluster`, `analyse`, `match`,
            `landmarks` or `explain` returned, or `predict` for a model that segments.
        path: The `.html` file to write.
        shapes: The list of shapes that the result was computed from. It is needed only if they were
            in memory, and not in files.
        queries: The list of a search's queries, if they were in memory.
        up: The shapes' up axis, `x`, `y` or `z`. By default it is guessed for each shape.
        overwrite: Allow any file at `path` to be replaced. By default, only an earlier report that
            has not been edited is replaced.
        jobs: The number of worker processes, or the address of a Dask scheduler. The default is one
            process for each core.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.write_report(geojax.cluster(shapes, "wks", k=6), "clusters.html")
    """
    output = report_output(Path(path), overwrite)
    in_memory = {f"shape {index}": shape for index, shape in enumerate(shapes)}
    in_memory |= {f"query {index}": shape for index, shape in enumerate(queries)}
    if isinstance(result, Difference):
        further = result.regions[MAX_CLOSE_UPS:_MAX_REGIONS]
        template = TEMPLATES.get_template("difference.html")
        text = template.render(result=result, pairs=difference_pictures(result), further=further)
    elif isinstance(result, PartScores | Segmentations):
        text = TEMPLATES.get_template("segmentation.html").render(segmentation_page(result, up))
    elif isinstance(result, Explanations):
        text = TEMPLATES.get_template("explanation.html").render(explanation_page(result, up))
    elif isinstance(result, Correspondence):
        text = TEMPLATES.get_template("match.html").render(match_page(result, up))
    elif isinstance(result, Placements):
        text = TEMPLATES.get_template("landmarks.html").render(placement_page(result, jobs))
    else:
        text = _render_page(result, in_memory, up, jobs)
    with output.writing() as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")


def difference_pictures(result: Difference) -> list[tuple[str, ...]]:
    """Return the title and the two pictures of each view of a difference, as data URIs."""
    return [(title, *map(png_uri, pair)) for title, *pair in paint_difference(result)]


def _render_page(
    result: PageResult, in_memory: Mapping[str, Shape], up: Axis | None, jobs: Jobs
) -> str:
    """Return the HTML page for a `result`, with a thumbnail of every shape that it shows."""
    page = page_contents(result)
    cards = [(card.name, card.part) for strip in page.strips for card in strip.cards]
    mapped: Sequence[str] = page.shape_map.names if page.shape_map else ()
    if page.analysis:
        mapped = page.analysis.paths[:: 1 + len(page.analysis.paths) // MAX_POINTS]
    shown = list(dict.fromkeys([*cards, *((name, None) for name in mapped)]))
    size = SIZE if len(shown) <= _MAX_AT_FULL_SIZE else _SMALL_SIZE
    if page.analysis and (points := page.analysis.morphometrics):
        row_of = {path: row for row, path in enumerate(page.analysis.paths)}
        pictures = aligned_pictures(points, [row_of[name] for name, _ in shown], size, jobs)
    else:
        rankings = result if isinstance(result, Matches) else ()
        images = thumbnails(shown, in_memory, up, jobs, rankings)
        pictures = [
            data_uri("webp", as_webp(images[s], size)) if s in images else None for s in shown
        ]
    return TEMPLATES.get_template("page.html").render(
        page=page,
        tests=page.analysis.summary_table() if page.analysis and page.analysis.tests else [],
        figures={title: figure_uri(figure) for title, figure in page.figures.items()},
        notes=[*map(str, result.failures), *result.notes],
        data=_script_data(page, shown) | {"images": pictures},
    )


def _script_data(page: Page, shown: list[ShapeKey]) -> dict[str, Any]:
    """Return the JSON data from which the page's script builds the strips and the scatter plot.

    Each shape is listed once, in the order of `shown`, and all else refers to it by its index.
    """
    number = {shape: index for index, shape in enumerate(shown)}
    strips = [
        [title, [[number[card.name, card.part], card.caption, card.mark] for card in cards]]
        for title, cards in page.strips
    ]
    scatter = None
    if placed := page.shape_map:
        column = {"name": "", "cells": placed.groups, "groups": placed.distinct_groups}
        shapes = [number[name, None] for name in placed.names]
        scatter = _scatter_data(shapes, placed.points, [], [column])
    elif page.analysis:
        scatter = _morphospace_data(page.analysis, number)
    names, parts = [name for name, _ in shown], [part for _, part in shown]
    files = list(map(file_cells, names))
    return {"names": names, "parts": parts, "files": files, "strips": strips, "scatter": scatter}


def _morphospace_data(result: Analysis, number: Mapping[ShapeKey, int]) -> dict[str, Any]:
    """Return the data of the scatter plot of an analysis, with every column that can colour it.

    Only the shapes in `number`, which gives their indices on the page, are plotted.
    """
    rows = np.flatnonzero([(path, None) in number for path in result.paths])
    variables = (
        *result.variables,
        Variable(f"{SIZE_HEADING}, mm", result.sizes),
        Variable("outlier score", result.outlier_scores),
    )
    columns = [
        {"name": v.name, "cells": v._replace(values=v.values[rows]).cells, "groups": v.groups}
        for v in variables
    ]
    if result.morphometrics and len(sides := sorted(set(result.morphometrics.sides))) > 1:
        cells = [result.morphometrics.sides[row] for row in rows]
        columns.append({"name": "side", "cells": cells, "groups": sides})
    shapes = [number[result.paths[row], None] for row in rows]
    axes = list(map(result.axis_name, range(len(result.variances))))
    return _scatter_data(shapes, result.coordinates[rows], axes, columns)


def _scatter_data(
    shapes: list[int], points: np.ndarray, axes: list[str], columns: list[dict[str, Any]]
) -> dict[str, Any]:
    """Return the data of a scatter plot, with its `points` in a `unit` that bounds them by 1."""
    unit = float(np.abs(points).max()) or 1
    scaled = (points.astype(float) / unit).round(4).tolist()
    return {"shapes": shapes, "points": scaled, "unit": unit, "axes": axes, "columns": columns}
