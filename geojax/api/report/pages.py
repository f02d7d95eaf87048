"""A result as one HTML file, which holds its own pictures, styles and script."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from geojax._base.files import PathLike
from geojax._base.outputs import report_output
from geojax._base.processes.workers import Jobs
from geojax.api.report.contents import Page, Result, page_of
from geojax.api.report.differences import MOST_CLOSE_UPS, paint_difference
from geojax.api.report.maps import MOST_POINTS
from geojax.api.report.thumbnails import SIZE, Shown, as_webp, thumbnails
from geojax.copies.difference import Difference
from geojax.copies.results import file_cells
from geojax.evaluation.analysis.results import SIZE as SIZE_HEADING
from geojax.evaluation.analysis.results import Analysis
from geojax.evaluation.analysis.variables import Variable
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.loading import Shape
from geojax.methods.models.results import Matches

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("geojax.api.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_MOST_AT_FULL_SIZE, _SMALL = 1000, 128  # more thumbnails are drawn small, to keep the file light
_MOST_LISTED = 200

Reportable = Result | Difference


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
    """Write a result as one HTML page, with pictures that are drawn from the files that it names.

    Args:
        result: What `evaluate`, a search, `duplicates`, `diff`, `cluster` or `analyse` gives.
        path: The `.html` file.
        shapes: The list of shapes behind the result, if they were in memory.
        queries: The same for the queries of a search.
        up: The axis that the shapes stand on, so that the pictures are upright.
        overwrite: Allows it to replace another file than an unchanged page.
        jobs: The number of worker processes, or the address of a Dask scheduler.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.write_report(geojax.cluster(shapes, "wks", k=6), "clusters.html")
    """
    output = report_output(Path(path), overwrite)
    held = {f"shape {place}": shape for place, shape in enumerate(shapes)}
    held |= {f"query {place}": shape for place, shape in enumerate(queries)}
    text = _difference(result) if isinstance(result, Difference) else _rows(result, held, up, jobs)
    with output.writing() as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")


def difference_pictures(result: Difference) -> list[tuple[str, ...]]:
    """For each view of a `result`: its title, and the two painted shapes as data addresses."""
    return [
        (title, *(_uri("png", cv2.imencode(".png", p[..., ::-1])[1].data) for p in pictures))
        for title, *pictures in paint_difference(result)
    ]


def _difference(result: Difference) -> str:
    pairs = difference_pictures(result)
    further = result.regions[MOST_CLOSE_UPS:_MOST_LISTED]
    return _TEMPLATES.get_template("difference.html").render(
        result=result, pairs=pairs, further=further
    )


def _rows(result: Result, held: Mapping[str, Shape], up: Axis | None, jobs: Jobs) -> str:
    page = page_of(result)
    cards = [(card.name, card.part) for strip in page.strips for card in strip.cards]
    mapped = [(name, None) for name in (page.shape_map.names if page.shape_map else ())]
    if page.analysis:
        mapped = [
            (name, None)
            for name in page.analysis.paths[:: 1 + len(page.analysis.paths) // MOST_POINTS]
        ]
    shown = list(dict.fromkeys([*cards, *mapped]))
    images = thumbnails(shown, held, up, jobs, result if isinstance(result, Matches) else ())
    size = SIZE if len(images) <= _MOST_AT_FULL_SIZE else _SMALL
    encoded = {name: _uri("webp", as_webp(image, size)) for name, image in images.items()}
    return _TEMPLATES.get_template("page.html").render(
        page=page,
        tests=page.analysis.summary_table() if page.analysis and page.analysis.tests else [],
        figures={title: _png(figure) for title, figure in page.figures.items()},
        notes=[*map(str, result.failures), *result.notes],
        data=_data(page, shown) | {"images": [encoded.get(shape) for shape in shown]},
    )


def _data(page: Page, shown: list[Shown]) -> dict[str, Any]:
    """Each name and picture stands once, and the rest goes by its number."""
    number = {shape: place for place, shape in enumerate(shown)}
    strips = [
        [
            strip.title,
            [[number[card.name, card.part], card.caption, card.mark] for card in strip.cards],
        ]
        for strip in page.strips
    ]
    scatter = None
    if placed := page.shape_map:
        column = {"name": "", "cells": placed.groups, "groups": placed.distinct_groups}
        scatter = _scatter(
            [number[name, None] for name in placed.names], placed.points, [], [column]
        )
    elif page.analysis:
        scatter = _morphospace(page.analysis, number)
    names, parts = [name for name, _ in shown], [part for _, part in shown]
    files = list(map(file_cells, names))
    return {"names": names, "parts": parts, "files": files, "strips": strips, "scatter": scatter}


def _morphospace(result: Analysis, number: Mapping[Shown, int]) -> dict[str, Any]:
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
    shapes = [number[result.paths[row], None] for row in rows]
    axes = list(map(result.axis_name, range(len(result.variances))))
    return _scatter(shapes, result.coordinates[rows], axes, columns)


def _scatter(
    shapes: list[int], points: np.ndarray, axes: list[str], columns: list[dict[str, Any]]
) -> dict[str, Any]:
    places = (points.astype(float) / (np.abs(points).max() or 1)).round(4).tolist()
    return {"shapes": shapes, "points": places, "axes": axes, "columns": columns}


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return _uri("png", buffer.getbuffer())


def _uri(kind: str, content: bytes | memoryview) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
