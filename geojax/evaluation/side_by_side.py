"""Scoring several methods on the same shapes and splits, and testing their differences."""

import time
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax.data.records import Collection
from geojax.data.splits import Split
from geojax.evaluation.comparison import Comparison, MethodScore, MetricName, PairedTest
from geojax.evaluation.metrics import METRICS
from geojax.evaluation.protocol import Protocol
from geojax.evaluation.results import Classification, Retrieval
from geojax.evaluation.scoring import prepare_splits, score_splits
from geojax.evaluation.significance import Design, holm, paired_test, repeat_means, score_interval
from geojax.evaluation.trials import LabelledInputs
from geojax.methods.contract import Method
from geojax.training.run import Run

Result = Classification | Retrieval


def compare_methods(
    collection: Collection,
    methods: Mapping[str, Method],
    protocol: Protocol,
    metric: MetricName,
    run: Run,
    jobs: Jobs,
) -> Comparison:
    """Compare the named `methods` on a labelled `collection`: see `geojax.compare`."""
    kind, each, splits = prepare_splits(collection, list(methods.values()), protocol, run, jobs)
    prepared, shapes = dict(zip(methods, each, strict=True)), each[0].shapes
    results, fitting = {}, {}
    for name, own in prepared.items():
        start = time.perf_counter()
        results[name] = score_splits(own.method, own.shapes, None, splits, kind, protocol, run)
        fitting[name] = (time.perf_counter() - start) / len(splits)

    first, described = next(iter(methods)), len(shapes.members)
    scores = {name: _shape_scores(result, metric)[2] for name, result in results.items()}
    design = _design(results[first], metric, shapes, splits if kind == "random" else None)
    summaries = tuple(
        MethodScore(
            name,
            *score_interval(scores[name], design),
            tuple(repeat_means(scores[name], design).tolist()),
            _metrics(result),
            prepared[name].seconds,
            fitting[name],
            prepared[name].method.settings,
        )
        for name, result in results.items()
    )
    left_out = len(collection.members) - described
    notes = [note for result in results.values() for note in result.notes]
    notes += [f"all methods leave out the {left_out:,} shapes that one of them failed on"] * (
        left_out > 0
    )
    return Comparison(
        metric,
        summaries,
        _paired_tests(scores, design, counts=metric == "accuracy"),
        _protocol_text(results[first], described),
        _test_text(design, metric),
        results,
        tuple(dict.fromkeys(notes)),
        tuple(dict.fromkeys(failure for result in results.values() for failure in result.failures)),
    )


def _shape_scores(result: Result, metric: MetricName) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The repeat, the name and the score of each shape that was scored."""
    if isinstance(result, Classification):
        rows = [(o.repeat - 1, o.path, float(o.predicted == o.label)) for o in result.outcomes]
    else:
        rows = [
            (repeat, path, scores[METRICS.index(metric)])
            for repeat, ranked in enumerate(result.repeats)
            for path, scores in ranked.by_query.items()
        ]
    repeats, paths, scores = zip(*rows, strict=True)
    return np.array(repeats), list(paths), np.array(scores)


def _design(
    result: Result, metric: MetricName, shapes: LabelledInputs, random: Sequence[Split] | None
) -> Design:
    repeats, paths, _ = _shape_scores(result, metric)
    row_of = {path: row for row, path in enumerate(shapes.found.paths)}
    rows = np.array([row_of[path] for path in paths])
    units = shapes.subjects  # the scans of a subject, or the copies of a shape, count as one
    classes = np.unique(shapes.labels, return_inverse=True)[1]
    ratio = float(np.mean([len(s.test) / len(s.train) for s in random])) if random else None
    return Design(repeats, units[rows], (units if metric == "accuracy" else classes)[rows], ratio)


def _metrics(result: Result) -> dict[str, float]:
    if isinstance(result, Classification):
        return {"accuracy": result.accuracy}
    return {name: getattr(result.micro, name) for name in METRICS}


def _paired_tests(
    scores: Mapping[str, np.ndarray], design: Design, counts: bool
) -> tuple[PairedTest, ...]:
    pairs = list(combinations(scores, 2))
    tests = [paired_test(scores[a] - scores[b], design, counts=counts) for a, b in pairs]
    adjusted = holm([p for _, p in tests])
    return tuple(
        PairedTest(*pair, *difference, p_adjusted, p)
        for pair, (difference, p), p_adjusted in zip(pairs, tests, adjusted, strict=True)
    )


def _protocol_text(result: Result, shapes: int) -> str:
    how = str(result.conditions).removeprefix(f"{result.conditions and result.conditions.method}: ")
    return f"Scores in percent, on {shapes:,} shapes. Each method is {how}."


def _test_text(design: Design, metric: MetricName) -> str:
    if design.test_ratio is not None and design.repeats.max() > 0:
        test = "the corrected resampled t-test, for overlapping splits"
    elif metric == "accuracy":
        test = "an exact paired test on the test shapes (McNemar's)"
    else:
        test = "a paired t-test, with the queries of a class as one cluster"
    return f"P-values are from {test}, and are adjusted for all pairs by Holm's method."
