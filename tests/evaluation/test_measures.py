import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from geojax.errors import DataError
from geojax.evaluation.measures import query_scores, retrieval_scores
from geojax.neighbours import ranking
from geojax.neighbours.ranking import rank


def scores(positions, targets):
    return retrieval_scores(
        rank(np.array(positions, float)[:, None], None, "cityblock"), np.array(targets)
    )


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
    rng = np.random.default_rng(0)
    case = rng.integers(9, size=30), rng.integers(4, size=30)
    whole = scores(*case)
    monkeypatch.setattr(ranking, "_BLOCK_ENTRIES", 200)
    assert scores(*case) == whole
