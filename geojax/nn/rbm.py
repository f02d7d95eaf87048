"""Restricted Boltzmann machines (Liu et al. 2014, section 2.2; Luciano 2018, section 1.5.1)."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Shaped

from geojax._base.errors import UsageError
from geojax.nn.batch import Batch, Metrics, keys_of
from geojax.nn.layers import PRECISION, AnyArray
from geojax.nn.losses import weight_penalty

Visible = Shaped[AnyArray, "*rows visible"]
Hidden = Shaped[AnyArray, "*rows hidden"]


class RBM(nn.Module):
    """A restricted Boltzmann machine, p(v, h) ∝ exp(−E), with binary hidden units h.

    Calling it gives p(h_j = 1 | v). For Bernoulli visible units, E = −vᵀWh − bᵀh − cᵀv. For
    Gaussian ones of unit variance, E = −vᵀWh − bᵀh + ½‖v − c‖².

    Attributes:
        units: The number of hidden units.
        visible: `bernoulli` for inputs from 0 to 1, and `gaussian` for standardised ones.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> rbm, inputs = nn.RBM(2), jnp.ones((5, 3))
        >>> variables = rbm.init(jax.random.key(0), inputs)
        >>> rbm.apply(variables, inputs, method="free_energy").shape
        (5,)
    """

    units: int
    visible: Literal["bernoulli", "gaussian"] = "bernoulli"

    def __call__(self, visible: Visible) -> Hidden:
        return nn.sigmoid(self._hidden_logits(visible))

    def visible_means(self, hidden: Hidden) -> Visible:
        """Return the mean of v given the `hidden` units: p(v_i = 1 | h) for a Bernoulli unit."""
        params = self.variables["params"]
        logits = jnp.dot(hidden, params["encoder"]["kernel"].T, precision=PRECISION)
        logits += params["visible_bias"]
        return logits if self.visible == "gaussian" else nn.sigmoid(logits)

    def free_energy(self, visible: Visible) -> Float[Array, "*rows"]:
        """Return F(v) = −log Σ_h exp(−E(v, h)) for each row of `visible`."""
        logits, bias = self._hidden_logits(visible), self.variables["params"]["visible_bias"]
        bias_terms = (visible - bias) ** 2 / 2 if self.visible == "gaussian" else -(visible * bias)
        return bias_terms.sum(axis=-1) - nn.softplus(logits).sum(axis=-1)

    def reconstruct(self, visible: Visible, keys: Array, steps: int = 1) -> Visible:
        """Reconstruct the visible units by Gibbs sampling.

        Args:
            visible: Where the chains start, a row for each.
            keys: A random key for each chain.
            steps: How often both layers are sampled.

        Returns:
            The visible means after the last step, which have less noise than a sample.
        """
        keys = jax.vmap(partial(jax.random.split, num=(steps, 2)))(keys)
        bernoulli = jax.vmap(jax.random.bernoulli)
        for step in range(steps):
            hidden = bernoulli(keys[:, step, 0], self(visible))
            means = self.visible_means(hidden.astype(jnp.float32))
            if self.visible == "gaussian":
                normal = partial(jax.random.normal, shape=means.shape[1:], dtype=means.dtype)
                visible = means + jax.vmap(normal)(keys[:, step, 1])
            else:
                visible = bernoulli(keys[:, step, 1], means).astype(means.dtype)
        return means

    @nn.compact
    def _hidden_logits(self, visible: Visible) -> Hidden:
        """Return Wᵀv + b for each row of `visible`. The first call creates the parameters."""
        if self.visible not in ("bernoulli", "gaussian"):
            raise UsageError(f"visible units are bernoulli or gaussian, not {self.visible!r}")
        self.param("visible_bias", nn.initializers.zeros, visible.shape[-1:], jnp.float32)
        small = nn.initializers.normal(0.01)
        return nn.Dense(self.units, kernel_init=small, precision=PRECISION, name="encoder")(visible)


@dataclass(frozen=True)
class ContrastiveDivergence:
    """The loss of an RBM: mean F(v) − mean F(v′) + (λ/2)‖W‖², with F the free energy.

    The reconstruction v′ is held constant, so the gradient is the CD-k rule, ⟨v′h′⟩ − ⟨vh⟩ (Hinton
    2002). The value need not fall as the machine learns. Watch its metric instead, which is the
    reconstruction `error` ½ mean‖v − v′‖².

    Attributes:
        gibbs_steps: k, the number of Gibbs steps that give v′.
        weight_decay: λ, the weight of the penalty on W.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> rbm, key = nn.RBM(2), jax.random.key(0)
        >>> batch = nn.Batch.of(jnp.ones((5, 8)), key=key)
        >>> variables = rbm.init(key, batch.inputs)
        >>> loss, metrics = rbm.apply(variables, batch, method=nn.ContrastiveDivergence())
        >>> round(float(metrics["error"]), 1)  # each of the 8 units is off by 0.5
        1.0
    """

    gibbs_steps: int = 1
    weight_decay: float = 0.0

    def __call__(self, rbm: RBM, batch: Batch) -> tuple[Float[Array, ""], Metrics]:
        data = jnp.asarray(batch.inputs, jnp.float32)
        sampled = jax.lax.stop_gradient(rbm.reconstruct(data, keys_of(batch), self.gibbs_steps))
        gap = batch.mean(rbm.free_energy(data) - rbm.free_energy(sampled))
        penalty = self.weight_decay * weight_penalty(rbm.variables["params"])
        return gap + penalty, {"error": batch.mean(jnp.sum((data - sampled) ** 2, axis=1)) / 2}
