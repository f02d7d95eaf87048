"""Formatting of scores as Markdown tables and as plots."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from record import Result

from geojax.evaluation.metrics import METRICS

# What a cell says if the record has no such run.
NOT_RUN = "not run"
# The heading of a column that `retrieval` fills.
RETRIEVAL = "NN / FT / ST / E / DCG / mAP"

# For each curve, by its name: the result at each value of the setting that is varied.
Curves = Mapping[str, Mapping[int, Result | None]]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table with this `header` and these `rows`."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def accuracy(result: Result | None) -> str:
    """Return a `result`'s accuracy in percent, with its standard deviation if it has one."""
    if result is None:
        return NOT_RUN
    spread = "" if "deviation" not in result else f" ± {100 * result['deviation']:.2f}"
    return f"{100 * result['accuracy']:.2f}{spread}{_failures(result)}"


def retrieval(result: Result | None) -> str:
    """Return a `result`'s six retrieval measures in percent, separated by slashes."""
    if result is None:
        return NOT_RUN
    return " / ".join(f"{100 * result[name]:.2f}" for name in METRICS) + _failures(result)


def sweep(curves: Curves, across: str, title: str, path: Path) -> str:
    """Plot accuracy against the setting named `across` into `path`, and return it as a table."""
    settings = list(next(iter(curves.values())))
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=across, ylabel="Accuracy, %", xticks=settings)
    for name, curve in curves.items():
        if done := {setting: result for setting, result in curve.items() if result}:
            means, spreads = (
                [100 * result.get(key, 0) for result in done.values()]
                for key in ("accuracy", "deviation")
            )
            axes.errorbar(list(done), means, spreads, marker="o", label=name)
            axes.legend()
    axes.grid(alpha=0.3)
    _save(figure, path)
    rows = ([name, *map(accuracy, curve.values())] for name, curve in curves.items())
    return table([across, *map(str, settings)], rows)


def precision_recall(panels: Mapping[str, Mapping[str, Result | None]], path: Path) -> None:
    """Plot each method's precision-recall curve into `path`, with a panel for each benchmark."""
    figure = Figure(figsize=(4.6 * len(panels), 3.9), layout="constrained")
    for column, (title, results) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), column, title=title, xlabel="Recall")
        for name, result in results.items():
            if curve := (result or {}).get("precision"):
                axes.plot([(n + 1) / len(curve) for n in range(len(curve))], curve, label=name)
                axes.legend(loc="lower left")
        axes.set(xlim=(0, 1), ylim=(0, 1.02), ylabel="Precision")
        axes.grid(alpha=0.3)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    """Write a `figure` as PNG, without the Matplotlib version that would make reruns differ."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def _failures(result: Result) -> str:
    """Return a remark on how many shapes failed in a `result`, or nothing if none did."""
    return f" ({result['failures']} failed)" if "failures" in result else ""
