"""Kernel ridge classification, whose leave-one-out scores have a closed form."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import inv, solve
from scipy.special import softmax

from geojax.learning.calibration import Calibration, Scores, fit_temperature
from geojax.learning.contract import Head, Probabilities, Rows, Targets
from geojax.learning.neighbours.ranking import squared_distances
from geojax.learning.novelty import FALSE_ALARM_RATE
from geojax.learning.sampling import bounded_sample, in_several_groups
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

GAMMA = 0.3  # of the Gaussian kernel, for features of length 1

_PENALTY, _PENALTY_PER_MEMBER = 0.015, 4e-4
_LANDMARKS = 4096
_USUAL_INVERSE_TEMPERATURE = 8.0
_FEATURE_WEIGHT = 0.05  # beside the probabilities, in supervised retrieval
_BLOCK = 2048
_COPY_KERNEL = np.exp(-GAMMA * 0.01)

Kernel = Float[np.ndarray, "_shapes _others"]


class RidgeState(NamedTuple):
    """The scores of x are exp(−GAMMA ‖x − landmarks‖²) @ weights.

    A shape is unfamiliar if its best score is under `least_score`.
    """

    landmarks: Rows
    weights: Scores
    inverse_temperature: float
    least_score: float = 0.0


@dataclass(frozen=True)
class KernelRidge(Head[RidgeState]):
    """Kernel ridge regression onto the classes, for rows of length 1: put `Normalise` before it.

    It is exact up to 4,096 shapes, and with more it is fitted through that many landmarks. It
    transforms rows to their probabilities, and adds a little of the rows to order each class.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> head, rows = learning.KernelRidge(), np.eye(3)
        >>> state = head.fit(rows, np.arange(3), training.Run())
        >>> head.probabilities(state, rows).argmax(axis=1).tolist()
        [0, 1, 2]
    """

    calibrates: ClassVar[bool] = True
    judges_novelty: ClassVar[bool] = True

    def fit(self, inputs: Rows, targets: Any, run: Run) -> RidgeState:
        chosen = bounded_sample(targets, _LANDMARKS, run.generator("landmarks"))
        landmarks, classes = inputs[chosen].astype(np.float32), np.arange(targets.max() + 1)
        own, penalties = _kernel(landmarks, landmarks), _penalties(targets)
        if len(chosen) == len(targets):
            left, right = own + np.diag(penalties[chosen]), 1.0 * (targets[chosen, None] == classes)
        else:
            left, right = own + 1e-4 * np.eye(len(own)), np.zeros((len(own), len(classes)))
            for start in range(0, len(inputs), _BLOCK):
                block = slice(start, start + _BLOCK)
                kernel = _kernel(inputs[block], landmarks)
                weighted = kernel.T / penalties[block]
                left += weighted @ kernel
                right += weighted @ (targets[block, None] == classes)
        subjects = run.subjects_of(len(targets))[chosen]
        factor = leave_one_out_calibration(own, targets[chosen], subjects).inverse_temperature
        least = _least_score(own, targets[chosen], subjects)
        return RidgeState(landmarks, solve(left, right, assume_a="pos"), factor, least)

    def transform(self, state: RidgeState, inputs: Rows) -> Rows:
        # At length 1, a doubtful shape is nearer to the sure ones of its likeliest class.
        probabilities = unit_rows(self.probabilities(state, inputs))
        return np.hstack([probabilities, _FEATURE_WEIGHT * inputs], dtype=np.float32)

    def probabilities(self, state: RidgeState, inputs: Rows) -> Probabilities:
        return softmax(state.inverse_temperature * class_scores(state, inputs), axis=1)

    def novelty(self, state: RidgeState, inputs: Rows) -> Float[np.ndarray, " _shapes"]:
        """The scores fall to zero away from the training shapes, which probabilities cannot."""
        return state.least_score - class_scores(state, inputs).max(axis=1)


def leave_one_out_scores(kernel: Kernel, targets: Targets, subjects: Targets) -> Scores:
    """Return each shape's scores under the classifier that is fitted on all other subjects.

    With H the inverse of the penalised `kernel` and Y the one-hot `targets`, the held-out errors
    of the shapes S of one of the `subjects` are (H_SS)⁻¹ (HY)_S, so nothing is fitted again.
    """
    wanted = np.eye(targets.max() + 1)[targets]
    inverse = inv(kernel + np.diag(_penalties(targets)))
    weights = inverse @ wanted
    errors = weights / inverse.diagonal()[:, None]
    for subject in np.flatnonzero(np.bincount(subjects) > 1):
        rows = np.flatnonzero(subjects == subject)
        errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows])
    return wanted - errors


def leave_one_out_calibration(kernel: Kernel, targets: Targets, subjects: Targets) -> Calibration:
    """Fit a temperature to the `leave_one_out_scores` of the classes with several subjects."""
    targets = np.unique(targets, return_inverse=True)[1]
    judged = in_several_groups(targets, subjects)
    if not judged.any():
        return Calibration(_USUAL_INVERSE_TEMPERATURE, np.zeros(1), np.inf)
    scores = leave_one_out_scores(kernel, targets, subjects)
    return fit_temperature(scores[judged], targets[judged], subjects[judged])


def class_scores(state: RidgeState, inputs: Rows) -> Scores:
    """The raw score of each class for each row of `inputs`, under a fitted `state`."""
    blocks = np.array_split(inputs, -(-len(inputs) // _BLOCK))
    return np.concatenate([_kernel(block, state.landmarks) @ state.weights for block in blocks])


def _least_score(kernel: Kernel, targets: Targets, subjects: Targets) -> float:
    """Return the 2% quantile of the leave-one-out top scores, with duplicates left out."""
    distinct = ~np.triu(kernel > _COPY_KERNEL, 1).any(axis=0)
    kernel, targets, subjects = kernel[distinct][:, distinct], targets[distinct], subjects[distinct]
    judged = in_several_groups(targets, subjects)  # a class's only subject is unknown without it
    best = leave_one_out_scores(kernel, targets, subjects).max(axis=1)[judged | ~judged.any()]
    return float(np.quantile(best, FALSE_ALARM_RATE, method="lower"))


def _penalties(targets: Targets) -> Float[np.ndarray, " _shapes"]:
    """A shape of a large class is fitted less closely, so that it cannot crowd out a small one."""
    return _PENALTY + _PENALTY_PER_MEMBER * np.bincount(targets)[targets]


def _kernel(rows: Rows, landmarks: Rows) -> Kernel:
    return np.exp(-GAMMA * squared_distances(rows, landmarks))
