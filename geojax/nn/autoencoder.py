"""The sparse autoencoder and its loss (Luciano 2018, section 2.2.2)."""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Metrics
from geojax.nn.layers import PRECISION, AnyArray, dense
from geojax.nn.losses import weight_penalty


class SparseAutoencoder(nn.Module):
    """An autoencoder with tied weights: h = σ(Wx + b), and x̂ = Wᵀh + b′. Calling it gives h.

    Attributes:
        units: The number of hidden units.
        linear_decoder: Whether x̂ is linear. False applies σ to it, for inputs between 0 and 1.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, inputs = nn.SparseAutoencoder(2), jnp.ones((5, 3))
        >>> variables = module.init(jax.random.key(0), inputs)
        >>> codes = module.apply(variables, inputs)
        >>> codes.shape, module.apply(variables, codes, method="decode").shape
        ((5, 2), (5, 3))
    """

    units: int
    linear_decoder: bool = True

    @nn.compact
    def __call__(self, inputs: Float[AnyArray, "*rows inputs"]) -> Float[Array, "*rows units"]:
        self.param("decoder_bias", nn.initializers.zeros, inputs.shape[-1:], jnp.float32)
        return nn.sigmoid(dense(self.units, "encoder")(inputs))

    def decode(self, codes: Float[AnyArray, "*rows units"]) -> Float[Array, "*rows inputs"]:
        """Return the reconstruction x̂ from the hidden activations `codes`."""
        params = self.variables["params"]
        decoded = jnp.dot(codes, params["encoder"]["kernel"].T, precision=PRECISION)
        decoded += params["decoder_bias"]
        return decoded if self.linear_decoder else nn.sigmoid(decoded)


@dataclass(frozen=True)
class SparseReconstruction:
    """The sparse autoencoder's loss: ½ mean‖x − x̂‖² + (λ/2)‖W‖² + β Σ_j KL(ρ ‖ ρ̂_j).

    ρ̂_j is the mean activation of hidden unit j. The metrics are `error`, which is the first term,
    `kl`, which is the last without β, and `activity`, which is the mean activation of all units.

    Attributes:
        weight_decay: λ, the weight of the penalty on W.
        sparsity: ρ, the mean activation that each unit should have.
        sparsity_weight: β, the weight of the sparsity penalty.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, batch = nn.SparseAutoencoder(2), nn.Batch.of(jnp.ones((5, 3)))
        >>> variables = module.init(jax.random.key(0), batch.inputs)
        >>> def loss(variables):
        ...     return module.apply(variables, batch, method=nn.SparseReconstruction())[0]
        >>> jax.jit(jax.grad(loss))(variables)["params"]["encoder"]["kernel"].shape
        (3, 2)
    """

    weight_decay: float = 1e-4
    sparsity: float = 0.1
    sparsity_weight: float = 3.0

    def __call__(self, module: SparseAutoencoder, batch: Batch) -> tuple[Float[Array, ""], Metrics]:
        codes = module(batch.inputs)
        error = batch.mean(jnp.sum((batch.inputs - module.decode(codes)) ** 2, axis=1)) / 2
        activities = batch.mean(codes)
        divergence = _bernoulli_divergence(self.sparsity, activities).sum()
        penalty = self.weight_decay * weight_penalty(module.variables["params"])
        loss = error + penalty + self.sparsity_weight * divergence
        return loss, {"error": error, "kl": divergence, "activity": activities.mean()}


def _bernoulli_divergence(target: float, actual: Float[Array, " units"]) -> Float[Array, " units"]:
    """Return KL(ρ ‖ ρ̂) for each unit, kept finite for one that is always on or always off."""
    actual = jnp.clip(actual, 1e-6, 1 - 1e-6)
    return target * jnp.log(target / actual) + (1 - target) * jnp.log((1 - target) / (1 - actual))
