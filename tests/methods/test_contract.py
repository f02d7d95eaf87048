"""What holds for every method."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from shapes import QUICK, blob, box, reordered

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
    # A view changes when a limb bends; the other methods measure within the surface.
    least = 4 if isinstance(model.method.descriptor, geojax.DepthViews) else len(SPECIES)
    least = 2 if model.method.name == "mvcnn" else least  # its network is random here
    rankings = zip(SPECIES, model.search(UNSEEN, creatures, k=2), strict=True)
    assert sum(all(kind in path for path in found.paths) for kind, found in rankings) >= least
    if model.classes:
        found = model.predict(UNSEEN)
        assert np.sum(np.equal(found.labels, list(SPECIES))) >= least
        np.testing.assert_allclose(found.probabilities.sum(axis=1), 1)
    else:
        with pytest.raises(UsageError, match="without labels"):
            model.predict(UNSEEN)


def test_a_reordered_copy_is_at_no_distance(model):
    (ranking,) = model.search(reordered(*UNSEEN[2], np.random.default_rng(0)), UNSEEN)
    assert ranking.paths[0] == "shape 2"
    assert ranking.distances[0] < 1e-4 * ranking.distances[1]


def test_pose_scale_and_mirroring_hardly_matter(model):
    vertices, faces = UNSEEN[1]
    moved = Rotation.random(rng=1).apply(vertices * [-40, 40, 40]) + 1000
    (ranking,) = model.search((moved, faces), UNSEEN)
    assert ranking.paths[0] == "shape 1"
    # Ties among the sources fall otherwise, which `evd`'s smallest eigenvalues feel.
    share = 0.2 if model.method.name == "evd" else 0.05
    assert ranking.distances[0] < share * ranking.distances[1]


def test_a_kept_size_tells_copies_apart(method):
    shapes = [(blob(1, seed)[0] * size, blob(1)[1]) for size in (1, 10) for seed in range(3)]
    settings = QUICK[method] | {"keep_size": True}
    model = geojax.train(shapes, method, labels=list("sssLLL"), settings=settings)
    assert model.predict([(shapes[0][0] * 10, shapes[0][1]), shapes[3], shapes[0]]).labels == tuple(
        "LLs"
    )


def test_describing_needs_no_model(method):
    rows = geojax.describe(UNSEEN, method, settings=QUICK[method]).descriptors
    assert rows.ndim == 2 and np.isfinite(rows).all()
    assert len(np.unique(rows, axis=0)) == len(UNSEEN)
    assert geojax.describe(UNSEEN[0], method, settings=QUICK[method]).descriptors.std() > 0


def test_a_sphere_a_sheet_and_a_needle_stay_finite(model):
    sphere = trimesh.creation.icosphere(3)
    sheet = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2, 3]]
    found = model.describe([sphere, sheet, box((1, 1, 300))])
    assert len(found.paths) == 3 and np.isfinite(found.descriptors).all()


def test_alone_and_in_a_batch(model):
    alone, batch = model.describe(UNSEEN[3]), model.describe(UNSEEN)
    np.testing.assert_allclose(alone.descriptors[0], batch.descriptors[3], rtol=1e-4, atol=1e-5)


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
