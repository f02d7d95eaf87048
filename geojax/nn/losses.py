"""Losses for any Flax module, for classification and for regression."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from geojax.nn.batch import Batch, Metrics, normal_noise
from geojax.nn.layers import Params, forward


@dataclass(frozen=True)
class CrossEntropy:
    """The loss for classification: the mean of −log p(target) under the logits, plus (λ/2)‖W‖².

    Its metric is the `accuracy`. The targets are classes, numbered from 0.

    Attributes:
        weight_decay: λ, the weight of the penalty on W.
        noise: The standard deviation of Gaussian noise that is added to the inputs in training.
        smoothing: The share of each target's probability that is spread over all the classes.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module = nn.Classifier(nn.SigmoidEncoder((8,)), classes=2)
        >>> batch = nn.Batch.of(jnp.ones((4, 3)), jnp.array([0, 1, 0, 1]))
        >>> variables = module.init(jax.random.key(0), batch.inputs)
        >>> loss, metrics = module.apply(variables, batch, method=nn.CrossEntropy())
        >>> float(metrics["accuracy"])
        0.5
    """

    weight_decay: float = 0.0
    noise: float = 0.0
    smoothing: float = 0.0

    def __call__(self, module: nn.Module, batch: Batch) -> tuple[Float[Array, ""], Metrics]:
        inputs = batch.inputs
        if self.noise and batch.train:
            inputs = inputs + self.noise * normal_noise(batch, inputs.shape[1:])
        logits = forward(module, inputs, batch.train, batch.keys)
        losses = optax.losses.softmax_cross_entropy_with_integer_labels(logits, batch.targets)
        if self.smoothing:
            losses += self.smoothing * (-nn.log_softmax(logits).mean(axis=-1) - losses)
        is_correct = (logits.argmax(axis=-1) == batch.targets).astype(jnp.float32)
        penalty = self.weight_decay * weight_penalty(module.variables["params"])
        return batch.mean(losses) + penalty, {"accuracy": batch.mean(is_correct)}


@dataclass(frozen=True)
class SquaredError:
    """The loss for regression: ½ mean‖output − target‖² + (λ/2)‖W‖².

    Without targets, the module must reconstruct its inputs. Its metric, `error`, is the first term.

    Attributes:
        weight_decay: λ, the weight of the penalty on W.

    Example:
        >>> import flax.linen, jax, jax.numpy as jnp
        >>> from geojax import nn
        >>> module, batch = flax.linen.Dense(1), nn.Batch.of(jnp.zeros((2, 3)), jnp.full(2, 4.0))
        >>> variables = module.init(jax.random.key(0), batch.inputs)
        >>> float(module.apply(variables, batch, method=nn.SquaredError())[0])
        8.0
    """

    weight_decay: float = 0.0

    def __call__(self, module: nn.Module, batch: Batch) -> tuple[Float[Array, ""], Metrics]:
        outputs = forward(module, batch.inputs, batch.train, batch.keys)
        targets = batch.inputs if batch.targets is None else batch.targets
        rows = (array.reshape(len(array), -1) for array in (outputs, targets))
        error = batch.mean(optax.losses.l2_loss(*rows).sum(axis=1))
        penalty = self.weight_decay * weight_penalty(module.variables["params"])
        return error + penalty, {"error": error}


def weight_penalty(params: Params) -> Float[Array, ""]:
    """Return ½‖W‖², summed over all weight matrices. Biases are left out.

    Args:
        params: A module's parameters.

    Returns:
        Half the sum of the squares of the arrays that have two axes or more.

    Example:
        >>> import jax.numpy as jnp
        >>> from geojax import nn
        >>> float(nn.weight_penalty({"kernel": jnp.ones((2, 3)), "bias": jnp.ones(3)}))
        3.0
    """
    squares = [jnp.sum(leaf**2) for leaf in jax.tree.leaves(params) if leaf.ndim > 1]
    return jnp.array(squares).sum() / 2
