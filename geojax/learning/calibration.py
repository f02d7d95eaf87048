"""Temperature scaling (Guo et al. 2017): probabilities that are right as often as they say."""

import numpy as np
from jaxtyping import Float
from scipy.special import log_softmax, softmax

from geojax.learning.contract import Probabilities, Targets

Scores = Float[np.ndarray, "_shapes _classes"]


def fit_temperature(scores: Scores, truth: Targets) -> tuple[float, Float[np.ndarray, " _shapes"]]:
    """Find the factor on a classifier's scores that gives the least cross-entropy.

    Args:
        scores: Logits or decision values, of shapes that the classifier was not fitted on.
        truth: Their classes.

    Returns:
        The factor, which is the inverse of the temperature, and each shape's loss under it.
    """
    from scipy.optimize import minimize_scalar  # slow to import

    # Platt's correction: a few held-out shapes, all right, are no ground for certainty.
    doubt = 1 / (len(truth) + 2)

    def losses(factor: float) -> Float[np.ndarray, " _shapes"]:
        logs = log_softmax(factor * scores, axis=1)
        return -(1 - doubt) * logs[np.arange(len(truth)), truth] - doubt * logs.mean(axis=1)

    best = minimize_scalar(lambda f: losses(f).mean(), bounds=(0.01, 50), method="bounded")
    return float(best.x), losses(best.x)


def log_probabilities(probabilities: Probabilities) -> Scores:
    """The logarithms of `probabilities`, which stay finite at zero."""
    return np.log(probabilities.astype(float).clip(min=np.finfo(float).tiny))


def with_temperature(probabilities: Probabilities, inverse_temperature: float) -> Probabilities:
    """The `probabilities` whose logits are multiplied by the `inverse_temperature`."""
    if inverse_temperature == 1:
        return probabilities
    return softmax(inverse_temperature * log_probabilities(probabilities), axis=1)
