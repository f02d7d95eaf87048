"""Confidence intervals and paired tests for scores that are not independent.

Random splits of one collection overlap, and queries of one class share their answers. A plain
t-test takes both to be independent, and finds differences where there are none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

# The level of every confidence interval in a comparison.
CONFIDENCE = 0.95

Ids = Int[np.ndarray, " _scores"]
ScoreArray = Float[np.ndarray, " scores"]


class ScoreDesign(NamedTuple):
    """The origin of each per-shape score. Methods on the same splits have the same design.

    Attributes:
        repeats: The repeat of each score, from 0.
        shapes: The id of the scored shape. Its copies and the scans of its subject share the id.
        clusters: An id that is the same for scores that depend on each other: those of a subject
            or, in retrieval, of a class.
        test_ratio: For random splits, the number of test shapes over that of training shapes. It is
            None if every repeat scores the same shapes.
    """

    repeats: Ids
    shapes: Ids
    clusters: Ids
    test_ratio: float | None

    @property
    def is_resampled(self) -> bool:
        """Whether the scores come from several random splits, whose training parts overlap."""
        return self.test_ratio is not None and self.repeats.max() > 0


class MeanInterval(NamedTuple):
    """A mean, and the two ends of its 95% interval."""

    mean: float
    low: float
    high: float


class _StandardError(NamedTuple):
    """A standard error, and the degrees of freedom of its t distribution."""

    value: float
    df: int

    @property
    def quantile(self) -> float:
        """The t quantile that multiplies the error to give half of the confidence interval."""
        return float(stats.t.ppf((1 + CONFIDENCE) / 2, self.df))


def repeat_means(scores: ScoreArray, design: ScoreDesign) -> Float[np.ndarray, " _"]:
    """Return the mean of the `scores` in each repeat."""
    return np.bincount(design.repeats, scores) / np.bincount(design.repeats)


def score_interval(scores: ScoreArray, design: ScoreDesign) -> MeanInterval:
    """Return the mean of `scores` between 0 and 1, with its Wilson interval.

    The interval uses an effective sample size: the number of independent scores that would have the
    same standard error.
    """
    mean = float(repeat_means(scores, design).mean())
    error = max(_standard_errors(scores, design), key=lambda e: e.value * e.quantile)
    count, z = float(len(np.unique(design.shapes))), float(stats.norm.ppf((1 + CONFIDENCE) / 2))
    if error.value > 1e-12:
        count, z = mean * (1 - mean) / error.value**2, error.quantile
    centre = (mean + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * np.sqrt(mean * (1 - mean) / count + (z / (2 * count)) ** 2) / (1 + z**2 / count)
    low, high = np.clip(centre - half, 0, mean), np.clip(centre + half, mean, 1)
    return MeanInterval(mean, float(low), float(high))


def paired_test(
    differences: ScoreArray, design: ScoreDesign, *, binary: bool
) -> tuple[MeanInterval, float]:
    """Test whether two methods differ.

    Args:
        differences: One method's scores minus the other's.
        design: The origin of each score.
        binary: Whether each score is 0 or 1. On fixed shapes an exact test then applies too.

    Returns:
        The mean difference with its interval, and the two-sided p-value. Where several tests
        apply, the largest p-value is returned.
    """
    mean = float(repeat_means(differences, design).mean())
    errors = _standard_errors(differences, design)
    half = max(error.value * error.quantile for error in errors)
    p_values = [2 * stats.t.sf(abs(mean) / max(e.value, 1e-300), e.df) for e in errors]
    if half < 1e-12:
        # The differences do not vary, so the t-test is undefined. Use the sign test of clusters.
        p_values.append(2.0 ** (1 - len(np.unique(design.clusters))))
        # The interval reaches the largest share of shapes that could differ without being sampled.
        half = 1 - (1 - CONFIDENCE) ** (1 / len(np.unique(design.shapes)))
    if binary and not design.is_resampled:
        net_wins = np.bincount(design.clusters, differences).round().astype(int)
        p_values.append(sign_flip_test(net_wins))
    interval = MeanInterval(mean, max(mean - half, -1), min(mean + half, 1))
    return interval, min(float(max(p_values)), 1.0)


def sign_flip_test(differences: Int[np.ndarray, " clusters"]) -> float:
    """Return the exact two-sided p-value of the sum of `differences`, under random signs.

    For differences of ±1 this is McNemar's exact test.

    >>> sign_flip_test(np.array([1, 1, 1, 0, 1]))
    0.125
    """
    pmf = np.ones(1)  # the distribution of the sum of the differences that come out positive
    for size in np.abs(differences[differences != 0]):
        pmf = (np.pad(pmf, (0, size)) + np.pad(pmf, (size, 0))) / 2
    sums = 2 * np.arange(len(pmf)) - (len(pmf) - 1)
    return float(pmf[np.abs(sums) >= abs(differences.sum())].sum())


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, which controls the error rate of all the tests together.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return rising.clip(max=1)[np.argsort(order)].tolist()


def _standard_errors(values: ScoreArray, design: ScoreDesign) -> list[_StandardError]:
    """Return one or two estimates of the standard error of the mean score.

    Random splits give two, and a fixed split gives one. Callers use the most conservative.
    """
    means, shapes = repeat_means(values, design), len(np.unique(design.shapes))
    between = float(means.var(ddof=1)) if len(means) > 1 else 0.0
    if design.is_resampled:
        # The correction of Nadeau and Bengio 2003. In case the splits happen to agree, the error
        # of a single test on all the shapes is a floor.
        corrected = between * (1 / len(means) + (design.test_ratio or 0))
        floor = _StandardError((values.var(ddof=1) / shapes) ** 0.5, max(shapes - 1, 1))
        return [_StandardError(corrected**0.5, len(means) - 1), floor]
    # The cluster-robust variance over the shapes, plus the variance over the seeds.
    sums = np.bincount(np.unique(design.clusters, return_inverse=True)[1], values - values.mean())
    df = max(len(sums) - 1, 1)
    variance = (sums @ sums) / len(values) ** 2 * len(sums) / df + between / len(means)
    return [_StandardError(float(variance) ** 0.5, df)]
