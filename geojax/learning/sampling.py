"""Stratified samples and folds of the training shapes, for tuning inside a fit."""

import numpy as np
from jaxtyping import Bool

from geojax.learning.contract import Targets


def stratified_sample(targets: Targets, size: int, rng: np.random.Generator) -> Targets:
    """The indices of about `size` shapes at most, class by class, with two of each that has two."""
    share = min(1, size / len(targets))
    classes = [rng.permutation(np.flatnonzero(targets == c)) for c in range(targets.max() + 1)]
    return np.concatenate([members[: max(2, round(share * len(members)))] for members in classes])


def bounded_sample(targets: Targets, size: int, rng: np.random.Generator) -> Targets:
    """A `stratified_sample` of strictly `size` at most, which drops whole classes if it must."""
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
        The indices of the sample, and the fold of each. A subject has the fold −1, and is never
        held out, if a class would have no shape to train on without its fold.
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
