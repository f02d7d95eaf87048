"""Stratified samples of the training shapes, which bound the cost of tuning."""

import numpy as np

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
    targets: Targets, size: int, folds: int, rng: np.random.Generator
) -> tuple[Targets, Targets]:
    """A `stratified_sample`, and each one's fold. A class of one is never held out, and has -1."""
    sample = stratified_sample(targets, size, rng)
    alone = np.bincount(targets)[targets[sample]] == 1
    return sample, np.where(alone, -1, np.arange(len(sample)) % folds)
