import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from geojax import nn, training


def test_each_player_gets_the_gradient_of_its_own_loss():
    module, key = nn.ConvolutionalGAN(5, (2, 2), 3), jax.random.key(0)
    batch = nn.Batch.of(jax.random.normal(key, (4, 5, 5)), key=key)
    params = module.init(key, batch.inputs)["params"]

    def losses(params):
        total, _ = module.apply({"params": params}, batch, method=nn.AdversarialLoss())
        made = module.apply({"params": params}, method=lambda gan: gan.generator(noise))
        real, fake = (
            module.apply({"params": params}, images, method=lambda gan, x: gan.discriminator(x)[0])
            for images in (batch.inputs, made)
        )
        return {
            "total": total,
            "discriminator": -jnp.log(jax.nn.sigmoid(real) * (1 - jax.nn.sigmoid(fake))).mean(),
            "generator": -jnp.log(jax.nn.sigmoid(fake)).mean(),
        }

    noise = jax.vmap(lambda key: jax.random.normal(key, (3,)))(batch.keys)
    gradients = jax.jit(jax.jacrev(losses))(params)
    for player in ("discriminator", "generator"):
        found, own = (jax.tree.leaves(gradients[loss][player]) for loss in ("total", player))
        assert any(np.any(leaf) for leaf in own)
        for a, b in zip(found, own, strict=True):
            np.testing.assert_allclose(a, b, atol=1e-6)


@pytest.mark.slow
def test_the_generator_learns_the_mean_image():
    module, wanted = nn.ConvolutionalGAN(4, (8,), 2), np.linspace(-1, 1, 16).reshape(4, 4)
    images = np.random.default_rng(0).normal(wanted, 0.3, (64, 4, 4)).astype(np.float32)
    trained = training.train(
        module, nn.AdversarialLoss(), (images, None), optax.adam(3e-3, b1=0.5), steps=1500
    )
    noise = jax.random.normal(jax.random.key(0), (200, 2))
    made = module.apply(trained.variables, method=lambda gan: gan.generator(noise))
    assert np.corrcoef(made.mean(axis=0).ravel(), wanted.ravel())[0, 1] > 0.8
