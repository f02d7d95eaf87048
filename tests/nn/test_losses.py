from functools import partial

import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax, rel_entr

from geojax import nn

INPUTS = np.random.default_rng(0).normal(size=(7, 5)).astype(np.float32)
LABELS = np.arange(7) % 3


def on_two_devices(module, loss, params, *data):
    """Return the loss of seven rows on two simulated devices, with an eighth row as padding."""
    shares = [np.concatenate([a, a[:1]]).reshape(2, 4, *a.shape[1:]) for a in data]
    weights = np.float32([[1, 1, 1, 1], [1, 1, 1, 0]])
    batch = nn.Batch(*shares, weights=weights, axis="devices")
    value = partial(module.apply, {"params": params}, method=loss)
    return jax.vmap(value, axis_name="devices")(jax.device_put(batch))[0]


def random_params(module):
    rng = np.random.default_rng(1)
    params = module.init(jax.random.key(0), jax.numpy.array(INPUTS))["params"]
    return jax.tree.map(lambda leaf: rng.normal(size=leaf.shape).astype(np.float32), params)


@pytest.mark.parametrize("linear", [True, False])
def test_the_sparse_loss_is_the_equation_with_tied_weights(linear):
    model = nn.SparseAutoencoder(3, linear)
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
    found = on_two_devices(model, nn.SparseReconstruction(0.01, 0.1, 3.0), params, INPUTS)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_cross_entropy_is_the_equation():
    model, labels = nn.Classifier(nn.SigmoidEncoder((4,)), 3), np.arange(7) % 3
    params = random_params(model)
    hidden, top = params["encoder"]["layer_0"], params["softmax"]
    logits = expit(INPUTS @ hidden["kernel"] + hidden["bias"]) @ top["kernel"] + top["bias"]
    decay = 0.01 / 2 * (np.sum(hidden["kernel"] ** 2) + np.sum(top["kernel"] ** 2))
    expected = decay - log_softmax(logits, axis=1)[np.arange(7), labels].mean()
    found = on_two_devices(model, nn.CrossEntropy(0.01), params, INPUTS, labels)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


GRAPH = nn.walk_neighbours(1 - np.eye(5), 1, 3)


@pytest.mark.parametrize(
    ("module", "loss", "data"),
    [
        (nn.SparseAutoencoder(3), nn.SparseReconstruction(), [INPUTS]),
        (nn.VariationalAutoencoder(3), nn.NegativeELBO(), [INPUTS]),
        (nn.RBM(3, "gaussian"), nn.ContrastiveDivergence(2), [INPUTS]),
        (nn.RBM(3), nn.ContrastiveDivergence(), [INPUTS > 0]),
        (nn.Classifier(nn.RBM(4), 3), nn.CrossEntropy(0.1, 0.1), [INPUTS, LABELS]),
        (
            nn.GraphCNN((GRAPH,), (2,), 3, dropout=0.2),
            nn.CrossEntropy(),
            [INPUTS[..., None], LABELS],
        ),
        (nn.GraphCNN((GRAPH,), (2,), 5), nn.SquaredError(), [INPUTS[..., None]]),
    ],
)
def test_a_module_and_its_loss_run_under_plain_jit_grad_and_vmap(module, loss, data):
    keys = jax.random.split(jax.random.key(0), 2)
    ensemble = jax.vmap(module.init, (0, None))(keys, data[0])

    def value(variables, key):
        return module.apply(variables, nn.Batch.of(*data, key=key), method=loss)[0]

    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(value)))(ensemble, keys)
    second = jax.tree.map(lambda leaf: leaf[1], ensemble)
    np.testing.assert_allclose(values[1], value(second, keys[1]), rtol=1e-4, atol=1e-6)
    assert 0 < sum(abs(leaf).sum() for leaf in jax.tree.leaves(gradients)) < np.inf
    one_by_one = jax.vmap(partial(module.apply, second))(data[0][:, None])[:, 0]
    np.testing.assert_allclose(one_by_one, module.apply(second, data[0]), atol=1e-6)
