"""Checking the arguments of `train`, so that a mistake gives an error and not a useless network."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import flax.linen as nn
import jax
import numpy as np
import optax

from geojax._base.errors import DataError, UsageError, check_instance
from geojax.nn.batch import Loss
from geojax.nn.layers import forward
from geojax.nn.losses import CrossEntropy
from geojax.training.examples import Examples

Optimiser: TypeAlias = optax.GradientTransformation | optax.MultiSteps | optax.Schedule | float

# The number of updates when neither `steps` nor `epochs` is given.
_DEFAULT_STEPS = 1000


def as_optimiser(given: Any) -> optax.GradientTransformation:
    """Return `given` as an Optax optimiser. A learning rate or a schedule becomes Adam."""
    if isinstance(given, optax.GradientTransformation):
        return given
    if isinstance(given, optax.MultiSteps):
        return optax.GradientTransformationExtraArgs(given.init, given.update)
    if callable(given) and isinstance(given(0), optax.GradientTransformation):
        raise UsageError("the optimiser needs its learning rate, as in optax.adamw(1e-3)")
    return optax.adam(given)


def total_steps(steps: int | None, epochs: int | None, batches_per_epoch: int) -> int:
    """Return the number of updates, from either `steps` or `epochs`."""
    if steps is not None and epochs is not None:
        raise UsageError("give steps or epochs, not both")
    total = _DEFAULT_STEPS if steps is None else steps
    total = total if epochs is None else epochs * batches_per_epoch
    if total < 0:
        raise UsageError(f"steps and epochs must be 0 or more, not {steps or epochs}")
    return total


def check_objective(module: nn.Module, loss: Loss, datasets: Sequence[Examples]) -> None:
    """Raise an error if the `module` or the `loss` is a class, or the labels do not suit them.

    Labels are checked for `CrossEntropy` only. They must be integers below the number of logits.
    """
    check_instance("a module", module)
    check_instance("a loss", loss)
    if not isinstance(loss, CrossEntropy):
        return
    run = partial(module.init_with_output, method=partial(forward, train=False))
    logits, _ = jax.eval_shape(run, jax.random.key(0), datasets[0].rows(slice(1)).inputs)
    classes = logits.shape[-1]
    for targets in (np.asarray(examples.targets) for examples in datasets):
        is_integer = targets.dtype.kind in "iu" and targets.ndim == logits.ndim - 1
        # JAX would read −1 as the last class.
        if not (is_integer and targets.min() >= 0 and targets.max() < classes):
            raise DataError(
                f"CrossEntropy needs (inputs, targets), with a class from 0 to {classes - 1} "
                "for each example: take np.unique(labels, return_inverse=True)[1]"
            )
