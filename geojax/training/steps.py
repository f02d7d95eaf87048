"""The compiled parts of training: initial weights, updates, and validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Int

from geojax._base.errors import UsageError
from geojax.nn.batch import Batch, Loss, Metrics
from geojax.nn.layers import Params
from geojax.training.devices import COPIED, DEVICE_AXIS, SPLIT, DeviceGroup
from geojax.training.examples import Examples

# A function of a random key and of one example's inputs and targets, which returns new ones.
Augment = Callable[[Array, Any, Any], Any]

# Folded into a step's key to give the augmentation's. No example or device has this number.
_AUGMENTATION_KEY = 2**32 - 1


class Rows(NamedTuple):
    """The rows of one batch.

    Attributes:
        examples: The inputs and the targets.
        indices: The number of each row's example.
        is_real: False for each row of padding.
    """

    examples: Examples
    indices: Any
    is_real: Any

    def keys(self, key: Array) -> Array:
        """Derive a key for each row from its example's number, and so not from the devices."""
        return jax.vmap(jax.random.fold_in, (None, 0))(key, self.indices)

    def as_batch(self, key: Array, train: bool) -> Batch:
        """Return one device's rows as a loss takes them."""
        weights = self.is_real.astype(jnp.float32)
        return Batch(*self.examples, self.keys(key), weights, train=train, axis=DEVICE_AXIS)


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


def compile_batch_metrics(objective: Objective, group: DeviceGroup) -> Callable[..., Any]:
    """Return a function that scores a batch for validation, on all devices of the `group`.

    It takes a state, `Rows` and the data of a random key. It returns the metrics, and the number of
    examples in the batch.
    """

    def metrics(state: TrainState, rows: Rows, key_data: Array) -> tuple[Metrics, Array]:
        key = jax.random.wrap_key_data(key_data)
        batch = rows.as_batch(key, train=False)
        count = jax.lax.psum(batch.weights.sum(), DEVICE_AXIS)
        return objective(state.params, state.collections, batch, key)[1][0], count

    return group.compile(metrics, (COPIED, SPLIT, COPIED))


@dataclass(frozen=True)
class Updater:
    """One update: augment a batch, differentiate the objective, and step the optimiser."""

    objective: Objective
    optimiser: optax.GradientTransformation
    augment: Augment | None = None

    def __call__(
        self, state: TrainState, rows: Rows, key_data: Array, step: Any, size: int
    ) -> tuple[TrainState, Metrics]:
        """Make the update of a `step`, from this device's `rows` out of `size` examples.

        Returns:
            The new state, and the metrics from before the step.
        """
        key = jax.random.fold_in(jax.random.wrap_key_data(key_data), step)
        batch = self.augmented(rows, key).as_batch(key, train=True)
        device_key = jax.random.fold_in(key, size + jax.lax.axis_index(DEVICE_AXIS))
        return self.descend(state, batch, device_key)

    def augmented(self, rows: Rows, key: Array) -> Rows:
        """Apply `augment` to each of the `rows`, with a key that is derived from the step's."""
        if self.augment is None:
            return rows
        keys = rows.keys(jax.random.fold_in(key, np.uint32(_AUGMENTATION_KEY)))
        changed = jax.vmap(self.augment)(keys, *rows.examples)
        if type(changed) is not tuple or len(changed) != 2:
            raise UsageError("augment must return (inputs, targets), even if the targets are None")
        return rows._replace(examples=Examples(*changed))

    def descend(self, state: TrainState, batch: Batch, key: Array) -> tuple[TrainState, Metrics]:
        """Take one step of the optimiser, from this device's share of a `batch`."""
        differentiate = jax.value_and_grad(self.objective, has_aux=True)
        (loss, (metrics, collections)), gradients = differentiate(
            state.params, state.collections, batch, key
        )
        # Every device differentiates the same global loss, so the mean is the true gradient.
        gradients, collections = jax.tree.map(_device_mean, (gradients, collections))

        def value(params: Params) -> Array:
            """Return the loss for a line search. The device mean makes its gradient global."""
            shared = jax.tree.map(_device_mean, params)
            return self.objective(shared, state.collections, batch, key)[0]

        deltas, opt_state = optax.with_extra_args_support(self.optimiser).update(
            gradients, state.optimiser, state.params, value=loss, grad=gradients, value_fn=value
        )
        params = optax.apply_updates(state.params, deltas)
        return TrainState(params, collections, opt_state), metrics


def compile_update(updater: Updater, group: DeviceGroup, size: int) -> Callable[..., Any]:
    """Return a function that makes one update, for a stream of `size` examples.

    It takes the state, whose memory it reuses, then `Rows`, the data of a random key and the step.
    """
    return group.compile(partial(updater, size=size), (COPIED, SPLIT, COPIED, COPIED), donate=(0,))


def compile_updates(updater: Updater, group: DeviceGroup) -> Callable[..., Any]:
    """Return a function that makes `count` updates from step `first`, for examples in memory.

    It returns the new state, and each metric as an array that starts with its values at the steps.
    """

    def updates(
        state: TrainState,
        examples: Examples,
        indices: Int[Array, "rows steps"],
        is_real: Bool[Array, "rows steps"],
        key_data: Array,
        first: Int[Array, ""],
        count: Int[Array, ""],
    ) -> tuple[TrainState, Metrics]:
        def step(i: Any, state: TrainState) -> tuple[TrainState, Metrics]:
            rows = Rows(examples.rows(indices[:, i]), indices[:, i], is_real[:, i])
            return updater(state, rows, key_data, first + i, examples.size)

        def record_step(i: Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
            state, metrics = step(i, carry[0])
            return state, {name: carry[1][name].at[i].set(metrics[name]) for name in metrics}

        names = jax.eval_shape(step, 0, state)[1]
        blank = {name: jnp.zeros(indices.shape[1], jnp.float32) for name in names}
        return jax.lax.fori_loop(0, count, record_step, (state, blank))

    return group.compile(updates, (COPIED, COPIED, SPLIT, SPLIT, COPIED, COPIED, COPIED))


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
