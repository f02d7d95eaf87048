"""Figures that show the shapes themselves."""

import textwrap
from pathlib import PurePath
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from geojax.api.report.colouring import Kind, Painting, Style, paint
from geojax.api.report.plots import escape_math
from geojax.api.report.portraits import (
    DEFAULT_CAMERA,
    Angles,
    camera_matrix,
    lit_colours,
    stand_upright,
)
from geojax.api.report.thumbnails import thumbnails
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import ABOUT_FACE, THREE_QUARTERS, Axis
from geojax.geometry.vertex_values import Order, Per
from geojax.learning.neighbours.ranking import Ranking
from geojax.mesh.loading import Shape
from geojax.mesh.parts.records import part_label
from geojax.mesh.records import Points

_LEGEND_ROWS = 16  # the most labels in one column of a legend
_OUTLINE = 0.6  # the width of a face's outline, in points, which hides the seams between faces


def plot_matches(*rankings: Ranking) -> Figure:
    """Draw a row of pictures for each ranking: the query, and then its results.

    Args:
        *rankings: The rankings of a search, or of an evaluation of retrieval. Their shapes must be
            files, since the pictures are drawn from those.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> matches = geojax.index(shapes, "wks", out="index").search(shapes / "bird", k=3)
        >>> geojax.plot_matches(*matches).savefig("matches.png")
    """
    rows = [[(r.query_shape, None), *zip(r.paths, r.parts, strict=True)] for r in rankings]
    named = [(name, part) for row in rows for name, part in row if name]
    images = thumbnails(named, {}, None, None, rankings)
    columns = max(map(len, rows))
    figure = Figure((1.5 * columns, 1.8 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for row, names, ranking in zip(grid, rows, rankings, strict=True):
        for axes in row:
            axes.set_axis_off()
        titles = [part_label(PurePath(name).name, part) for name, part in names]
        titles[0] = " + ".join(filter(None, (titles[0], ranking.words)))
        for axes, shown, title in zip(row, names, titles, strict=False):
            axes.set_title(escape_math(textwrap.fill(title, 20)), size=8)
            if shown in images:
                axes.imshow(images[shown], "gray", vmin=0, vmax=255)
        row[0].title.set_weight("bold")
    return figure


def plot_signature(
    mesh: Shape,
    values: Any = None,
    *,
    ax: Axes | None = None,
    camera: Angles | None = None,
    up: Axis | None = None,
    cmap: str | Colormap | None = None,
    limits: tuple[float, float] | None = None,
    key: bool = True,
    kind: Kind | None = None,
    per: Per | None = None,
    order: Order | None = None,
) -> Figure:
    """Draw a surface, painted by numbers, labels or RGB at its vertices or faces.

    It is drawn from two opposite sides, or from one if `ax` or `camera` is given.

    Args:
        mesh: A `Mesh`, a path, a trimesh object, or `(vertices, faces)`.
        values: What to paint, as for `show`.
        ax: The Matplotlib axes to draw on. By default there is a new figure.
        camera: The azimuth and elevation from which the surface is seen, in degrees. Without this
            and `up`, it is laid along its principal axes.
        up: The axis that points up: `"x"`, `"y"` or `"z"`. With a `camera`, the default is z.
        cmap: A Matplotlib colour map or its name, as for `show`.
        limits: The numbers at the two ends of the colour map.
        key: Whether to add a colour bar for numbers, or a legend for labels.
        kind: `"numbers"`, `"labels"` or `"rgb"`, as for `show`.
        per: `"vertex"` or `"face"`, as for `show`.
        order: `"mesh"` or `"file"`, as for `show`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> import geojax, trimesh
        >>> mesh = geojax.load(trimesh.creation.capsule())
        >>> heat = geojax.point_signatures(mesh, "hks")
        >>> geojax.plot_signature(mesh, heat[:, 0]).savefig("heat.png")
        >>> is_top = mesh.vertices[:, 2] > 0
        >>> geojax.plot_signature(mesh, is_top, camera=(30, 20)).savefig("halves.png")
    """
    # Faces are sorted by depth and not cut, so long ones must be divided first.
    painting = paint(mesh, values, Style(kind, per, order, cmap, limits), refine=True)
    if camera is None and up is None:
        seen = in_unit_ball(painting.mesh, align=True, keep_hand=True) @ THREE_QUARTERS.T
    else:
        matrix = camera_matrix(DEFAULT_CAMERA if camera is None else camera)
        seen = stand_upright(painting.mesh, up or "z") @ matrix.T
    if ax is None:
        count = 2 if camera is None else 1
        panels = list(
            Figure((4 * count, 4), layout="constrained").subplots(1, count, squeeze=False)[0]
        )
    else:
        panels = [ax]
    for axes, vertices in zip(panels, (seen, seen @ ABOUT_FACE), strict=False):
        _draw_faces(axes, painting, vertices)
    if key and painting.scale is not None:
        panels[0].figure.colorbar(painting.scale, ax=panels, shrink=0.7)
    if key and painting.legend:
        patches = [Patch(color=colour) for _, colour in painting.legend]
        names = [escape_math(name) for name, _ in painting.legend]
        columns = -(-len(names) // _LEGEND_ROWS)
        panels[-1].legend(
            patches, names, loc="center left", bbox_to_anchor=(1, 0.5), ncols=columns, frameon=False
        )
    return cast(Figure, panels[0].get_figure(root=True))


def _draw_faces(axes: Axes, painting: Painting, seen: Points) -> None:
    """Draw the faces of a `painting` whose vertices, in the camera's frame, are `seen`."""
    corners = seen[painting.mesh.faces]
    rows = corners[:, :, 2].mean(axis=1).argsort()  # the farthest are painted first
    shades = lit_colours(painting, seen)[rows]
    axes.add_collection(
        PolyCollection(corners[rows, :, :2], color=shades, lw=_OUTLINE, rasterized=True)
    )
    axes.set_aspect("equal")
    axes.autoscale()
    axes.set_axis_off()
