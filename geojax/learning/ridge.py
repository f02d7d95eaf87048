"""Kernel ridge classification, whose leave-one-out scores have a closed form."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import inv, solve

from geojax._base.arrays import compact, namespace, softmax
from geojax._base.settings import Count, NonNegative, Positive, Settings, Share
from geojax.learning.calibration import Calibration, fit_temperature
from geojax.learning.contract import Head, Probabilities, Rows, Scores, Targets
from geojax.learning.kernels import KERNEL_BATCH, Kernel, gaussian_kernel, kernel_scores
from geojax.learning.novelty import FALSE_ALARM_RATE
from geojax.learning.sampling import bounded_sample, in_several_groups
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

# The inverse temperature for when no class has two subjects, so that none can be held out. No
# tuning is on record.
_FALLBACK_INVERSE_TEMPERATURE = 8.0
# Rows of length 1 count as duplicates within this squared distance. No tuning is on record.
_DUPLICATE_SQUARED_DISTANCE = 0.01
# Added to the diagonal of the landmarks' kernel, so that repeated landmarks leave it invertible.
_JITTER = 1e-4


class RidgeState(NamedTuple):
    """A fitted kernel ridge classifier. The scores of x are exp(−γ ‖x − landmarks‖²) @ weights.

    Attributes:
        landmarks: The training rows on which the kernel is centred.
        weights: The weight of each landmark for each class.
        inverse_temperature: The factor that turns scores into logits.
        min_score: A shape is unfamiliar if its best score is below this.
        gamma: γ, the `kernel_gamma` with which it was fitted.
        feature_weight: The `feature_weight` with which it was fitted.
    """

    landmarks: Rows
    weights: Scores
    inverse_temperature: float
    min_score: float
    gamma: float
    feature_weight: float


@dataclass(frozen=True, kw_only=True)
class KernelRidge(Settings, Head[RidgeState]):
    """Kernel ridge regression onto one-hot classes, with a Gaussian kernel.

    The defaults are those of `fused`, and suit rows of length 1, so put `Normalise` before it. Its
    `transform` returns the class probabilities followed by the down-weighted input, so that
    supervised retrieval ranks by class first and by the features within a class.

    Attributes:
        kernel_gamma: γ of the kernel exp(−γ ‖x − y‖²).
        ridge_penalty: What is added to each shape's entry on the kernel's diagonal.
        class_size_penalty: What is added to that entry for each shape in its class. Large classes
            are thus fitted less closely, and do not crowd out small ones.
        max_landmarks: The fit is exact up to this many shapes. With more, the kernel is centred
            on a sample of this many (the Nyström method).
        feature_weight: The factor on the input in what `transform` returns.
        false_alarm_rate: The share of shapes like the training set that `novelty` flags.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> head, rows = learning.KernelRidge(kernel_gamma=0.5), np.eye(3)
        >>> state = head.fit(rows, np.arange(3), training.Run())
        >>> head.probabilities(state, rows).argmax(axis=1).tolist()
        [0, 1, 2]
    """

    calibrates: ClassVar[bool] = True
    judges_novelty: ClassVar[bool] = True
    takes_rows: ClassVar[bool] = True

    kernel_gamma: Positive = 0.3
    ridge_penalty: Positive = 0.015
    class_size_penalty: NonNegative = 4e-4
    max_landmarks: Count = 4096
    feature_weight: NonNegative = 0.05
    false_alarm_rate: Share = FALSE_ALARM_RATE

    def fit(self, inputs: Rows, targets: Any, run: Run) -> RidgeState:
        """Solve for the weights, and calibrate them on the landmarks' leave-one-out scores."""
        chosen = bounded_sample(targets, self.max_landmarks, run.generator("landmarks"))
        landmarks, gamma = inputs[chosen].astype(np.float32), self.kernel_gamma
        kernel, classes = gaussian_kernel(landmarks, landmarks, gamma), np.arange(targets.max() + 1)
        penalties = _penalties(self, targets)
        if len(chosen) == len(targets):
            left = kernel + np.diag(penalties[chosen])
            right = 1.0 * (targets[chosen, None] == classes)
        else:  # the normal equations of weighted least squares, summed over batches
            left = kernel + _JITTER * np.eye(len(kernel))
            right = np.zeros((len(kernel), len(classes)))
            for start in range(0, len(inputs), KERNEL_BATCH):
                batch = slice(start, start + KERNEL_BATCH)
                to_landmarks = gaussian_kernel(inputs[batch], landmarks, gamma)
                weighted = to_landmarks.T / penalties[batch]
                left += weighted @ to_landmarks
                right += weighted @ (targets[batch, None] == classes)
        sample = kernel, targets[chosen], run.subjects_of(len(targets))[chosen]
        factor = leave_one_out_calibration(self, *sample).inverse_temperature
        weights, min_score = solve(left, right, assume_a="pos"), _novelty_threshold(self, *sample)
        return RidgeState(landmarks, weights, factor, min_score, gamma, self.feature_weight)

    def transform(self, state: RidgeState, inputs: Rows) -> Rows:
        """Return the probabilities at length 1, followed by the down-weighted `inputs`."""
        # At length 1, a doubtful shape is nearer to the sure shapes of its likeliest class.
        probabilities = unit_rows(self.probabilities(state, inputs))
        parts = [compact(probabilities), compact(state.feature_weight * inputs)]
        return namespace(*parts).hstack(parts)

    def probabilities(self, state: RidgeState, inputs: Rows) -> Probabilities:
        """Return the softmax of the class scores of the `inputs`, at the fitted temperature."""
        return softmax(state.inverse_temperature * class_scores(state, inputs))

    def novelty(self, state: RidgeState, inputs: Rows) -> Float[Any, " _shapes"]:
        """Return how far each row's best class score lies below the `state`'s threshold.

        Raw scores fall to zero for `inputs` far from the training shapes. Probabilities do not.
        """
        return state.min_score - class_scores(state, inputs).max(axis=1)


def class_scores(state: RidgeState, inputs: Rows) -> Scores:
    """Return the raw score of each class for each row of `inputs`, under a fitted `state`."""
    return kernel_scores(inputs, state.landmarks, state.gamma, state.weights)


def leave_one_out_scores(
    ridge: KernelRidge, kernel: Kernel, targets: Targets, subjects: Targets
) -> Scores:
    """Return each shape's scores under a `ridge` that is fitted on all other subjects.

    With H the inverse of the penalised `kernel` and Y the one-hot `targets`, the held-out errors
    of the shapes S of one of the `subjects` are (H_SS)⁻¹ (HY)_S, so nothing is fitted again.
    """
    one_hot = np.eye(targets.max() + 1)[targets]
    inverse = inv(kernel + np.diag(_penalties(ridge, targets)))
    weights = inverse @ one_hot
    errors = weights / inverse.diagonal()[:, None]
    for subject in np.flatnonzero(np.bincount(subjects) > 1):
        rows = np.flatnonzero(subjects == subject)
        errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    return one_hot - errors


def leave_one_out_calibration(
    ridge: KernelRidge, kernel: Kernel, targets: Targets, subjects: Targets
) -> Calibration:
    """Fit a temperature to the `leave_one_out_scores` of the classes with several subjects."""
    targets = np.unique(targets, return_inverse=True)[1]
    judged = in_several_groups(targets, subjects)
    if not judged.any():
        return Calibration(_FALLBACK_INVERSE_TEMPERATURE, np.zeros(1), np.inf)
    scores = leave_one_out_scores(ridge, kernel, targets, subjects)
    return fit_temperature(scores[judged], targets[judged], subjects[judged])


def _novelty_threshold(
    ridge: KernelRidge, kernel: Kernel, targets: Targets, subjects: Targets
) -> float:
    """Return the `false_alarm_rate` quantile of the leave-one-out top scores.

    Duplicates are left out, since a shape's copy would raise its held-out score.
    """
    is_duplicate = kernel > np.exp(-ridge.kernel_gamma * _DUPLICATE_SQUARED_DISTANCE)
    distinct = ~np.triu(is_duplicate, 1).any(axis=0)
    kernel, targets, subjects = kernel[distinct][:, distinct], targets[distinct], subjects[distinct]
    judged = in_several_groups(targets, subjects)  # holding out a class's only subject removes it
    best = leave_one_out_scores(ridge, kernel, targets, subjects).max(axis=1)
    return float(np.quantile(best[judged | ~judged.any()], ridge.false_alarm_rate, method="lower"))


def _penalties(ridge: KernelRidge, targets: Targets) -> Float[np.ndarray, " _shapes"]:
    """Return each shape's ridge penalty, which grows with the size of its class."""
    return ridge.ridge_penalty + ridge.class_size_penalty * np.bincount(targets)[targets]
