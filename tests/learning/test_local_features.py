import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm
from shapes import QUICK, blob, box

import geojax
from geojax._base.errors import DataError
from geojax.learning import vocabulary
from geojax.learning.mixture import Mixture, fisher_vectors

RNG = np.random.default_rng(0)
# Too small for SIFT to find anything in.
BLIND = {"size": 32, "shrink": 4, "cameras": "ring"}
SPECK = box((1, 1e-3, 1e-3))


def test_words_are_the_nearest_centres(monkeypatch):
    monkeypatch.setattr(vocabulary, "_BATCH", 70)
    centres, features = (RNG.random((count, 128), np.float32) for count in (9, 300))
    expected = np.bincount(cdist(features, centres).argmin(axis=1), minlength=9)
    np.testing.assert_array_equal(vocabulary.word_counts(centres, features), expected)


def test_a_fisher_vector_is_the_scaled_gradient_of_the_log_likelihood():
    weights = np.array([0.3, 0.7], np.float32)
    theta = np.array([RNG.random((2, 3)), 0.3 + RNG.random((2, 3))], np.float32)
    features, axes = RNG.random((9, 128), np.float32), np.eye(128, 3, dtype=np.float32)
    mixture = Mixture(np.zeros(128, np.float32), axes, weights, *theta)

    def likelihood(theta):
        return np.log(norm.pdf(features[4:, None, :3], *theta).prod(axis=2) @ weights).sum()

    steps = 1e-5 * np.eye(12).reshape(12, 2, 2, 3)
    gradient = (
        np.array([likelihood(theta + step) - likelihood(theta - step) for step in steps]) / 2e-5
    )
    scales = theta[1] / np.sqrt(np.array([1, 2])[:, None, None] * weights[:, None])
    _, empty, found = fisher_vectors(mixture, features, np.array([4, 0, 5]))
    np.testing.assert_allclose(found, gradient * scales.ravel(), atol=1e-4)
    assert not empty.any()


@pytest.mark.parametrize("method", ["bovf", "dbn", "fisher"])
def test_shapes_without_key_points(method, creatures):
    with pytest.raises(DataError, match="no key point"):
        geojax.train([SPECK, SPECK], method, task="retrieve", settings=BLIND)
    model = geojax.train(creatures, method, settings=QUICK[method])
    line = geojax.Mesh(*box((1, 1e-9, 1e-9)))
    assert not len(model.method.descriptor(line)["features"])
    assert np.isfinite(model.predict(line).probabilities).all()


def test_fewer_features_than_words_makes_each_a_word():
    shapes, settings = [blob(2, 0), blob(2, 1)], {"rotations": 1, "words": 5000}
    found = geojax.describe(shapes, "bovf", settings=settings)
    assert 10 < found.descriptors.shape[1] < 5000 and np.isfinite(found.descriptors).all()
    np.testing.assert_allclose((found.descriptors**2).sum(axis=1), 1)
    assert "compare only with each other" in found.notes[-1]


def test_the_vocabulary_sees_a_bounded_sample_of_the_training_shapes_alone(creatures, monkeypatch):
    shown, sample = [], vocabulary.sample_features

    def recording(measured, count, rng):
        shown.append(({digest for digest, _ in measured.shapes}, sample(measured, count, rng)))
        return shown[-1][1]

    monkeypatch.setattr(vocabulary, "sample_features", recording)
    result = geojax.evaluate(creatures, "bovf", settings=QUICK["bovf"] | {"sample": 240})
    training = [member.shape for member in result.splits[0] if member.split == "train"]
    ((digests, features),) = shown
    assert digests == set(geojax.describe(training, "gm").digests)
    assert len(features) <= 240
