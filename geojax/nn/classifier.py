"""A stack of sigmoid layers, and a softmax layer on top of any encoder."""

from typing import Any

import flax.linen as nn
import jax
from jaxtyping import Array, Float

from geojax.nn.layers import AnyArray, dense, forward


class SigmoidEncoder(nn.Module):
    """A stack of dense sigmoid layers, which is what pretraining autoencoders or RBMs produces.

    Attributes:
        layers: The number of units of each layer.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> encoder, inputs = nn.SigmoidEncoder((8, 2)), jnp.ones((5, 3))
        >>> encoder.apply(encoder.init(jax.random.key(0), inputs), inputs).shape
        (5, 2)
    """

    layers: tuple[int, ...]

    @nn.compact
    def __call__(self, inputs: Float[AnyArray, "*rows inputs"]) -> Float[AnyArray, "*rows units"]:
        for depth, units in enumerate(self.layers):
            inputs = nn.sigmoid(dense(units, f"layer_{depth}")(inputs))
        return inputs


class Classifier(nn.Module):
    """An encoder followed by a linear layer, which gives a logit for each class.

    Attributes:
        encoder: Any Flax module that maps a batch of inputs to a batch of features.
        classes: The number of classes.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, inputs = nn.Classifier(nn.SigmoidEncoder((8,)), classes=4), jnp.ones((5, 3))
        >>> variables = module.init(jax.random.key(0), inputs)
        >>> module.apply(variables, inputs).shape
        (5, 4)
    """

    encoder: nn.Module
    classes: int

    @nn.compact
    def __call__(self, inputs: Any, train: bool = False) -> Float[Array, "rows classes"]:
        return dense(self.classes, "softmax")(self.embed(inputs, train))

    def embed(self, inputs: Any, train: bool = False) -> Float[AnyArray, "rows features"]:
        """Return the encoder's output for each of the `inputs`, flattened to a row.

        `train` turns dropout on.
        """
        return forward(self.encoder, inputs, train).reshape(len(jax.tree.leaves(inputs)[0]), -1)
