"""Temperature scaling (Guo et al. 2017), which makes probabilities match observed accuracy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit, log_softmax

from geojax._base.arrays import namespace, softmax
from geojax.learning.contract import Probabilities, Scores, Targets
from geojax.learning.sampling import stratified_folds

# The range in which an inverse temperature is sought. At its low end, all classes get nearly the
# same probability.
_FACTOR_BOUNDS = (1e-3, 50)
# The number of folds, so that each extra fit keeps three quarters of the subjects.
_FOLDS = 4
# Further folds are held out until they have this many subjects. With fewer, the temperature varies
# much from one draw to the next. No tuning is on record.
_MIN_HELD_OUT = 40


class Calibration(NamedTuple):
    """The result of fitting a temperature to a classifier's held-out scores.

    Attributes:
        factor: The factor on its scores that gives the least cross-entropy.
        losses: The cross-entropy of each held-out subject under that factor.
        log_odds: The log Bayes factor for the scores being better than chance.
    """

    factor: float
    losses: Float[np.ndarray, " _subjects"]
    log_odds: float

    @property
    def inverse_temperature(self) -> float:
        """The `factor`, times the posterior probability that the scores are better than chance.

        Among a dozen subjects, meaningless scores often look useful by luck.
        """
        return self.factor * float(expit(self.log_odds))


def fit_temperature(scores: Scores, truth: Targets, subjects: Targets) -> Calibration:
    """Find the factor on a classifier's scores that gives the least cross-entropy.

    The shapes that a subject has in one class count as a single example, since they are right or
    wrong together.

    Args:
        scores: Logits or decision values, of shapes that the classifier was not fitted on.
        truth: Their classes.
        subjects: Their subjects.

    Returns:
        The factor, the losses under it, and the evidence that they beat chance.
    """
    from scipy.optimize import minimize_scalar  # slow to import

    example, sizes = np.unique([subjects, truth], False, True, True, axis=1)[1:]
    # Platt's label smoothing keeps a few correct examples from giving probabilities of 1.
    smoothing = 1 / (len(sizes) + 2)

    def losses(factor: float) -> Float[np.ndarray, " _subjects"]:
        """Return the smoothed cross-entropy of each subject, with the scores times `factor`."""
        logs = log_softmax(factor * scores, axis=1)
        of_truth = logs[np.arange(len(truth)), truth]
        each = -(1 - smoothing) * of_truth - smoothing * logs.mean(axis=1)
        return np.bincount(example, each) / sizes

    best = minimize_scalar(
        lambda factor: losses(factor).mean(), bounds=_FACTOR_BOUNDS, method="bounded"
    )
    # The log odds follow the Bayesian information criterion. The gain is halved because, in
    # cross-validation, two similar subjects each predict the other, and so count twice.
    gain = np.sum(np.log(scores.shape[1]) - losses(best.x))
    return Calibration(float(best.x), losses(best.x), float(gain - np.log(len(sizes))) / 2)


def cross_validated_temperature(
    scores_of: Callable[[int, Targets, Targets], Scores],
    targets: Targets,
    subjects: Targets,
    size: int,
    rng: np.random.Generator,
) -> float:
    """Fit an inverse temperature on held-out subjects, with as few extra fits as that allows.

    A quarter of the subjects is held out. If those are too few, the other quarters are in turn.

    Args:
        scores_of: Takes a fold's number, the rows to fit on and the rows to hold out, and gives
            the scores of the latter.
        targets: The class of each training shape.
        subjects: The subject of each.
        size: About how many shapes take part at most.
        rng: Draws the folds.

    Returns:
        The factor on the scores. It is 1 if no subject can be held out.
    """
    sample, folds = stratified_folds(targets, subjects, size, _FOLDS, rng)
    rows, scores = sample[:0], []
    for fold in np.unique(folds[folds >= 0]).tolist():
        scores.append(scores_of(fold, sample[folds != fold], sample[folds == fold]))
        rows = np.append(rows, sample[folds == fold])
        if len(np.unique(subjects[rows])) >= _MIN_HELD_OUT:
            break
    if not scores:
        return 1.0
    return fit_temperature(np.vstack(scores), targets[rows], subjects[rows]).inverse_temperature


def log_probabilities(probabilities: Probabilities) -> Scores:
    """Return the logarithms of `probabilities`, clipped so that zero gives a finite value."""
    xp, probabilities = namespace(probabilities), probabilities.astype(float)
    return xp.log(probabilities.clip(min=xp.finfo(probabilities.dtype).tiny))


def with_temperature(probabilities: Probabilities, inverse_temperature: float) -> Probabilities:
    """Return the `probabilities` after multiplying their logits by the `inverse_temperature`."""
    if inverse_temperature == 1:
        return probabilities
    return softmax(inverse_temperature * log_probabilities(probabilities))
