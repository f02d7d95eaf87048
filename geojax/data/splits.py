"""Dividing a labelled collection into a training part and a test part."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int
from scipy.cluster.hierarchy import DisjointSet

from geojax._base.errors import DataError, some_of
from geojax.data.records import Member
from geojax.data.tables.numbers import looks_numeric

_MAX_DRAWS = 100  # attempts at a split that trains on every class

Subjects = Int[np.ndarray, " _shapes"]  # equal for the shapes that no split divides


@dataclass(frozen=True, eq=False)
class Split:
    """The indices of the members to train on and of those to test on, each in rising order."""

    train: Int[np.ndarray, " train"]
    test: Int[np.ndarray, " test"]


def own_split(members: Sequence[Member]) -> Split:
    """The split that the folders or the label file give. Validation shapes are in neither part."""
    sides = np.array([member.split or "" for member in members])
    split = Split(np.flatnonzero(sides == "train"), np.flatnonzero(sides == "test"))
    if not (len(split.train) and len(split.test)):
        raise DataError("the collection's own split has no training or no test shapes")
    train, test = [members[i] for i in split.train], [members[i] for i in split.test]
    if divided := {m.group for m in train if m.group} & {m.group for m in test}:
        raise DataError(
            f"the collection's own split divides the group {some_of(sorted(divided))}: "
            "mend it, or give a train fraction"
        )
    if unseen := {str(m.label) for m in test} - {m.label for m in train}:
        raise DataError(f"class {some_of(sorted(unseen))} has test shapes but none to train on")
    return split


def random_split(
    members: Sequence[Member],
    fraction: float,
    rng: np.random.Generator,
    copies: Sequence[int] | None = None,
) -> Split:
    """Draw a stratified split that puts no group, and no set of copies, on both sides.

    Groups are stratified by their commonest class, and a shape without a group is its own. A class
    of nothing but copies of one shape is trained on and not tested.

    Args:
        members: The labelled shapes.
        fraction: The share of each class to train on, as nearly as its groups allow.
        rng: The source of randomness.
        copies: A number for each member, which is the same for copies of one shape.

    Returns:
        A partition of the members, with every class in the training part.

    Raises:
        DataError: A class is too small to split, or no such split was found.
    """
    groups = _inseparable_groups(members, range(len(members)))
    if small := _single_group_classes(members, groups):
        unit = "shape" if len(groups) == len(members) else "group"
        cause = f"class {some_of(small)} is too small to split: it has only one {unit}"
        are_numbers = looks_numeric([str(member.label) for member in members])
        raise DataError(cause + "; to estimate a number, pass --task regress" * are_numbers)
    groups = groups if copies is None else _inseparable_groups(members, copies)
    untested, trained = set(_single_group_classes(members, groups)), []
    strata: dict[str, list[list[int]]] = defaultdict(list)
    for group in groups:
        labels = Counter(sorted(str(members[index].label) for index in group))
        if untested.intersection(labels):
            trained += group
        else:
            strata[labels.most_common(1)[0][0]].append(group)
    if not strata:
        raise DataError("each class holds only copies of one shape, so none is left to test on")

    pools = [pool for _, pool in sorted(strata.items()) if len(pool) > 1]
    # A stratum of one group cannot be divided, so all such groups are drawn from together.
    if lone := [pool[0] for pool in strata.values() if len(pool) == 1]:
        pools.append(lone)
    classes = {member.label for member in members}
    for _ in range(_MAX_DRAWS):
        train = np.sort(trained + [index for pool in pools for index in _draw(pool, fraction, rng)])
        if {members[index].label for index in train} == classes and len(train) < len(members):
            return Split(train, np.setdiff1d(np.arange(len(members)), train))
    raise DataError("no split of the groups leaves every class a shape to train on")


def subjects_of(members: Sequence[Member], copies: Sequence[int]) -> Subjects:
    """A number from 0 for each of the `members`, which its group and its `copies` share."""
    subjects = np.zeros(len(members), int)
    for number, group in enumerate(_inseparable_groups(members, copies)):
        subjects[group] = number
    return subjects


def folds(subjects: Subjects, count: int, rng: np.random.Generator) -> list[Split]:
    """The `count` splits of a cross-validation that divides none of the `subjects`."""
    distinct, places = np.unique(subjects, return_inverse=True)
    fold = (rng.permutation(len(distinct)) % count)[places]
    return [Split(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in np.unique(fold)]


def held_out_subjects(subjects: Subjects, fraction: float, rng: np.random.Generator) -> Split:
    """A split that trains on about that `fraction`, and divides none of the `subjects`."""
    groups = [np.flatnonzero(subjects == subject).tolist() for subject in np.unique(subjects)]
    train = np.sort(_draw(groups, fraction, rng))
    return Split(train, np.setdiff1d(np.arange(len(subjects)), train))


def _inseparable_groups(members: Sequence[Member], copies: Sequence[int]) -> list[list[int]]:
    """The sets of indices that groups and copies connect, ordered by their first index."""
    sets, first_of = DisjointSet(range(len(members))), dict[str | int, int]()
    for index, (member, number) in enumerate(zip(members, copies, strict=True)):
        for key in (number, member.group) if member.group else (number,):
            sets.merge(first_of.setdefault(key, index), index)
    return sorted(map(sorted, sets.subsets()))


def _single_group_classes(members: Sequence[Member], groups: list[list[int]]) -> list[str]:
    """The classes that lie in a single group."""
    spread = Counter(label for group in groups for label in {str(members[i].label) for i in group})
    return sorted(label for label, count in spread.items() if count < 2)


def _draw(groups: list[list[int]], fraction: float, rng: np.random.Generator) -> list[int]:
    """The first few of the shuffled groups, leaving at least one where there are two."""
    shuffled = [groups[index] for index in rng.permutation(len(groups))]
    sizes = np.cumsum([len(group) for group in shuffled])
    count = 1 + np.abs(sizes[: max(len(sizes) - 1, 1)] - fraction * sizes[-1]).argmin()
    return [index for group in shuffled[:count] for index in group]
