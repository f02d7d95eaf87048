"""The compiled parts of training: initial weights, a run of updates, and validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Int

from geojax.nn.batch import Batch, Loss, Metrics
from geojax.nn.layers import Params
from geojax.training.devices import DEVICE_AXIS
from geojax.training.examples import Examples


class TrainState(NamedTuple):
    """Everything that an update changes.

    Attributes:
        params: The module's parameters.
        collections: Its other variables, such as batch statistics.
        optimiser: The optimiser's state.
    """

    params: Params
    collections: Mapping[str, Any]
    optimiser: optax.OptState

    @property
    def variables(self) -> dict[str, Any]:
        """All of the module's variables, as `module.apply` takes them."""
        return {"params": self.params, **self.collections}


@dataclass(frozen=True)
class Objective:
    """A module together with its loss, as a function to differentiate.

    Calling it returns the loss as one number, and then the metrics and the updated collections.
    """

    module: nn.Module
    loss: Loss

    def __call__(
        self, params: Params, collections: Mapping[str, Any], batch: Batch, key: Array
    ) -> tuple[Array, tuple[Metrics, Mapping[str, Any]]]:
        result, collections = self.module.apply(
            {"params": params, **collections},
            batch,
            method=self.loss,
            rngs={"params": key, "dropout": key},  # other streams fall back on `params`
            mutable=list(collections),
        )
        value, metrics = result if isinstance(result, tuple) else (result, {})
        means = {name: _batch_mean(batch, v) for name, v in {**metrics, "loss": value}.items()}
        return means["loss"], (means, collections)

    def initial_variables(self, key: Array, example: Examples) -> Mapping[str, Any]:
        """Initialise the variables that the loss uses on one `example`, from a random `key`."""
        batch = Batch.of(*example, key=key)
        return self.module.init({"params": key, "dropout": key}, batch, method=self.loss)


def compile_init(objective: Objective) -> Callable[..., Any]:
    """Return `objective.initial_variables`, jitted."""
    return jax.jit(objective.initial_variables)


def compile_metrics(objective: Objective) -> Callable[..., Metrics]:
    """Return a jitted function of a state, examples and a key, which gives validation metrics."""

    def metrics(state: TrainState, examples: Examples, key: Array) -> Metrics:
        batch = Batch(*examples, keys=jax.random.split(key, examples.size))
        return objective(state.params, state.collections, batch, key)[1][0]

    return jax.jit(metrics)


def update(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    state: TrainState,
    batch: Batch,
    key: Array,
) -> tuple[TrainState, Metrics]:
    """Take one step of the `optimiser`, from this device's share of a `batch`.

    Returns:
        The new state, and the metrics from before the step.
    """
    (loss, (metrics, collections)), gradients = jax.value_and_grad(objective, has_aux=True)(
        state.params, state.collections, batch, key
    )
    # Every device differentiates the same global loss, so the mean is the true gradient.
    gradients, collections = jax.tree.map(_device_mean, (gradients, collections))

    def value(params: Params) -> Array:
        """Return the loss for a line search. The device mean makes its gradient global."""
        return objective(jax.tree.map(_device_mean, params), state.collections, batch, key)[0]

    deltas, opt_state = optax.with_extra_args_support(optimiser).update(
        gradients, state.optimiser, state.params, value=loss, grad=gradients, value_fn=value
    )
    return TrainState(optax.apply_updates(state.params, deltas), collections, opt_state), metrics


def compile_updates(
    objective: Objective, optimiser: optax.GradientTransformation, devices: tuple[Any, ...]
) -> Callable[..., tuple[TrainState, Metrics]]:
    """Return a function that makes `count` updates from step `first`, on all the `devices`.

    It takes the examples, their `batch_indices`, the state, the data of a random key, `first` and
    `count`. It returns each device's copy of the new state, and of the metrics at each step.
    """

    def updates(
        examples: Examples,
        indices: Int[Array, "steps rows"],
        is_real: Bool[Array, "steps rows"],
        state: TrainState,
        key_data: Array,
        first: Int[Array, ""],
        count: Int[Array, ""],
    ) -> tuple[TrainState, Metrics]:
        def step(i: Any, state: TrainState) -> tuple[TrainState, Metrics]:
            key = jax.random.fold_in(jax.random.wrap_key_data(key_data), first + i)
            # A row's key depends on its example's index, and not on the number of devices.
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, indices[i])
            weights = is_real[i].astype(jnp.float32)
            batch = Batch(*examples.rows(indices[i]), keys, weights, train=True, axis=DEVICE_AXIS)
            device_key = jax.random.fold_in(key, examples.size + jax.lax.axis_index(DEVICE_AXIS))
            return update(objective, optimiser, state, batch, device_key)

        def record_step(i: Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
            state, metrics = step(i, carry[0])
            return state, {name: carry[1][name].at[i].set(metrics[name]) for name in metrics}

        names = jax.eval_shape(step, 0, state)[1]
        blank = {name: jnp.zeros(len(indices), jnp.float32) for name in names}
        return jax.lax.fori_loop(0, count, record_step, (state, blank))

    in_axes = (0, 0, 0, None, None, None, None)
    return jax.pmap(updates, DEVICE_AXIS, in_axes=in_axes, devices=devices)


def _batch_mean(batch: Batch, values: Any) -> Array:
    """Reduce a loss or a metric to one number for the whole batch.

    Values by row are averaged without the padding. A single value is averaged over the devices.
    """
    values = jnp.asarray(values, jnp.float32)
    if values.ndim:
        return batch.mean(values).mean()
    return _device_mean(values) if batch.axis else values


def _device_mean(array: Array) -> Array:
    """Average a floating-point `array` over the devices, and return any other unchanged."""
    is_float = jnp.issubdtype(array.dtype, jnp.floating)  # counters are the same everywhere
    return jax.lax.pmean(array, DEVICE_AXIS) if is_float else array
