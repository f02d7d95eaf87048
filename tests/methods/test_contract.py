"""What holds for every method."""

import numpy as np
import pytest
from shapes import QUICK, blob, reordered

import geojax
from geojax.demo.creatures import SPECIES, creature
from geojax.errors import UsageError
from geojax.methods.registry import METHODS

UNSEEN = [creature(species, np.random.default_rng(99)) for species in SPECIES]


@pytest.fixture(scope="module", params=METHODS)
def method(request):
    return request.param


@pytest.fixture(scope="module", params=["classify", "retrieve"])
def task(request):
    return request.param


@pytest.fixture(scope="module")
def model(method, task, creatures):
    return geojax.train(creatures, method, task=task, settings=QUICK[method])


def test_new_poses_find_their_kind(model, creatures):
    rankings = model.search(UNSEEN, creatures, k=2)
    for species, ranking in zip(SPECIES, rankings, strict=True):
        assert all(species in path for path in ranking.paths)
    if model.classes:
        found = model.predict(UNSEEN)
        assert found.labels == tuple(SPECIES)
        np.testing.assert_allclose(found.probabilities.sum(axis=1), 1)
    else:
        with pytest.raises(UsageError, match="without labels"):
            model.predict(UNSEEN)


def test_a_reordered_copy_is_at_no_distance(model):
    (ranking,) = model.search(reordered(*UNSEEN[2], np.random.default_rng(0)), UNSEEN)
    assert ranking.paths[0] == "shape 2"
    assert ranking.distances[0] < 1e-4 * ranking.distances[1]


def test_alone_and_in_a_batch(model):
    alone, batch = model.describe(UNSEEN[3]), model.describe(UNSEEN)
    np.testing.assert_allclose(alone.descriptors[0], batch.descriptors[3], atol=1e-5)


def test_the_same_seed_gives_the_same_model(model, method, task, creatures):
    again = geojax.train(creatures, method, task=task, settings=QUICK[method])
    np.testing.assert_array_equal(*(m.describe(UNSEEN).descriptors for m in (model, again)))


def test_saving_and_loading(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = geojax.load_model(tmp_path / "model")
    assert (loaded.method, loaded.classes) == (model.method, model.classes)
    np.testing.assert_array_equal(*(m.describe(UNSEEN).descriptors for m in (model, loaded)))


@pytest.mark.parametrize("seeds", [(0, 1), (0, 0), (0, 0, 0, 1)])
def test_tiny_and_degenerate_collections_stay_finite(method, task, seeds):
    shapes, labels = [blob(1, seed) for seed in seeds], "abab"[: len(seeds)]
    model = geojax.train(shapes, method, labels=list(labels), task=task, settings=QUICK[method])
    assert np.isfinite(model.describe(UNSEEN).descriptors).all()
