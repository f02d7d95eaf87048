"""The variational autoencoder that the thesis proposes (Luciano 2018, section 5.3.1)."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Metrics, keys_of
from geojax.nn.layers import AnyArray, dense
from geojax.nn.losses import weight_penalty


class VariationalAutoencoder(nn.Module):
    """z ~ N(0, I) and x ~ N(Vσ(z) + c, s²I), with a diagonal Gaussian q(z | x) and a learned s.

    Calling it gives σ of q's mean. That is a sigmoid layer, so these stack as sparse ones do.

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
        self.encoder, self.spread = dense(self.units), dense(self.units)

    def __call__(self, inputs: Float[AnyArray, "*rows inputs"]) -> Float[Array, "*rows units"]:
        if self.is_initializing():  # so that `init` makes the decoder's parameters too
            self.elbo(inputs, 0.0)
        return nn.sigmoid(self.encoder(inputs))

    @nn.compact
    def elbo(
        self, inputs: Float[AnyArray, "*rows inputs"], draws: Float[Array, "*rows units"] | float
    ) -> Float[Array, "*rows"]:
        """The evidence lower bound of each of the `inputs`, at standard normal `draws` of z."""
        means, log_spreads = self.encoder(inputs), self.spread(inputs)
        codes = nn.sigmoid(means + jnp.exp(log_spreads) * draws)
        decoded = dense(inputs.shape[-1], "decoder")(codes)
        noise = jnp.exp(self.param("log_noise", nn.initializers.constant(-2.0), (), jnp.float32))
        likelihood = jax.scipy.stats.norm.logpdf(inputs, decoded, noise)
        divergence = (means**2 + jnp.exp(2 * log_spreads) - 1) / 2 - log_spreads
        return likelihood.sum(axis=-1) - divergence.sum(axis=-1)


@dataclass(frozen=True)
class NegativeELBO:
    """Minus the evidence lower bound (Kingma and Welling 2014), plus (λ/2)‖W‖².

    Its metric is the `elbo` itself.

    Attributes:
        weight_decay: λ.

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
        draw = jax.vmap(lambda key: jax.random.normal(key, (module.units,), jnp.float32))
        elbo = batch.mean(module.elbo(batch.inputs, draw(keys_of(batch))))
        return self.weight_decay * weight_penalty(module.variables["params"]) - elbo, {"elbo": elbo}
