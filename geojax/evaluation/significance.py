"""Intervals and paired tests for scores, which allow for what their repeats and shapes share.

Random splits of one collection overlap, and queries of one class share their answers. A plain
t-test takes both to be independent, and finds differences where there are none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

CONFIDENCE = 0.95

Numbers = Int[np.ndarray, " _scores"]


class Design(NamedTuple):
    """Where each of a method's scores comes from. Methods on the same splits have the same design.

    Attributes:
        repeats: The repeat of each score, from 0.
        shapes: The shape that it is the score of.
        clusters: Scores that depend on each other have one number: those of a group of shapes or,
            in retrieval, of a class.
        test_ratio: For random splits, the number of test shapes over that of training shapes.
            None if every repeat scores the same shapes.
    """

    repeats: Numbers
    shapes: Numbers
    clusters: Numbers
    test_ratio: float | None


class Estimate(NamedTuple):
    """A mean, and the two ends of its 95% interval."""

    mean: float
    low: float
    high: float


class _Error(NamedTuple):
    """A standard error, and the degrees of freedom of its t distribution."""

    size: float
    freedom: int

    @property
    def quantile(self) -> float:
        return float(stats.t.ppf((1 + CONFIDENCE) / 2, self.freedom))


def repeat_means(scores: Float[np.ndarray, " scores"], design: Design) -> Float[np.ndarray, " _"]:
    """The mean of the `scores` in each repeat of their `design`."""
    return np.bincount(design.repeats, scores) / np.bincount(design.repeats)


def score_interval(scores: Float[np.ndarray, " scores"], design: Design) -> Estimate:
    """The mean of `scores` between 0 and 1, with Wilson's interval at their effective number."""
    mean = float(repeat_means(scores, design).mean())
    error = max(_errors(scores, design), key=lambda e: e.size * e.quantile)
    count, z = float(len(np.unique(design.shapes))), float(stats.norm.ppf((1 + CONFIDENCE) / 2))
    if error.size > 1e-12:
        count, z = mean * (1 - mean) / error.size**2, error.quantile
    centre = (mean + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * np.sqrt(mean * (1 - mean) / count + (z / (2 * count)) ** 2) / (1 + z**2 / count)
    return Estimate(
        mean, float(np.clip(centre - half, 0, mean)), float(np.clip(centre + half, mean, 1))
    )


def paired_test(
    differences: Float[np.ndarray, " scores"], design: Design, *, counts: bool
) -> tuple[Estimate, float]:
    """Test whether two methods differ.

    Args:
        differences: One method's scores less the other's.
        design: Where they come from.
        counts: Whether each score is 0 or 1. On fixed shapes an exact test then applies too.

    Returns:
        The mean difference with its interval, and the two-sided p-value. Where several tests
        apply, that is the largest.
    """
    mean, errors = float(repeat_means(differences, design).mean()), _errors(differences, design)
    half = max(error.size * error.quantile for error in errors)
    chances = [2 * stats.t.sf(abs(mean) / max(e.size, 1e-300), e.freedom) for e in errors]
    if half < 1e-12:  # all the same, which each cluster has one chance in two to be
        chances.append(2.0 ** (1 - len(np.unique(design.clusters))))
        # The largest share of shapes that could differ, and yet have been missed.
        half = 1 - (1 - CONFIDENCE) ** (1 / len(np.unique(design.shapes)))
    if counts and not _is_resampled(design):
        chances.append(
            sign_flip_test(np.bincount(design.clusters, differences).round().astype(int))
        )
    return Estimate(mean, max(mean - half, -1), min(mean + half, 1)), min(float(max(chances)), 1.0)


def sign_flip_test(differences: Int[np.ndarray, " clusters"]) -> float:
    """The exact chance of a sum as large, if each of the `differences` could have either sign.

    For differences of ±1 this is McNemar's exact test.

    >>> sign_flip_test(np.array([1, 1, 1, 0, 1]))
    0.125
    """
    chances = np.ones(1)  # of each sum of the positive ones
    for size in np.abs(differences[differences != 0]):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    sums = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return float(chances[np.abs(sums) >= abs(differences.sum())].sum())


def holm(chances: Sequence[float]) -> list[float]:
    """P-values adjusted by Holm's method, so that a level holds for all the tests together.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(chances)
    rising = np.maximum.accumulate(np.take(chances, order) * np.arange(len(order), 0, -1))
    return rising.clip(max=1)[np.argsort(order)].tolist()


def _is_resampled(design: Design) -> bool:
    return design.test_ratio is not None and design.repeats.max() > 0


def _errors(values: Float[np.ndarray, " scores"], design: Design) -> list[_Error]:
    """The estimates of the mean's standard error that apply. The most cautious is to be used."""
    means, shapes = repeat_means(values, design), len(np.unique(design.shapes))
    between = float(means.var(ddof=1)) if len(means) > 1 else 0.0
    if _is_resampled(design):
        # Nadeau and Bengio 2003. Splits that happen to agree are no ground for more certainty than
        # a test on all the shapes would give.
        corrected = between * (1 / len(means) + (design.test_ratio or 0))
        least = values.var(ddof=1) / shapes
        return [_Error(corrected**0.5, len(means) - 1), _Error(least**0.5, max(shapes - 1, 1))]
    # The cluster-robust error of the shapes, and that of the seeds.
    sums = np.bincount(np.unique(design.clusters, return_inverse=True)[1], values - values.mean())
    freedom = max(len(sums) - 1, 1)
    variance = (sums @ sums) / len(values) ** 2 * len(sums) / freedom + between / len(means)
    return [_Error(float(variance) ** 0.5, freedom)]
