"""Probabilities that mean what they say: a temperature, fitted on shapes that were held out."""

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from geojax.methods.contract import Targets

Scores = Float[np.ndarray, "_shapes _classes"]


def sharpen(scores: Scores, truth: Targets) -> tuple[float, Float[np.ndarray, " _shapes"]]:
    """The factor on the scores that gives the least cross-entropy, and each shape's under it."""
    # Platt's correction: a few held-out shapes, all right, are no ground for certainty.
    doubt = 1 / (len(truth) + 2)

    def losses(factor: float) -> Float[np.ndarray, " _shapes"]:
        logs = log_softmax(factor * scores, axis=1)
        return -(1 - doubt) * logs[np.arange(len(truth)), truth] - doubt * logs.mean(axis=1)

    best = minimize_scalar(lambda f: losses(f).mean(), bounds=(0.01, 50), method="bounded")
    return float(best.x), losses(best.x)


def class_sample(targets: Targets, size: int, rng: np.random.Generator) -> Targets:
    """About `size` shapes at most, class by class, with two of each class that has two."""
    share = min(1, size / len(targets))
    classes = [rng.permutation(np.flatnonzero(targets == c)) for c in range(targets.max() + 1)]
    return np.concatenate([members[: max(2, round(share * len(members)))] for members in classes])


def bounded_sample(targets: Targets, size: int, rng: np.random.Generator) -> Targets:
    """A `class_sample` of strictly `size` at most, which leaves out whole classes if it must."""
    sample, turns = class_sample(targets, size, rng), rng.permutation(targets.max() + 1)
    return sample[np.sort(np.argsort(turns[targets[sample]], kind="stable")[:size])]


def tuning_folds(
    targets: Targets, size: int, folds: int, rng: np.random.Generator
) -> tuple[Targets, Targets]:
    """A `class_sample`, dealt into folds. A class of one is never held out (-1)."""
    sample = class_sample(targets, size, rng)
    alone = np.bincount(targets)[targets[sample]] == 1
    return sample, np.where(alone, -1, np.arange(len(sample)) % folds)
