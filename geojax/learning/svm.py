"""One-against-all support vector machines, whose fitted state is plain arrays.

scikit-learn is imported only to fit one, since that takes longer than a whole search.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, softmax

from geojax.learning.calibration import Scores, cross_validated_temperature, fit_temperature
from geojax.learning.contract import Head, Probabilities, Rows, Targets
from geojax.learning.neighbours.ranking import squared_distances
from geojax.learning.sampling import stratified_folds
from geojax.training.run import Run

_PENALTIES = (10.0, 100.0, 1.0, 1000.0)
_WIDTHS = (0.3, 0.1, 1.0, 0.03)  # γ times the total variance; a small one is nearly linear
_FOLDS = 4
_MAX_TUNING_SHAPES = 2000
_BLOCK = 2048

Views = Float[np.ndarray, "_shapes _views _features"]


class SVMState(NamedTuple):
    """The decision values of x are exp(−gamma ‖x − support‖²) @ weights + bias."""

    support: Rows
    weights: Scores
    bias: np.ndarray
    gamma: float
    inverse_temperature: float = 1.0


class LinearSVMState(NamedTuple):
    """The decision values of x are x @ weights + bias."""

    weights: Scores
    bias: np.ndarray
    inverse_temperature: float = 1.0


@dataclass(frozen=True)
class SVM(Head[SVMState]):
    """A support vector machine with a Gaussian kernel. It transforms rows to decision values.

    The kernel's width, the penalty and a temperature are chosen by four-fold cross-validation over
    the subjects, on at most about 2,000 of the training shapes.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> rows, targets = np.arange(8.0)[:, None], np.arange(8) // 4
        >>> state = learning.SVM().fit(rows, targets, training.Run())
        >>> learning.SVM().probabilities(state, np.array([[0.5], [6.5]])).argmax(axis=1).tolist()
        [0, 1]
    """

    calibrates: ClassVar[bool] = True

    def fit(self, inputs: Rows, targets: Any, run: Run) -> SVMState:
        variance = max(float(inputs.var(axis=0).sum()), 1e-12)
        rng, subjects = np.random.default_rng(run.seed), run.subjects_of(len(targets))
        sample, folds = stratified_folds(targets, subjects, _MAX_TUNING_SHAPES, _FOLDS, rng)
        held_out = folds >= 0
        (penalty, width), factor = (_PENALTIES[0], _WIDTHS[0]), 1.0
        if held_out.any():
            truth = targets[sample][held_out], subjects[sample][held_out]
            squares = squared_distances(inputs[sample], inputs[sample])
            kernels = {w: np.exp(-w / variance * squares) for w in _WIDTHS}
            trials = {
                (c, w): _held_out_scores(kernels[w], targets[sample], folds, c)
                for c, w in product(_PENALTIES, _WIDTHS)
            }
            fits = {key: fit_temperature(s[held_out], *truth) for key, s in trials.items()}
            penalty, width = min(fits, key=lambda choice: fits[choice].losses.mean())
            # The best of many trials looks better than it is, so the evidence is their mean.
            log_odds = logsumexp([fit.log_odds for fit in fits.values()]) - np.log(len(fits))
            factor = fits[penalty, width]._replace(log_odds=log_odds).inverse_temperature
        return _fit(inputs, targets, penalty, width / variance)._replace(inverse_temperature=factor)

    def transform(self, state: SVMState, inputs: Rows) -> Scores:
        blocks = np.array_split(inputs, -(-len(inputs) // _BLOCK))
        kernels = (np.exp(-state.gamma * squared_distances(b, state.support)) for b in blocks)
        return np.concatenate([kernel @ state.weights for kernel in kernels]) + state.bias

    def probabilities(self, state: SVMState, inputs: Rows) -> Probabilities:
        return softmax(state.inverse_temperature * self.transform(state, inputs), axis=1)


@dataclass(frozen=True)
class MultiViewSVM(Head[LinearSVMState]):
    """A linear SVM for which each view is an example. A shape gets the mean of its views' values.

    Attributes:
        penalty: The SVM's C.
    """

    calibrates: ClassVar[bool] = True

    penalty: float = 1.0

    def fit(self, inputs: Views, targets: Any, run: Run) -> LinearSVMState:
        def scores(fold: int, kept: Targets, held_out: Targets) -> Scores:
            return self.transform(self._fit(inputs[kept], targets[kept]), inputs[held_out])

        subjects, rng = run.subjects_of(len(targets)), run.generator("svm")
        factor = cross_validated_temperature(scores, targets, subjects, _MAX_TUNING_SHAPES, rng)
        return self._fit(inputs, targets)._replace(inverse_temperature=factor)

    def transform(self, state: LinearSVMState, inputs: Views) -> Scores:
        return inputs.mean(axis=1, dtype=float) @ state.weights + state.bias

    def probabilities(self, state: LinearSVMState, inputs: Views) -> Probabilities:
        return softmax(state.inverse_temperature * self.transform(state, inputs), axis=1)

    def _fit(self, views: Views, targets: Targets) -> LinearSVMState:
        examples, labels = views.reshape(-1, views.shape[2]), np.repeat(targets, views.shape[1])
        from sklearn.svm import LinearSVC
        from sklearn.utils.class_weight import compute_sample_weight

        # A single view says little, so without weights the mean of many favours a large class.
        weights = compute_sample_weight("balanced", labels)
        machine = LinearSVC(C=self.penalty, dual=False, tol=1e-2).fit(examples, labels, weights)
        # Of two classes, scikit-learn scores the second only.
        signs = np.array([-1, 1]) if len(machine.classes_) == 2 else 1
        return LinearSVMState(machine.coef_.T * signs, machine.intercept_ * signs)


def _one_against_all(machine: Any, inputs: Rows, targets: Targets) -> tuple[Scores, np.ndarray]:
    """Each example's weight for each class, and each class's bias."""
    classes = int(targets.max()) + 1
    weights, bias = np.zeros((len(inputs), classes)), np.zeros(classes)
    # Tuning fits thousands of small machines, and checking each costs more than fitting it.
    from sklearn import config_context

    with config_context(assume_finite=True, skip_parameter_validation=True):
        for label in range(classes):
            machine.fit(inputs, targets == label)
            weights[machine.support_, label] = machine.dual_coef_[0]
            bias[label] = machine.intercept_[0]
    return weights, bias


def _fit(inputs: Rows, targets: Targets, penalty: float, gamma: float) -> SVMState:
    from sklearn.svm import SVC

    weights, bias = _one_against_all(SVC(C=penalty, gamma=gamma), inputs, targets)
    used = weights.any(axis=1)
    return SVMState(inputs[used], weights[used], bias, gamma)


def _held_out_scores(kernel: Rows, targets: Targets, folds: Targets, penalty: float) -> Scores:
    scores = np.zeros((len(kernel), targets.max() + 1))
    from sklearn.svm import SVC

    machine = SVC(C=penalty, kernel="precomputed")
    for fold in np.unique(folds[folds >= 0]):
        out, kept = folds == fold, folds != fold
        weights, bias = _one_against_all(machine, kernel[np.ix_(kept, kept)], targets[kept])
        scores[out] = kernel[np.ix_(out, kept)] @ weights + bias
    return scores
