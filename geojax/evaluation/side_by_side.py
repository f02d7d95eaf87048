"""Score several methods on the same shapes and splits, and test their differences."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from geojax._base.processes.workers import Jobs
from geojax.data.records import Collection
from geojax.data.splits import Split
from geojax.evaluation.comparison import Comparison, MethodScore, MetricName, PairedTest
from geojax.evaluation.metrics import METRICS
from geojax.evaluation.part_scores import PartScores
from geojax.evaluation.protocol import Protocol, Task
from geojax.evaluation.results import Classification, Retrieval
from geojax.evaluation.scoring import describe_and_split, fit_and_score
from geojax.evaluation.significance import (
    ScoreDesign,
    holm,
    paired_test,
    repeat_means,
    score_interval,
)
from geojax.evaluation.trials import LabelledInputs
from geojax.evaluation.variants import Variant
from geojax.training.run import Run

Result = Classification | Retrieval | PartScores


def compare_methods(
    collection: Collection,
    methods: Mapping[str, Variant],
    protocol: Protocol,
    metric: MetricName,
    run: Run,
    jobs: Jobs,
) -> Comparison:
    """Compare the named `methods` on a labelled `collection`, as `geojax.compare` describes."""
    built = [variant.method for variant in methods.values()]
    kind, each, splits = describe_and_split(collection, built, protocol, run, jobs)
    shapes, results, scores, summaries = each[0].shapes, {}, {}, []
    for name, inputs in zip(methods, each, strict=True):
        start = time.perf_counter()
        named = replace(run, stages=(name,))  # for callbacks; the seeds stay the same
        results[name] = result = fit_and_score(inputs, splits, kind, protocol, named)
        seconds = inputs.seconds, (time.perf_counter() - start) / len(splits)
        scores[name] = _shape_scores(result, metric)[2]
        # The design is the same for every method, since they score the same shapes.
        design = _score_design(result, metric, shapes, splits if kind == "random" else None)
        mean, low, high = score_interval(scores[name], design)
        by_repeat = tuple(repeat_means(scores[name], design).tolist())
        details = _mean_metrics(result), *seconds, inputs.method.settings
        variant = methods[name]
        summaries.append(
            MethodScore(name, mean, low, high, by_repeat, *details, variant.title, variant.varied)
        )

    notes = [note for result in results.values() for note in result.notes]
    if left_out := len(collection.members) - len(shapes.members):
        notes.append(f"all methods leave out the {left_out:,} shapes that one of them failed on")
    return Comparison(
        metric,
        tuple(summaries),
        _paired_tests(scores, design, binary=protocol.task == "classify"),
        _protocol_text(next(iter(results.values())), len(shapes.members)),
        _test_text(design, protocol.task),
        results,
        tuple(dict.fromkeys(notes)),
        tuple(dict.fromkeys(failure for result in results.values() for failure in result.failures)),
    )


def _shape_scores(result: Result, metric: MetricName) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Return the repeat (from 0), the path and the value of every per-shape score in a `result`."""
    if isinstance(result, Classification):
        rows = [(o.repeat - 1, o.path, float(o.predicted == o.label)) for o in result.outcomes]
    elif isinstance(result, PartScores):
        rows = [(o.repeat - 1, o.path, o.accuracy) for o in result.outcomes]
    else:
        rows = [
            (repeat, path, scores[METRICS.index(metric)])
            for repeat, ranked in enumerate(result.repeats)
            for path, scores in ranked.by_query.items()
        ]
    repeats, paths, scores = zip(*rows, strict=True)
    return np.array(repeats), list(paths), np.array(scores)


def _score_design(
    result: Result, metric: MetricName, shapes: LabelledInputs, random: Sequence[Split] | None
) -> ScoreDesign:
    """Return which per-shape scores of a `result` are dependent, by repeat, subject and class.

    `random` holds the splits if they were drawn at random, and is otherwise None.
    """
    repeats, paths, _ = _shape_scores(result, metric)
    row_of = {path: row for row, path in enumerate(shapes.found.paths)}
    rows = np.array([row_of[path] for path in paths])
    subjects = shapes.subjects  # the scans of a subject, or the copies of a shape, count as one
    classes = np.unique(shapes.labels, return_inverse=True)[1]
    clusters = subjects if metric == "accuracy" else classes
    ratio = float(np.mean([len(s.test) / len(s.train) for s in random])) if random else None
    return ScoreDesign(repeats, subjects[rows], clusters[rows], ratio)


def _mean_metrics(result: Result) -> dict[str, float]:
    """Return the mean of every metric of the result's task, by name."""
    if isinstance(result, Classification):
        return {"accuracy": result.accuracy}
    if isinstance(result, PartScores):
        return {name: getattr(result, name) for name in ("accuracy", "area_accuracy", "miou")}
    return {name: getattr(result.micro, name) for name in METRICS}


def _paired_tests(
    scores: Mapping[str, np.ndarray], design: ScoreDesign, binary: bool
) -> tuple[PairedTest, ...]:
    """Test every pair of methods on their per-shape `scores`, with Holm's adjustment."""
    pairs = list(combinations(scores, 2))
    tests = [paired_test(scores[a] - scores[b], design, binary=binary) for a, b in pairs]
    adjusted = holm([p for _, p in tests])
    return tuple(
        PairedTest(*pair, *difference, p_adjusted, p)
        for pair, (difference, p), p_adjusted in zip(pairs, tests, adjusted, strict=True)
    )


def _protocol_text(result: Result, shapes: int) -> str:
    """Return the sentences that tell a reader the number of shapes and how they were split."""
    how = str(result.conditions).removeprefix(f"{result.conditions and result.conditions.method}: ")
    return f"Scores in percent, on {shapes:,} shapes. Each method is {how}."


def _test_text(design: ScoreDesign, task: Task) -> str:
    """Return the sentence that tells a reader which test the p-values come from."""
    if design.is_resampled:
        test = "the corrected resampled t-test, for overlapping splits"
    elif task == "segment":
        test = "a paired t-test on the test shapes"
    elif task == "classify":
        test = "an exact paired test on the test shapes (McNemar's)"
    else:
        test = "a paired t-test, with the queries of a class as one cluster"
    return f"P-values are from {test}, and are adjusted for all pairs by Holm's method."
