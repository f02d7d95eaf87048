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

_PENALTY, _PENALTY_PER_MEMBER = 0.015, 4e-4
_LANDMARKS = 4096
_USUAL_SHARPNESS = 8.0
_BLOCK = 2048

Kernel = Float[np.ndarray, "_shapes _others"]


def fit_ridge(features: Rows, targets: Targets, rng: np.random.Generator) -> Fitted:
    """Exact up to 4,096 shapes. With more, all are fitted through that many landmarks."""
    chosen, classes = bounded_sample(targets, _LANDMARKS, rng), np.arange(targets.max() + 1)
    landmarks = features[chosen].astype(np.float32)
    own = _kernel(landmarks, landmarks)
    penalties = _penalties(targets)
    if len(chosen) == len(targets):
        left, right = own + np.diag(penalties[chosen]), 1.0 * (targets[chosen, None] == classes)
    else:
        left, right = own + 1e-4 * np.eye(len(own)), np.zeros((len(own), len(classes)))
        for start in range(0, len(features), _BLOCK):
            block = slice(start, start + _BLOCK)
            kernel = _kernel(features[block], landmarks)
            weighted = kernel.T / penalties[block]
            left += weighted @ kernel
            right += weighted @ (targets[block, None] == classes)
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
    inverse = inv(kernel + np.diag(_penalties(targets)))
    return wanted - inverse @ wanted / inverse.diagonal()[:, None]


def left_out_losses(kernel: Kernel, targets: Targets) -> tuple[float, Float[np.ndarray, " _"]]:
    """The best sharpness, and the cross-entropy of each shape that is not alone in its class."""
    targets = np.unique(targets, return_inverse=True)[1]
    judged = np.bincount(targets)[targets] > 1
    if not judged.any():
        return _USUAL_SHARPNESS, np.zeros(1)
    return sharpen(left_out_scores(kernel, targets)[judged], targets[judged])


def _penalties(targets: Targets) -> Float[np.ndarray, " _shapes"]:
    """A shape of a large class is fitted less closely, so that it cannot crowd out a small one."""
    return _PENALTY + _PENALTY_PER_MEMBER * np.bincount(targets)[targets]


def _kernel(rows: Rows, landmarks: Rows) -> Kernel:
    return rbf_kernel(rows.astype(float), landmarks.astype(float), GAMMA)
