"""Figures of superimposed specimens: mean shapes, shapes along an axis, and where they differ."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from geojax._base.errors import UsageError
from geojax.api.report.colouring import Style, paint
from geojax.api.report.plots import escape_math
from geojax.api.report.portraits import camera_matrix, draw_painting, within_unit_ball
from geojax.api.report.specimens import CAMERAS, landmark_dots
from geojax.evaluation.analysis.effect_maps import EffectMap
from geojax.evaluation.analysis.morphometrics import Morphometrics
from geojax.evaluation.analysis.results import Analysis
from geojax.evaluation.analysis.variables import heading_named
from geojax.mesh.records import Mesh, Points

MAX_GROUPS = 8  # the most groups whose means are drawn

_SIZE = 520  # the width of one view, in pixels
_DEVIATIONS = 2  # an axis is shown at this many standard deviations on either side of the mean
_MAX_NAMED = 60  # the most landmarks that are named on the mean shape
_NAMED_PEAKS = 6  # the number that are named on a painted one
_LONGEST_LINE = 0.2  # the length of the longest line that shows which way a landmark moves
_WHITE = 250  # a pixel that is this light is background, which is cropped

# For each row of a figure, by its title: a shape's points, and the values that paint them.
_Rows = Mapping[str, tuple[Points, np.ndarray | None]]


def plot_mean_shapes(result: Analysis, column: str | None = None) -> Figure:
    """Draw the mean shape from three sides or, with a `column`, the mean of each of its groups.

    Args:
        result: What `analyse` returns for specimens whose points correspond.
        column: The heading of a column of up to eight groups. Each group's mean is painted by how
            far it lies from the mean of all.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, numpy as np
        >>> points = np.eye(5, 3) + np.random.default_rng(0).normal(0, 0.05, (12, 5, 3))
        >>> specimens = [geojax.Landmarks.of(own) for own in points]
        >>> result = geojax.analyse(specimens, labels={"sex": ["F", "M"] * 6})
        >>> geojax.plot_mean_shapes(result, "sex").savefig("means.pdf")
    """
    shapes = result.superimposed()
    if column is None:
        return _draw(shapes, {"": (shapes.mean(), None)}, "")
    if len(means := result.group_means(column)) > MAX_GROUPS:
        raise UsageError(f"{column!r} has {len(means):,} groups, and up to {MAX_GROUPS} are drawn")
    return _draw_against_mean(shapes, means)


def plot_axis(result: Analysis, axis: int = 1) -> Figure:
    """Draw the shapes at two standard deviations below and above the mean on a principal axis.

    Args:
        result: What `analyse` returns for specimens whose points correspond.
        axis: The number of the axis, counted from 1.

    Returns:
        A Matplotlib figure. Each shape is painted by how far it lies from the mean. A landmark also
        has a line, much enlarged, in the direction in which it has moved.

    Example:
        >>> import geojax, numpy as np
        >>> points = np.eye(5, 3) + np.random.default_rng(0).normal(0, 0.05, (12, 5, 3))
        >>> result = geojax.analyse([geojax.Landmarks.of(own) for own in points])
        >>> geojax.plot_axis(result, 2).savefig("second-axis.pdf")
    """
    ends = {
        f"PC{axis} at {way:+} SD": result.shape_along(axis, way)
        for way in (-_DEVIATIONS, _DEVIATIONS)
    }
    return _draw_against_mean(result.superimposed(), ends)


def plot_effect(result: Analysis, column: str | EffectMap) -> Figure:
    """Draw the mean shape, painted by a column's effect where it is significant, and else grey.

    Args:
        result: What `analyse` returns for specimens whose points correspond.
        column: The heading of a column that was tested, or one of the result's `maps`.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, numpy as np
        >>> points = np.eye(5, 3) + np.random.default_rng(0).normal(0, 0.05, (12, 5, 3))
        >>> points[::2, 0, 0] += 1
        >>> specimens = [geojax.Landmarks.of(own) for own in points]
        >>> result = geojax.analyse(specimens, labels={"sex": ["F", "M"] * 6})
        >>> geojax.plot_effect(result, "sex").savefig("effect.pdf")
    """
    shapes, named = result.superimposed(), {own.column: own for own in reversed(result.maps)}
    found = column if isinstance(column, EffectMap) else named[heading_named(column, named)]
    way = "Outwards" if shapes.scans else "Distance"
    if len(found.groups) > 2:
        label = "Spread of the groups, mm"
    elif found.groups:
        label = f"{way}, mm:\n{found.groups[1]} from {found.groups[0]}"
    else:
        label = f"{way}, mm for each unit"
    values = np.where(found.marked, found.effect, np.nan)
    is_signed = bool(shapes.scans) and len(found.groups) <= 2
    return _draw(shapes, {str(found): (shapes.mean(), values)}, label, is_signed)


def _draw_against_mean(shapes: Morphometrics, named: Mapping[str, Points]) -> Figure:
    """Draw some `named` shapes, each painted by how far it lies from the mean shape."""
    mean, normals, rows = shapes.mean(), shapes.normals, {}
    for name, points in named.items():
        steps = points - mean
        lengths = np.linalg.norm(steps, axis=1) if normals is None else np.vecdot(steps, normals)
        rows[name] = points, lengths
    label = f"{'Distance' if normals is None else 'Outwards'} from the mean, mm"
    return _draw(shapes, rows, label, normals is not None)


def _draw(shapes: Morphometrics, rows: _Rows, label: str, is_signed: bool = False) -> Figure:
    """Draw each of the `rows` from every camera at one scale, with a colour bar called `label`."""
    painted = [_as_surface(shapes, *row) for row in rows.values()]
    given = np.concatenate([[0], *(values for _, values in painted if values is not None)])
    limit, colours = float(np.nanmax(np.abs(given))), "coolwarm" if is_signed else "viridis"
    limits = (-limit * is_signed, limit) if limit else (0, 1)
    seen = within_unit_ball(np.array([mesh.vertices for mesh, _ in painted]))
    style = Style("numbers", "vertex", "mesh", colours, limits)
    paintings = [paint(mesh, values, style, bound=False) for mesh, values in painted]
    images = np.array(
        [
            [draw_painting(painting, vertices, camera, _SIZE) for camera in CAMERAS]
            for painting, vertices in zip(paintings, seen, strict=True)
        ]
    )
    (used,) = np.nonzero((images < _WHITE).any(axis=(0, 1, 3, 4)))
    strips = [np.hstack(list(views))[used.min() : used.max() + 1] for views in images]
    height = 2.6 * len(strips[0]) / _SIZE + 0.4
    figure = Figure((9, max(height * len(rows), 2.2)), layout="constrained")
    panels = figure.subplots(len(rows), squeeze=False)[:, 0]
    for axes, title, strip in zip(panels, rows, strips, strict=True):
        axes.imshow(strip)
        axes.set_title(escape_math(title), size=11)
        axes.set_axis_off()
    if shapes.scans is None:
        centres = seen.reshape(len(rows), len(shapes.labels), -1, 3).mean(axis=2)
        steps = np.array([points - shapes.mean() for points, _ in rows.values()])
        steps *= _LONGEST_LINE / (np.linalg.norm(steps, axis=2).max() or 1)
        for axes, own, step, (_, values) in zip(panels, centres, steps, rows.values(), strict=True):
            _annotate(axes, shapes.labels, np.stack([own, own + step]), values, used.min())
    if limit:
        scale = ScalarMappable(Normalize(*limits), colours)
        figure.colorbar(
            scale, ax=panels, label=escape_math(label), shrink=0.8, aspect=12 * len(rows)
        )
    return figure


def _annotate(
    axes: Axes, labels: tuple[str, ...], lines: np.ndarray, values: np.ndarray | None, top: int
) -> None:
    """Draw each landmark's line in every view, write the `labels` of some, and part the views.

    `lines` holds the landmarks in the unit ball, and then where their lines end. `top` is the first
    row of pixels that is shown. The landmarks with the greatest `values` are named or, without
    values, the first ones.
    """
    ranks = np.arange(len(labels)) if values is None else np.argsort(-values)[:_NAMED_PEAKS]
    named = [row for row in ranks[:_MAX_NAMED] if values is None or np.isfinite(values[row])]
    axes.autoscale(False)
    for number, camera in enumerate(CAMERAS):
        x, y, _ = np.moveaxis(lines @ camera_matrix(camera).T, 2, 0)
        x, y = _SIZE * (number + (1 + x) / 2), _SIZE * (1 - y) / 2 - top
        axes.plot(x, y, color="0.2", linewidth=0.7, clip_on=False)
        for row in named:
            text, place = escape_math(labels[row]), (x[0, row], y[0, row])
            axes.annotate(text, place, (4, 3), textcoords="offset points", size=6)
        if number:
            axes.axvline(_SIZE * number, color="0.8", linewidth=0.8)


def _as_surface(
    shapes: Morphometrics, points: Points, values: np.ndarray | None
) -> tuple[Mesh, np.ndarray | None]:
    """Return a mesh that shows some `points`, and their `values` at its vertices.

    Dense points deform the template, and landmarks become dots. A vertex gets NaN if most of the
    points around it have that.
    """
    if shapes.scans is None:
        mesh = landmark_dots(points)
        return mesh, None if values is None else values.repeat(len(mesh.vertices) // len(points))
    if values is None:
        return shapes.surface(points), None
    known = shapes.at_vertices(np.isfinite(values).astype(float))
    sums = shapes.at_vertices(np.nan_to_num(values))
    return shapes.surface(points), sums / np.where(known > 0.5, known, np.nan)


def shape_figures(result: Analysis, axes: int) -> dict[str, Figure]:
    """Return the figures for the page on an analysis by their titles, with the first `axes`."""
    if result.morphometrics is None:
        return {}
    figures = {"The mean shape": plot_mean_shapes(result)}
    for found in result.maps:
        level = "" if found.level == "shapes" else f", {found.level}"
        figures[f"Where {found.column} makes a difference{level}"] = plot_effect(result, found)
    for variable in result.variables:
        if 0 < len(variable.groups) <= MAX_GROUPS:
            figures[f"The mean shapes by {variable.name}"] = plot_mean_shapes(result, variable.name)
    for axis in range(axes):
        figures[f"The shape along {result.axis_name(axis)}"] = plot_axis(result, axis + 1)
    return figures
