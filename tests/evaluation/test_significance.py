import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from strategies import quick

from geojax.evaluation.significance import (
    ScoreDesign,
    holm,
    paired_test,
    score_interval,
    sign_flip_test,
)


def fixed_design(clusters):
    count = len(clusters)
    return ScoreDesign(np.zeros(count, int), np.arange(count), np.asarray(clusters), None)


@quick()
@given(st.integers(1, 40), st.integers(0, 40))
def test_single_wins_and_losses_give_mcnemars_exact_test(wins, losses):
    differences = np.array([1] * wins + [-1] * losses + [0] * 5)
    assert sign_flip_test(differences) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


@quick()
@given(st.lists(st.integers(-4, 4), min_size=2, max_size=9))
def test_sign_flips_agree_with_an_enumeration(differences):
    exact = stats.permutation_test((differences,), np.sum, permutation_type="samples")
    assert sign_flip_test(np.array(differences)) == pytest.approx(exact.pvalue)


@quick()
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.01, 0.99))
def test_holm_matches_the_step_down_procedure(p_values, level):
    rising = sorted(p_values)
    passes = [p * (len(rising) - rank) <= level for rank, p in enumerate(rising)]
    assert sum(p <= level for p in holm(p_values)) == [*passes, False].index(False)


def test_independent_scores_give_the_usual_t_test():
    differences = np.random.default_rng(0).normal(0.05, 0.2, 60)
    estimate, p = paired_test(differences, fixed_design(range(60)), binary=False)
    usual = stats.ttest_1samp(differences, 0)
    assert p == pytest.approx(usual.pvalue)
    assert estimate[1:] == pytest.approx(tuple(usual.confidence_interval()))


def test_a_perfect_score_has_wilsons_interval():
    usual = stats.binomtest(30, 30).proportion_ci(method="wilson")
    assert score_interval(np.ones(30), fixed_design(range(30)))[1:] == pytest.approx(tuple(usual))


def test_overlapping_splits_find_no_difference_where_a_plain_test_does():
    """Two nearest-mean classifiers, on two features that are equally good."""
    rng, own, plain = np.random.default_rng(0), [], []
    labels = np.arange(100) % 2
    for _ in range(200):
        features, tested, differences = labels[:, None] + rng.normal(size=(100, 2)), [], []
        for _ in range(10):
            test, train = np.split(rng.permutation(100), [30])
            means = np.array([features[train][labels[train] == c].mean(axis=0) for c in (0, 1)])
            right = abs(features[test, None] - means).argmin(axis=1) == labels[test, None]
            tested.append(test)
            differences.append(right @ [1.0, -1.0])
        design = ScoreDesign(np.repeat(range(10), 30), *[np.concatenate(tested)] * 2, 30 / 70)
        own.append(paired_test(np.concatenate(differences), design, binary=True)[1])
        plain.append(stats.ttest_1samp(np.mean(differences, axis=1), 0).pvalue)
    assert np.mean(np.less(own, 0.05)) < 0.08 and np.mean(np.less(plain, 0.05)) > 0.2


def test_queries_of_one_class_count_as_one_cluster():
    rng, classes = np.random.default_rng(0), np.repeat(range(15), 20)
    draws = [rng.normal(0, 0.1, 15)[classes] + rng.normal(0, 0.05, 300) for _ in range(400)]
    false = np.mean([paired_test(d, fixed_design(classes), binary=False)[1] < 0.05 for d in draws])
    found = np.mean(
        [paired_test(d + 0.1, fixed_design(classes), binary=False)[1] < 0.05 for d in draws]
    )
    covered = [score_interval(0.5 + d.clip(-0.5, 0.5), fixed_design(classes)) for d in draws]
    assert 0.02 < false < 0.08 and found > 0.9
    assert 0.92 < np.mean([e.low < 0.5 < e.high for e in covered]) < 0.98


def test_a_tie_on_few_shapes_is_no_proof_of_equality():
    estimate, p = paired_test(np.zeros(6), fixed_design(range(6)), binary=True)
    unseen = stats.binomtest(0, 6, alternative="less").proportion_ci().high
    assert p == 1 and estimate == pytest.approx((0, -unseen, unseen))
