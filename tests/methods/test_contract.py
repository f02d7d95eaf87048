"""What holds for every built-in method: the public contract, and the invariances as properties."""

from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given
from shapes import QUICK, blob, reordered
from strategies import quick, seeds, similarities, surfaces

import geojax
from geojax import testing
from geojax._base.errors import UsageError
from geojax.data.generated.creatures import SPECIES, creature
from geojax.methods.registry import METHODS

UNSEEN = [creature(species, np.random.default_rng(99)) for species in SPECIES]
IN_SPACE = ("mvcnn", "morpho", "bovf", "dbn", "fisher", "lfd", "shd", "hapt")
# Each fit of these compiles a training loop, so their tests share the contract's model.
TRAINED_NETWORKS = ("deepgm", "deepsnf", "gan", "dbn", "diffusionnet")

# The checks that fit a model of their own.
REFITTING_CHECKS = (testing.is_decided_by_the_seed, testing.fits_tiny_collections)
# Every method, for the tests that fit it again. Of the networks, `make test` refits only `deepgm`.
REFITTED = [
    pytest.param(method, marks=pytest.mark.slow)
    if method in TRAINED_NETWORKS and method != "deepgm"
    else method
    for method in METHODS
]


@cache
def case(method, task):
    return testing.Case(method, QUICK[method], task)


@pytest.mark.parametrize("check", [c for c in testing.CHECKS if c not in REFITTING_CHECKS])
@pytest.mark.parametrize("task", ["classify", "retrieve"])
@pytest.mark.parametrize("method", METHODS)
def test_the_contract(method, task, check):
    check(case(method, task))


@pytest.mark.parametrize("check", REFITTING_CHECKS)
@pytest.mark.parametrize("task", ["classify", "retrieve"])
@pytest.mark.parametrize("method", REFITTED)
def test_the_contract_on_fitting(method, task, check):
    check(case(method, task))


@pytest.mark.parametrize("method", METHODS)
def test_a_model_is_a_pytree_that_predicts_under_jit(method):
    model, shape = case(method, "classify").model, blob(2, 1)
    if model.pipeline.readout.function is None and not model.pipeline.takes_meshes:
        with pytest.raises(UsageError, match="cannot trace"):
            model.to_jax()
        return
    pure = model.to_jax()
    found = jax.jit(type(pure).probabilities)(pure, pure.read(shape))
    np.testing.assert_allclose(found, model.predict(shape).probabilities, atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
@quick(4)
@given(surfaces(), surfaces(), similarities(), seeds())
def test_no_pose_size_hand_or_numbering_changes_a_descriptor(method, shape, other, move, seed):
    copy = reordered(move(shape[0]), shape[1], np.random.default_rng(seed))
    other = other[0] * [1.2, 1, 1], other[1]
    own, same, far = case(method, "retrieve").model.describe([shape, copy, other]).descriptors
    assert np.linalg.norm(own - same) < 0.05 * np.linalg.norm(own - far)


@pytest.mark.parametrize("task", ["classify", "retrieve"])
@pytest.mark.parametrize("method", METHODS)
def test_new_poses_find_their_kind(method, task, creatures, request):
    if method in ("mvcnn", "morpho"):  # a random network sees nothing
        request.getfixturevalue("real_network")
    if method in TRAINED_NETWORKS:
        model = case(method, task).model
    else:
        model = geojax.train(creatures, method, task=task, settings=QUICK[method])
    # What lies in space changes when a limb bends; the other methods measure within the surface.
    least = 4 if method in IN_SPACE else len(SPECIES)
    rankings = zip(SPECIES, model.search(UNSEEN, creatures, k=2), strict=True)
    assert sum(all(kind in path for path in found.paths) for kind, found in rankings) >= least
    if model.classes:
        assert np.sum(np.equal(model.predict(UNSEEN).labels, list(SPECIES))) >= least
    else:
        with pytest.raises(UsageError, match="without labels"):
            model.predict(UNSEEN)


@pytest.mark.parametrize("method", REFITTED)
def test_a_kept_size_tells_copies_apart(method):
    shapes = [(blob(1, seed)[0] * size, blob(1)[1]) for size in (1, 10) for seed in range(3)]
    settings = QUICK[method] | {"keep_size": True}
    model = geojax.train(shapes, method, labels=list("sssLLL"), settings=settings)
    asked = [(shapes[0][0] * 10, shapes[0][1]), shapes[3], shapes[0]]
    assert model.predict(asked).labels == tuple("LLs")


def test_the_checks_name_what_a_method_breaks():
    class Unseeded(geojax.learning.Transform):
        def fit(self, inputs, targets, run):
            return np.random.default_rng().normal(size=inputs.shape[1])

        def transform(self, state, inputs):
            return inputs + state - inputs.mean(axis=0)

    with pytest.raises(AssertionError) as broken:
        testing.check_method(geojax.compose(lambda mesh: np.ptp(mesh.vertices, axis=0), Unseeded()))
    named = {check.__name__ for check in testing.CHECKS if check.__name__ in str(broken.value)}
    assert {"ignores_scale", "is_decided_by_the_seed", "is_the_same_alone_and_in_a_batch"} <= named
    assert not {"describes_without_a_model", "is_the_same_after_saving"} & named
