"""Sigmoid layers in a stack, and a softmax layer on top of them."""

from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import optax
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Params, weight_penalty

# Accelerators round float32 products by default, and a model would then differ between machines.
PRECISION = jax.lax.Precision.HIGHEST


def dense(units: int, name: str) -> nn.Dense:
    glorot = nn.initializers.glorot_uniform()
    return nn.Dense(units, kernel_init=glorot, precision=PRECISION, name=name)


class Encoder(nn.Module):
    layers: tuple[int, ...]

    @nn.compact
    def __call__(self, inputs: Float[Array, "rows inputs"]) -> Float[Array, "rows units"]:
        for depth, units in enumerate(self.layers):
            inputs = nn.sigmoid(dense(units, f"layer_{depth}")(inputs))
        return inputs


class Classifier(nn.Module):
    """Gives logits. With no layers it is the softmax layer alone."""

    layers: tuple[int, ...]
    classes: int

    @nn.compact
    def __call__(self, inputs: Float[Array, "rows inputs"]) -> Float[Array, "rows classes"]:
        return dense(self.classes, "softmax")(Encoder(self.layers, name="encoder")(inputs))


@dataclass(frozen=True)
class CrossEntropy:
    """The mean of −log p(label), plus (λ/2)‖W‖². A batch holds inputs and labels.

    `noise` is the deviation of Gaussian noise on the inputs, which widens the margins.
    """

    classifier: Classifier
    weight_decay: float
    noise: float = 0.0

    def __call__(self, params: Params, batch: Batch) -> Float[Array, ""]:
        inputs, labels = batch.data
        if self.noise:
            draw = partial(jax.random.normal, shape=inputs.shape[1:], dtype=inputs.dtype)
            inputs += self.noise * jax.vmap(draw)(batch.keys)
        logits = self.classifier.apply({"params": params}, inputs)
        losses = optax.losses.softmax_cross_entropy_with_integer_labels(logits, labels)
        return batch.mean(losses) + self.weight_decay * weight_penalty(params)
