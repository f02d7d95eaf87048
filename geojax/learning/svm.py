"""One-against-all support vector machines, whose fitted state is plain arrays.

scikit-learn is imported only to fit one, because importing it takes longer than a whole search.
"""

from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field
from scipy.special import logsumexp

from geojax._base.arrays import matmul, softmax
from geojax._base.settings import Count, Positive, Settings
from geojax.learning.calibration import cross_validated_temperature, fit_temperature
from geojax.learning.contract import Head, Probabilities, Rows, Scores, Targets, Views
from geojax.learning.kernels import Kernel, kernel_scores, precise_squared_distances
from geojax.learning.sampling import stratified_folds
from geojax.learning.smo import fit_binary_svm
from geojax.training.run import Run

# About how many shapes take part in cross-validation at most, which bounds its time.
_MAX_TUNING_SHAPES = 2000

# The values to try for a hyperparameter. A single number stands for a grid of one.
Grid = Annotated[tuple[Positive, ...], Field(min_length=1), BeforeValidator(lambda v: np.ravel(v))]


class SVMState(NamedTuple):
    """A fitted SVM. The decision values of x are exp(−gamma ‖x − support‖²) @ weights + bias."""

    support: Rows
    weights: Scores
    bias: np.ndarray
    gamma: float
    inverse_temperature: float = 1.0


class LinearSVMState(NamedTuple):
    """A fitted linear SVM. The decision values of x are x @ weights + bias."""

    weights: Scores
    bias: np.ndarray
    inverse_temperature: float = 1.0


@dataclass(frozen=True, kw_only=True)
class SVM(Settings, Head[SVMState]):
    """A support vector machine with a Gaussian kernel. It transforms rows to decision values.

    The penalty, the kernel's width and a temperature are chosen by cross-validation over the
    subjects. If no subject can be held out, the first value of each grid is used.

    Attributes:
        penalty_grid: The values of the penalty C to try.
        gamma_grid: The values of γ to try, for rows with a total variance of 1. They are divided
            by the actual variance. With a small one the kernel is nearly linear.
        tuning_folds: The number of folds.
        max_tuning_shapes: About how many of the training shapes are cross-validated at most.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> rows, targets = np.arange(8.0)[:, None], np.arange(8) // 4
        >>> state = learning.SVM().fit(rows, targets, training.Run())
        >>> learning.SVM().probabilities(state, np.array([[0.5], [6.5]])).argmax(axis=1).tolist()
        [0, 1]
    """

    calibrates: ClassVar[bool] = True
    takes_rows: ClassVar[bool] = True

    penalty_grid: Grid = (10.0, 100.0, 1.0, 1000.0)
    gamma_grid: Grid = (0.3, 0.1, 1.0, 0.03)
    tuning_folds: Annotated[int, Field(ge=2)] = 4
    max_tuning_shapes: Count = _MAX_TUNING_SHAPES

    def fit(self, inputs: Rows, targets: Any, run: Run) -> SVMState:
        """Choose the hyperparameters by cross-validation, and then fit on all the `inputs`."""
        variance = max(float(inputs.var(axis=0).sum()), 1e-12)
        rng, subjects = np.random.default_rng(run.seed), run.subjects_of(len(targets))
        size = self.max_tuning_shapes
        sample, folds = stratified_folds(targets, subjects, size, self.tuning_folds, rng)
        grid, held_out = list(product(self.penalty_grid, self.gamma_grid)), folds >= 0
        (penalty, gamma), factor = grid[0], 1.0
        if held_out.any():
            truth = targets[sample][held_out], subjects[sample][held_out]
            squares = precise_squared_distances(inputs[sample], inputs[sample])
            kernels = {g: np.exp(-g / variance * squares) for g in self.gamma_grid}
            trials = (_held_out_scores(kernels[g], targets[sample], folds, c) for c, g in grid)
            fits = [fit_temperature(scores[held_out], *truth) for scores in trials]
            best = np.argmin([fit.losses.mean() for fit in fits])
            # The best of many trials looks better than it is, so the evidence is their mean.
            log_odds = logsumexp([fit.log_odds for fit in fits]) - np.log(len(fits))
            penalty, gamma = grid[best]
            factor = fits[best]._replace(log_odds=log_odds).inverse_temperature
        state = _fit_gaussian_svm(inputs, targets, penalty, gamma / variance)
        return state._replace(inverse_temperature=factor)

    def transform(self, state: SVMState, inputs: Rows) -> Scores:
        """Return each class's decision value for each row of `inputs`."""
        return kernel_scores(inputs, state.support, state.gamma, state.weights) + state.bias

    def probabilities(self, state: SVMState, inputs: Rows) -> Probabilities:
        """Return the softmax of the decision values, at the fitted temperature."""
        return softmax(state.inverse_temperature * self.transform(state, inputs))


@dataclass(frozen=True)
class MultiViewSVM(Head[LinearSVMState]):
    """A linear SVM that is trained on single views, and averages their decision values.

    Attributes:
        penalty: The SVM's C.
    """

    calibrates: ClassVar[bool] = True

    penalty: float = 1.0

    def fit(self, inputs: Views, targets: Any, run: Run) -> LinearSVMState:
        """Fit the SVM on all the `inputs`, and its temperature by cross-validation."""

        def scores(fold: int, kept: Targets, held_out: Targets) -> Scores:
            return self.transform(self._fit_weights(inputs[kept], targets[kept]), inputs[held_out])

        subjects, rng = run.subjects_of(len(targets)), run.generator("svm")
        factor = cross_validated_temperature(scores, targets, subjects, _MAX_TUNING_SHAPES, rng)
        return self._fit_weights(inputs, targets)._replace(inverse_temperature=factor)

    def transform(self, state: LinearSVMState, inputs: Views) -> Scores:
        """Return each class's decision value for each shape, averaged over its views."""
        return matmul(inputs.mean(axis=1, dtype=float), state.weights) + state.bias

    def probabilities(self, state: LinearSVMState, inputs: Views) -> Probabilities:
        """Return the softmax of the decision values, at the fitted temperature."""
        return softmax(state.inverse_temperature * self.transform(state, inputs))

    def _fit_weights(self, views: Views, targets: Targets) -> LinearSVMState:
        """Fit an uncalibrated linear SVM, with each view as an example of its shape's class."""
        from sklearn.svm import LinearSVC
        from sklearn.utils.class_weight import compute_sample_weight

        examples, labels = views.reshape(-1, views.shape[2]), np.repeat(targets, views.shape[1])
        # A single view says little, so without weights the mean of many favours a large class.
        weights = compute_sample_weight("balanced", labels)
        machine = LinearSVC(C=self.penalty, dual=False, tol=1e-2).fit(examples, labels, weights)
        # With two classes, scikit-learn scores only the second.
        signs = np.array([-1, 1]) if len(machine.classes_) == 2 else 1
        return LinearSVMState(machine.coef_.T * signs, machine.intercept_ * signs)


def _fit_gaussian_svm(inputs: Rows, targets: Targets, penalty: float, gamma: float) -> SVMState:
    """Fit an uncalibrated SVM for each class, and keep only the support vectors.

    There may be too many `inputs` to hold their kernel, so this is left to scikit-learn.
    """
    from sklearn.svm import SVC

    classes, machine = int(targets.max()) + 1, SVC(C=penalty, gamma=gamma)
    weights, bias = np.zeros((len(inputs), classes)), np.zeros(classes)
    for label in range(classes):
        machine.fit(inputs, targets == label)
        weights[machine.support_, label] = machine.dual_coef_[0]
        bias[label] = machine.intercept_[0]
    is_support = weights.any(axis=1)
    return SVMState(inputs[is_support], weights[is_support], bias, gamma)


def _held_out_scores(kernel: Kernel, targets: Targets, folds: Targets, penalty: float) -> Scores:
    """Return each shape's decision values under an SVM that is fitted without its fold.

    Shapes in fold −1 are never held out, and get zeros.
    """
    scores = np.zeros((len(kernel), targets.max() + 1))
    for fold in np.unique(folds[folds >= 0]):
        out, kept = folds == fold, folds != fold
        gram, cross = (kernel[np.ix_(rows, kept)].astype(float) for rows in (kept, out))
        for label in range(scores.shape[1]):
            signs = np.where(targets[kept] == label, 1.0, -1.0)
            weights, bias = fit_binary_svm(gram, signs, float(penalty))
            scores[out, label] = cross @ weights + bias
    return scores
