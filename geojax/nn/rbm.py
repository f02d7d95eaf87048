"""Restricted Boltzmann machines (Liu et al. 2014, section 2.2; Luciano 2018, section 1.5.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from geojax.nn.batch import Batch, Params, weight_penalty
from geojax.nn.stack import PRECISION

Visible = Float[Array, "*rows visible"]
Hidden = Float[Array, "*rows hidden"]


class RBM(nn.Module):
    """p(v, h) ∝ exp(−E), with binary hidden units h.

    For Bernoulli visible units, E = −vᵀWh − bᵀh − cᵀv. For Gaussian ones of unit variance,
    E = −vᵀWh − bᵀh + ½‖v − c‖².
    """

    inputs: int
    units: int
    visible: Literal["bernoulli", "gaussian"]

    def setup(self) -> None:
        small, zeros = nn.initializers.normal(0.01), nn.initializers.zeros
        self.encoder = nn.Dense(self.units, kernel_init=small, precision=PRECISION)
        self.visible_bias = self.param("visible_bias", zeros, (self.inputs,), jnp.float32)

    def __call__(self, visible: Visible) -> Hidden:
        """p(h_j = 1 | v)."""
        return nn.sigmoid(self.encoder(visible))

    def visible_means(self, hidden: Hidden) -> Visible:
        """The mean of v given h, which for a Bernoulli unit is p(v_i = 1 | h)."""
        weights = self.encoder.variables["params"]["kernel"]
        drive = jnp.dot(hidden, weights.T, precision=PRECISION) + self.visible_bias
        return drive if self.visible == "gaussian" else nn.sigmoid(drive)

    def free_energy(self, visible: Visible) -> Float[Array, "*rows"]:
        """F(v) = −log Σ_h exp(−E(v, h))."""
        if self.visible == "gaussian":
            own = (visible - self.visible_bias) ** 2 / 2
        else:
            own = -visible * self.visible_bias
        return own.sum(axis=-1) - nn.softplus(self.encoder(visible)).sum(axis=-1)

    def reconstruct(
        self, visible: Float[Array, " visible"], key: PRNGKeyArray, steps: int
    ) -> Float[Array, " visible"]:
        """Gibbs sampling from `visible`. The last step gives the mean, which has less noise."""
        keys = jax.random.split(key, (steps, 2))
        for step in range(steps):
            hidden = jax.random.bernoulli(keys[step, 0], self(visible))
            means = self.visible_means(hidden.astype(visible.dtype))
            if self.visible == "gaussian":
                visible = means + jax.random.normal(keys[step, 1], means.shape, means.dtype)
            else:
                visible = jax.random.bernoulli(keys[step, 1], means).astype(means.dtype)
        return means


@dataclass(frozen=True)
class ContrastiveDivergence:
    """mean F(v) − mean F(v′) + (λ/2)‖W‖², with the reconstruction v′ held constant.

    Its gradient is the CD-k rule, ⟨v′h′⟩ − ⟨vh⟩ (Hinton 2002), for k `gibbs_steps`.
    """

    rbm: RBM
    gibbs_steps: int = 1
    weight_decay: float = 0.0

    def __call__(self, params: Params, batch: Batch) -> Float[Array, ""]:
        apply: Callable[..., Any] = partial(self.rbm.apply, {"params": params})
        reconstruct = partial(apply, steps=self.gibbs_steps, method="reconstruct")
        drawn = jax.lax.stop_gradient(jax.vmap(reconstruct)(batch.data, batch.keys))
        gaps = apply(batch.data, method="free_energy") - apply(drawn, method="free_energy")
        return batch.mean(gaps) + self.weight_decay * weight_penalty(params)
