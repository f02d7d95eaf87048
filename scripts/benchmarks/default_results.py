"""The sections of the results page on `fused`: its ablation, and the quality of its
probabilities.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from experiments import Benchmark, Runner, method_of
from record import Result
from reporting import NOT_RUN, accuracy, table
from scipy.spatial.transform import Rotation
from sklearn.metrics import roc_auc_score

import geojax
from geojax.copies.sets import find_copy_sets
from geojax.data.splits import random_split
from geojax.mesh.loading import read_shape

# The settings of each variant of `fused`, by its title. The key "turned" is no setting: it marks
# the run on rotated shapes, and is part of that run's title in the record.
ABLATION = {
    "`fused`": {},
    "Each shape rotated at random": {"turned": True},
    "Without re-ranking": {"neighbours": 0},
    "Views alone": {"spectral_share": 0},
    "Spectra alone": {"spectral_share": 1},
    "Equal weights": {"spectral_share": 0.5},
}
# The number of equal bins of probability over which the calibration error is averaged.
_BINS = 10


def ablation_section(benchmarks: list[Benchmark], runner: Runner) -> Iterator[str]:
    """Yield the section that scores `fused` and each variant in `ABLATION` on the `benchmarks`."""

    def row(benchmark: Benchmark, title: str, changes: dict[str, Any]) -> list[str]:
        if "turned" in changes:
            work = partial(_score_rotated, benchmark)
            ranked = runner.recall([benchmark], geojax.make_method(), changes, work)
            return ["", title, "", _format_scores(ranked, "nn", "ft", "map"), "", ""]
        run = {"method": "fused"} | ({"settings": changes} if changes else {})
        halves = (
            {"train_fraction": 0.5, "repeats": 10 if not changes else 5}
            if benchmark.protocol
            else {}
        )
        ranked = runner.evaluate(benchmark, **run, task="retrieve", repeats=1, part=benchmark.part)
        cells = [benchmark.title if not changes else "", title]
        if "neighbours" in changes:  # re-ranking has no effect on classification
            return [*cells, "", _format_scores(ranked, "nn", "ft", "map"), "", ""]
        classified = runner.evaluate(benchmark, **run, **halves)
        supervised = ""
        if not benchmark.protocol and "spectral_share" not in changes:
            supervised = _format_scores(
                runner.evaluate(benchmark, **run, supervised=True, task="retrieve"), "map"
            )
        weights = "; ".join(_format_weights(result) for result in (classified, ranked))
        return [
            *cells,
            accuracy(classified),
            _format_scores(ranked, "nn", "ft", "map"),
            supervised,
            weights,
        ]

    yield "## The default method"
    yield (
        "This table scores [`fused`](methods/fused.md) with the same default settings on every "
        "data set. Below each data set's first row come variants that show what each step adds. "
        "The setting `up` is used only where a row says so.\n\n"
        "If a data set has its own split, accuracy is measured on its test set, and retrieval "
        "ranks only that test set. Supervised retrieval then learns from the labels of the "
        "training set. Otherwise, accuracy is the mean of ten random splits that train on half "
        "(five splits for the variants), and retrieval ranks all the shapes. The last column "
        "gives the weights that were chosen with labels and, after the semicolon, without labels."
    )
    header = ["Data set", "Variant", "Accuracy", "NN / FT / mAP", "Supervised mAP", "Weights"]
    rows = (
        row(b, *variant)
        for b in benchmarks
        for variant in (
            ABLATION | ({f"`up={b.upright['up']}`": b.upright} if b.upright else {})
        ).items()
    )
    yield table(header, rows)
    for benchmark in (b for b in benchmarks if not b.protocol):
        if (result := runner.evaluate(benchmark, method="fused")) and "copied" in result:
            yield (
                f"{result['copied']} of {benchmark.title}'s test shapes have a copy in its "
                "training set. All scores here include them, as published ones do. Without them, "
                f"`fused` has an accuracy of {_format_scores(result, 'without_copies')}."
            )


def confidence_section(benchmarks: list[Benchmark], runner: Runner) -> Iterator[str]:
    """Yield the section that measures calibration and the flag for unfamiliar shapes."""

    def row(benchmark: Benchmark, name: str) -> list[str]:
        run = {"method": name}
        result = runner.recall(
            [benchmark],
            method_of(run),
            {"confidence": name},
            lambda: _score_confidence(benchmark, run),
        )
        keys = ("accuracy", "confidence", "error", "known", "unknown", "auroc")
        return [benchmark.title, f"`{name}`", *(_format_scores(result, key) for key in keys)]

    yield "## Probabilities and unfamiliar shapes"
    yield (
        "Every fourth class is kept unknown. A model is trained on half of the shapes of the "
        "other classes, and `predict` is then run on all the remaining shapes, for one split. "
        "The first three scores are for the known classes. The calibration error is the mean gap "
        "between probability and accuracy, over ten bins. The next two columns give the share of "
        "shapes that are [flagged as unfamiliar](methods/index.md#unfamiliar-shapes). AUROC says "
        "how well `novelty` separates the unknown classes from the known ones."
    )
    header = ["Data set", "Method", "Accuracy", "Mean probability", "Calibration error"]
    flags = ["Flagged in known classes", "Flagged in unknown classes", "AUROC"]
    yield table(header + flags, (row(b, name) for b in benchmarks for name in ("fused", "deepgm")))


def _score_confidence(benchmark: Benchmark, run: dict[str, Any]) -> Result:
    """Train without every fourth class, and score the probabilities and flags on unseen shapes."""
    shapes = benchmark.shapes
    labels = np.array([member.label for member in shapes.members])
    known = ~np.isin(labels, shapes.classes[::4])
    copies = find_copy_sets(shapes, None, None).firsts.tolist()
    half = random_split(shapes.members, 0.5, np.random.default_rng(0), copies).train
    trained = np.isin(np.arange(len(labels)), half) & known
    model = geojax.train(shapes.select(np.flatnonzero(trained)), **run, include_test=True)
    found = model.predict(shapes.select(np.flatnonzero(~trained)))
    known, flags = known[~trained], np.array(found.unfamiliar)
    correct, confidence = (
        (found.labels == labels[~trained])[known],
        found.probabilities.max(axis=1)[known],
    )
    gaps = np.bincount((confidence * _BINS).clip(max=_BINS - 1).astype(int), confidence - correct)
    scores = {
        "accuracy": correct,
        "confidence": confidence,
        "known": flags[known],
        "unknown": flags[~known],
    }
    return {key: float(values.mean()) for key, values in scores.items()} | {
        "error": float(np.abs(gaps).sum() / len(correct)),
        "auroc": roc_auc_score(~known, found.novelty),
    }


def _score_rotated(benchmark: Benchmark) -> Result:
    """Return the retrieval scores of `fused` after rotating each shape at random."""
    shapes = benchmark.shapes.part(benchmark.part) if benchmark.part else benchmark.shapes
    stored = (read_shape(member.shape) for member in shapes.members)
    turned = [(Rotation.random(rng=n).apply(s.vertices), s.faces) for n, s in enumerate(stored)]
    labels = [member.label for member in shapes.members]
    return geojax.evaluate(turned, labels=labels, task="retrieve").as_json()


def _format_scores(result: Result | None, *names: str) -> str:
    """Return the scores with these `names` as percentages, separated by slashes."""
    return " / ".join(f"{100 * result[name]:.2f}" for name in names) if result else NOT_RUN


def _format_weights(result: Result | None) -> str:
    """Return the non-zero block weights of a `result` as text, such as "views 1.00"."""
    means = result["weights"] if result else {}
    return ", ".join(f"{name} {share:.2f}" for name, share in means.items() if share)
