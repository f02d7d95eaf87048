"""Samples and folds of the training shapes, for tuning inside a fit."""

import numpy as np
from jaxtyping import Bool

from geojax.learning.contract import Targets


def random_sample(count: int, size: int, rng: np.random.Generator) -> Targets:
    """Draw at most `size` of the indices below `count`, and return them in rising order."""
    return np.sort(rng.permutation(count)[:size])


def stratified_sample(targets: Targets, size: int, rng: np.random.Generator) -> Targets:
    """Draw about `size` shapes at most, in proportion to their classes, and return their indices.

    The indices are in order of class. Each class keeps at least two shapes, if it has two.
    """
    share = min(1, size / len(targets))
    classes = [rng.permutation(np.flatnonzero(targets == c)) for c in range(targets.max() + 1)]
    return np.concatenate([members[: max(2, round(share * len(members)))] for members in classes])


def bounded_sample(targets: Targets, size: int, rng: np.random.Generator) -> Targets:
    """Draw a `stratified_sample` that never exceeds `size`, dropping whole classes if it must."""
    sample, priority = stratified_sample(targets, size, rng), rng.permutation(targets.max() + 1)
    return sample[np.sort(np.argsort(priority[targets[sample]], kind="stable")[:size])]


def stratified_folds(
    targets: Targets, subjects: Targets, size: int, folds: int, rng: np.random.Generator
) -> tuple[Targets, Targets]:
    """Draw a `stratified_sample`, and deal its subjects into folds for cross-validation.

    Args:
        targets: The class of each shape.
        subjects: The subject of each shape. All shapes of a subject go into one fold.
        size: About how many shapes the sample has at most.
        folds: The number of folds.
        rng: The source of randomness.

    Returns:
        The indices of the sample, and the fold of each. If holding a subject out would leave a
        class with no shape to train on, that subject gets the fold −1 and is never held out.
    """
    sample = stratified_sample(targets, size, rng)
    classes = targets[sample]
    # The sample is in order of class, so dealing subjects in that order stratifies them.
    _, firsts, subject = np.unique(subjects[sample], return_index=True, return_inverse=True)
    fold = np.argsort(np.argsort(firsts)) % folds
    is_needed = ~in_several_groups(classes, fold[subject])
    fold[subject[is_needed]] = -1
    return sample, fold[subject]


def in_several_groups(targets: Targets, groups: Targets) -> Bool[np.ndarray, " _shapes"]:
    """Return whether each shape's class occurs in more than one of the `groups`."""
    classes = np.unique([targets, groups], axis=1)[0]
    return np.bincount(classes)[targets] > 1
