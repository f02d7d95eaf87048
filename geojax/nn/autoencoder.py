"""The sparse autoencoder (Luciano 2018, section 2.2.2)."""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Params, weight_penalty
from geojax.nn.stack import PRECISION, dense


class Autoencoder(nn.Module):
    """h = σ(Wx + b) and x̂ = Wᵀh + b′, with σ on x̂ too if the input is a layer of sigmoids."""

    units: int
    linear_decoder: bool

    @nn.compact
    def __call__(
        self, inputs: Float[Array, "rows inputs"]
    ) -> tuple[Float[Array, "rows units"], Float[Array, "rows inputs"]]:
        encoder = dense(self.units, "encoder")
        codes = nn.sigmoid(encoder(inputs))
        tied = encoder.variables["params"]["kernel"].T
        bias = self.param("decoder_bias", nn.initializers.zeros, inputs.shape[-1:], jnp.float32)
        decoded = jnp.dot(codes, tied, precision=PRECISION) + bias
        return codes, decoded if self.linear_decoder else nn.sigmoid(decoded)


@dataclass(frozen=True)
class SparseReconstruction:
    """½ mean‖x − x̂‖² + (λ/2)‖W‖² + β Σ_j KL(ρ ‖ ρ̂_j), where ρ̂_j is unit j's mean activity."""

    autoencoder: Autoencoder
    weight_decay: float
    sparsity: float
    sparsity_weight: float

    def __call__(self, params: Params, batch: Batch) -> Float[Array, ""]:
        codes, decoded = self.autoencoder.apply({"params": params}, batch.data)
        error = batch.mean(jnp.sum((batch.data - decoded) ** 2, axis=1)) / 2
        divergence = bernoulli_divergence(self.sparsity, batch.mean(codes)).sum()
        return (
            error + self.weight_decay * weight_penalty(params) + self.sparsity_weight * divergence
        )


def bernoulli_divergence(target: float, actual: Float[Array, " units"]) -> Float[Array, " units"]:
    """KL(ρ ‖ ρ̂), kept finite for a unit that is always on or always off."""
    actual = jnp.clip(actual, 1e-6, 1 - 1e-6)
    return target * jnp.log(target / actual) + (1 - target) * jnp.log((1 - target) / (1 - actual))
