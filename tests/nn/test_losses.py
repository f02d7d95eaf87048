import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax, rel_entr

from geojax.nn.autoencoder import Autoencoder, SparseReconstruction
from geojax.nn.batch import DEVICE_AXIS, Batch
from geojax.nn.stack import Classifier, CrossEntropy

INPUTS = np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32)


def on_two_devices(objective, params, data):
    """Seven rows, padded to eight with a row that must not count."""
    shares = jax.tree.map(lambda a: np.concatenate([a, a[:1]]).reshape(2, 4, *a.shape[1:]), data)
    weights = np.float32([[1, 1, 1, 1], [1, 1, 1, 0]])
    batch = Batch(shares, weights, jax.random.split(jax.random.key(0), (2, 4)))
    return jax.vmap(objective, (None, 0), axis_name=DEVICE_AXIS)(*jax.device_put((params, batch)))


def random_params(module):
    rng = np.random.default_rng(1)
    params = module.init(jax.random.key(0), jax.numpy.array(INPUTS))["params"]
    return jax.tree.map(lambda leaf: rng.normal(size=leaf.shape).astype(np.float32), params)


@pytest.mark.parametrize("linear", [True, False])
def test_the_sparse_loss_is_the_equation_with_tied_weights(linear):
    model = Autoencoder(3, linear)
    params = random_params(model)
    weights = params["encoder"]["kernel"]
    codes = expit(INPUTS @ weights + params["encoder"]["bias"])
    decoded = codes @ weights.T + params["decoder_bias"]
    decoded = decoded if linear else expit(decoded)
    activity = codes.mean(axis=0)
    expected = (
        np.sum((INPUTS - decoded) ** 2) / 7 / 2
        + 0.01 / 2 * np.sum(weights**2)
        + 3 * np.sum(rel_entr(0.1, activity) + rel_entr(0.9, 1 - activity))
    )
    assert len(jax.tree.leaves(params)) == 3
    found = on_two_devices(SparseReconstruction(model, 0.01, 0.1, 3.0), params, INPUTS)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_cross_entropy_is_the_equation():
    model, labels = Classifier((4,), 3), np.arange(7) % 3
    params = random_params(model)
    hidden, top = params["encoder"]["layer_0"], params["softmax"]
    logits = expit(INPUTS @ hidden["kernel"] + hidden["bias"]) @ top["kernel"] + top["bias"]
    decay = 0.01 / 2 * (np.sum(hidden["kernel"] ** 2) + np.sum(top["kernel"] ** 2))
    expected = decay - log_softmax(logits, axis=1)[np.arange(7), labels].mean()
    found = on_two_devices(CrossEntropy(model, 0.01), params, (INPUTS, labels))
    np.testing.assert_allclose(found, expected, rtol=1e-5)
