import numpy as np
import pytest
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

import geojax
from geojax.errors import DataError
from geojax.evaluation.metrics import list_scores, query_scores
from geojax.neighbours import ranking
from geojax.neighbours.ranking import distance_rows, distances_between


def scores(positions, targets):
    result = geojax.score(np.abs(np.subtract.outer(positions, positions)), targets)
    return result.micro, result.macro


def test_one_ranking_worked_by_hand():
    relevant = np.zeros(40, bool)
    relevant[[1, 3, 35]] = True  # ranks 2, 4 and 36
    dcg = (1 + 1 / 2 + 1 / np.log2(36)) / (1 + 1 + 1 / np.log2(3))
    measures = [0, 1 / 3, 2 / 3, 2 * 2 / (32 + 3), dcg, (1 / 2 + 2 / 4 + 3 / 36) / 3]
    np.testing.assert_allclose(query_scores(relevant), measures + [1 / 2] * 13 + [3 / 36] * 7)


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_agrees_with_scikit_learn(seed):
    relevant = np.random.default_rng(seed).random(50) < 0.3
    assert query_scores(relevant)[5] == pytest.approx(
        average_precision_score(relevant, -np.arange(50))
    )


def test_ties_go_in_file_order_and_the_query_is_left_out():
    micro, macro = scores([0] * 5, [0, 0, 0, 1, 1])
    assert (micro.nn, macro.nn) == (3 / 5, 1 / 2)


def test_a_query_alone_in_its_class_has_no_score():
    assert scores([0, 1, 9], [0, 0, 1])[0].nn == 1
    with pytest.raises(DataError, match="no class has two"):
        scores([0, 1], [0, 1])


def test_blocks_change_nothing(monkeypatch):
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


@pytest.mark.parametrize("seed", range(5))
def test_the_contests_measures_agree_with_scikit_learn(seed):
    relevant, listed = np.random.default_rng(seed).random(60) < 0.4, np.arange(60) < 25
    expected = precision_recall_fscore_support(relevant, listed, average="binary")[:3]
    within = average_precision_score(relevant[listed], -np.arange(25))
    found = list_scores(3 * relevant[listed], int(relevant.sum()))
    np.testing.assert_allclose(found[:4], [*expected, within])


def test_recall_counts_no_more_than_a_thousand_of_a_class():
    assert list_scores(np.full(500, 3), class_size=4000)[1] == 0.5


def test_the_contest_on_unequal_classes_worked_by_hand(tmp_path):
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
