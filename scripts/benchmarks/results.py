"""Run every method on every benchmark that is found, and write the results page.

    python scripts/benchmarks/results.py [FOLDER...] [--only PATTERN] [--again]

benchmarks.toml names the benchmarks. Each finished run is a line of docs/results.jsonl, so the same
command continues where it stopped. Without a FOLDER, it only writes the page from those lines.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from default_results import ablation_section, confidence_section
from experiments import Benchmark, Runner, command_line, method_of
from record import Result
from reporting import NOT_RUN, RETRIEVAL, accuracy, precision_recall, retrieval, sweep, table
from vocabulary_sweep import vocabulary_sweep

import geojax
from geojax.methods.registry import METHODS

# The methods that every benchmark gets. `diffusionnet` trains for minutes: see surface.py.
COMPARED = [name for name in METHODS if name != "diffusionnet"]
# The methods on depth images.
DEPTH_METHODS = ("bovf", "dbn", "fisher")
# The methods on a pretrained network, which are also run with the setting `up`.
PRETRAINED_METHODS = ("fused", "mvcnn")
# The most random splits that a method on depth images gets, because these methods are slow.
MAX_DEPTH_REPEATS = 5
# The numbers of moments that are tried, for the thesis's Figure 2.13.
MOMENTS = (5, 10, 15, 20, 25, 30)
# The settings of each reading of DeepSNF, by its title. None stands for deepsnf-lenet.toml.
READINGS = {
    "Nodes are the orders; the fused matrix alone": {"nodes": "orders", "profiles": False},
    "Nodes are area bands; the fused matrix alone": {"profiles": False},
    "The same, in the LeNet of Hechtlinger et al.": None,
    "With the profiles, on the correlation graph": {"graph": "correlation"},
    "With the profiles, on the grid (the default)": {},
    "The same, with `balance=true`": {"balance": True},
}

# The text at the top of the page.
INTRODUCTION = """\
# Results

This page gives the scores of the built-in methods on benchmarks, beside the published scores.
`python scripts/benchmarks/results.py` writes it from [the record of runs](../results.jsonl), as
[Development](development.md#the-results-page) explains. The scores of `diffusionnet`, and those
for segmentation, are on [that method's page](methods/diffusionnet.md#scores). To repeat a single
run, see [Reproduce a benchmark score](../guides/datasets.md#reproduce-a-benchmark-score).

## How to read the tables

- Scores are in percent. They are for default settings and seed 0, unless a row says otherwise.
- *Figures in italics are quoted* from [the thesis or from Liu](methods/index.md). Liu prints a
  second tier that appears to be a precision, so it is doubled here to match our definition.
- Accuracy is measured on shapes that training has not seen. The number after ± is the standard
  deviation over the splits.
- NN, FT, ST, E, DCG and mAP are [retrieval measures](measures.md). For retrieval, a method is
  fitted once, without labels, on the shapes that it ranks. Only `fused` re-ranks its results.
- The column of seconds gives two rough processor times: for one classification split, and for the
  retrieval run. They leave out describing the shapes, whose cost is in [Speed](speed.md).

Scores on a data set that was not held out from tuning are somewhat optimistic. The score of a
trained network can differ by a point from one machine to another."""


def data_section(benchmarks: list[Benchmark]) -> Iterator[str]:
    """Yield the section that describes and credits each of the `benchmarks`."""

    def here(benchmark: Benchmark) -> str:
        if not benchmark.measured:
            return "Not available, so not measured"
        return f"{benchmark.measured}. {benchmark.caveat}".strip()

    yield "## Data sets"
    rows = ([b.title, b.paper, here(b), b.held_out, b.credit] for b in benchmarks)
    yield table(
        ["Data set", "In the paper", "The copy used here", "Held out from tuning?", "Credit"], rows
    )


def benchmark_section(benchmark: Benchmark, runner: Runner) -> Iterator[str]:
    """Yield the section with the scores of every method on one `benchmark`."""
    yield f"## {benchmark.title}"
    yield _protocol_text(benchmark)
    runs: list[dict[str, Any]] = [{"method": name} for name in benchmark.methods or COMPARED]
    runs += [
        {"method": n, "settings": benchmark.upright}
        for n in PRETRAINED_METHODS
        if benchmark.upright
    ]
    runs += benchmark.variants
    rows = [_row(benchmark, runner, run) for run in runs]
    done = [row for row in rows if (row[1], row[3]) != (NOT_RUN, NOT_RUN)]
    yield table(["Method", "Accuracy", "Quoted", RETRIEVAL, "Quoted", "Seconds"], done)
    if len(done) < len(rows):
        yield f"Not run: {', '.join(row[0] for row in rows if row not in done)}."


def _protocol_text(benchmark: Benchmark) -> str:
    """Return the sentences that say how a `benchmark` is split, and whose figures are quoted."""
    text = "Accuracy is from one run on the data set's own split."
    if fraction := benchmark.protocol.get("train_fraction"):
        repeats = benchmark.protocol["repeats"]
        text = f"Accuracy is the mean of {repeats} random splits that train on {fraction:.0%}."
        if repeats > MAX_DEPTH_REPEATS:
            text += f" The methods on depth images get {MAX_DEPTH_REPEATS} splits."
    if benchmark.part:
        text += f" Retrieval ranks the {benchmark.part} set."
    return (
        f"{text} The figures in italics are quoted ({benchmark.source})."
        if benchmark.source
        else text
    )


def _row(benchmark: Benchmark, runner: Runner, run: dict[str, Any]) -> list[str]:
    """Return the table cells for one `run`: its scores, the paper's scores, and its times."""
    name, protocol = method_of(run).name, dict(benchmark.protocol)
    if name in DEPTH_METHODS and protocol:
        protocol["repeats"] = min(protocol["repeats"], MAX_DEPTH_REPEATS)
    classified = runner.evaluate(benchmark, **run, **protocol)
    ranked = runner.evaluate(benchmark, **run, task="retrieve", repeats=1, part=benchmark.part)
    changes = (f"{key}={value}".lower() for key, value in run.get("settings", {}).items())
    title = f"`{run['config']}.toml`" if "config" in run else f"`{' '.join([name, *changes])}`"
    is_published = "settings" not in run
    quoted = (
        _italic(is_published and q.get(name))
        for q in (benchmark.quoted, benchmark.quoted_retrieval)
    )
    seconds = ", ".join(f"{r['seconds']:.0f}" if r else "–" for r in (classified, ranked))
    return [title, accuracy(classified), next(quoted), retrieval(ranked), next(quoted), seconds]


def liu_section(benchmarks: dict[str, Benchmark], runner: Runner, page: Path) -> Iterator[str]:
    """Yield the section on Liu's protocol, and draw its curves in a folder beside the `page`."""
    source = benchmarks["shrec07"]
    targets = [benchmark for benchmark in (source, benchmarks["mcgill"]) if benchmark.measured]

    @cache
    def model(name: str) -> geojax.Model:
        return geojax.train(source.shapes, name, task="retrieve", train_fraction=0.5)

    def transferred(target: Benchmark, name: str) -> Result | None:
        def work() -> Result:
            return geojax.evaluate(target.shapes, model=model(name)).as_json()

        return runner.recall([source, target], method_of({"method": name}), {"liu": name}, work)

    yield "## Liu's protocol, and supervised retrieval"
    yield (
        "Liu fits a model on half of SHREC 2007, and then uses that one model to rank all of "
        "SHREC 2007 and all of McGill. Here the model is fitted without labels. The last column "
        "is supervised retrieval, which learns the labels of one half of a data set and ranks "
        "only the other half. Its scores are therefore not comparable with the others. Each "
        "figure is from one split."
    )
    supervised = {"task": "retrieve", "supervised": True, "train_fraction": 0.5}
    rows = (
        [
            target.title,
            f"`{name}`",
            retrieval(transferred(target, name)),
            _italic(target.quoted_retrieval.get(name)),
            retrieval(runner.evaluate(target, method=name, **supervised)),
        ]
        for target in targets
        for name in DEPTH_METHODS
    )
    yield table(
        ["Data set", "Method", f"Liu's protocol: {RETRIEVAL}", "Quoted", "Supervised"], rows
    )
    plain = {"task": "retrieve", "repeats": 1}
    panels = {
        target.title: {name: transferred(target, name) for name in ("dbn", "bovf")}
        | {name: runner.evaluate(target, method=name, **plain) for name in ("lfd", "shd", "evd")}
        for target in targets
    }
    precision_recall(panels, page.parent / "figures/precision-recall.png")
    yield (
        "The curves below reproduce Liu's Figures 3 and 4. They show `dbn` and `bovf` under Liu's "
        "protocol, beside three baselines."
    )
    yield "![Precision against recall](figures/precision-recall.png)"


def readings_section(benchmark: Benchmark, runner: Runner) -> Iterator[str]:
    """Yield the section that compares the `READINGS` of DeepSNF on a validation split."""

    def row(title: str, settings: dict[str, Any] | None) -> list[str]:
        run = (
            {"config": "deepsnf-lenet"}
            if settings is None
            else {"method": "deepsnf", "settings": settings}
        )
        result = runner.evaluate(validation, **run, train_fraction=0.5, seed=1)
        if result is None:
            return [title, NOT_RUN, NOT_RUN]
        return [title, accuracy(result), f"{100 * result['class_mean']:.2f}"]

    validation = benchmark.training_part()
    yield "## Readings of DeepSNF"
    yield (
        "The thesis leaves parts of DeepSNF open, and this table compares "
        "[several readings](methods/moments.md#snf-and-deepsnf) of it. It uses only "
        f"{benchmark.title}'s training set, half of which is held out for validation with seed 1. "
        "The classes of that set are far more unequal in size than those of the test set, so the "
        "mean over classes is the better guide."
    )
    yield table(["Reading", "Accuracy", "Mean over classes"], (row(*r) for r in READINGS.items()))


def sweeps_section(benchmarks: dict[str, Benchmark], runner: Runner, page: Path) -> Iterator[str]:
    """Yield the sections that vary the number of moments and of visual words, and plot both."""
    curves = {
        f"{name}, {benchmark.title}": {
            count: runner.evaluate(
                benchmark, method=name, settings={"moments": count}, train_fraction=0.7, repeats=3
            )
            for count in MOMENTS
        }
        for benchmark in (benchmarks[key] for key in ("shrec10", "shrec11", "shrec15"))
        if benchmark.measured
        for name in ("deepgm", "gm")
    }
    if curves:
        yield "## The number of moments"
        yield "This reproduces the thesis's Figure 2.13: the accuracy for each number of moments."
        yield "![Accuracy by the number of moments](figures/moments.png)"
        title = "Three splits, training on 70%"
        yield sweep(curves, "Moments", title, page.parent / "figures/moments.png")
    if benchmarks["shrec07"].measured:
        yield "## The size of the vocabulary"
        scores = vocabulary_sweep(
            benchmarks["shrec07"], runner, page.parent / "figures/vocabulary.png"
        )
        if re.search(r"\d\.\d", scores):
            yield "This reproduces Liu's Figure 2: the accuracy of `dbn` for each number of words."
            yield "![Accuracy by the number of visual words](figures/vocabulary.png)"
            yield scores
        else:
            yield "Liu's Figure 2 has not been reproduced. Run `vocabulary_sweep.py` to do that."


def contest_section(benchmark: Benchmark, runner: Runner) -> Iterator[str]:
    """Yield the section with SHREC 2016's own measures, for each part of the `benchmark`."""

    def measured(part: str) -> str:
        run = {"config": f"deepgm-shrec16-{part}", "part": part}
        if not benchmark.measured or not (result := runner.evaluate(benchmark, **run)):
            return "not measured"
        means = (result["shrec16"][kind].values() for kind in ("micro", "macro"))
        return "; ".join(" / ".join(f"{100 * score:.1f}" for score in scores) for scores in means)

    yield f"## {benchmark.title}'s own measures"
    yield (
        "These are the scores of `deepgm` by [the contest's measures]"
        "(measures.md#shrec-2016-and-2017). Each cell gives P / R / F1 / mAP / NDCG, averaged "
        f"first by query and then by class. The figures in italics are quoted ({benchmark.source})."
    )
    rows = ([part, measured(part), _italic(q)] for part, q in benchmark.quoted_contest.items())
    yield table(["Part", "Lists of 1,000", "Quoted"], rows)


def absent_section(absent: list[Benchmark]) -> Iterator[str]:
    """Yield the section with the published scores on the benchmarks that were not measured."""
    yield "## Published scores that were not reproduced"
    yield "These data sets were not available. All the figures in this table are quoted."
    rows = (
        [
            benchmark.title,
            ", ".join(f"`{name}` *{score}*" for name, score in benchmark.quoted.items()),
            ", ".join(f"`{name}` *{score}*" for name, score in benchmark.quoted_retrieval.items()),
            benchmark.source,
        ]
        for benchmark in absent
    )
    yield table(["Data set", "Accuracy", "NN / FT / ST / E / DCG", "Quoted from"], rows)


def page(benchmarks: dict[str, Benchmark], runner: Runner, path: Path) -> Iterator[str]:
    """Yield every paragraph and table of the page that will be written to `path`."""
    yield INTRODUCTION
    yield from data_section(list(benchmarks.values()))
    present = [benchmark for benchmark in benchmarks.values() if benchmark.measured]
    yield from ablation_section(present, runner)
    yield from confidence_section(present, runner)
    for benchmark in present:
        yield from benchmark_section(benchmark, runner)
    if benchmarks["shrec07"].measured:
        yield from liu_section(benchmarks, runner, path)
    if benchmarks["modelnet10"].measured:
        yield from readings_section(benchmarks["modelnet10"], runner)
    yield from sweeps_section(benchmarks, runner, path)
    if absent := [b for b in benchmarks.values() if not (b.measured or b.quoted_contest)]:
        yield from absent_section(absent)
    yield from contest_section(benchmarks["shrec16"], runner)


def _italic(text: str | bool | None) -> str:
    """Return a `text` in Markdown italics, or an empty string if there is no text."""
    return f"*{text}*" if text else ""


def main() -> None:
    """Make the runs that are due, and then write the page."""
    benchmarks, runner, out = command_line(__doc__, "reference/results.md")
    list(page(benchmarks, runner, out))
    # A second pass makes no runs, but picks up those that other processes have finished since.
    text = "\n\n".join(page(benchmarks, replace(runner, only="$^"), out))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
