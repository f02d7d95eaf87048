"""Checking the arguments of `train`, so that a mistake gives an error and not a useless network."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import partial
from typing import Any, TypeAlias

import flax.linen as nn
import jax
import numpy as np
import optax

from geojax._base.errors import DataError, UsageError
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


def label_check(module: nn.Module, loss: Loss, example: Examples) -> Callable[[Examples], None]:
    """Return a function that raises a `DataError` if the labels of examples do not suit the loss.

    Labels are checked for `CrossEntropy` only. They must be integers below the number of logits
    that the `module` gives for one `example`.
    """
    if not isinstance(loss, CrossEntropy):
        return lambda examples: None
    run = partial(module.init_with_output, method=partial(forward, train=False))
    logits, _ = jax.eval_shape(run, jax.random.key(0), example.inputs)
    classes = logits.shape[-1]

    def check(examples: Examples) -> None:
        targets = np.asarray(examples.targets)
        is_integer = targets.dtype.kind in "iu" and targets.ndim == logits.ndim - 1
        # JAX would read −1 as the last class.
        if not (is_integer and targets.min() >= 0 and targets.max() < classes):
            raise DataError(
                f"CrossEntropy needs (inputs, targets), with a class from 0 to {classes - 1} "
                "for each example: take np.unique(labels, return_inverse=True)[1]"
            )

    return check


def as_compiled(function: Any) -> Any:
    """Return a loss or an augmentation in the form under which its compilation is remembered.

    Equal dataclasses share a compilation. A plain function may read a global that has changed since
    the last call, so it is wrapped in a new `partial`, which equals no earlier one.
    """
    return function if function is None or is_dataclass(function) else partial(function)
