import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from geojax.nn.variational import VariationalAutoencoder


def test_the_bound_is_the_evidence_less_the_divergence_from_the_true_posterior():
    """With one latent unit, everything is an integral along a line."""
    module, x = VariationalAutoencoder(1), jnp.array([[0.3, -0.2]])
    params = module.init(jax.random.key(1), x)["params"] | {"log_noise": np.float32(0)}
    mean, log_spread = ((x @ params[name]["kernel"]).item() for name in ("encoder", "spread"))
    draws = jnp.linspace(-8, 8, 2001)[:, None]
    bounds = module.apply({"params": params}, jnp.repeat(x, len(draws), 0), draws, method="elbo")
    found = np.average(bounds, weights=norm.pdf(draws[:, 0]))

    z = np.linspace(-12, 12, 4001)
    decoded = expit(z)[:, None] * np.array(params["decoder"]["kernel"])
    joint, q = (
        norm.pdf(z) * norm.pdf(np.array(x), decoded).prod(axis=1),
        norm(mean, np.exp(log_spread)),
    )
    evidence = np.trapezoid(joint, z)
    gap = np.trapezoid(q.pdf(z) * (q.logpdf(z) - np.log(joint / evidence)), z)
    assert gap > 0 and found == pytest.approx(np.log(evidence) - gap, abs=1e-4)
