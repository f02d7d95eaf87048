"""A result as one HTML file, which holds its own pictures, styles and script."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from geojax.copies.results import FileFacts
from geojax.extraction.workers import Jobs
from geojax.files import PathLike
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.loading import Shape
from geojax.outputs import report_output
from geojax.report.contents import Page, Result, page_of
from geojax.report.plots import colours
from geojax.report.thumbnails import thumbnails

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("geojax.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
_QUALITY = 80


def write_report(
    result: Result,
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
        result: What `evaluate`, a search, `duplicates` or `cluster` gives.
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
    page = page_of(result)
    cards = [card.name for strip in page.strips for card in strip.cards]
    names = list(dict.fromkeys(cards + (page.shape_map.names if page.shape_map else [])))
    held = {f"shape {place}": shape for place, shape in enumerate(shapes)}
    held |= {f"query {place}": shape for place, shape in enumerate(queries)}
    images = thumbnails({name: held.get(name, name) for name in names}, up, jobs)
    quality = [cv2.IMWRITE_JPEG_QUALITY, _QUALITY]
    encoded = {n: _uri("jpeg", cv2.imencode(".jpg", i, quality)[1].data) for n, i in images.items()}
    text = _TEMPLATES.get_template("page.html").render(
        page=page,
        figures={title: _png(figure) for title, figure in page.figures.items()},
        notes=[*map(str, result.failures), *result.notes],
        data=_data(page, names) | {"images": [encoded.get(name) for name in names]},
    )
    with output.writing() as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")


def _data(page: Page, names: list[str]) -> dict[str, Any]:
    """Each name and picture stands once, and the rest goes by its number."""
    number = {name: place for place, name in enumerate(names)}
    strips = [
        [strip.title, [[number[card.name], card.caption, card.mark] for card in strip.cards]]
        for strip in page.strips
    ]
    points = []
    if placed := page.shape_map:
        groups = placed.distinct_groups
        colour = dict(zip(groups, map(to_hex, colours(len(groups))), strict=True))
        places = placed.points.astype(float).round(4).tolist()
        rows = zip(placed.names, placed.groups, places, strict=True)
        points = [[number[name], group, colour[group], *point] for name, group, point in rows]
    files = [facts.cells() if (facts := FileFacts.of(name)) else None for name in names]
    return {"names": names, "files": files, "strips": strips, "points": points}


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return _uri("png", buffer.getbuffer())


def _uri(kind: str, content: memoryview) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
