import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import geojax
from geojax.learning import Standardise, Whitening, ridge, svm
from geojax.learning.block_weights import choose_weights
from geojax.learning.calibration import fit_temperature, with_temperature
from geojax.learning.novelty import fit_novelty, novelty_margins
from geojax.learning.sampling import bounded_sample
from geojax.learning.scaling import unit_rows
from geojax.methods.models.fitting import held_out_temperature
from geojax.methods.pipeline import Inputs
from geojax.training import Run

RNG = np.random.default_rng(0)
RIDGE = ridge.KernelRidge()


def test_whitening_gives_unit_variance_only_above_the_floor():
    logs = RNG.normal(size=(400, 4)) * [1, 1e-2, 1e-4, 1e-8] @ RNG.normal(size=(4, 30))
    descriptors = np.column_stack([np.exp(logs), np.ones(400)])
    whitened = Whitening().fit_transform(descriptors, np.arange(400) % 2, Run())[1]
    np.testing.assert_allclose(np.cov(whitened[:, :3].T, bias=True), np.eye(3), atol=1e-6)
    assert whitened[:, 3:].std(axis=0).max() < 0.01


def test_a_handful_of_shapes_do_not_end_up_equally_far_apart():
    descriptors = np.exp(np.repeat(RNG.normal(size=(3, 50)), 2, 0) + RNG.normal(0, 0.01, (6, 50)))
    distances = pdist(Whitening().fit_transform(descriptors, None, Run())[1])
    assert np.sort(distances)[2] < 0.1 * np.sort(distances)[3]


def test_the_stored_svm_agrees_with_scikit_learn():
    inputs, targets = RNG.normal(size=(60, 3)), np.arange(60) % 3
    expected = OneVsRestClassifier(SVC(C=5, gamma=0.4)).fit(inputs, targets)
    found = svm.SVM().transform(svm._fit_gaussian_svm(inputs, targets, 5.0, 0.4), inputs + 0.1)
    np.testing.assert_allclose(found, expected.decision_function(inputs + 0.1), atol=1e-9)


@pytest.mark.parametrize("penalty", [0.01, 1, 1000])
def test_the_held_out_scores_of_tuning_agree_with_scikit_learn(penalty):
    inputs, targets = np.random.default_rng(1).normal(size=(90, 3)), np.arange(90) % 3
    inputs[::7] = inputs[0]  # equal examples, some of them of different classes
    gram, folds = rbf_kernel(inputs + targets[:, None], gamma=0.4), np.arange(90) // 23
    peer = OneVsRestClassifier(SVC(C=penalty, kernel="precomputed", tol=1e-6))
    split = LeaveOneGroupOut().split(gram, groups=folds)
    expected = cross_val_predict(peer, gram, targets, cv=split, method="decision_function")
    found = svm._held_out_scores(gram, targets, folds, penalty)
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_standardising_agrees_with_scikit_learn_but_does_not_amplify_rounding():
    rows = RNG.normal(size=(30, 3)) * [1e-20, 1, 1e20]
    noisy = np.column_stack([rows, 7 + 1e-12 * RNG.normal(size=30)])
    found = Standardise().fit_transform(noisy, None, Run())[1]
    np.testing.assert_allclose(found[:, :3], StandardScaler().fit_transform(rows / [1e-20, 1, 1]))
    assert not found[:, 3].any()


def classes(count, size, noise, seed=0):
    rng, targets = np.random.default_rng(seed), np.tile(np.arange(count), size)
    centres = np.random.default_rng(99).normal(size=(count, 16))
    return unit_rows(centres[targets] + noise * rng.normal(size=(len(targets), 16))), targets


@pytest.mark.parametrize("subjects", [np.arange(24), np.arange(24) % 9, np.arange(24) // 5])
def test_left_out_scores_equal_those_of_refitting(subjects):
    rows, targets = classes(3, 8, 1)
    machine = KernelRidge(alpha=0.015 + 8 * 4e-4, kernel="rbf", gamma=0.3)
    expected = cross_val_predict(
        machine, rows, np.eye(3)[targets], groups=subjects, cv=LeaveOneGroupOut()
    )
    found = ridge.leave_one_out_scores(RIDGE, rbf_kernel(rows, gamma=0.3), targets, subjects)
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("landmarks", [4096, 400])
def test_kernel_ridge_is_calibrated(landmarks):
    fitted = ridge.KernelRidge(max_landmarks=landmarks).fit(*classes(5, 120, 1.5), Run())
    rows, truth = classes(5, 1000, 1.5, seed=1)
    probabilities = ridge.KernelRidge().probabilities(fitted, rows)
    right = np.mean(probabilities.argmax(axis=1) == truth)
    assert 0.7 < right < 0.95 and abs(probabilities.max(axis=1).mean() - right) < 0.04


def test_an_overconfident_head_is_tempered_by_a_second_fit():
    class Overconfident(ridge.KernelRidge):
        calibrates = False

        def fit(self, inputs, targets, run):
            return super().fit(inputs, targets, run)._replace(inverse_temperature=50)

    (rows, targets), (new, truth) = classes(5, 200, 2), classes(5, 600, 2, 1)
    method = geojax.compose(lambda mesh: 0, lambda rows: rows, head=Overconfident())
    method = geojax.make_method(method, {"keep_shape": False})  # so that it takes plain rows
    factor = held_out_temperature(method, Inputs(rows), targets.astype(str).tolist(), Run())
    raw = Overconfident().probabilities(Overconfident().fit(rows, targets, Run()), new)
    probabilities, right = with_temperature(raw, factor), np.mean(raw.argmax(axis=1) == truth)
    assert abs(probabilities.max(axis=1).mean() - right) < 0.07 < raw.max(axis=1).mean() - right


def test_kernel_ridge_takes_its_numbers_as_arguments_and_keeps_them_in_its_state():
    rows, targets = classes(3, 8, 1)
    head = ridge.KernelRidge(kernel_gamma=2, ridge_penalty=0.5, class_size_penalty=0)
    state = head.fit(rows, targets, Run())
    expected = KernelRidge(alpha=0.5, kernel="rbf", gamma=2).fit(rows, np.eye(3)[targets])
    np.testing.assert_allclose(ridge.class_scores(state, rows), expected.predict(rows), atol=1e-6)
    np.testing.assert_array_equal(RIDGE.transform(state, rows), head.transform(state, rows))


def test_the_svm_searches_the_grid_that_it_is_given():
    rows, targets = classes(3, 8, 1)
    state = svm.SVM(penalty_grid=0.5, gamma_grid=[7]).fit(rows, targets, Run())
    assert state.gamma == pytest.approx(7 / rows.var(axis=0).sum())
    assert np.abs(state.weights).max() == pytest.approx(0.5)


def test_a_sample_of_many_small_classes_stays_small_and_in_pairs():
    targets = np.arange(5000).repeat(3)
    sample = bounded_sample(targets, 1500, np.random.default_rng(0))
    assert len(sample) == 1500 and set(np.bincount(targets[sample])) == {0, 2}


def test_calibration_finds_the_true_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(5 * logits, truth, np.arange(5000)).inverse_temperature == pytest.approx(
        0.2, rel=0.05
    )


@pytest.mark.parametrize("supervised", [True, False])
@pytest.mark.parametrize(("count", "size"), [(40, 3), (8, 20)])
def test_the_block_that_holds_the_classes_gets_the_weight(supervised, count, size):
    rows, targets = classes(count, size, 0.5)
    blocks = {"signal": rows, "noise": classes(1, len(rows), 100, seed=1)[0]}
    options = [{"signal": share, "noise": 1 - share} for share in (0.2, 0.0, 0.9)]
    shares = choose_weights(
        blocks,
        options,
        targets if supervised else None,
        np.arange(len(rows)),
        np.random.default_rng(0),
        RIDGE,
    )
    assert shares["signal"] == 0.9


@pytest.mark.parametrize("copies", [1, 3])
def test_two_in_a_hundred_familiar_shapes_are_flagged(copies):
    fitted = fit_novelty(np.tile(classes(5, 200, 0.3)[0], (copies, 1)), np.arange(1000 * copies))
    assert 0.008 < (novelty_margins(fitted, classes(5, 600, 0.3, seed=1)[0]) > 0).mean() < 0.035
    assert (novelty_margins(fitted, classes(1, 200, 100, seed=2)[0]) > 0).mean() > 0.95


def test_the_mean_over_weak_views_does_not_favour_the_large_class():
    targets = np.repeat([0, 1], [90, 10])
    views = np.random.default_rng(0).normal(0.8 * targets[:, None, None], size=(2, 100, 80, 1))
    state = svm.MultiViewSVM().fit(views[0], targets, Run())
    assert (svm.MultiViewSVM().probabilities(state, views[1]).argmax(axis=1) == targets).all()
