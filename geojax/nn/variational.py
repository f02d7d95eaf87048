"""The variational autoencoder that the thesis proposes (Luciano 2018, section 5.3.1)."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Params, weight_penalty
from geojax.nn.stack import dense


class VariationalAutoencoder(nn.Module):
    """z ~ N(0, I) and x ~ N(Vσ(z) + c, s²I), with a diagonal Gaussian q(z | x).

    σ of q's mean is a sigmoid layer, so these stack like the sparse autoencoders. s is learned.
    """

    units: int

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "rows inputs"], draws: Float[Array, "rows units"] | float = 0.0
    ) -> Float[Array, " rows"]:
        """The evidence lower bound, with its expectation estimated from standard normal `draws`."""
        means = dense(self.units, "encoder")(inputs)
        log_spreads = dense(self.units, "spread")(inputs)
        codes = nn.sigmoid(means + jnp.exp(log_spreads) * draws)
        decoded = dense(inputs.shape[1], "decoder")(codes)
        noise = jnp.exp(self.param("log_noise", nn.initializers.constant(-2.0), (), jnp.float32))
        likelihood = jax.scipy.stats.norm.logpdf(inputs, decoded, noise)
        divergence = (means**2 + jnp.exp(2 * log_spreads) - 1) / 2 - log_spreads
        return likelihood.sum(axis=1) - divergence.sum(axis=1)


@dataclass(frozen=True)
class NegativeEvidenceBound:
    """−ELBO (Kingma and Welling 2014), plus (λ/2)‖W‖²."""

    autoencoder: VariationalAutoencoder
    weight_decay: float

    def __call__(self, params: Params, batch: Batch) -> Float[Array, ""]:
        shape = (self.autoencoder.units,)
        draws = jax.vmap(lambda key: jax.random.normal(key, shape, jnp.float32))(batch.keys)
        bounds = jnp.asarray(self.autoencoder.apply({"params": params}, batch.data, draws))
        return self.weight_decay * weight_penalty(params) - batch.mean(bounds)
