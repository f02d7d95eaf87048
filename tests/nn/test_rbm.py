"""RBMs against exact results, on machines whose states are few enough to enumerate."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

from geojax.nn import RBM, Batch, ContrastiveDivergence
from geojax.training import train

RNG = np.random.default_rng(0)
VISIBLE = np.array(list(product([0, 1], repeat=6)), np.float32)
HIDDEN = np.array(list(product([0, 1], repeat=4)), np.float32)
W, B, C = (RNG.normal(0, 0.7, shape).astype(np.float32) for shape in ((6, 4), 4, 6))
PARAMS = {"encoder": {"kernel": W, "bias": B}, "visible_bias": C}


def energies(params, visible, kind):
    """E(v, h) for each row of `visible` and every h."""
    w, b, c = params["encoder"]["kernel"], params["encoder"]["bias"], params["visible_bias"]
    own = ((visible - c) ** 2).sum(axis=1) / 2 if kind == "gaussian" else -visible @ c
    return own[:, None] - visible @ w @ HIDDEN.T - HIDDEN @ b


def log_likelihood(params, data, kind):
    if kind == "bernoulli":
        partition = logsumexp(-energies(params, VISIBLE, kind))
    else:  # the integral over v is Gaussian, with its peak at c + Wh
        peaks = params["visible_bias"] + HIDDEN @ params["encoder"]["kernel"].T
        partition = logsumexp(-np.diag(energies(params, peaks, kind))) + 3 * np.log(2 * np.pi)
    return logsumexp(-energies(params, data, kind), axis=1).mean() - partition


def call(kind, method, *arguments):
    first, *rest = arguments
    return RBM(4, kind).apply({"params": PARAMS}, jnp.asarray(first), *rest, method=method)


@pytest.mark.parametrize("kind", ["bernoulli", "gaussian"])
def test_the_free_energy_and_the_hidden_conditionals_are_exact(kind):
    visible = VISIBLE if kind == "bernoulli" else RNG.normal(size=(20, 6)).astype(np.float32)
    exact = -energies(PARAMS, visible, kind)
    np.testing.assert_allclose(call(kind, "free_energy", visible), -logsumexp(exact, 1), atol=1e-5)
    np.testing.assert_allclose(
        call(kind, "__call__", visible), softmax(exact, 1) @ HIDDEN, atol=1e-5
    )


@pytest.mark.parametrize("kind", ["bernoulli", "gaussian"])
def test_the_visible_conditionals_are_exact(kind):
    """Given h the units are independent, so a Gaussian one is integrated along its own axis."""
    lines = [np.outer(np.linspace(-12, 12, 2001), unit) for unit in np.eye(6)]
    means = [
        softmax(-energies(PARAMS, v, kind), 0).T @ v
        for v in ([VISIBLE] if kind == "bernoulli" else lines)
    ]
    np.testing.assert_allclose(call(kind, "visible_means", HIDDEN), sum(means), atol=1e-5)


def test_a_long_chain_reaches_the_models_distribution():
    keys = jax.random.split(jax.random.key(0), 20_000)
    drawn = call("bernoulli", "reconstruct", np.zeros((len(keys), 6), np.float32), keys, 30)
    exact = softmax(logsumexp(-energies(PARAMS, VISIBLE, "bernoulli"), axis=1)) @ VISIBLE
    np.testing.assert_allclose(drawn.mean(axis=0), exact, atol=0.005)


def test_the_gradient_is_the_contrastive_divergence_rule():
    keys = jax.random.split(jax.random.key(0), len(VISIBLE))
    batch, loss = Batch(VISIBLE, keys=keys), ContrastiveDivergence()
    found = jax.grad(lambda params: RBM(4).apply({"params": params}, batch, method=loss)[0])(PARAMS)
    drawn = call("bernoulli", "reconstruct", VISIBLE, keys)
    rule = drawn.T @ expit(drawn @ W + B) - VISIBLE.T @ expit(VISIBLE @ W + B)
    np.testing.assert_allclose(found["encoder"]["kernel"], rule / 64, atol=1e-5)


@pytest.mark.parametrize("gibbs_steps", [1, 5])
@pytest.mark.parametrize("kind", ["bernoulli", "gaussian"])
def test_training_raises_the_exact_likelihood(kind, gibbs_steps):
    rng = np.random.default_rng(1)
    patterns = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])[rng.integers(2, size=200)]
    flipped, blurred = (
        patterns ^ (rng.random((200, 6)) < 0.05),
        4 * patterns - 2 + rng.normal(size=(200, 6)),
    )
    data = (flipped if kind == "bernoulli" else blurred).astype(np.float32)
    rbm = RBM(4, kind)
    start = jax.device_get(rbm.init(jax.random.key(0), jnp.asarray(data))["params"])
    objective = ContrastiveDivergence(gibbs_steps)
    stages = [
        train(rbm, objective, data, 0.02, steps=n, batch_size=50, params=start).params
        for n in (0, 40, 600)
    ]
    before, between, after = (log_likelihood(params, data, kind) for params in stages)
    assert before < between < after and after > before + 1.5
