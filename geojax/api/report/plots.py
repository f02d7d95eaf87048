"""Plots of results and models. Each is a Matplotlib figure, for `savefig` as PNG or PDF."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geojax._base.errors import UsageError
from geojax.api.report.maps import shape_map
from geojax.evaluation.analysis.results import Analysis
from geojax.evaluation.analysis.variables import heading_named
from geojax.evaluation.comparison import Comparison
from geojax.evaluation.regression import Regression
from geojax.evaluation.results import Classification, Retrieval
from geojax.methods.models.model import Model
from geojax.retrieval.clusters import Clustering

_NAMED = 60
_IN_LEGEND = 20
_SMOOTHED_POINTS = 200


def plot_confusion(result: Classification) -> Figure:
    """Plot which classes the shapes of each true class were given.

    Args:
        result: What `evaluate` gives for classification.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.plot_confusion(geojax.evaluate(shapes, "gm")).savefig("confusion.png")
    """
    counts, names = result.confusion, [literal(name) for name in result.classes]
    side = 3 + 0.18 * min(len(names), _NAMED)
    figure, axes = _axes((side + 1, side), "Predicted class", "True class")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    figure.colorbar(axes.imshow(shares, "Blues", vmin=0, vmax=1), label="Share of the true class")
    if len(names) <= _NAMED:
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(counts):
            ink = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], c=ink, ha="center", va="center", size=6)
    return figure


def plot_precision_recall(*results: Retrieval) -> Figure:
    """Plot precision against recall: the mean over queries, and dashed the mean over classes.

    Args:
        *results: What `evaluate` or `score` gives for retrieval, one for each curve.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> results = [geojax.evaluate(shapes, name, task="retrieve") for name in ("gm", "wks")]
        >>> geojax.plot_precision_recall(*results).savefig("curves.png")
    """
    figure, axes = _axes((6, 4), "Recall", "Precision")
    for result in results:
        name = literal(result.conditions.method) if result.conditions else "given distances"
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
        result: What `evaluate` or `cluster` gives.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.plot_map(geojax.cluster(shapes, "wks", k=6)).savefig("map.png")
    """
    placed = shape_map(result)
    figure, axes = _axes((7.5, 5.5), "", "")
    groups = placed.distinct_groups
    for group, colour in zip(groups, colours(len(groups)), strict=True):
        points = placed.points[np.array(placed.groups) == group]
        axes.scatter(points[:, 0], points[:, 1], s=14, color=colour, linewidths=0)
    axes.set(xticks=[], yticks=[], aspect="equal")
    if len(groups) <= _IN_LEGEND:
        names = [literal(group) for group in groups]
        figure.legend(axes.collections, names, loc="outside right center", frameon=False)
    return figure


def plot_regression(result: Regression) -> Figure:
    """Plot the estimates of the first repeat against the true numbers, with their intervals.

    Args:
        result: What `evaluate` gives for regression.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, trimesh
        >>> boxes = [trimesh.creation.box((1, 2, length)) for length in range(3, 15)]
        >>> result = geojax.evaluate(boxes, "shd", labels=range(3, 15), task="regress")
        >>> geojax.plot_regression(result).savefig("estimates.png")
    """
    values, predicted, low, high = np.transpose([row[2:] for row in result.worst_first])
    figure, axes = _axes((5.5, 5), "True", "Estimated, with its 90% interval")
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
    """Plot the shapes on two principal axes.

    Args:
        result: What `analyse` gives.
        colour: The heading of the column that colours the points. By default it is the first.
        axes: The two axes, counted from 1.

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
    figure, plot = _axes((7, 5), *(result.axis_name(axis - 1) for axis in axes))
    x, y = result.coordinates[:, np.subtract(axes, 1)].T
    plot.set_aspect("equal", "datalim")
    plot.scatter(x, y, s=10, color="0.7")
    if variable and variable.groups:
        for number, ink in enumerate(colours(len(variable.groups))):
            plot.scatter(
                x[variable.values == number], y[variable.values == number], s=28, color=ink
            )
        if len(names := list(map(literal, variable.groups))) <= _IN_LEGEND:
            figure.legend(plot.collections[1:], names, loc="outside right center", frameon=False)
    elif variable:
        figure.colorbar(plot.scatter(x, y, 28, variable.values), label=literal(variable.name))
    return figure


def plot_comparison(result: Comparison) -> Figure:
    """Plot each method's score with its 95% interval, over the score of each repeat.

    Args:
        result: What `compare` gives.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> result = geojax.compare(shapes, ["gm", "wks"], repeats=2)
        >>> geojax.plot_comparison(result).savefig("comparison.png")
    """
    across = f"{result.metric_title}, %, with its 95% interval"
    figure, axes = _axes((7, 1.1 + 0.4 * len(result.methods)), across, "")
    for row, method in enumerate(result.methods):
        mean, low, high = 100 * np.array([method.mean, method.low, method.high])
        axes.plot(100 * np.array(method.scores), [row + 0.2] * len(method.scores), "|", c="0.6")
        axes.errorbar(mean, row, xerr=[[mean - low], [high - mean]], fmt="o", c="C0", capsize=3)
        axes.annotate(
            f"{mean:.1f}", (mean, row), (0, 5), textcoords="offset points", ha="center", size=8
        )
    axes.set_yticks(range(len(result.methods)), [literal(m.name) for m in result.methods])
    axes.set_ylim(len(result.methods) - 0.4, -0.7)
    axes.grid(axis="x", alpha=0.3)
    return figure


def plot_training(model: Model) -> Figure:
    """Plot the loss of each stage of training, with a running mean.

    Args:
        model: A model with a network in it.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax, flax.linen as nn
        >>> head = geojax.learning.NetworkClassifier(nn.Dense(8))
        >>> method = geojax.compose("wks", head=head)
        >>> model = geojax.train(geojax.write_creatures("shapes", poses=4), method)
        >>> geojax.plot_training(model).savefig("training.png")
    """
    if not (curves := model.curves):
        raise UsageError(f"{model.method.name} is fitted in closed form, so it has no such curve")
    figure = Figure((3 * len(curves), 2.8), layout="constrained")
    for column, (name, losses) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(1, len(curves), column, title=name, xlabel="Step", ylabel="Loss")
        parts = np.array_split(np.arange(len(losses)), min(len(losses), _SMOOTHED_POINTS))
        axes.plot(losses, c="0.8")
        axes.plot([part.mean() for part in parts], [losses[part].mean() for part in parts])
    return figure


def plot_weights(model: Model) -> Figure:
    """Plot the share of each block of features, or the weights of a network's first layer.

    Args:
        model: A model of `fused` or `mvcnn`, or one with a network in it.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import geojax
        >>> shapes = geojax.write_creatures("shapes", poses=4)
        >>> geojax.plot_weights(geojax.train(shapes)).savefig("weights.png")
    """
    if model.weights:
        figure, axes = _axes((5, 2.2), "Share of the squared distance", "")
        axes.bar_label(axes.barh(list(model.weights), list(model.weights.values())), padding=3)
        axes.set_xlim(0, 1.1)
        return figure
    if not (layers := list(_kernels(model.state))):
        raise UsageError(f"{model.method.name} has neither parts to weigh nor a network")
    first: Float[np.ndarray, "units inputs"] = layers[0].reshape(-1, layers[0].shape[-1]).T
    figure, axes = _axes((7, 4.5), "Input", "Unit of the first layer")
    reach = np.quantile(np.abs(first), 0.995)
    figure.colorbar(axes.imshow(first, "RdBu_r", aspect="auto", vmin=-reach, vmax=reach))
    return figure


def colours(count: int) -> list[tuple[float, float, float, float]]:
    """Distinct for few groups, and for many at least unlike their neighbours in the list."""
    if count <= 20:
        return [colormaps["tab20"]((2 * index + index // 10) % 20) for index in range(count)]
    return [colormaps["turbo"](0.05 + 0.9 * (index * 0.382 % 1)) for index in range(count)]


def literal(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as a formula."""
    return text.encode(errors="backslashreplace").decode().replace("$", r"\$")


def _kernels(state: Any) -> Iterator[np.ndarray]:
    """The weight matrices in a fitted state, with those of a network's first layer first."""
    if isinstance(state, Mapping):
        yield from [state["kernel"]] if "kernel" in state else ()
        state = tuple(state[key] for key in sorted(state, key=lambda key: key != "layer_0"))
    for part in state if isinstance(state, tuple) else ():
        yield from _kernels(part)


def _axes(size: tuple[float, float], across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(size, layout="constrained")
    return figure, figure.add_subplot(xlabel=across, ylabel=up)
