"""Gaussian process regression on several blocks of features, with a learned weight for each."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import cho_factor, cho_solve

from geojax.learning.contract import Rows, Targets, row_count, take
from geojax.learning.kernels import precise_squared_distances
from geojax.learning.scaling import median_distance

# The most examples that a process keeps. The time of a fit grows with the cube of their number.
_MAX_EXAMPLES = 4096
# The most examples on which the variances are optimised, which takes many such fits.
_MAX_TUNING_EXAMPLES = 400
# The widths of each block's two Gaussians, in median squared distances. The first is the median
# heuristic, and the second is so wide that it is nearly linear.
_WIDTHS = (1.0, 16.0)
# The bounds of each log variance, for values of variance 1. They keep the covariance invertible.
_LOG_VARIANCE_BOUNDS = (-9.0, 7.0)
# The standard deviation of the prior on each log variance, which steadies a fit to a few dozen
# examples. No tuning is on record.
_PRIOR_STD = 4.0
# The number of rows that are predicted at once, which bounds the memory in use.
_BATCH = 1024

Values = Float[np.ndarray, " _shapes"]
Blocks = Mapping[str, Rows]


class GaussianProcess(NamedTuple):
    """A fitted process, whose kernel is a sum of Gaussians of several widths for each block.

    Attributes:
        examples: The training rows of each block.
        medians: The median squared distance between them.
        variances: The weight of each Gaussian.
        weights: The weight of each example in a prediction.
        mean: What is predicted far from all examples.
        log_evidence: The log density of the values that it was tuned on, for comparing fits.
        value_sum: The sum of those values.
        widths: The widths of each block's Gaussians, as multiples of its median.
    """

    examples: Blocks
    medians: Mapping[str, float]
    variances: np.ndarray
    weights: np.ndarray
    mean: float
    log_evidence: float
    value_sum: float
    widths: tuple[float, ...]


def fit_process(
    blocks: Blocks, values: Values, subjects: Targets, rng: np.random.Generator
) -> GaussianProcess:
    """Fit a process to the `values`, choosing its variances and noise by marginal likelihood.

    This follows Rasmussen and Williams 2006, section 5.4. The scans of one of the `subjects` share
    a random effect, so that telling subjects apart is not mistaken for predicting their values. If
    there are many examples, `rng` draws a sample of them.
    """
    from scipy.optimize import minimize  # slow to import, and every model imports this module

    chosen = rng.permutation(len(values))[:_MAX_EXAMPLES]
    examples = {name: rows[chosen].astype(np.float32) for name, rows in blocks.items()}
    tuning = slice(_MAX_TUNING_EXAMPLES)
    tuned = take(examples, tuning)
    medians = {name: median_distance(rows) ** 2 for name, rows in tuned.items()}
    mean, std = float(values.mean()), float(values.std()) or 1.0
    centred = values[chosen] - mean

    sample = centred[tuning] / std
    is_same = subjects[chosen, None] == subjects[chosen]
    noises = [np.eye(len(chosen), dtype=bool)] + [is_same] * bool(is_same.sum() > len(chosen))
    tuned_noises = (noise[tuning, tuning] for noise in noises)
    kernels = np.array([*_kernels(tuned, tuned, medians, _WIDTHS), *tuned_noises])
    start, bounds = np.full(len(kernels), -1.0), [_LOG_VARIANCE_BOUNDS] * len(kernels)
    best = minimize(_tuning_loss, start, (kernels, sample), "L-BFGS-B", jac=True, bounds=bounds)
    variances, noise_variances = np.split(np.exp(best.x), [-len(noises)])

    evidence = -float(best.fun) - len(sample) * np.log(std)
    total = float(values[chosen[tuning]].sum())
    process = GaussianProcess(examples, medians, variances, centred, mean, evidence, total, _WIDTHS)
    covariance = _covariance(process, examples) + sum(map(np.multiply, noise_variances, noises))
    return process._replace(weights=cho_solve(cho_factor(covariance), centred))


def predict_process(process: GaussianProcess, blocks: Blocks) -> Values:
    """Return the posterior mean for each row of the `blocks`."""
    starts = range(0, row_count(blocks), _BATCH)
    parts = (take(blocks, slice(start, start + _BATCH)) for start in starts)
    return process.mean + np.concatenate([_covariance(process, p) @ process.weights for p in parts])


def _tuning_loss(logs: np.ndarray, kernels: np.ndarray, values: Values) -> tuple[float, np.ndarray]:
    """Return the negative log posterior of the log variances `logs`, and its gradient."""
    factor = cho_factor(np.tensordot(np.exp(logs), kernels, 1))
    inverse = cho_solve(factor, np.eye(len(values)))
    weights, prior = inverse @ values, logs / _PRIOR_STD**2
    cost = (values @ weights + logs @ prior) / 2 + np.log(factor[0].diagonal()).sum()
    gradient = np.tensordot(kernels, inverse - np.outer(weights, weights)) * np.exp(logs) / 2
    return float(cost), gradient + prior


def _covariance(process: GaussianProcess, blocks: Blocks) -> Rows:
    """Return the prior covariance between the rows of `blocks` and the process's examples."""
    kernels = _kernels(blocks, process.examples, process.medians, process.widths)
    return np.asarray(sum(map(np.multiply, process.variances, kernels)))


def _kernels(
    blocks: Blocks, examples: Blocks, medians: Mapping[str, float], widths: tuple[float, ...]
) -> Iterator[Rows]:
    """Yield a Gaussian kernel between `blocks` and `examples`, for each block and each width."""
    for name, median in medians.items():
        squares = (
            precise_squared_distances(blocks[name].astype(np.float32), examples[name]) / median
        )
        yield from (np.exp(-squares / width) for width in widths)
