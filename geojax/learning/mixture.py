"""A Gaussian mixture over local features, and Fisher vectors under it (Sánchez et al. 2013)."""

import warnings
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from geojax.learning.contract import Rows
from geojax.learning.local_features import Features

# The most iterations of expectation-maximisation, which bounds the time. It need not converge.
_EM_ITERATIONS = 25
# Added to every variance, so that no Gaussian collapses onto one feature. No tuning is on record.
_MIN_VARIANCE = 1e-4


class Mixture(NamedTuple):
    """A mixture of diagonal Gaussians over the principal components `(features - centre) @
    axes`.
    """

    centre: np.ndarray
    axes: Rows
    weights: Float32[np.ndarray, " _components"]
    means: Rows
    deviations: Rows


def fit_mixture(
    features: Features, dimensions: int, components: int, rng: np.random.Generator
) -> Mixture:
    """Reduce the `features` to `dimensions` by PCA, and fit at most `components` Gaussians."""
    centre = features.mean(axis=0)
    centred = features - centre
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :dimensions]
    mixture = GaussianMixture(
        min(components, len(features)),
        covariance_type="diag",
        reg_covar=_MIN_VARIANCE,
        max_iter=_EM_ITERATIONS,
        init_params="k-means++",
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # scikit-learn wants two rows at least.
        mixture.fit(np.resize(centred @ axes, (max(len(features), 2), dimensions)))
    fitted = mixture.weights_, mixture.means_, np.sqrt(mixture.covariances_)
    # Stored axes are contiguous, so these must be too for products with them to round alike.
    return Mixture(centre, np.ascontiguousarray(axes), *(a.astype(np.float32) for a in fitted))


def fisher_vectors(
    mixture: Mixture, features: Features, counts: Int[np.ndarray, " groups"]
) -> Rows:
    """Return a Fisher vector for each consecutive group of `features`, whose sizes are `counts`.

    That is the gradient of the group's log-likelihood by the means and then by the deviations, each
    scaled by the inverse root of its Fisher information. An empty group gives zeros.
    """
    points = (features - mixture.centre) @ mixture.axes
    weights, means, deviations = mixture.weights, mixture.means, mixture.deviations
    powers = np.hstack([np.ones((len(points), 1), np.float32), points, points**2])
    posteriors = softmax(powers @ _log_density_terms(weights, means, deviations).T, axis=1)
    ends = np.cumsum(counts)
    sums = np.array(
        [posteriors[a:b].T @ powers[a:b] for a, b in zip(ends - counts, ends, strict=True)]
    )
    mass, first, second = np.split(sums, [1, 1 + means.shape[1]], axis=2)
    by_mean = (first - mass * means) / deviations
    by_deviation = ((second - 2 * first * means + mass * means**2) / deviations**2 - mass) / 2**0.5
    gradients = np.stack([by_mean, by_deviation], axis=1) / np.sqrt(weights)[:, None]
    return gradients.reshape(len(counts), -1)


def _log_density_terms(
    weights: Float32[np.ndarray, " components"], means: Rows, deviations: Rows
) -> Rows:
    """Return the coefficients of 1, x and x² in each component's weighted log density."""
    constant = np.log(weights) - (np.log(deviations) + (means / deviations) ** 2 / 2).sum(axis=1)
    return np.column_stack([constant, means / deviations**2, -1 / (2 * deviations**2)])
