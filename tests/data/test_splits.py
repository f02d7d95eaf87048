from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import quick, seeds

from geojax._base.errors import DataError
from geojax.data.records import Member
from geojax.data.splits import own_split, random_split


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
def test_grouped_designs_are_split_near_the_fraction(design, seed):
    rng = np.random.default_rng(seed)
    groups = {"nested": np.arange(60) // 3, "crossed": np.arange(60) % 10}
    groups = groups.get(design, rng.integers(8, size=60))
    members = [
        Member(None, str(index // 10 if design != "nested" else index // 6), None, str(group))
        for index, group in enumerate(groups)
    ]
    split = random_split(members, 0.5, rng)
    assert 15 <= len(split.test) <= 45


def test_a_class_too_small_is_named():
    with pytest.raises(DataError, match="class b is too small to split"):
        random_split([Member(None, label) for label in "aab"], 0.5, np.random.default_rng(0))


def test_a_given_split_may_not_divide_a_group_or_hide_a_class():
    with pytest.raises(DataError, match="divides the group g"):
        own_split([Member(None, "a", "train", "g"), Member(None, "a", "test", "g")])
    with pytest.raises(DataError, match="class b has test shapes but none"):
        own_split([Member(None, "a", "train"), Member(None, "b", "test")])


@st.composite
def collections(draw):
    """Members with classes and perhaps groups, and a number for each that copies share."""
    sizes = draw(st.lists(st.integers(2, 8), min_size=1, max_size=4))
    labels = draw(st.permutations(np.repeat(list("abcd")[: len(sizes)], sizes).tolist()))
    groups = st.none() | st.sampled_from("stuvwxyz") if draw(st.booleans()) else st.none()
    members = [Member(None, label, group=draw(groups)) for label in labels]
    numbers = st.lists(st.integers(0, len(labels)), min_size=len(labels), max_size=len(labels))
    return members, draw(st.none() | numbers)


def training_part(members, fraction, seed, copies):
    """The training indices of a valid partition, or None if the split is refused."""
    try:
        split = random_split(members, fraction, np.random.default_rng(seed), copies)
    except DataError:
        return None
    assert sorted([*split.train, *split.test]) == list(range(len(members)))
    assert len(split.test)
    return split.train.tolist()


@quick(150)
@given(collections(), st.floats(0.01, 0.99), seeds())
def test_a_split_divides_no_group_or_copies_and_trains_on_every_class(collection, fraction, seed):
    members, copies = collection
    train = training_part(members, fraction, seed, copies)
    assert training_part(members, fraction, seed, copies) == train
    if train is None:
        assert copies or any(member.group for member in members)  # nothing else can prevent one
        return
    assert {members[index].label for index in train} == {member.label for member in members}
    for keys in ([member.group for member in members], copies or []):
        tested = {key for index, key in enumerate(keys) if index not in train}
        assert {key for index, key in enumerate(keys) if index in train} & tested <= {None}


def test_different_seeds_give_different_splits():
    members = [Member(None, label) for label in "ab" * 20]
    assert len({tuple(training_part(members, 0.5, seed, None)) for seed in range(5)}) == 5
