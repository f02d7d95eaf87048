"""One-against-all support vector machines whose fitted state is plain arrays."""

from itertools import product

import numpy as np
from jaxtyping import Float
from scipy.special import softmax
from sklearn import config_context
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

from geojax.descriptors.contract import Rows
from geojax.methods.calibration import Scores, sharpen, tuning_folds
from geojax.methods.contract import Fitted, Targets

_PENALTIES = (10.0, 100.0, 1.0, 1000.0)
_WIDTHS = (0.3, 0.1, 1.0, 0.03)  # γ times the total variance; a small one is nearly linear
_FOLDS = 4
_MAX_TUNING_SHAPES = 2000
_BLOCK = 2048


def fit_svm(inputs: Rows, targets: Targets, rng: np.random.Generator) -> Fitted:
    """Cross-validation picks the Gaussian kernel's width, the penalty and a temperature."""
    variance = max(float(inputs.var(axis=0).sum()), 1e-12)
    sample, folds = tuning_folds(targets, _MAX_TUNING_SHAPES, _FOLDS, rng)
    held_out = folds >= 0
    (penalty, width), sharpness = (_PENALTIES[0], _WIDTHS[0]), 1.0
    if held_out.any():
        truth = targets[sample][held_out]
        kernels = {w: rbf_kernel(inputs[sample], gamma=w / variance) for w in _WIDTHS}
        trials = {
            (c, w): _held_out_scores(kernels[w], targets[sample], folds, c)
            for c, w in product(_PENALTIES, _WIDTHS)
        }
        fits = {choice: sharpen(scores[held_out], truth) for choice, scores in trials.items()}
        penalty, width = min(fits, key=lambda choice: fits[choice][1].mean())
        sharpness = fits[penalty, width][0]
    return _fit(inputs, targets, penalty, width / variance) | {"sharpness": np.array(sharpness)}


def fit_linear_svm(
    views: Float[np.ndarray, "shapes views features"],
    targets: Targets,
    penalty: float,
    rng: np.random.Generator,
) -> Fitted:
    """Each view is an example. The temperature suits the mean of a held-out shape's values."""
    sample, folds = tuning_folds(targets, _MAX_TUNING_SHAPES, _FOLDS, rng)
    held_out, sharpness = sample[folds == 0], 1.0
    if len(held_out):
        trial = _fit_linear(views[sample[folds != 0]], targets[sample[folds != 0]], penalty)
        scores = views[held_out].mean(axis=1) @ trial["weights"] + trial["bias"]
        sharpness = sharpen(scores, targets[held_out])[0]
    return _fit_linear(views, targets, penalty) | {"sharpness": np.array(sharpness)}


def decision_values(fitted: Fitted, inputs: Rows) -> Scores:
    blocks = np.array_split(inputs, -(-len(inputs) // _BLOCK))
    kernels = (rbf_kernel(block, fitted["support"], float(fitted["gamma"])) for block in blocks)
    return np.concatenate([kernel @ fitted["weights"] for kernel in kernels]) + fitted["bias"]


def svm_probabilities(fitted: Fitted, inputs: Rows) -> Scores:
    return softmax(fitted["sharpness"] * decision_values(fitted, inputs), axis=1)


def _fit_linear(views: Float[np.ndarray, "_ _ _"], targets: Targets, penalty: float) -> Fitted:
    examples, labels = views.reshape(-1, views.shape[2]), np.repeat(targets, views.shape[1])
    machine = LinearSVC(C=penalty, dual=False, tol=1e-2).fit(examples, labels)
    # Of two classes, scikit-learn scores the second only.
    signs = np.array([-1, 1]) if len(machine.classes_) == 2 else 1
    return {"weights": machine.coef_.T * signs, "bias": machine.intercept_ * signs}


def _one_against_all(machine: SVC, inputs: Rows, targets: Targets) -> tuple[Scores, np.ndarray]:
    """Each example's weight for each class, and each class's bias."""
    classes = int(targets.max()) + 1
    weights, bias = np.zeros((len(inputs), classes)), np.zeros(classes)
    # Tuning fits thousands of small machines, and checking each costs more than fitting it.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for label in range(classes):
            machine.fit(inputs, targets == label)
            weights[machine.support_, label] = machine.dual_coef_[0]
            bias[label] = machine.intercept_[0]
    return weights, bias


def _fit(inputs: Rows, targets: Targets, penalty: float, gamma: float) -> Fitted:
    weights, bias = _one_against_all(SVC(C=penalty, gamma=gamma), inputs, targets)
    used = weights.any(axis=1)
    return {
        "support": inputs[used],
        "weights": weights[used],
        "bias": bias,
        "gamma": np.array(gamma),
    }


def _held_out_scores(kernel: Rows, targets: Targets, folds: Targets, penalty: float) -> Scores:
    scores = np.zeros((len(kernel), targets.max() + 1))
    machine = SVC(C=penalty, kernel="precomputed")
    for fold in np.unique(folds[folds >= 0]):
        out, kept = folds == fold, folds != fold
        weights, bias = _one_against_all(machine, kernel[np.ix_(kept, kept)], targets[kept])
        scores[out] = kernel[np.ix_(out, kept)] @ weights + bias
    return scores
