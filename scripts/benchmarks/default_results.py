"""The part of the results page that is about `fused`: what each step adds, and how sure it is."""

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

ABLATION = {
    "`fused`": {},
    "Each shape turned at random": {"turned": True},
    "Without re-ranking": {"neighbours": 0},
    "Views alone": {"spectral_share": 0},
    "Spectra alone": {"spectral_share": 1},
    "Equal weights": {"spectral_share": 0.5},
}
_BINS = 10


def ablation_section(benchmarks: list[Benchmark], runner: Runner) -> Iterator[str]:
    def row(benchmark: Benchmark, title: str, changes: dict[str, Any]) -> list[str]:
        if "turned" in changes:
            work = partial(_turned, benchmark)
            ranked = runner.recall([benchmark], geojax.make_method(), changes, work)
            return ["", title, "", _scores(ranked, "nn", "ft", "map"), "", ""]
        run = {"method": "fused"} | ({"settings": changes} if changes else {})
        halves = (
            {"train_fraction": 0.5, "repeats": 10 if not changes else 5}
            if benchmark.protocol
            else {}
        )
        ranked = runner.evaluate(benchmark, **run, task="retrieve", repeats=1, part=benchmark.part)
        cells = [benchmark.title if not changes else "", title]
        if "neighbours" in changes:  # it plays no part with labels
            return [*cells, "", _scores(ranked, "nn", "ft", "map"), "", ""]
        classified = runner.evaluate(benchmark, **run, **halves)
        supervised = ""
        if not benchmark.protocol and "spectral_share" not in changes:
            supervised = _scores(
                runner.evaluate(benchmark, **run, supervised=True, task="retrieve"), "map"
            )
        weights = "; ".join(_weights(result) for result in (classified, ranked))
        return [
            *cells,
            accuracy(classified),
            _scores(ranked, "nn", "ft", "map"),
            supervised,
            weights,
        ]

    yield "## The default"
    yield (
        "One set of defaults for every set, with no `up` unless a row says so. Accuracy is on ten "
        "random splits that train on half (five for the ablations), or on the set's own split. "
        "Retrieval uses no labels, and ranks the whole set, or its test part where it has a split "
        "of its own. Supervised retrieval learns the training part and ranks the test part. The "
        "weights are those chosen with labels, and then without."
    )
    header = ["Set", "Variant", "Accuracy", "NN / FT / mAP", "Supervised mAP", "Weights"]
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
                f"`fused` has an accuracy of {_scores(result, 'without_copies')}."
            )


def confidence_section(benchmarks: list[Benchmark], runner: Runner) -> Iterator[str]:
    def row(benchmark: Benchmark, name: str) -> list[str]:
        run = {"method": name}
        result = runner.recall(
            [benchmark], method_of(run), {"confidence": name}, lambda: _confidence(benchmark, run)
        )
        keys = ("accuracy", "confidence", "error", "known", "unknown", "auroc")
        return [benchmark.title, f"`{name}`", *(_scores(result, key) for key in keys)]

    yield "## Probabilities and unfamiliar shapes"
    yield (
        "A model is trained on half of the shapes of three classes in four, and `predict` meets "
        "all the others. The calibration error is the mean gap between probability and accuracy, "
        "over ten bins. AUROC is that of the `novelty` behind the flag. One split."
    )
    header = ["Set", "Method", "Accuracy", "Mean probability", "Calibration error"]
    flags = ["Flagged, of known classes", "Flagged, of unknown classes", "AUROC"]
    yield table(header + flags, (row(b, name) for b in benchmarks for name in ("fused", "deepgm")))


def _confidence(benchmark: Benchmark, run: dict[str, Any]) -> Result:
    shapes = benchmark.shapes
    labels = np.array([member.label for member in shapes.members])
    known = ~np.isin(labels, shapes.classes[::4])
    copies = find_copy_sets(shapes, None, None).firsts.tolist()
    half = random_split(shapes.members, 0.5, np.random.default_rng(0), copies).train
    trained = np.isin(np.arange(len(labels)), half) & known
    model = geojax.train(shapes.select(np.flatnonzero(trained)), **run, include_test=True)
    found = model.predict(shapes.select(np.flatnonzero(~trained)))
    known, flags = known[~trained], np.array(found.unfamiliar)
    right, sure = (found.labels == labels[~trained])[known], found.probabilities.max(axis=1)[known]
    gaps = np.bincount((sure * _BINS).clip(max=_BINS - 1).astype(int), sure - right)
    scores = {
        "accuracy": right,
        "confidence": sure,
        "known": flags[known],
        "unknown": flags[~known],
    }
    return {key: float(values.mean()) for key, values in scores.items()} | {
        "error": float(np.abs(gaps).sum() / len(right)),
        "auroc": roc_auc_score(~known, found.novelty),
    }


def _turned(benchmark: Benchmark) -> Result:
    shapes = benchmark.shapes.part(benchmark.part) if benchmark.part else benchmark.shapes
    stored = (read_shape(member.shape) for member in shapes.members)
    turned = [(Rotation.random(rng=n).apply(s.vertices), s.faces) for n, s in enumerate(stored)]
    labels = [member.label for member in shapes.members]
    return geojax.evaluate(turned, labels=labels, task="retrieve").as_json()


def _scores(result: Result | None, *names: str) -> str:
    return " / ".join(f"{100 * result[name]:.2f}" for name in names) if result else NOT_RUN


def _weights(result: Result | None) -> str:
    means = result["weights"] if result else {}
    return ", ".join(f"{name} {share:.2f}" for name, share in means.items() if share)
