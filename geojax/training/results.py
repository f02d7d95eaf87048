"""What training reports while it runs, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax.errors import InvalidRngError
from jaxtyping import Float, Int

from geojax._base.errors import UsageError
from geojax.nn.layers import Params, forward
from geojax.training.devices import compile_once
from geojax.training.examples import as_pytree


@dataclass(frozen=True, eq=False)
class Progress:
    """The report that the callback of `train` gets at each check.

    Attributes:
        step: The number of updates so far.
        training: Each metric's mean over the batches since the last check.
        validation: Each metric on the validation data, if there is any.
        variables: The module's variables now.
        stage: The name of the run. In a method it is the stage, such as `fine tuning`.
        context: The fits that the stage is a part of, such as `("deepgm", "repeat 0")`.

    Example:
        >>> import numpy as np
        >>> from geojax import nn, training
        >>> def report(progress):
        ...     print(progress.step, sorted(progress.training))
        >>> inputs, loss = np.eye(4), nn.SparseReconstruction()
        >>> _ = training.train(nn.SparseAutoencoder(2), loss, inputs, steps=200, callback=report)
        100 ['activity', 'error', 'kl', 'loss']
        200 ['activity', 'error', 'kl', 'loss']
    """

    step: int
    training: Mapping[str, float]
    validation: Mapping[str, float]
    variables: Mapping[str, Any] = field(repr=False)
    stage: str = "training"
    context: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """A trained module, and the record of its training.

    Attributes:
        module: The Flax module, or None if the run was loaded without it.
        variables: Its variables, as NumPy arrays. With `patience` they are the best check's.
        step: The number of updates that produced those variables.
        metrics: `loss` and the loss's own metrics, each with a value for each update.
        validation: The same on the validation data, with a value for each check.
        checks: The step of each check.
        resumed_from: The step of the checkpoint that this call resumed from, or 0.

    Example:
        >>> import numpy as np
        >>> from geojax import nn, training
        >>> trained = training.train(nn.RBM(3), nn.ContrastiveDivergence(), np.eye(4), steps=50)
        >>> trained.metrics["error"].shape, trained.apply(np.eye(4)).shape
        ((50,), (4, 3))
    """

    module: Any
    variables: Mapping[str, Any]
    step: int
    metrics: Mapping[str, Float[np.ndarray, " steps"]]
    validation: Mapping[str, Float[np.ndarray, " checks"]]
    checks: Int[np.ndarray, " checks"]
    resumed_from: int = 0

    def __repr__(self) -> str:
        name = "Variables" if self.module is None else type(self.module).__name__
        return f"<{name} after {self.step:,} steps>"

    @property
    def params(self) -> Params:
        """The module's parameters: `variables["params"]`."""
        return self.variables["params"]

    def apply(self, inputs: Any, method: str | None = None) -> Any:
        """Apply the module, or its named `method`, to `inputs` without dropout."""
        if self.module is None:
            raise UsageError("no code is stored: pass the module, as in load(folder, module)")
        return apply_module(self.module, self.variables, inputs, method)


def apply_module(
    module: nn.Module,
    variables: Mapping[str, Any],
    inputs: Any,
    method: str | None = None,
    block: int = 4096,
) -> Any:
    """Apply a module to `inputs` outside training, compiled and in blocks of rows.

    Args:
        module: Any Flax module.
        variables: Its variables.
        inputs: An array with a row for each example, or any pytree of those.
        method: The name of a method to call in place of `__call__`.
        block: How many rows go through at once, which bounds the memory.

    Returns:
        Its outputs for all rows, as NumPy arrays.
    """
    compiled = inference_function(module, method)
    inputs = as_pytree(inputs)
    try:
        outputs = [
            compiled(variables, jax.tree.map(lambda rows, at=start: rows[at : at + block], inputs))
            for start in range(0, len(jax.tree.leaves(inputs)[0]), block)
        ]
    except InvalidRngError as error:
        raise UsageError(
            "the module draws random numbers outside training: give its __call__ an argument "
            "`train`, and write Dropout(rate, deterministic=not train)"
        ) from error
    return jax.tree.map(lambda *blocks: np.concatenate(blocks), *outputs)


def inference_function(module: nn.Module, method: str | None) -> Callable[..., Any]:
    """Return the `module` or its `method` outside training, as a function of variables and inputs.

    It is compiled once for equal modules.
    """
    return compile_once(_compile_apply, module, method)


def _compile_apply(module: nn.Module, method: str | None) -> Callable[..., Any]:
    """Return a jitted function of variables and inputs that calls the `module` or its `method`."""

    def call(bound: nn.Module, inputs: Any) -> Any:
        return getattr(bound, method)(inputs) if method else forward(bound, inputs, train=False)

    return jax.jit(lambda variables, inputs: module.apply(variables, inputs, method=call))
