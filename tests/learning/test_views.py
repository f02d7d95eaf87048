import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from geojax.learning import KernelRidge
from geojax.learning.neighbours.candidates import nearest_others
from geojax.learning.scaling import unit_rows
from geojax.learning.views import WhitenedViews
from geojax.training import Run


@pytest.mark.parametrize("shapes", [40, 200])
def test_whitening_removes_the_variation_between_views(shapes):
    rng, kinds = np.random.default_rng(0), np.arange(shapes) % 10
    cameras = rng.normal(0, 6, (shapes, 4, 3)) @ rng.normal(size=(3, 30))
    views = rng.normal(size=(10, 30))[kinds, None] + cameras + rng.normal(0, 0.2, cameras.shape)
    whitened = WhitenedViews().fit_transform(views, None, Run())[1]
    plain, own = (
        np.mean(kinds[nearest_others(r, 1, None)[0][:, 0]] == kinds)
        for r in (views.mean(1), whitened)
    )
    assert plain < 0.7 and own > 0.95


@pytest.mark.parametrize("copies", [1, 2])
def test_few_known_shapes_are_flagged_and_most_unknown_ones(copies):
    rng, kinds = np.random.default_rng(0), np.arange(2400) % 8
    rows = unit_rows(rng.normal(size=(8, 40))[kinds] + rng.normal(0, 0.7, (2400, 40)))
    trained = np.tile(np.flatnonzero(kinds[:400] < 6), copies)
    state = KernelRidge().fit(rows[trained], kinds[trained], Run())
    novelty, unknown = KernelRidge().novelty(state, rows[400:]), kinds[400:] >= 6
    assert 0.005 < np.mean(novelty[~unknown] > 0) < 0.05 and np.mean(novelty[unknown] > 0) > 0.6
    assert roc_auc_score(unknown, novelty) > 0.95


def test_classes_of_one_shape_do_not_lower_the_novelty_threshold():
    rng, kinds = np.random.default_rng(0), np.array([0, 1, 2] * 10 + [3])
    rows = unit_rows(rng.normal(size=(4, 40))[kinds] + rng.normal(0, 0.3, (31, 40)))
    with_it, without = (KernelRidge().fit(rows[:n], kinds[:n], Run()) for n in (31, 30))
    assert with_it.min_score == pytest.approx(without.min_score, abs=0.03)
