"""Dividing a labelled collection into a training part and a test part."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from geojax.data.records import Member
from geojax.errors import DataError, some_of

_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Split:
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


def random_split(members: Sequence[Member], fraction: float, rng: np.random.Generator) -> Split:
    """About `fraction` of each class for training, and no group on both sides.

    Groups are stratified by their commonest class, and a shape without a group is its own.
    """
    groups: dict[str | int, list[int]] = defaultdict(list)
    for index, member in enumerate(members):
        groups[member.group or index].append(index)
    strata: dict[str, list[list[int]]] = defaultdict(list)
    spread: Counter[str] = Counter()
    for group in groups.values():
        labels = Counter(sorted(str(members[index].label) for index in group))
        strata[labels.most_common(1)[0][0]].append(group)
        spread.update(labels.keys())
    if small := sorted(label for label, count in spread.items() if count < 2):
        unit = "shape" if len(groups) == len(members) else "group"
        raise DataError(f"class {some_of(small)} is too small to split: it has only one {unit}")

    pools = [pool for _, pool in sorted(strata.items()) if len(pool) > 1]
    # A stratum of one group cannot be divided, so all such groups are drawn from together.
    if lone := [pool[0] for pool in strata.values() if len(pool) == 1]:
        pools.append(lone)
    for _ in range(_DRAWS):
        train = np.sort([index for pool in pools for index in _draw(pool, fraction, rng)])
        if len({members[index].label for index in train}) == len(spread):
            return Split(train, np.setdiff1d(np.arange(len(members)), train))
    raise DataError("no split of the groups leaves every class a shape to train on")


def shared_content(names: Sequence[str], digests: Sequence[str], split: Split) -> list[str]:
    """Each test shape that is also a training shape, byte for byte."""
    trained = {digests[index]: names[index] for index in split.train}
    pairs = ((trained[digests[i]], names[i]) for i in split.test if digests[i] in trained)
    return [" = ".join(sorted(pair)) for pair in pairs]


def _draw(groups: list[list[int]], fraction: float, rng: np.random.Generator) -> list[int]:
    """The first few of the shuffled groups, leaving at least one where there are two."""
    shuffled = [groups[index] for index in rng.permutation(len(groups))]
    sizes = np.cumsum([len(group) for group in shuffled])
    count = 1 + np.abs(sizes[: max(len(sizes) - 1, 1)] - fraction * sizes[-1]).argmin()
    return [index for group in shuffled[:count] for index in group]
