"""The training loop: Optax updates, compiled a chunk of steps at a time, on all devices."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, UInt32

from geojax.errors import TrainingError
from geojax.files import digest_of
from geojax.nn.batch import DEVICE_AXIS, Batch, Objective, Params
from geojax.progress import progress
from geojax.training.batches import Schedule, batch_indices
from geojax.training.run import Run

_CHUNK = 100
_SECONDS_BETWEEN_CHECKPOINTS = 5.0
_ADAM = optax.scale_by_adam()

State = tuple[Params, optax.OptState]


@dataclass(frozen=True, eq=False)
class Trained:
    params: Params
    losses: Float[np.ndarray, " steps"]


def train(
    objective: Objective,
    params: Params,
    data: Any,
    schedule: Schedule,
    run: Run,
    optimiser: optax.GradientTransformation = _ADAM,
) -> Trained:
    """Minimise `objective` over `data`, a tree of arrays with a row for each example.

    `optimiser` gives the direction, and the schedule the step size. If the run has checkpoints,
    training goes on from the last one and ends exactly where an unbroken run would.
    """
    examples = len(jax.tree.leaves(data)[0])
    total, batches = schedule.total_steps(examples), schedule.batches_per_epoch(examples)
    if total == 0:
        return Trained(jax.device_get(params), np.empty(0, np.float32))
    devices = run.devices or tuple(jax.local_devices())
    run_chunk = _compiled_chunk(objective, optimiser, devices)
    fresh = jax.device_get(((params, optimiser.init(params)), np.zeros(total, np.float32)))
    done, (state, losses) = 0, fresh
    if run.checkpoints is not None:
        from geojax.training import checkpoints  # Orbax is slow to import

        identity = run.identity or _identity(objective, optimiser, fresh[0], data, schedule, run)
        folder = checkpoints.own_folder(run.checkpoints, identity)
        done, (state, losses) = checkpoints.restore(folder, fresh)
    losses = np.array(losses)
    data = on_each(devices, data)
    key = np.asarray(jax.random.key_data(jax.random.key(run.stage("noise").seed)))

    saved_at = -np.inf
    with progress(run.name.capitalize(), total, done) as advance:
        while done < total:
            steps, count = np.arange(done, done + _CHUNK), min(_CHUNK, total - done)
            indices = batch_indices(run.seed, steps, examples, batches, len(devices))
            rates = schedule.rates(steps, examples).astype(np.float32)
            result = jax.device_get(run_chunk(data, indices, state, rates, key, done, count))
            state, chunk_losses = jax.tree.map(lambda copies: copies[0], result)
            losses[done : done + count] = chunk_losses[:count]
            done += count
            _check_finite(run, losses[:done], state)
            is_due = done == total or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
            if run.checkpoints is not None and is_due:
                checkpoints.save(folder, done, (state, losses))
                saved_at = time.monotonic()
            advance(count)
    if run.on_losses:
        run.on_losses(run.name, losses)
    return Trained(state[0], losses)


@lru_cache(maxsize=32)
def _compiled_chunk(
    objective: Objective, optimiser: optax.GradientTransformation, devices: tuple[Any, ...]
) -> Callable[..., Any]:
    def chunk(
        data: Any,
        indices: Int[Array, "steps rows"],
        state: State,
        rates: Float[Array, " steps"],
        key: UInt32[Array, "..."],
        first: Int[Array, ""],
        count: Int[Array, ""],
    ) -> tuple[State, Float[Array, " steps"]]:
        def step(i: Int[Array, ""], carried: tuple[State, Array]) -> tuple[State, Array]:
            (params, moments), losses = carried
            rows = jnp.maximum(indices[i], 0)
            step_key = jax.random.fold_in(jax.random.wrap_key_data(key), first + i)
            batch = Batch(
                data=jax.tree.map(lambda array: array[rows], data),
                weights=(indices[i] >= 0).astype(jnp.float32),
                keys=jax.vmap(jax.random.fold_in, (None, 0))(step_key, rows),
            )
            loss, gradients = jax.value_and_grad(objective)(params, batch)
            # Every device differentiates the same global loss, so the mean is the true gradient.
            gradients = jax.lax.pmean(gradients, DEVICE_AXIS)
            directions, moments = optimiser.update(gradients, moments, params)
            params = jax.tree.map(lambda old, way: old - rates[i] * way, params, directions)
            return (params, moments), losses.at[i].set(loss.astype(losses.dtype))

        return jax.lax.fori_loop(0, count, step, (state, jnp.zeros_like(rates)))

    in_axes = (0, 0, None, None, None, None, None)
    return jax.pmap(chunk, DEVICE_AXIS, in_axes=in_axes, devices=devices)


def on_each(devices: tuple[Any, ...], data: Any) -> Any:
    """Copy the data to the devices once, and not with every chunk."""
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, (DEVICE_AXIS,)), jax.P(DEVICE_AXIS))
    copies = jax.tree.map(lambda array: np.broadcast_to(array, (len(devices), *array.shape)), data)
    return jax.device_put(copies, sharding)


def _check_finite(run: Run, losses: Float[np.ndarray, " steps"], state: State) -> None:
    if not all(np.isfinite(array).all() for array in [losses, *jax.tree.leaves(state)]):
        step = np.append(np.flatnonzero(~np.isfinite(losses)) + 1, len(losses))[0]
        raise TrainingError(
            f"the loss or its gradient turned NaN or infinite by step {step} of {run.name}: "
            "lower that stage's learning_rate"
        )


def _identity(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    state: State,
    data: Any,
    schedule: Schedule,
    run: Run,
) -> str:
    """A digest of all that decides the result. Functions count by the programs that they trace."""
    params, moments = state
    row = jax.tree.map(lambda array: array[:1], data)
    batch = Batch(row, jnp.ones(1), jax.random.split(jax.random.key(0), 1))
    programs = (
        jax.make_jaxpr(objective, axis_env=[(DEVICE_AXIS, 1)])(params, batch),
        jax.make_jaxpr(optimiser.update)(params, moments, params),
    )
    text = re.sub(r" at 0x\w+", "", repr([programs, schedule, run.seed]))
    arrays = jax.tree.leaves([state, data, [program.consts for program in programs]])
    return digest_of([text.encode(), *(np.asarray(array).tobytes() for array in arrays)])
