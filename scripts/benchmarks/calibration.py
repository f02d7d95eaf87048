"""Check the statistics on generated specimens, whose answers are known.

    python scripts/benchmarks/calibration.py

It prints a table of docs/reference/accuracy.md. It takes a few minutes on two cores.
"""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from reporting import table

import geojax
from geojax.evaluation.analysis.column_tests import Study
from geojax.evaluation.analysis.variables import Variable
from geojax.training.run import Run

SEEDS = range(100, 110)  # none of these was looked at while the defaults were chosen
SHAPES = 30  # in each collection
PLANTED = 3  # outliers in each collection, which are its last shapes
TRIALS = 2000  # tests for each rate of false alarms
MODELS = 100  # regression models for the coverage of intervals

Row = list[str]


def planted(folders: list[Path]) -> Iterator[Row]:
    """Yield the rows on whether the planted effects and outliers of the `folders` are found."""
    analyses = [geojax.analyse(f, labels=f / "measurements.csv") for f in folders]
    for column in ("species", "age", "site"):
        found = sum(t.p <= 0.05 for a in analyses for t in a.tests if t.column == column)
        yield [f"Collections in which `{column}` has p ≤ 0.05", f"{found} of {len(folders)}"]
    first = sum({o.path for o in a.outliers[:PLANTED]} == set(a.paths[-PLANTED:]) for a in analyses)
    yield ["Collections whose three outliers come first", f"{first} of {len(folders)}"]
    flags = [o.path in a.paths[-PLANTED:] for a in analyses for o in a.outliers if o.flagged]
    yield ["Outliers flagged", f"{sum(flags)} of {PLANTED * len(folders)}"]
    ordinary = (SHAPES - PLANTED) * len(folders)
    yield ["Ordinary shapes flagged", f"{len(flags) - sum(flags)} of {ordinary}"]
    r2s = [
        geojax.evaluate(f, labels=f / "measurements.csv", label_column="age", task="regress").r2
        for f in folders
    ]
    yield ["R² of age, outliers included: mean, and least", f"{np.mean(r2s):.2f}, {min(r2s):.2f}"]


def coverage(paths: np.ndarray, ages: np.ndarray, rng: np.random.Generator) -> Iterator[Row]:
    """Yield the row on how often the true age is within its 90% interval."""
    held = []
    for _ in range(MODELS):
        train, test = np.split(rng.permutation(len(paths))[: 2 * SHAPES], 2)
        model = geojax.train(paths[train].tolist(), labels=ages[train], task="regress")
        found = model.predict(paths[test].tolist())
        held.append(np.mean((found.low <= ages[test]) & (ages[test] <= found.high)))
    text = f"{100 * np.mean(held):.1f} ± {100 * np.std(held) / MODELS**0.5:.1f}%"
    yield [f"Unseen ages within their 90% intervals, over {MODELS} models of {SHAPES} shapes", text]


def false_alarms(features: np.ndarray, rng: np.random.Generator) -> Iterator[Row]:
    """Yield the rows on how often a column that has no effect reaches p ≤ 0.05.

    The first axis of the `features` stands in for size, and the scans of a subject share most of
    their features.
    """
    alone, shared = np.arange(SHAPES), np.sort(np.arange(SHAPES) ** 2 % 29 % 12)
    designs = {
        "random groups": (alone, 0, lambda size: rng.permutation(alone % 3)),
        "numbers that follow size alone": (
            alone,
            0,
            lambda s: s / s.std() + rng.normal(size=SHAPES),
        ),
        "groups of subjects with several scans": (
            shared,
            0,
            lambda _: rng.permutation(12)[shared] % 2,
        ),
        "numbers that vary within subjects": (shared, 1, lambda _: rng.normal(size=SHAPES)),
    }
    for name, (subjects, level, draw) in designs.items():
        p_values = []
        for trial in range(TRIALS):
            own, noise = features[rng.permutation(len(features))[: 2 * SHAPES].reshape(2, -1)]
            rows = own[subjects] + 0.3 * noise
            values = draw(rows[:, 0]).astype(float)
            groups = tuple("abc"[: int(values.max()) + 1]) if "groups" in name else ()
            study = Study(rows, Variable("size", rows[:, 0]), subjects, 199, Run(trial))
            tests = study.test_all([Variable("column", values, groups)])
            p_values.append([test.p for test in tests if test.column == "column"][level])
        yield [
            f"Of {TRIALS:,} tests, p ≤ 0.05 for {name}",
            f"{100 * np.mean(np.less_equal(p_values, 0.05)):.1f}%",
        ]


def main() -> None:
    """Generate the specimens, run all checks, and print the table."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as work:
        folders = [geojax.write_specimens(Path(work) / str(seed), SHAPES, seed) for seed in SEEDS]
        rows = [
            (str(folder / row["file"]), float(row["age"]))
            for folder in folders
            for row in csv.DictReader((folder / "measurements.csv").read_text().splitlines())
        ]
        paths, ages = map(np.array, zip(*rows, strict=True))
        features = geojax.analyse(paths.tolist()).coordinates
        lines = [*planted(folders), *coverage(paths, ages, rng), *false_alarms(features, rng)]
    print(table(["Check", "Result"], lines))


if __name__ == "__main__":
    main()
