"""Plots of results and models, as Matplotlib figures."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull, QhullError

from geojax._base.errors import UsageError
from geojax.api.report.maps import shape_map
from geojax.correspondence.pairs.geodesic_error import THRESHOLDS, GeodesicErrors
from geojax.evaluation.analysis.results import Analysis
from geojax.evaluation.analysis.variables import heading_named
from geojax.evaluation.comparison import Comparison, MethodScore
from geojax.evaluation.regression import Regression
from geojax.evaluation.results import Classification, Retrieval
from geojax.evaluation.variants import format_setting
from geojax.methods.models.model import Model
from geojax.retrieval.clusters import Clustering
from geojax.training.curves import Curve, curves_by_stage

# A confusion matrix with more classes than this is drawn without names and counts.
_MAX_TICK_LABELS = 60
# A scatter plot with more groups than this has no legend.
_MAX_LEGEND_ENTRIES = 20
# A setting whose largest value is this many times its smallest gets a logarithmic axis.
_LOGARITHMIC_RATIO = 16
# A setting with at most this many values gets a tick at each.
_MAX_SETTING_TICKS = 12
# The number of points in the smoothed curve of a loss.
_SMOOTHED_POINTS = 200
# The labels of those metrics of training that are abbreviations.
_METRIC_LABELS = {"kl": "KL term", "elbo": "ELBO"}


def plot_confusion(result: Classification) -> Figure:
    """Plot the confusion matrix, with each row shaded by the fractions of its true class.

    Args:
        result: What `evaluate` returns for classification.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.plot_confusion(geojax.evaluate(shapes, "gm")).savefig("confusion.png")
    """
    counts, names = result.confusion, [escape_math(name) for name in result.classes]
    side = 3 + 0.18 * min(len(names), _MAX_TICK_LABELS)
    figure, axes = _new_figure((side + 1, side), "Predicted class", "True class")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    figure.colorbar(axes.imshow(shares, "Blues", vmin=0, vmax=1), label="Share of the true class")
    if len(names) <= _MAX_TICK_LABELS:
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            ink = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], c=ink, ha="center", va="center", size=6)
    return figure


def plot_precision_recall(*results: Retrieval) -> Figure:
    """Plot precision against recall.

    The solid curve is the mean over queries, and the dashed curve is the mean over classes.

    Args:
        *results: What `evaluate` or `score` returns for retrieval. Each gets its own curves.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> results = [geojax.evaluate(shapes, name, task="retrieve") for name in ("gm", "wks")]
        >>> geojax.plot_precision_recall(*results).savefig("curves.png")
    """
    figure, axes = _new_figure((6, 4), "Recall", "Precision")
    for result in results:
        name = escape_math(result.conditions.method) if result.conditions else "given distances"
        recall = np.linspace(0, 1, len(result.micro.precision) + 1)[1:]
        (line,) = axes.plot(recall, result.micro.precision, label=f"{name}, by query")
        axes.plot(recall, result.macro.precision, "--", c=line.get_color(), label="by class")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    return figure


def plot_map(result: Classification | Retrieval | Clustering) -> Figure:
    """Plot a t-SNE map of the shapes, coloured by class or by cluster.

    Args:
        result: What `evaluate` or `cluster` returns.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.plot_map(geojax.cluster(shapes, "wks", k=6)).savefig("map.png")
    """
    placed = shape_map(result)
    figure, axes = _new_figure((7.5, 5.5), "", "")
    labels = np.array(placed.groups)
    groups = {name: placed.points[labels == name] for name in placed.distinct_groups}
    _scatter_groups(figure, axes, groups, s=14, linewidths=0)
    axes.set(xticks=[], yticks=[], aspect="equal")
    return figure


def plot_regression(result: Regression) -> Figure:
    """Plot the estimates against the true values, with their 90% intervals.

    Only the first repeat of the evaluation is shown.

    Args:
        result: What `evaluate` returns for regression.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, trimesh
        >>> boxes = [trimesh.creation.box((1, 2, length)) for length in range(3, 15)]
        >>> result = geojax.evaluate(boxes, "shd", labels=range(3, 15), task="regress")
        >>> geojax.plot_regression(result).savefig("estimates.png")
    """
    values, predicted, low, high = np.transpose([row[2:] for row in result.worst_first])
    figure, axes = _new_figure((5.5, 5), "True", "Estimated, with its 90% interval")
    axes.vlines(values, low, high, "C0", alpha=0.25)
    axes.scatter(values, predicted, s=16)
    if min(values.min(), low.min()) > 0 and values.max() > 100 * values.min():
        axes.loglog(*[[values.min(), values.max()]] * 2, c="0.4", linewidth=1)
    else:
        axes.axline((values.min(), values.min()), slope=1, c="0.4", linewidth=1)
    return figure


def plot_morphospace(
    result: Analysis, colour: str | None = None, axes: tuple[int, int] = (1, 2)
) -> Figure:
    """Plot the shapes on two principal axes of their morphospace, with each group's outline.

    Args:
        result: What `analyse` returns.
        colour: The heading of the column that colours the points. The default is the first column.
        axes: The numbers of the two principal axes to plot, counted from 1.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> result = geojax.analyse(geojax.write_creatures("shapes", poses=4), "wks")
        >>> geojax.plot_morphospace(result, "class", axes=(1, 3)).savefig("morphospace.pdf")
    """
    if not all(0 < axis <= len(result.variances) for axis in axes):
        raise UsageError(f"the axes are numbered from 1 to {len(result.variances)}")
    named = {variable.name: variable for variable in result.variables}
    variable = named[heading_named(colour, named)] if colour else next(iter(named.values()), None)
    figure, plot = _new_figure((7, 5), *(result.axis_name(axis - 1) for axis in axes))
    points = result.coordinates[:, np.subtract(axes, 1)]
    x, y = points.T
    plot.set_aspect("equal", "datalim")
    plot.scatter(x, y, s=10, color="0.7")
    if variable and variable.groups:
        groups = {name: points[variable.values == n] for n, name in enumerate(variable.groups)}
        _scatter_groups(figure, plot, groups, s=28)
        for own, shade in zip(groups.values(), _group_colours(len(groups)), strict=True):
            with suppress(QhullError, ValueError):  # a group without area has no outline
                outline = own[ConvexHull(own).vertices]
                plot.fill(*outline.T, facecolor=(*shade[:3], 0.12), edgecolor=shade, zorder=0)
    elif variable:
        figure.colorbar(plot.scatter(x, y, 28, variable.values), label=escape_math(variable.name))
    return figure


def plot_error_curve(*errors: GeodesicErrors, names: Sequence[str] = ()) -> Figure:
    """Plot the share of a map's points that lie within each geodesic error.

    Args:
        *errors: What `geodesic_error` returns, or the `error` of a match. Each gets a curve.
        names: The name of each curve, for the legend.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, trimesh
        >>> errors = geojax.geodesic_error(trimesh.creation.icosphere(), [0, 1, 2], [0, 1, 3])
        >>> geojax.plot_error_curve(errors).savefig("errors.pdf")
    """
    figure, axes = _new_figure((6, 4), "Geodesic error × 100", "Points within it, %")
    for number, own in enumerate(errors):
        label = ", ".join([*map(escape_math, names[number : number + 1]), f"mean {own.mean:.2f}"])
        axes.plot(own.curve[:, 0], 100 * own.curve[:, 1], label=label, clip_on=False)
    axes.set(xlim=(0, THRESHOLDS[-1]), ylim=(0, 100))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", frameon=False)
    return figure


def plot_comparison(result: Comparison, across: str | None = "auto") -> Figure:
    """Plot each method's mean score with its 95% interval, against a setting if one varies.

    Against a numeric setting, each method and each value of the other settings gets a line. A
    method that lacks the setting is a dashed level. Otherwise each method gets a row, with a tick
    for each repeat's score.

    Args:
        result: What `compare` returns.
        across: The setting for the horizontal axis. By default it is the numeric one with the most
            values, if there is any. None asks for rows.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> result = geojax.compare(shapes, ["gm", "wks"], repeats=2)
        >>> geojax.plot_comparison(result).savefig("comparison.png")
    """
    numeric = _numeric_settings(result)
    if across == "auto":
        across = max(numeric, key=lambda name: len(numeric[name]), default=None)
    if across is not None:
        if across not in numeric:
            choices = ", ".join(numeric) or "none does"
            raise UsageError(f"{across!r} is not a numeric setting that varies: {choices}")
        return _plot_across(result, across, numeric[across])
    xlabel = f"{result.metric_title}, %, with its 95% interval"
    figure, axes = _new_figure((7, 1.1 + 0.4 * len(result.methods)), xlabel, "")
    for row, method in enumerate(result.methods):
        mean, low, high = 100 * np.array([method.mean, method.low, method.high])
        axes.plot(100 * np.array(method.scores), [row + 0.2] * len(method.scores), "|", c="0.6")
        axes.errorbar(mean, row, xerr=[[mean - low], [high - mean]], fmt="o", c="C0", capsize=3)
        text = f"{mean:.1f}"
        axes.annotate(text, (mean, row), (0, 5), textcoords="offset points", ha="center", size=8)
    axes.set_yticks(range(len(result.methods)), [escape_math(m.name) for m in result.methods])
    axes.set_ylim(len(result.methods) - 0.4, -0.7)
    axes.grid(axis="x", alpha=0.3)
    return figure


def plot_training(model: Model) -> Figure:
    """Plot each metric of each stage of training, with a smoothed curve and the validation.

    A stage has a column, with its loss above its other metrics, such as the KL term.

    Args:
        model: A model that contains a trained network.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, flax.linen as nn
        >>> head = geojax.learning.NetworkClassifier(nn.Dense(8))
        >>> method = geojax.compose("wks", head=head)
        >>> model = geojax.train(geojax.write_creatures("shapes", poses=4), method)
        >>> geojax.plot_training(model).savefig("training.png")
    """
    if not (stages := curves_by_stage(model.curves)):
        raise UsageError(f"{model.method.name} is fitted in closed form, so it has no such curve")
    rows, columns = max(map(len, stages.values())), len(stages)
    figure = Figure((3 * columns, 0.8 + 2 * rows), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    for column, (stage, curves) in enumerate(stages.items()):
        for row, (metric, curve) in enumerate(curves.items()):
            label = _METRIC_LABELS.get(metric, metric.capitalize())
            axes = figure.add_subplot(grid[row, column], ylabel=escape_math(label))
            axes.set(
                title=escape_math(stage) * (row == 0), xlabel="Step" * (row == len(curves) - 1)
            )
            _plot_curve(axes, curve)
            if len(curve.validation) and row == 0:
                axes.legend(frameon=False, fontsize=8)
    return figure


def plot_weights(model: Model) -> Figure:
    """Plot the weight of each block of features, or else the weights of a network's first layer.

    Args:
        model: A model of `fused` or `mvcnn`, or one that contains a trained network.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.plot_weights(geojax.train(shapes)).savefig("weights.png")
    """
    if model.weights:
        figure, axes = _new_figure((5, 2.2), "Share of the squared distance", "")
        axes.bar_label(axes.barh(list(model.weights), list(model.weights.values())), padding=3)
        axes.set_xlim(0, 1.1)
        return figure
    if not (layers := list(_kernels(model.state))):
        raise UsageError(f"{model.method.name} has neither parts to weigh nor a network")
    first: Float[np.ndarray, "units inputs"] = layers[0].reshape(-1, layers[0].shape[-1]).T
    figure, axes = _new_figure((7, 4.5), "Input", "Unit of the first layer")
    limit = np.quantile(np.abs(first), 0.995)
    figure.colorbar(axes.imshow(first, "RdBu_r", aspect="auto", vmin=-limit, vmax=limit))
    return figure


def _numeric_settings(result: Comparison) -> dict[str, list[float]]:
    """Return the sorted values of each setting of a comparison that varies and is a number."""
    values = {n: [m.varied[n] for m in result.methods if n in m.varied] for n in result.varied}
    return {
        name: sorted(set(each))
        for name, each in values.items()
        if all(type(value) in (int, float) and np.isfinite(value) for value in each)
    }


def _plot_across(result: Comparison, setting: str, values: list[float]) -> Figure:
    """Plot the scores of a comparison as lines, against a `setting` with these sorted `values`."""
    lines: dict[str, list[MethodScore]] = {}
    for method in result.methods:
        others = (f"{k}={format_setting(v)}" for k, v in method.varied.items() if k != setting)
        lines.setdefault(" ".join([method.title, *others]), []).append(method)
    ylabel = f"{result.metric_title}, %, with its 95% interval"
    figure, axes = _new_figure((7, 4), escape_math(setting), ylabel)
    handles = []
    for methods, colour in zip(lines.values(), _group_colours(len(lines)), strict=True):
        points = sorted((m.varied.get(setting, 0), m.mean, m.low, m.high) for m in methods)
        x, (mean, low, high) = np.array(points)[:, 0], 100 * np.array(points)[:, 1:].T
        if setting in methods[0].varied:
            handles += axes.plot(x, mean, "o-", c=colour, clip_on=False)
            axes.fill_between(x, low, high, color=colour, alpha=0.12, lw=0)
        else:
            handles.append(axes.axhline(mean[0], c=colour, ls="--"))
            axes.axhspan(low[0], high[0], color=colour, alpha=0.06, lw=0)
    if values[0] > 0 and values[-1] >= _LOGARITHMIC_RATIO * values[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= _MAX_SETTING_TICKS:
        axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.grid(alpha=0.3)
    figure.legend(handles, list(map(escape_math, lines)), loc="outside right center", frameon=False)
    return figure


def _plot_curve(axes: Axes, curve: Curve) -> None:
    """Plot a metric at each step, its smoothed `curve`, and its values on the validation data."""
    values, steps = curve.training, np.arange(1, len(curve.training) + 1)
    parts = np.array_split(steps, min(len(steps), _SMOOTHED_POINTS))
    axes.plot(steps, values, c="0.8")
    smoothed = [values[part - 1].mean() for part in parts]
    axes.plot([part.mean() for part in parts], smoothed, label="Training")
    if len(curve.validation):
        axes.plot(curve.checks, curve.validation, ".-", label="Validation")


def _scatter_groups(
    figure: Figure, axes: Axes, groups: Mapping[str, Float[np.ndarray, "_ 2"]], **style: Any
) -> None:
    """Plot the points of each of the `groups` in its own colour, with a legend if they are few."""
    coloured = zip(groups.values(), _group_colours(len(groups)), strict=True)
    dots = [axes.scatter(*points.T, color=colour, **style) for points, colour in coloured]
    if len(groups) <= _MAX_LEGEND_ENTRIES:
        names = list(map(escape_math, groups))
        figure.legend(dots, names, loc="outside right center", frameon=False)


def _group_colours(count: int) -> list[tuple[float, float, float, float]]:
    """Return a colour for each of `count` groups, such that successive colours are far apart."""
    if count <= 20:
        return [colormaps["tab20"]((2 * index + index // 10) % 20) for index in range(count)]
    # Steps of the golden ratio keep successive colours far apart.
    return [colormaps["turbo"](0.05 + 0.9 * (index * 0.382 % 1)) for index in range(count)]


def escape_math(text: str) -> str:
    """Escape a `text` so that Matplotlib draws it as it is, and not as a formula between `$`."""
    return text.encode(errors="backslashreplace").decode().replace("$", r"\$")


def _kernels(state: Any) -> Iterator[np.ndarray]:
    """Yield the weight matrices in a fitted `state`, starting with a network's first layer."""
    if isinstance(state, Mapping):
        yield from [state["kernel"]] if "kernel" in state else ()
        state = tuple(state[key] for key in sorted(state, key=lambda key: key != "layer_0"))
    for part in state if isinstance(state, tuple) else ():
        yield from _kernels(part)


def _new_figure(size: tuple[float, float], xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    """Return a figure of this `size` in inches, and its one pair of labelled axes."""
    figure = Figure(size, layout="constrained")
    return figure, figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
