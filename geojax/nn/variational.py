"""The variational autoencoder that the thesis proposes (Luciano 2018, section 5.3.1)."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Metrics, normal_noise
from geojax.nn.layers import AnyArray, dense
from geojax.nn.losses import weight_penalty


class VariationalAutoencoder(nn.Module):
    """A variational autoencoder of one layer, with a diagonal Gaussian posterior q(z | x).

    The model is z ~ N(0, I) and x ~ N(Vσ(z) + c, s²I), with a learned s. Calling it gives the
    sigmoid of the mean of q(z | x), so it can be stacked like a sparse autoencoder.

    Attributes:
        units: The number of latent variables.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, inputs = nn.VariationalAutoencoder(2), jnp.ones((5, 3))
        >>> module.apply(module.init(jax.random.key(0), inputs), inputs).shape
        (5, 2)
    """

    units: int

    def setup(self) -> None:
        """Create the layers that give the posterior's mean and its log standard deviation."""
        self.encoder, self.spread = dense(self.units), dense(self.units)

    def __call__(self, inputs: Float[AnyArray, "*rows inputs"]) -> Float[Array, "*rows units"]:
        if self.is_initializing():  # so that `init` makes the decoder's parameters too
            self.elbo(inputs, 0.0)
        return nn.sigmoid(self.encoder(inputs))

    def elbo(
        self, inputs: Float[AnyArray, "*rows inputs"], draws: Float[Array, "*rows units"] | float
    ) -> Float[Array, "*rows"]:
        """Estimate each input's evidence lower bound, sampling z by standard normal `draws`."""
        likelihood, divergence = self.elbo_terms(inputs, draws)
        return likelihood - divergence

    @nn.compact
    def elbo_terms(
        self, inputs: Float[AnyArray, "*rows inputs"], draws: Float[Array, "*rows units"] | float
    ) -> tuple[Float[Array, "*rows"], Float[Array, "*rows"]]:
        """Return the two terms of `elbo`: log p(x | z), and KL(q(z | x) ‖ p(z))."""
        means, log_spreads = self.encoder(inputs), self.spread(inputs)
        codes = nn.sigmoid(means + jnp.exp(log_spreads) * draws)
        decoded = dense(inputs.shape[-1], "decoder")(codes)
        noise = jnp.exp(self.param("log_noise", nn.initializers.constant(-2.0), (), jnp.float32))
        likelihood = jax.scipy.stats.norm.logpdf(inputs, decoded, noise)
        divergence = (means**2 + jnp.exp(2 * log_spreads) - 1) / 2 - log_spreads
        return likelihood.sum(axis=-1), divergence.sum(axis=-1)


@dataclass(frozen=True)
class NegativeELBO:
    """The negative evidence lower bound (Kingma and Welling 2014), plus (λ/2)‖W‖².

    Its metrics are the `elbo` itself, and `kl`, the divergence of the posterior from the prior.

    Attributes:
        weight_decay: λ, the weight of the penalty on W.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, key = nn.VariationalAutoencoder(2), jax.random.key(0)
        >>> batch = nn.Batch.of(jnp.ones((5, 3)), key=key)
        >>> variables = module.init(key, batch.inputs)
        >>> loss, metrics = module.apply(variables, batch, method=nn.NegativeELBO())
        >>> bool(loss == -metrics["elbo"])
        True
    """

    weight_decay: float = 0.0

    def __call__(
        self, module: VariationalAutoencoder, batch: Batch
    ) -> tuple[Float[Array, ""], Metrics]:
        likelihood, divergence = module.elbo_terms(
            batch.inputs, normal_noise(batch, (module.units,))
        )
        elbo = batch.mean(likelihood - divergence)
        penalty = self.weight_decay * weight_penalty(module.variables["params"])
        return penalty - elbo, {"elbo": elbo, "kl": batch.mean(divergence)}
