"""Figures that show the shapes themselves."""

import textwrap
from pathlib import PurePath

import numpy as np
from jaxtyping import Real
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from geojax.api.report.plots import escape_math
from geojax.api.report.thumbnails import thumbnails
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import ABOUT_FACE, THREE_QUARTERS
from geojax.geometry.vertex_values import Order, in_mesh_order
from geojax.learning.neighbours.ranking import Ranking
from geojax.mesh.parts.records import part_label
from geojax.mesh.records import Mesh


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
    mesh: Mesh, values: Real[np.ndarray, " vertices"], *, order: Order | None = None
) -> Figure:
    """Colour a surface by a value at each vertex, and draw it from two opposite sides.

    Args:
        mesh: A repaired surface, as `load` returns it.
        values: A number for each of `mesh.vertices`. It may instead be a number for each vertex of
            the mesh's file, which is what `point_signatures` returns for a path.
        order: `"mesh"` or `"file"`, to say which of those two orders the values are in. By default
            their count decides. If both orders have the same count, the one in which the values
            vary smoothly is used, with a warning if there is no such order.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, trimesh
        >>> mesh = geojax.load(trimesh.creation.capsule())
        >>> heat = geojax.point_signatures(mesh, "hks")
        >>> geojax.plot_signature(mesh, heat[:, 0]).savefig("heat.png")
    """
    values = in_mesh_order(mesh, np.asarray(values, float), order)
    figure = Figure((8, 4), layout="constrained")
    scale = Normalize(np.nanmin(values), np.nanmax(values))
    colormap = colormaps["viridis"].with_extremes(bad="silver")
    paint = colormap(scale(values[mesh.faces].mean(axis=1)))[:, :3]
    vertices, sides = in_unit_ball(mesh, align=True), figure.subplots(1, 2)
    for axes, camera in zip(sides, (THREE_QUARTERS, ABOUT_FACE @ THREE_QUARTERS), strict=True):
        corners = (vertices @ camera.T)[mesh.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        light = 0.55 + 0.45 * np.abs(normals[:, 2]) / np.linalg.norm(normals, axis=1)
        rows = corners[:, :, 2].mean(axis=1).argsort()  # the farthest are painted first
        shades = (paint * light[:, None])[rows]
        faces = PolyCollection(list(corners[rows, :, :2]), color=shades, lw=0.2, rasterized=True)
        axes.add_collection(faces)
        axes.set_aspect("equal")
        axes.autoscale()
        axes.set_axis_off()
    figure.colorbar(ScalarMappable(scale, "viridis"), ax=sides, shrink=0.7)
    return figure
