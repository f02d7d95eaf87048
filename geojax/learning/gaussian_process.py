"""Gaussian process regression on several blocks of features, each with a weight that is learned."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import cho_factor, cho_solve

from geojax.learning.contract import Rows, Targets
from geojax.learning.neighbours.ranking import squared_distances
from geojax.learning.scaling import median_distance

MOST_EXAMPLES = 4096

_MOST_TUNED = 400  # examples on which the variances are chosen
_WIDTHS = (1.0, 16.0)  # of the kernels, in median squared distances; the wide one is nearly linear
_LOG_VARIANCES = (-9.0, 7.0)  # their bounds, for values of variance 1
_PRIOR_SPREAD = 4.0  # of each log variance; it steadies a fit to a few dozen examples
_BLOCK = 1024

Values = Float[np.ndarray, " _shapes"]
Blocks = Mapping[str, Rows]


class GaussianProcess(NamedTuple):
    """A fitted process. Its kernel is a sum of Gaussians, with two widths for each block.

    Attributes:
        examples: The training rows of each block.
        medians: The median squared distance between them.
        variances: The weight of each Gaussian.
        weights: The weight of each example in a prediction.
        mean: What is predicted far from all examples.
        log_evidence: The log density of the values that it was tuned on, which compares fits.
        tuned_sum: The sum of those values.
    """

    examples: Blocks
    medians: Mapping[str, float]
    variances: np.ndarray
    weights: np.ndarray
    mean: float
    log_evidence: float
    tuned_sum: float


def fit_process(
    blocks: Blocks, values: Values, subjects: Targets, rng: np.random.Generator
) -> GaussianProcess:
    """Fit the `values`, with the variances and the noise of greatest marginal likelihood.

    That is Rasmussen and Williams 2006, section 5.4. The scans of one of the `subjects` share a
    random effect, so that telling subjects apart is not mistaken for predicting their values.
    `rng` draws a sample of many examples.
    """
    from scipy.optimize import minimize  # slow to import, and every model loads this file

    chosen = rng.permutation(len(values))[:MOST_EXAMPLES]
    examples = {name: rows[chosen].astype(np.float32) for name, rows in blocks.items()}
    tuned = {name: rows[:_MOST_TUNED] for name, rows in examples.items()}
    medians = {name: median_distance(rows) ** 2 for name, rows in tuned.items()}
    mean, spread = float(values.mean()), float(values.std()) or 1.0
    centred = values[chosen] - mean

    sample = centred[:_MOST_TUNED] / spread
    is_same = subjects[chosen, None] == subjects[chosen]
    noises = [np.eye(len(chosen), dtype=bool)] + [is_same] * bool(is_same.sum() > len(chosen))
    tuned_noises = (noise[:_MOST_TUNED, :_MOST_TUNED] for noise in noises)
    kernels = np.array([*_kernels(tuned, tuned, medians), *tuned_noises])
    start, bounds = np.full(len(kernels), -1.0), [_LOG_VARIANCES] * len(kernels)
    best = minimize(_cost, start, (kernels, sample), "L-BFGS-B", jac=True, bounds=bounds)
    variances, noise_variances = np.split(np.exp(best.x), [-len(noises)])

    evidence = -float(best.fun) - len(sample) * np.log(spread)
    total = float(values[chosen[:_MOST_TUNED]].sum())
    process = GaussianProcess(examples, medians, variances, centred, mean, evidence, total)
    covariance = _covariance(process, examples) + sum(map(np.multiply, noise_variances, noises))
    return process._replace(weights=cho_solve(cho_factor(covariance), centred))


def predict_process(process: GaussianProcess, blocks: Blocks) -> Values:
    """The posterior mean for each row of the `blocks`."""
    count = len(next(iter(blocks.values())))
    parts = (
        {name: rows[start : start + _BLOCK] for name, rows in blocks.items()}
        for start in range(0, count, _BLOCK)
    )
    return process.mean + np.concatenate([_covariance(process, p) @ process.weights for p in parts])


def _cost(logs: np.ndarray, kernels: np.ndarray, values: Values) -> tuple[float, np.ndarray]:
    """Minus the log posterior of the log variances, up to a constant, and its gradient."""
    factor = cho_factor(np.tensordot(np.exp(logs), kernels, 1))
    inverse = cho_solve(factor, np.eye(len(values)))
    weights, prior = inverse @ values, logs / _PRIOR_SPREAD**2
    cost = (values @ weights + logs @ prior) / 2 + np.log(factor[0].diagonal()).sum()
    slopes = np.tensordot(kernels, inverse - np.outer(weights, weights)) * np.exp(logs) / 2
    return float(cost), slopes + prior


def _covariance(process: GaussianProcess, blocks: Blocks) -> Rows:
    kernels = _kernels(blocks, process.examples, process.medians)
    return np.asarray(sum(map(np.multiply, process.variances, kernels)))


def _kernels(blocks: Blocks, examples: Blocks, medians: Mapping[str, float]) -> Iterator[Rows]:
    for name, median in medians.items():
        squares = squared_distances(blocks[name].astype(np.float32), examples[name]) / median
        yield from (np.exp(-squares / width) for width in _WIDTHS)
