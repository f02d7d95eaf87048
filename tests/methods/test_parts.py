import numpy as np
from scipy.spatial.distance import pdist
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from geojax.methods import svm
from geojax.methods.whitening import Whitening, whiten

RNG = np.random.default_rng(0)


def test_whitening_evens_out_what_is_above_the_floor_and_no_more():
    logs = RNG.normal(size=(400, 4)) * [1, 1e-2, 1e-4, 1e-8] @ RNG.normal(size=(4, 30))
    descriptors = np.column_stack([np.exp(logs), np.ones(400)])
    whitened = whiten(Whitening().fit(descriptors, supervised=True), descriptors)
    np.testing.assert_allclose(np.cov(whitened[:, :3].T, bias=True), np.eye(3), atol=1e-6)
    assert whitened[:, 3:].std(axis=0).max() < 0.01


def test_a_handful_of_shapes_do_not_end_up_equally_far_apart():
    descriptors = np.exp(np.repeat(RNG.normal(size=(3, 50)), 2, 0) + RNG.normal(0, 0.01, (6, 50)))
    distances = pdist(whiten(Whitening().fit(descriptors, supervised=False), descriptors))
    assert np.sort(distances)[2] < 0.1 * np.sort(distances)[3]


def test_the_stored_svm_is_scikit_learns():
    inputs, targets = RNG.normal(size=(60, 3)), np.arange(60) % 3
    expected = OneVsRestClassifier(SVC(C=5, gamma=0.4)).fit(inputs, targets)
    found = svm.decision_values(svm._fit(inputs, targets, 5.0, 0.4), inputs + 0.1)
    np.testing.assert_allclose(found, expected.decision_function(inputs + 0.1), atol=1e-9)
