"""Split a labelled collection into a training part and a test part."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Int
from scipy.cluster.hierarchy import DisjointSet

from geojax._base.errors import DataError, abbreviate
from geojax.data.records import Member
from geojax.data.tables.numbers import looks_numeric

# How many random splits are tried to find one that trains on every class. It is not tuned.
_MAX_DRAWS = 100

# An id for each shape. Shapes with the same id stay on the same side of any split.
Subjects = Int[np.ndarray, " _shapes"]


@dataclass(frozen=True, eq=False)
class Split:
    """The indices of the members to train on, to test on, and to hold out for validation."""

    train: Int[np.ndarray, " train"]
    test: Int[np.ndarray, " test"]
    val: Int[np.ndarray, " val"] = field(default_factory=lambda: np.zeros(0, int))

    def mark(self, members: Sequence[Member]) -> list[Member]:
        """Return the `members` with their `split` set to `train`, `test`, `val` or None."""
        parts = {row: part for part, rows in vars(self).items() for row in rows.tolist()}
        return [replace(member, split=parts.get(row)) for row, member in enumerate(members)]


def own_split(members: Sequence[Member]) -> Split:
    """Return the split that the folders or the label file give. Validation shapes are left out.

    Raises:
        DataError: A part is empty, a group is on both sides, or a test class has no training shape.
    """
    parts = np.array([member.split or "" for member in members])
    split = Split(np.flatnonzero(parts == "train"), np.flatnonzero(parts == "test"))
    if not (len(split.train) and len(split.test)):
        raise DataError("the collection's own split has no training or no test shapes")
    train, test = [members[i] for i in split.train], [members[i] for i in split.test]
    if divided := {m.group for m in train if m.group} & {m.group for m in test}:
        raise DataError(
            f"the collection's own split divides the group {abbreviate(sorted(divided))}: "
            "mend it, or give a train fraction"
        )
    if unseen := {str(m.label) for m in test} - {m.label for m in train}:
        raise DataError(f"class {abbreviate(sorted(unseen))} has test shapes but none to train on")
    return split


def random_split(
    members: Sequence[Member],
    size: float,
    rng: np.random.Generator,
    copies: Sequence[int] | None = None,
) -> Split:
    """Draw a stratified split that puts no group, and no set of copies, on both sides.

    Groups are stratified by their commonest class, and a shape without a group is a group by
    itself. A class that holds only copies of one shape is trained on and not tested.

    Args:
        members: The labelled shapes.
        size: The share of each class to train on or, if it is 1 or more, the number of its shapes.
            Either is met as nearly as its groups allow.
        rng: The source of randomness.
        copies: An id for each member, which is the same for copies of one shape.

    Returns:
        A partition of the members, with every class in the training part.

    Raises:
        DataError: A class is too small to split, or no such split was found.
    """
    groups = _inseparable_groups(members, range(len(members)))
    if small := _single_group_classes(members, groups):
        unit = "shape" if len(groups) == len(members) else "group"
        cause = f"class {abbreviate(small)} is too small to split: it has only one {unit}"
        are_numbers = looks_numeric([str(member.label) for member in members])
        raise DataError(cause + "; to estimate a number, pass --task regress" * are_numbers)
    counts = Counter(str(member.label) for member in members)
    if few := sorted(label for label, count in counts.items() if count <= size):
        raise DataError(f"class {abbreviate(few)} has no shape left to test on after {size:,}")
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
    if singletons := [pool[0] for pool in strata.values() if len(pool) == 1]:
        pools.append(singletons)
    classes = {member.label for member in members}
    for _ in range(_MAX_DRAWS):
        drawn = [index for pool in pools for index in _draw_groups(pool, size, rng)]
        train = np.sort(trained + drawn)
        if {members[index].label for index in train} == classes and len(train) < len(members):
            return Split(train, np.setdiff1d(np.arange(len(members)), train))
    raise DataError("no split of the groups leaves every class a shape to train on")


def subject_ids(members: Sequence[Member], copies: Sequence[int]) -> Subjects:
    """Return an id from 0 for each member, shared by those of one group and by copies."""
    subjects = np.zeros(len(members), int)
    for number, group in enumerate(_inseparable_groups(members, copies)):
        subjects[group] = number
    return subjects


def folds(subjects: Subjects, count: int, rng: np.random.Generator) -> list[Split]:
    """Draw the splits of a `count`-fold cross-validation that keeps each subject in one fold."""
    distinct, inverse = np.unique(subjects, return_inverse=True)
    fold = (rng.permutation(len(distinct)) % count)[inverse]
    return [Split(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in np.unique(fold)]


def held_out_subjects(subjects: Subjects, fraction: float, rng: np.random.Generator) -> Split:
    """Draw whole subjects to train on about `fraction` of the shapes, without stratifying."""
    groups = [np.flatnonzero(subjects == subject).tolist() for subject in np.unique(subjects)]
    train = np.sort(_draw_groups(groups, fraction, rng))
    return Split(train, np.setdiff1d(np.arange(len(subjects)), train))


def _inseparable_groups(members: Sequence[Member], copies: Sequence[int]) -> list[list[int]]:
    """Partition the members' indices into the sets that a split must keep together.

    Two members are in one set if a chain of shared groups or shared ids in `copies` links them. The
    sets are ordered by their first index.
    """
    sets, first_index = DisjointSet(range(len(members))), dict[str | int, int]()
    for index, (member, number) in enumerate(zip(members, copies, strict=True)):
        for key in (number, member.group) if member.group else (number,):
            sets.merge(first_index.setdefault(key, index), index)
    return sorted(map(sorted, sets.subsets()))


def _single_group_classes(members: Sequence[Member], groups: list[list[int]]) -> list[str]:
    """Return the classes whose members all lie in one of the `groups`, and so cannot be split."""
    counts = Counter(label for group in groups for label in {str(members[i].label) for i in group})
    return sorted(label for label, count in counts.items() if count < 2)


def _draw_groups(groups: list[list[int]], size: float, rng: np.random.Generator) -> list[int]:
    """Choose whole `groups` at random to hold about `size` of the indices, and return those.

    A `size` below 1 is a share. At least one group is chosen. If there are several, at least one
    is left for testing.
    """
    shuffled = [groups[index] for index in rng.permutation(len(groups))]
    sizes = np.cumsum([len(group) for group in shuffled])
    wanted = size if size >= 1 else size * sizes[-1]
    count = 1 + np.abs(sizes[: max(len(sizes) - 1, 1)] - wanted).argmin()
    return [index for group in shuffled[:count] for index in group]
