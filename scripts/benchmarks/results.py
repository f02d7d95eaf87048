"""Run every method on every benchmark that is found, and write the results page.

    python scripts/benchmarks/results.py [FOLDER...] [--only PATTERN] [--again]

benchmarks.toml names the benchmarks. Each finished run is a line of docs/results.jsonl, so the same
command goes on from where it stopped. Without a FOLDER, it only writes the page from those lines.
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

ON_VIEWS = ("bovf", "dbn", "fisher")
ON_NETWORK = ("fused", "mvcnn")
REPEATS_ON_VIEWS = 5
MOMENTS = (5, 10, 15, 20, 25, 30)
READINGS = {
    "Nodes are the orders; the fused matrix alone": {"nodes": "orders", "profiles": False},
    "Nodes are area bands; the fused matrix alone": {"profiles": False},
    "The same, in the LeNet of Hechtlinger et al.": None,
    "With the profiles, on the correlation graph": {"graph": "correlation"},
    "With the profiles, on the grid (the default)": {},
    "The same, with `balance=true`": {"balance": True},
}

INTRODUCTION = """\
# Results

`python scripts/benchmarks/results.py` writes this page from
[the record of runs](results.jsonl): see
[development](development.md#results).
Scores are in percent, with default settings and seed 0 unless a row says otherwise. *Italic figures
are quoted.* Liu prints a second tier that reads as precision, so it is doubled here.

Accuracy is on shapes that training has not seen, and ± is the deviation over splits. Retrieval is
fitted without labels on the shapes that it ranks, in one run; only `fused` re-ranks. Seconds are
rough processor times, for one split and for the retrieval run, once the shapes are in the cache.
[Speed](speed.md) has the cost of describing a shape.

Scores on a set that was not held out from tuning are somewhat optimistic. A trained network's
score can differ by a point from one machine to another."""


def data_section(benchmarks: list[Benchmark]) -> Iterator[str]:
    def here(benchmark: Benchmark) -> str:
        if not benchmark.measured:
            return "Not at hand, so not measured"
        return f"{benchmark.measured}. {benchmark.caveat}".strip()

    yield "## Data"
    rows = ([b.title, b.paper, here(b), b.held_out, b.credit] for b in benchmarks)
    yield table(["Set", "In the paper", "Here", "Held out from tuning", "Credit"], rows)


def benchmark_section(benchmark: Benchmark, runner: Runner) -> Iterator[str]:
    fraction, repeats = (benchmark.protocol.get(key) for key in ("train_fraction", "repeats"))
    split = "Its own split, in one run."
    if fraction:
        fewer = (
            f" ({REPEATS_ON_VIEWS} for methods on depth images)"
            if repeats > REPEATS_ON_VIEWS
            else ""
        )
        split = f"{repeats} random splits{fewer}, training on {fraction:.0%}."
    ranked = f" Retrieval ranks the {benchmark.part} part." if benchmark.part else ""
    yield f"## {benchmark.title}"
    quoted = f" Quoted figures: {benchmark.source}." if benchmark.source else ""
    yield f"{split}{ranked}{quoted}"
    runs: list[dict[str, Any]] = [{"method": name} for name in benchmark.methods or METHODS]
    runs += [{"method": n, "settings": benchmark.upright} for n in ON_NETWORK if benchmark.upright]
    runs += benchmark.variants
    rows = [_row(benchmark, runner, run) for run in runs]
    done = [row for row in rows if (row[1], row[3]) != (NOT_RUN, NOT_RUN)]
    yield table(["Method", "Accuracy", "Quoted", RETRIEVAL, "Quoted", "Seconds"], done)
    if len(done) < len(rows):
        yield f"Not run: {', '.join(row[0] for row in rows if row not in done)}."


def _row(benchmark: Benchmark, runner: Runner, run: dict[str, Any]) -> list[str]:
    name, protocol = method_of(run).name, dict(benchmark.protocol)
    if name in ON_VIEWS and protocol:
        protocol["repeats"] = min(protocol["repeats"], REPEATS_ON_VIEWS)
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
        "Liu fits on half of SHREC 2007, and ranks all of that set and all of McGill with the one "
        "model; here it is fitted without labels. Supervised retrieval learns the labels of one "
        "half of a set and ranks the other half alone, so its scores do not compare with the rest. "
        "Each is one split."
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
        for name in ON_VIEWS
    )
    yield table(["Set", "Method", f"Liu's protocol: {RETRIEVAL}", "Quoted", "Supervised"], rows)
    plain = {"task": "retrieve", "repeats": 1}
    panels = {
        target.title: {name: transferred(target, name) for name in ("dbn", "bovf")}
        | {name: runner.evaluate(target, method=name, **plain) for name in ("lfd", "shd", "evd")}
        for target in targets
    }
    precision_recall(panels, page.parent / "figures/precision-recall.png")
    yield "Liu's Figures 3 and 4: `dbn` and `bovf` under that protocol, beside their baselines."
    yield "![Precision against recall](figures/precision-recall.png)"


def readings_section(benchmark: Benchmark, runner: Runner) -> Iterator[str]:
    def row(title: str, settings: dict[str, Any] | None) -> list[str]:
        run = (
            {"config": "deepsnf-lenet"}
            if settings is None
            else {"method": "deepsnf", "settings": settings}
        )
        result = runner.evaluate(validation, **run, train_fraction=0.5, seed=1)
        if result is None:
            return [title, NOT_RUN, NOT_RUN]
        return [
            title,
            accuracy(result),
            f"{100 * result['class_mean']:.2f}",
        ]

    validation = benchmark.training_part()
    yield "## Readings of DeepSNF"
    yield (
        f"On {benchmark.title}'s training set alone, with half of it for validation (seed 1). Its "
        "classes are far less even than the test split's, so the mean over classes is the better "
        "guide. [Methods](moments.md#snf-and-deepsnf) defines the readings."
    )
    yield table(["Reading", "Accuracy", "Mean over classes"], (row(*r) for r in READINGS.items()))


def sweeps_section(benchmarks: dict[str, Benchmark], runner: Runner, page: Path) -> Iterator[str]:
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
        yield "The thesis's Figure 2.13.\n\n![Accuracy by moments](figures/moments.png)"
        title = "Three splits, training on 70%"
        yield sweep(curves, "Moments", title, page.parent / "figures/moments.png")
    if benchmarks["shrec07"].measured:
        yield "## The size of the vocabulary"
        scores = vocabulary_sweep(
            benchmarks["shrec07"], runner, page.parent / "figures/vocabulary.png"
        )
        if re.search(r"\d\.\d", scores):
            yield "Liu's Figure 2.\n\n![Accuracy by words](figures/vocabulary.png)"
            yield scores
        else:
            yield "Liu's Figure 2 has not been run: `vocabulary_sweep.py` makes it."


def contest_section(benchmark: Benchmark, runner: Runner) -> Iterator[str]:
    def measured(part: str) -> str:
        run = {"config": f"deepgm-shrec16-{part}", "part": part}
        if not benchmark.measured or not (result := runner.evaluate(benchmark, **run)):
            return "not measured"
        means = (result["shrec16"][kind].values() for kind in ("micro", "macro"))
        return "; ".join(" / ".join(f"{100 * score:.1f}" for score in scores) for scores in means)

    yield f"## {benchmark.title}'s own measures"
    yield f"`deepgm`: P / R / F1 / mAP / NDCG by query, then by class ({benchmark.source})."
    rows = ([part, measured(part), _italic(q)] for part, q in benchmark.quoted_contest.items())
    yield table(["Part", "Lists of 1,000", "Quoted"], rows)


def absent_section(absent: list[Benchmark]) -> Iterator[str]:
    yield "## Published, and not measured"
    rows = (
        [
            benchmark.title,
            ", ".join(f"`{name}` *{score}*" for name, score in benchmark.quoted.items()),
            ", ".join(f"`{name}` *{score}*" for name, score in benchmark.quoted_retrieval.items()),
            benchmark.source,
        ]
        for benchmark in absent
    )
    yield table(["Set", "Accuracy", "NN / FT / ST / E / DCG", "Quoted from"], rows)


def page(benchmarks: dict[str, Benchmark], runner: Runner, path: Path) -> Iterator[str]:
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
    return f"*{text}*" if text else ""


def main() -> None:
    benchmarks, runner, out = command_line(__doc__, "results.md")
    list(page(benchmarks, runner, out))
    # Once more, for the runs that other processes have finished since.
    text = "\n\n".join(page(benchmarks, replace(runner, only="$^"), out))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
