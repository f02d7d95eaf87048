"""A result as one HTML file, which holds its own pictures, styles and script."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from geojax.copies.difference import Difference
from geojax.copies.results import file_cells
from geojax.extraction.workers import Jobs
from geojax.files import PathLike
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.loading import Shape
from geojax.models.results import Matches
from geojax.outputs import report_output
from geojax.report.contents import Page, Result, page_of
from geojax.report.differences import ADDED, MOST_CLOSE_UPS, REMOVED, paint_difference
from geojax.report.plots import colours
from geojax.report.thumbnails import Shown, thumbnails

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("geojax.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
_QUALITY = 80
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
        result: What `evaluate`, a search, `duplicates`, `diff` or `cluster` gives.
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


def _difference(result: Difference) -> str:
    pairs = [
        (title, *(_uri("png", cv2.imencode(".png", p[..., ::-1])[1].data) for p in pictures))
        for title, *pictures in paint_difference(result)
    ]
    further = result.regions[MOST_CLOSE_UPS:_MOST_LISTED]
    return _TEMPLATES.get_template("difference.html").render(
        result=result, pairs=pairs, further=further, added=ADDED, removed=REMOVED
    )


def _rows(result: Result, held: Mapping[str, Shape], up: Axis | None, jobs: Jobs) -> str:
    page = page_of(result)
    cards = [(card.name, card.part) for strip in page.strips for card in strip.cards]
    mapped = [(name, None) for name in (page.shape_map.names if page.shape_map else ())]
    shown = list(dict.fromkeys([*cards, *mapped]))
    images = thumbnails(shown, held, up, jobs, result if isinstance(result, Matches) else ())
    quality = [cv2.IMWRITE_JPEG_QUALITY, _QUALITY]
    encoded = {n: _uri("jpeg", cv2.imencode(".jpg", i, quality)[1].data) for n, i in images.items()}
    return _TEMPLATES.get_template("page.html").render(
        page=page,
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
    points = []
    if placed := page.shape_map:
        groups = placed.distinct_groups
        colour = dict(zip(groups, map(to_hex, colours(len(groups))), strict=True))
        places = placed.points.astype(float).round(4).tolist()
        rows = zip(placed.names, placed.groups, places, strict=True)
        points = [[number[name, None], group, colour[group], *point] for name, group, point in rows]
    names, parts = [name for name, _ in shown], [part for _, part in shown]
    files = list(map(file_cells, names))
    return {"names": names, "parts": parts, "files": files, "strips": strips, "points": points}


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return _uri("png", buffer.getbuffer())


def _uri(kind: str, content: memoryview) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
