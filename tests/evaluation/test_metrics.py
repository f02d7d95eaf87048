from dataclasses import astuple
from math import log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, precision_recall_fscore_support
from strategies import quick, seeds

import geojax
from geojax._base.errors import DataError
from geojax.evaluation.metrics import list_scores, princeton_mean, query_scores
from geojax.learning.neighbours import ranking
from geojax.learning.neighbours.ranking import distance_rows, distances_between


def scores(positions, targets):
    result = geojax.score(np.abs(np.subtract.outer(positions, positions)), targets)
    return result.micro, result.macro


def test_princeton_measures_match_a_worked_example():
    relevant = np.zeros(40, bool)
    relevant[[1, 3, 35]] = True  # ranks 2, 4 and 36
    dcg = (1 + 1 / 2 + 1 / np.log2(36)) / (1 + 1 + 1 / np.log2(3))
    measures = [0, 1 / 3, 2 / 3, 2 * 2 / (32 + 3), dcg, (1 / 2 + 2 / 4 + 3 / 36) / 3]
    falling = 1 / 2 + (3 / 36 - 1 / 2) * (3 * np.arange(14, 21) / 20 - 2)
    np.testing.assert_allclose(query_scores(relevant), [*measures, *[1 / 2] * 13, *falling, 3])


def test_ties_go_in_file_order_and_the_query_is_left_out():
    micro, macro = scores([0] * 5, [0, 0, 0, 1, 1])
    assert (micro.nn, macro.nn) == (3 / 5, 1 / 2)


def test_a_query_alone_in_its_class_has_no_score():
    assert scores([0, 1, 9], [0, 0, 1])[0].nn == 1
    with pytest.raises(DataError, match="no class has two"):
        scores([0, 1], [0, 1])


def test_distances_do_not_depend_on_the_block_size(monkeypatch):
    points = np.random.default_rng(0).normal(size=(30, 2))
    monkeypatch.setattr(ranking, "_BLOCK_ENTRIES", 200)
    rows = list(distance_rows(points, points, "cityblock"))
    np.testing.assert_allclose(rows, np.abs(points[:, None] - points).sum(axis=2))


def test_the_distance_between_views_is_equation_1_36(monkeypatch):
    monkeypatch.setattr(ranking, "_CACHED_ENTRIES", 60)
    shapes = np.random.default_rng(0).normal(size=(7, 5, 40)).astype(np.float32)
    between = np.linalg.norm(shapes[:, None, :, None] - shapes[None, :, None], axis=-1)
    expected = between.min(axis=2).mean(axis=2) / 2 + between.min(axis=3).mean(axis=2) / 2
    np.testing.assert_allclose(distances_between(shapes, shapes, "euclidean"), expected, rtol=1e-4)


def test_recall_counts_no_more_than_a_thousand_of_a_class():
    assert list_scores(np.full(500, 3), np.full(4000, 3))[1] == 0.5


def test_shrec_measures_on_unequal_classes_match_a_worked_example(tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("id,synsetId,subSynsetId\n1,a,a1\n2,a,a2\n3,a,a\n4,a,a1\n5,b,b\n")
    positions = np.array([0, 1, 2, 4, 3])
    distances = np.abs(np.subtract.outer(positions, positions))
    found = geojax.score(distances, labels, list_length=3).shrec16
    # The lists are 123, 213, 325, 453 and 534: ties go in file order. Gains are in brackets.
    third = 1 / np.log2(3)
    precisions = [1, 1, 2 / 3, 2 / 3, 1 / 3]
    recalls = [3 / 4, 3 / 4, 2 / 4, 2 / 4, 1]
    shuffled = (3 + 1 + 2 * third) / (3 + 2 + third)  # [3 1 2], for the first two
    ndcgs = [shuffled, shuffled, 1, (3 + 2 * third) / (3 + 2), 1]  # then [3 1 0] [3 0 2] [3 0 0]
    assert (found.micro.precision, found.micro.recall, found.micro.ndcg) == pytest.approx(
        np.mean([precisions, recalls, ndcgs], axis=1)
    )
    assert found.micro.map == pytest.approx((4 + (1 + 2 / 3) / 2) / 5)
    assert found.macro.recall == pytest.approx((10 / 16 + 1) / 2)


def test_a_list_of_the_query_alone_is_perfect_but_for_its_recall():
    found = geojax.score(1 - np.eye(4), list("aabb"), list_length=1).shrec16.micro
    assert (found.precision, found.map, found.ndcg, found.recall) == (1, 1, 1, 0.5)


def lists_with_a_hit(values):
    """Of any length up to 80, which is well past the 32 results that the E-measure looks at."""
    sized = st.integers(1, 80).flatmap(lambda n: st.lists(values, min_size=n, max_size=n))
    return sized.filter(any).map(np.array)


RANKINGS = lists_with_a_hit(st.booleans())
GAINS = lists_with_a_hit(st.sampled_from([0, 0, 1, 2, 3]))


def dcg(gains):
    return gains[0] + sum(gain / log2(rank) for rank, gain in enumerate(gains[1:], 2))


def average_precision(relevant):
    return average_precision_score(relevant, -np.arange(len(relevant)))


def in_unit_interval(values):
    return np.all((values >= 0) & (values <= 1 + 1e-12))


@quick(50)
@given(RANKINGS)
def test_princetons_measures_follow_their_definitions(relevant):
    hits = relevant.astype(int).tolist()
    total, depth = sum(hits), min(32, len(hits))
    expected = [
        hits[0],
        sum(hits[:total]) / total,
        sum(hits[: 2 * total]) / total,
        2 * sum(hits[:depth]) / (depth + total),
        dcg(hits) / dcg([1] * total),
        average_precision(relevant),
    ]
    at_hit = {sum(hits[:n]): sum(hits[:n]) / n for n in range(1, len(hits) + 1) if hits[n - 1]}
    for level in range(1, 21):
        whole, rest = divmod(max(level * total, 20), 20)
        expected.append(((20 - rest) * at_hit[whole] + rest * at_hit.get(whole + 1, 0)) / 20)
    np.testing.assert_allclose(query_scores(relevant), [*expected, total])
    assert in_unit_interval(query_scores(relevant)[:-1])


def test_a_low_recall_counts_only_the_classes_that_reach_it():
    small, large = np.array([False, True, True]), np.ones(4, bool)
    precision = princeton_mean(np.array([query_scores(small), query_scores(large)]))[6:-1]
    # Under a quarter neither has a hit, and under a half only the large class does.
    np.testing.assert_allclose(precision[[3, 4, 8, 9, 14]], [3 / 4, 1, 1, 3 / 4, (1 + 7 / 12) / 2])


@quick(50)
@given(GAINS, st.integers(0, 30))
def test_shrec_measures_follow_their_definitions(gains, unlisted):
    relevant = np.append(gains > 0, np.ones(unlisted, bool))
    listed = np.arange(len(relevant)) < len(gains)
    whole = np.append(gains[gains > 0], np.full(unlisted, 2))
    expected = [
        *precision_recall_fscore_support(relevant, listed, average="binary")[:3],
        average_precision(gains > 0),
        dcg(gains) / dcg(sorted(gains, reverse=True)),
        average_precision(gains > 0) * np.count_nonzero(gains) / len(whole),
        dcg(gains[: len(whole)]) / dcg(sorted(whole, reverse=True)),
    ]
    found = list_scores(gains, whole)
    np.testing.assert_allclose(found, expected)
    assert in_unit_interval(found)


def test_a_list_without_a_hit_scores_nothing():
    assert list_scores(np.zeros(4, int), np.full(3, 3)).tolist() == [0] * 7


@quick()
@given(GAINS)
def test_a_perfect_ranking_scores_one(gains):
    """But for the E-measure, which reaches 1 only if the class just fills its 32 results."""
    best = np.sort(gains)[::-1]
    np.testing.assert_allclose(np.delete(query_scores(best > 0), [3, -1]), 1)
    np.testing.assert_allclose(list_scores(best[best > 0], best[best > 0]), 1)


@quick(50)
@given(GAINS, st.data())
def test_moving_a_hit_above_a_miss_lowers_no_score(gains, data):
    hit = data.draw(st.sampled_from(np.flatnonzero(gains).tolist()))
    miss = data.draw(st.integers(0, hit))
    worse, better = np.insert(gains, miss, 0), np.insert(gains, miss, gains[hit])
    better[hit + 1] = 0
    assert np.all(query_scores(better > 0) >= query_scores(worse > 0) - 1e-12)
    whole = np.full(100, 3)
    assert np.all(list_scores(better, whole) >= list_scores(worse, whole) - 1e-12)


@quick()
@given(
    st.lists(st.sampled_from("abc"), max_size=12),
    st.sampled_from([np.sqrt, np.exp, lambda distances: 1000 * distances - 7]),
    seeds(),
)
def test_scores_depend_only_on_the_rankings(more_labels, increasing, seed):
    """The distances are distinct, since ties go in file order."""

    def every_score(distances, labels):
        found = geojax.score(distances, labels.tolist(), list_length=3)
        means = found.micro, found.macro, found.shrec16.micro, found.shrec16.macro
        return np.hstack([value for mean in means for value in astuple(mean)])

    labels, rng = np.array([*"aab", *more_labels]), np.random.default_rng(seed)
    distances = rng.uniform(1, 2, (len(labels), len(labels))) * (1 - np.eye(len(labels)))
    order, expected = rng.permutation(len(labels)), every_score(distances, labels)
    np.testing.assert_array_equal(every_score(increasing(distances), labels), expected)
    np.testing.assert_allclose(every_score(distances[order][:, order], labels[order]), expected)
