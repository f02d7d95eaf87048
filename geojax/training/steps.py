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


class State(NamedTuple):
    """What an update changes. `collections` are the other variables, such as batch statistics."""

    params: Params
    collections: Mapping[str, Any]
    optimiser: optax.OptState

    @property
    def variables(self) -> dict[str, Any]:
        """All of the module's variables, as `module.apply` takes them."""
        return {"params": self.params, **self.collections}


@dataclass(frozen=True)
class Objective:
    """A module with its loss. Called, it gives the loss as one number, whatever form that had."""

    module: nn.Module
    loss: Loss

    def __call__(
        self, params: Params, collections: Mapping[str, Any], batch: Batch, key: Array
    ) -> tuple[Array, tuple[Metrics, Mapping[str, Any]]]:
        result, collections = self.module.apply(
            {"params": params, **collections},
            batch,
            method=self._loss,
            rngs={"params": key, "dropout": key},  # other streams fall back on `params`
            mutable=list(collections),
        )
        value, metrics = result if isinstance(result, tuple) else (result, {})
        means = {name: _mean(batch, v) for name, v in {**metrics, "loss": value}.items()}
        return means["loss"], (means, collections)

    def initial_variables(self, key: Array, example: Examples) -> Mapping[str, Any]:
        """The variables that the loss uses on this `example`, drawn from the `key`."""
        batch = Batch.of(*example, key=key)
        return self.module.init({"params": key, "dropout": key}, batch, method=self._loss)

    def _loss(self, module: nn.Module, batch: Batch) -> Any:
        return self.loss(module, batch)


def compile_initial(objective: Objective) -> Callable[..., Any]:
    """`Objective.initial_variables`, compiled."""
    return jax.jit(objective.initial_variables)


def compile_validation(objective: Objective) -> Callable[..., Metrics]:
    """A compiled function from a `State`, examples and a key to their metrics, without dropout."""

    def metrics(state: State, examples: Examples, key: Array) -> Metrics:
        batch = Batch(*examples, keys=jax.random.split(key, examples.size))
        return objective(state.params, state.collections, batch, key)[1][0]

    return jax.jit(metrics)


def update(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    state: State,
    batch: Batch,
    key: Array,
) -> tuple[State, Metrics]:
    """One step of the `optimiser` on one device's share of a `batch`, and the metrics before it."""
    (loss, (metrics, collections)), gradients = jax.value_and_grad(objective, has_aux=True)(
        state.params, state.collections, batch, key
    )
    # Every device differentiates the same global loss, so the mean is the true gradient.
    gradients, collections = jax.tree.map(_across_devices, (gradients, collections))

    def value(params: Params) -> Array:
        """For line searches. The mean changes no value, and makes the gradient global too."""
        return objective(jax.tree.map(_across_devices, params), state.collections, batch, key)[0]

    changes, moments = optax.with_extra_args_support(optimiser).update(
        gradients, state.optimiser, state.params, value=loss, grad=gradients, value_fn=value
    )
    return State(optax.apply_updates(state.params, changes), collections, moments), metrics


def compile_updates(
    objective: Objective, optimiser: optax.GradientTransformation, devices: tuple[Any, ...]
) -> Callable[..., tuple[State, Metrics]]:
    """A compiled function that makes `count` updates from step `first`, on all the `devices`."""

    def updates(
        examples: Examples,
        indices: Int[Array, "steps rows"],
        counted: Bool[Array, "steps rows"],
        state: State,
        key_data: Array,
        first: Int[Array, ""],
        count: Int[Array, ""],
    ) -> tuple[State, Metrics]:
        def step(i: Any, state: State) -> tuple[State, Metrics]:
            key = jax.random.fold_in(jax.random.wrap_key_data(key_data), first + i)
            # A row's key goes by its example, so the number of devices does not change it.
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, indices[i])
            weights = counted[i].astype(jnp.float32)
            batch = Batch(*examples.rows(indices[i]), keys, weights, train=True, axis=DEVICE_AXIS)
            own_key = jax.random.fold_in(key, examples.size + jax.lax.axis_index(DEVICE_AXIS))
            return update(objective, optimiser, state, batch, own_key)

        def recorded_step(i: Array, carried: tuple[State, Metrics]) -> tuple[State, Metrics]:
            state, metrics = step(i, carried[0])
            return state, {name: carried[1][name].at[i].set(metrics[name]) for name in metrics}

        names = jax.eval_shape(step, 0, state)[1]
        blank = {name: jnp.zeros(len(indices), jnp.float32) for name in names}
        return jax.lax.fori_loop(0, count, recorded_step, (state, blank))

    in_axes = (0, 0, 0, None, None, None, None)
    return jax.pmap(updates, DEVICE_AXIS, in_axes=in_axes, devices=devices)


def _mean(batch: Batch, values: Any) -> Array:
    """A number for each row is averaged without the padding, and a single one over the devices."""
    values = jnp.asarray(values, jnp.float32)
    if values.ndim:
        return batch.mean(values).mean()
    return _across_devices(values) if batch.axis else values


def _across_devices(array: Array) -> Array:
    is_float = jnp.issubdtype(array.dtype, jnp.floating)  # counters are the same everywhere
    return jax.lax.pmean(array, DEVICE_AXIS) if is_float else array
