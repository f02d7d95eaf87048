"""Checking what `train` is given, so that a slip gets a message and not a useless network."""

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

_USUAL_STEPS = 1000


def as_optimiser(given: Any) -> optax.GradientTransformation:
    """The optimiser that is `given`, or Adam if that is a learning rate or a schedule."""
    if isinstance(given, optax.GradientTransformation):
        return given
    if isinstance(given, optax.MultiSteps):
        return optax.GradientTransformationExtraArgs(given.init, given.update)
    if callable(given) and isinstance(given(0), optax.GradientTransformation):
        raise UsageError("the optimiser needs its learning rate, as in optax.adamw(1e-3)")
    return optax.adam(given)


def total_steps(steps: int | None, epochs: int | None, batches_per_epoch: int) -> int:
    """The number of updates for so many `steps`, or so many `epochs` of `batches_per_epoch`."""
    if steps is not None and epochs is not None:
        raise UsageError("give steps or epochs, not both")
    total = _USUAL_STEPS if steps is None else steps
    total = total if epochs is None else epochs * batches_per_epoch
    if total < 0:
        raise UsageError(f"steps and epochs must be 0 or more, not {steps or epochs}")
    return total


def check_objective(module: nn.Module, loss: Loss, datasets: Sequence[Examples]) -> None:
    """Refuse a `module` or `loss` that is a class, and labels in the `datasets` that do not fit."""
    check_instance("a module", module)
    check_instance("a loss", loss)
    if not isinstance(loss, CrossEntropy):
        return
    run = partial(module.init_with_output, method=partial(forward, train=False))
    logits, _ = jax.eval_shape(run, jax.random.key(0), datasets[0].rows(slice(1)).inputs)
    classes = logits.shape[-1]
    for targets in (np.asarray(examples.targets) for examples in datasets):
        is_whole = targets.dtype.kind in "iu" and targets.ndim == logits.ndim - 1
        # JAX would read −1 as the last class.
        if not (is_whole and targets.min() >= 0 and targets.max() < classes):
            raise DataError(
                f"CrossEntropy needs (inputs, targets), with a class from 0 to {classes - 1} "
                "for each example: take np.unique(labels, return_inverse=True)[1]"
            )
