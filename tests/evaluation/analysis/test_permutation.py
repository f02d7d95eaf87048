"""Permutation tests against scikit-bio, statsmodels and SciPy, and their false positive rate."""

import jax
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.spatial.distance import pdist
from skbio import DistanceMatrix
from skbio.stats.distance import permanova

from geojax.evaluation.analysis.column_tests import Study
from geojax.evaluation.analysis.outliers import flag_outliers, outlier_scores
from geojax.evaluation.analysis.permutation import Design, permutation_test
from geojax.evaluation.analysis.variables import Variable
from geojax.training.run import Run

jax.config.update("jax_enable_x64", False)  # importing scikit-bio turns it on, for all tests

GROUPS = np.repeat([0, 1, 2], [6, 9, 12])
NO_COVARIATES = np.empty((len(GROUPS), 0))


def test_permanova_agrees_with_scikit_bio():
    rng = np.random.default_rng(3)
    features = rng.normal(size=(len(GROUPS), 5)) + 0.2 * GROUPS[:, None]
    ours = permutation_test(Design(features, np.eye(3)[GROUPS], NO_COVARIATES), 19999, rng)
    theirs = permanova(DistanceMatrix(pdist(features)), GROUPS, permutations=9999, seed=0)
    assert ours.f == pytest.approx(theirs["test statistic"])
    assert 0.01 < ours.p < 0.9 and ours.p == pytest.approx(theirs["p-value"], abs=0.02)


def test_with_covariates_and_strata_it_is_the_partial_f_test():
    rng, subjects = np.random.default_rng(0), np.arange(60) // 4
    size, noise, values = rng.normal(size=(3, 60, 1))
    age = size + noise
    values += 2 * size + 0.2 * age + rng.normal(size=(15, 1))[subjects]
    null = np.hstack([size, np.eye(15)[subjects]])
    small, large = (sm.OLS(values, design).fit() for design in (null, np.hstack([null, age])))
    f, p, df = large.compare_f_test(small)
    ours = permutation_test(Design(values, age, size, subjects), 9999, rng)
    assert (ours.f, ours.df, ours.residual_df) == pytest.approx((f, df, large.df_resid))
    assert 0.01 < p < 0.9 and ours.p == pytest.approx(p, abs=0.03)


@pytest.mark.parametrize("as_covariate", [False, True])
def test_many_groups_give_what_their_dense_design_gives(as_covariate):
    rng = np.random.default_rng(0)
    groups, numbers = np.eye(40)[rng.integers(40, size=150)], rng.normal(size=(150, 2))
    features = rng.normal(size=(150, 3))

    def tested(indicators):
        columns = (numbers, indicators) if as_covariate else (indicators, numbers)
        return permutation_test(Design(features, *columns), 199, np.random.default_rng(1))

    # Doubled, the columns span the same space but are no longer taken for indicators.
    assert tested(groups) == pytest.approx(tested(2 * groups))
    assert tested(groups[:, 1:]) == pytest.approx(tested(2 * groups))


def test_on_pairs_it_is_the_exact_test_of_signs():
    rng = np.random.default_rng(1)
    pairs = rng.normal(size=(8, 2)) + np.array([0, 0.6]) + 5 * rng.normal(size=(8, 1))
    exact = stats.permutation_test((np.diff(pairs)[:, 0],), np.mean, permutation_type="samples")
    after, subjects = np.tile([[0.0], [1]], (8, 1)), np.arange(16) // 2
    order = rng.permutation(16)
    values = pairs.reshape(-1, 1)[order]
    ours = permutation_test(Design(values, after[order], after[:, :0], subjects[order]), 19999, rng)
    assert ours.p == pytest.approx(exact.pvalue, abs=0.01)


def test_what_the_covariates_account_for_has_no_test():
    rng, design = np.random.default_rng(0), np.eye(3)[GROUPS]
    assert permutation_test(Design(rng.normal(size=(27, 2)), design[:, :1], design), 9, rng) is None


@pytest.mark.parametrize("design", ["groups", "through size", "between", "within"])
@pytest.mark.slow
def test_a_meaningless_column_is_rejected_one_time_in_twenty(design):
    rng, p_values = np.random.default_rng(0), []
    subjects = np.arange(30) if design in ("groups", "through size") else np.arange(30) * 2 // 5
    for trial in range(400):
        size = rng.normal(size=30)
        own = rng.standard_t(4, (30, 4))[subjects] + 0.3 * rng.normal(size=(30, 4))
        column = {
            "groups": Variable("x", rng.permutation(30) % 2.0, ("a", "b")),
            "through size": Variable("x", size + rng.normal(size=30)),
            "between": Variable("x", rng.permutation(12)[subjects % 12] % 2.0, ("a", "b")),
            "within": Variable("x", rng.normal(size=30)),
        }[design]
        study = Study(own + size[:, None], Variable("size", size), subjects, 39, Run(trial))
        p_values.append(study.test_all([column])[design == "within"].p)
    assert stats.binomtest(int(np.less_equal(p_values, 0.05).sum()), 400, 0.05).pvalue > 0.005


def test_a_group_with_more_scans_is_not_taken_for_a_different_one():
    rng, p_values = np.random.default_rng(0), []
    subjects = np.repeat(np.arange(24), [1] * 6 + [4] * 18)
    column, size = Variable("x", 1.0 * (subjects < 6), ("a", "b")), Variable("s", 0.0 * subjects)
    for trial in range(300):
        features = rng.normal(size=(24, 5))[subjects] + rng.normal(size=(len(subjects), 5))
        p_values.append(Study(features, size, subjects, 39, Run(trial)).test_all([column])[0].p)
    assert stats.binomtest(int(np.less_equal(p_values, 0.05).sum()), 300, 0.05).pvalue > 0.005


def test_an_outlier_is_off_the_trend_and_its_own_rescans_do_not_hide_it():
    rng = np.random.default_rng(0)
    features = np.outer(np.linspace(0, 3, 30), np.eye(20)[0]) + 0.02 * rng.normal(size=(30, 20))
    features[27:] = features[10] + 0.4 * np.eye(20)[1] + 0.02 * rng.normal(size=(3, 20))
    flagged = flag_outliers(outlier_scores(features, np.arange(30).clip(max=27)))
    assert np.flatnonzero(flagged).tolist() == [27, 28, 29]
