from collections import Counter

import numpy as np
import pytest

from geojax.datasets.records import Member
from geojax.datasets.splits import own_split, random_split
from geojax.errors import DataError


@pytest.mark.parametrize(
    ("fraction", "expected"),
    [
        (0.7, {"a": 14, "b": 1, "c": 4}),
        (0.01, dict.fromkeys("abc", 1)),
        (0.99, {"a": 19, "b": 1, "c": 5}),
    ],
)
def test_each_class_is_split_in_proportion_and_is_on_both_sides(fraction, expected):
    members = [Member(None, label) for label in "a" * 20 + "bb" + "c" * 6]
    split = random_split(members, fraction, np.random.default_rng(0))
    assert Counter(members[index].label for index in split.train) == expected
    assert sorted([*split.train, *split.test]) == list(range(len(members)))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("design", ["nested", "crossed", "tangled"])
def test_no_group_is_divided(design, seed):
    rng = np.random.default_rng(seed)
    groups = {"nested": np.arange(60) // 3, "crossed": np.arange(60) % 10}
    groups = groups.get(design, rng.integers(8, size=60))
    members = [
        Member(None, str(index // 10 if design != "nested" else index // 6), None, str(group))
        for index, group in enumerate(groups)
    ]
    split = random_split(members, 0.5, rng)
    assert not set(groups[split.train]) & set(groups[split.test])
    assert {members[index].label for index in split.train} == {m.label for m in members}
    assert 15 <= len(split.test) <= 45


def test_a_class_too_small_is_named():
    with pytest.raises(DataError, match="class b is too small to split"):
        random_split([Member(None, label) for label in "aab"], 0.5, np.random.default_rng(0))


def test_a_given_split_may_not_divide_a_group_or_hide_a_class():
    with pytest.raises(DataError, match="divides the group g"):
        own_split([Member(None, "a", "train", "g"), Member(None, "a", "test", "g")])
    with pytest.raises(DataError, match="class b has test shapes but none"):
        own_split([Member(None, "a", "train"), Member(None, "b", "test")])
