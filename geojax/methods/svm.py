"""A one-against-all support vector machine whose fitted state is plain arrays."""

from itertools import product

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from geojax.descriptors.contract import Rows
from geojax.methods.contract import Fitted, Targets

_PENALTIES = (10.0, 100.0, 1.0, 1000.0)
_WIDTHS = (0.3, 0.1, 1.0, 0.03)  # γ times the total variance; a small one is nearly linear
_FOLDS = 4
_MAX_TUNING_SHAPES = 2000
_BLOCK = 2048

Scores = Float[np.ndarray, "_shapes _classes"]


def fit_svm(inputs: Rows, targets: Targets, rng: np.random.Generator) -> Fitted:
    """Cross-validation picks the Gaussian kernel's width, the penalty and a temperature."""
    variance = max(float(inputs.var(axis=0).sum()), 1e-12)
    sample, folds = _tuning_folds(targets, rng)
    held_out = folds >= 0
    (penalty, width), sharpness = (_PENALTIES[0], _WIDTHS[0]), 1.0
    if held_out.any():
        truth = targets[sample][held_out]
        trials = {
            (c, w): _held_out_scores(inputs[sample], targets[sample], folds, c, w / variance)
            for c, w in product(_PENALTIES, _WIDTHS)
        }
        fits = {choice: _sharpen(scores[held_out], truth) for choice, scores in trials.items()}
        penalty, width = min(fits, key=lambda choice: fits[choice][1])
        sharpness = fits[penalty, width][0]
    return _fit(inputs, targets, penalty, width / variance) | {"sharpness": np.array(sharpness)}


def decision_values(fitted: Fitted, inputs: Rows) -> Scores:
    blocks = np.array_split(inputs, -(-len(inputs) // _BLOCK))
    kernels = (rbf_kernel(block, fitted["support"], float(fitted["gamma"])) for block in blocks)
    return np.concatenate([kernel @ fitted["weights"] for kernel in kernels]) + fitted["bias"]


def svm_probabilities(fitted: Fitted, inputs: Rows) -> Scores:
    return softmax(fitted["sharpness"] * decision_values(fitted, inputs), axis=1)


def _fit(inputs: Rows, targets: Targets, penalty: float, gamma: float) -> Fitted:
    classes = int(targets.max()) + 1
    weights, bias = np.zeros((len(inputs), classes)), np.zeros(classes)
    for label in range(classes):
        machine = SVC(C=penalty, gamma=gamma).fit(inputs, targets == label)
        weights[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    used = weights.any(axis=1)
    return {
        "support": inputs[used],
        "weights": weights[used],
        "bias": bias,
        "gamma": np.array(gamma),
    }


def _tuning_folds(targets: Targets, rng: np.random.Generator) -> tuple[Targets, Targets]:
    """A sample with every class in it, dealt into folds. A class of one is never held out (-1)."""
    share = min(1, _MAX_TUNING_SHAPES / len(targets))
    classes = [rng.permutation(np.flatnonzero(targets == c)) for c in range(targets.max() + 1)]
    classes = [members[: max(2, round(share * len(members)))] for members in classes]
    sample = np.concatenate(classes)
    alone = np.bincount(targets)[targets[sample]] == 1
    return sample, np.where(alone, -1, np.arange(len(sample)) % _FOLDS)


def _held_out_scores(
    inputs: Rows, targets: Targets, folds: Targets, penalty: float, gamma: float
) -> Scores:
    scores = np.zeros((len(inputs), targets.max() + 1))
    for fold in np.unique(folds[folds >= 0]):
        fitted = _fit(inputs[folds != fold], targets[folds != fold], penalty, gamma)
        scores[folds == fold] = decision_values(fitted, inputs[folds == fold])
    return scores


def _sharpen(scores: Scores, truth: Targets) -> tuple[float, float]:
    """The factor on the scores that gives the least cross-entropy, and that cross-entropy."""
    # Platt's correction: a few held-out shapes, all right, are no ground for certainty.
    doubt = 1 / (len(truth) + 2)

    def loss(factor: float) -> float:
        logs = log_softmax(factor * scores, axis=1)
        return -(1 - doubt) * logs[np.arange(len(truth)), truth].mean() - doubt * logs.mean()

    best = minimize_scalar(loss, bounds=(0.01, 50), method="bounded")
    return float(best.x), float(best.fun)
