"""Kernel ridge classification, whose leave-one-out scores have a closed form."""

import numpy as np
from jaxtyping import Float
from scipy.linalg import inv, solve
from scipy.special import softmax
from sklearn.metrics.pairwise import rbf_kernel

from geojax.descriptors.contract import Rows
from geojax.methods.calibration import Scores, bounded_sample, sharpen
from geojax.methods.contract import Fitted, Probabilities, Targets

GAMMA = 0.3  # for features of length 1

_PENALTY = 0.02
_LANDMARKS = 4096
_USUAL_SHARPNESS = 8.0
_BLOCK = 2048

Kernel = Float[np.ndarray, "_shapes _others"]


def fit_ridge(features: Rows, targets: Targets, rng: np.random.Generator) -> Fitted:
    """Exact up to 4,096 shapes. With more, all are fitted through that many landmarks."""
    chosen, classes = bounded_sample(targets, _LANDMARKS, rng), np.arange(targets.max() + 1)
    landmarks = features[chosen].astype(np.float32)
    own = _kernel(landmarks, landmarks)
    if len(chosen) == len(targets):
        left, right = own + _PENALTY * np.eye(len(own)), 1.0 * (targets[chosen, None] == classes)
    else:
        left, right = _PENALTY * own + 1e-6 * np.eye(len(own)), np.zeros((len(own), len(classes)))
        for start in range(0, len(features), _BLOCK):
            kernel = _kernel(features[start : start + _BLOCK], landmarks)
            left += kernel.T @ kernel
            right += kernel.T @ (targets[start : start + _BLOCK, None] == classes)
    sharpness = np.array(left_out_losses(own, targets[chosen])[0])
    weights = solve(left, right, assume_a="pos")
    return {"landmarks": landmarks, "weights": weights, "sharpness": sharpness}


def ridge_probabilities(fitted: Fitted, features: Rows) -> Probabilities:
    blocks = np.array_split(features, -(-len(features) // _BLOCK))
    scores = [_kernel(block, fitted["landmarks"]) @ fitted["weights"] for block in blocks]
    return softmax(fitted["sharpness"] * np.concatenate(scores), axis=1)


def left_out_scores(kernel: Kernel, targets: Targets) -> Scores:
    """For each shape, the scores of the classifier that is fitted on all the others."""
    wanted = np.eye(targets.max() + 1)[targets]
    inverse = inv(kernel + _PENALTY * np.eye(len(kernel)))
    return wanted - inverse @ wanted / inverse.diagonal()[:, None]


def left_out_losses(kernel: Kernel, targets: Targets) -> tuple[float, Float[np.ndarray, " _"]]:
    """The best sharpness, and the cross-entropy of each shape that is not alone in its class."""
    targets = np.unique(targets, return_inverse=True)[1]
    judged = np.bincount(targets)[targets] > 1
    if not judged.any():
        return _USUAL_SHARPNESS, np.zeros(1)
    return sharpen(left_out_scores(kernel, targets)[judged], targets[judged])


def _kernel(rows: Rows, landmarks: Rows) -> Kernel:
    return rbf_kernel(rows.astype(float), landmarks.astype(float), GAMMA)
