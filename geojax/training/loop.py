"""The training loop: compiled runs of updates, with a check and a checkpoint between them."""

import time
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax

from geojax._base.errors import TrainingError, UsageError, check_count
from geojax._base.progress import progress
from geojax.nn.batch import Loss
from geojax.nn.layers import Params
from geojax.training import checkpoints
from geojax.training.arguments import Optimiser, as_optimiser, check_objective, total_steps
from geojax.training.devices import replicate, shared
from geojax.training.examples import Examples, batch_indices
from geojax.training.results import Progress, Trained
from geojax.training.run import Run
from geojax.training.steps import (
    Objective,
    State,
    compile_initial,
    compile_updates,
    compile_validation,
)

_VALIDATION_BLOCK = 1024
_SECONDS_BETWEEN_CHECKPOINTS = 5.0


class _History(NamedTuple):
    """All that a checkpoint holds. Values that are yet to come are NaN."""

    state: State
    best_variables: Mapping[str, Any]
    metrics: dict[str, np.ndarray]
    validation: dict[str, np.ndarray]


def train(
    module: nn.Module,
    loss: Loss,
    data: Any,
    optimiser: Optimiser = 1e-3,
    *,
    steps: int | None = None,
    epochs: int | None = None,
    batch_size: int = 128,
    params: Params | None = None,
    validation: Any = None,
    check_every: int = 100,
    callback: Callable[[Progress], Any] | None = None,
    patience: int | None = None,
    monitor: str = "loss",
    run: Run = Run(),
) -> Trained:
    """Train any Flax module, with each batch shared among all devices.

    Args:
        module: A Linen module. It may have dropout and batch statistics.
        loss: A function of the module, bound to its variables, and of a `geojax.nn.Batch`. It
            gives a loss for each row or one for all, alone or with a dictionary of metrics.
        data: The inputs, or `(inputs, targets)`. Each is an array or a dictionary of arrays.
        optimiser: Any Optax optimiser. A learning rate or a schedule alone means Adam.
        steps: The number of updates; 1,000 unless `epochs` is given.
        epochs: The number of passes over the data, in place of `steps`.
        batch_size: The most examples in a batch, on all devices together.
        params: Parameters to start from, for all of the module or some of its submodules.
        validation: Held-out data, in the form of `data`, which is scored at each check.
        check_every: The number of updates between checks.
        callback: Is given the `Progress` at each check. Returning True stops training.
        patience: Stop after this many checks without a better validation metric, and return
            the variables of the best.
        monitor: The validation metric that `patience` watches. Lower is better, except for
            `accuracy` and `elbo`.
        run: The seed, the devices, and a folder for checkpoints. With that, the same call goes
            on after an interruption, and ends exactly where an unbroken run would.

    Returns:
        The trained variables, and the metrics.

    Raises:
        TrainingError: The loss or a parameter turned NaN or infinite.
        StorageError: The folder holds the checkpoint of another run.

    Example:
        >>> import flax.linen, numpy as np, optax
        >>> from geojax import nn, training
        >>> x = np.random.default_rng(0).normal(size=(200, 2))
        >>> y = (x[:, 0] > x[:, 1]).astype(int)
        >>> trained = training.train(
        ...     flax.linen.Dense(2), nn.CrossEntropy(), (x[:150], y[:150]), optax.adamw(0.1),
        ...     steps=300, validation=(x[150:], y[150:]),
        ... )
        >>> bool(trained.validation["accuracy"][-1] > 0.95)
        True
    """
    examples = Examples.of(data)
    held_out = None if validation is None else Examples.of(validation)
    check_count("batch_size", batch_size)
    check_count("check_every", check_every)
    check_count("patience", patience)
    if patience and held_out is None:
        raise UsageError("patience watches a validation metric: pass validation data too")
    total = total_steps(steps, epochs, -(-examples.size // batch_size))
    checks = np.minimum(np.arange(check_every, total + check_every, check_every), total)
    optimiser = as_optimiser(optimiser)
    check_objective(module, loss, [examples] if held_out is None else [examples, held_out])
    # A function may read a global that has changed since, so it gets a compilation of its own.
    objective = Objective(module, loss if is_dataclass(loss) else partial(loss))
    devices = tuple(run.devices or jax.local_devices())

    history = _start(objective, optimiser, examples, params, run.seed, total, checks)
    if patience and monitor not in history.metrics:
        raise UsageError(f"there is no metric {monitor!r}: they are {', '.join(history.metrics)}")
    done, folder = 0, None
    if run.checkpoints is not None and total:
        options = [total, batch_size, check_every, patience, monitor, run.seed]
        identity = run.identity or checkpoints.identity(
            objective, optimiser, history.state, (examples, held_out), options
        )
        folder = checkpoints.own_folder(run.checkpoints, identity)
        done, history = checkpoints.restore(folder, history)
    resumed_from, check, saved_at = done, int(np.sum(checks <= done)), -np.inf

    def best_check() -> int:
        sign = -1 if monitor in ("accuracy", "elbo") else 1
        return int(np.nan_to_num(sign * history.validation[monitor], nan=np.inf).argmin())

    def has_stalled() -> bool:
        return patience is not None and check - 1 - best_check() >= patience

    updates = shared(compile_updates, objective, optimiser, devices)
    on_devices, key = replicate(devices, examples), jax.random.key(run.stage("noise").seed)
    with progress(run.name.capitalize(), total, done) as advance:
        while done < total and not has_stalled():
            first, done = done, int(checks[check])
            rows = batch_indices(
                run.seed, first + np.arange(check_every), examples.size, batch_size, len(devices)
            )
            key_data = np.asarray(jax.random.key_data(key))
            copies = updates(on_devices, *rows, history.state, key_data, first, done - first)
            state, metrics = jax.tree.map(lambda each: each[0], jax.device_get(copies))
            scores = {} if held_out is None else _validate(objective, state, held_out, key)
            for name, values in metrics.items():
                history.metrics[name][first:done] = values[: done - first]
                history.validation[name][check] = scores.get(name, np.nan)
            _check_finite(run, history.metrics["loss"][:done], state)
            history = history._replace(state=state)
            if patience and best_check() == check:
                history = history._replace(best_variables=state.variables)
            check += 1

            is_due = time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
            if folder and (is_due or done == total or has_stalled()):
                checkpoints.save(folder, done, history)
                saved_at = time.monotonic()
            advance(done - first)
            means = {name: float(v[first:done].mean()) for name, v in history.metrics.items()}
            if callback and np.array_equal(
                callback(Progress(done, means, scores, state.variables)), True
            ):
                break

    if run.on_losses and done:
        run.on_losses(run.name, history.metrics["loss"][:done])
    is_best = patience and check
    return Trained(
        module,
        history.best_variables if is_best else history.state.variables,
        int(checks[best_check()]) if is_best else done,
        {name: values[:done] for name, values in history.metrics.items()},
        {} if held_out is None else {name: v[:check] for name, v in history.validation.items()},
        checks[:check],
        resumed_from,
    )


def _start(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    examples: Examples,
    given: Params | None,
    seed: int,
    total: int,
    checks: np.ndarray,
) -> _History:
    key, example = jax.random.key(seed), examples.rows(slice(1))
    collections = dict(shared(compile_initial, objective)(key, example))
    params = dict(collections.pop("params"))
    if unknown := set(given or ()) - set(params):
        raise UsageError(f"params has {sorted(unknown)}, and the module has {sorted(params)}")
    params = jax.device_put(params | dict(given or {}))
    state = jax.device_get(State(params, collections, optimiser.init(params)))
    names = jax.eval_shape(shared(compile_validation, objective), state, example, key)
    metrics, validation = (
        {name: np.full(size, np.nan, np.float32) for name in names} for size in (total, len(checks))
    )
    return _History(state, state.variables, metrics, validation)


def _validate(
    objective: Objective, state: State, examples: Examples, key: jax.Array
) -> dict[str, float]:
    score = shared(compile_validation, objective)
    starts = range(0, examples.size, _VALIDATION_BLOCK)
    blocks = [examples.rows(slice(start, start + _VALIDATION_BLOCK)) for start in starts]
    scores, sizes = [score(state, block, key) for block in blocks], [block.size for block in blocks]
    return {name: float(np.average([s[name] for s in scores], 0, sizes)) for name in scores[0]}


def _check_finite(run: Run, losses: np.ndarray, state: State) -> None:
    if not all(np.isfinite(array).all() for array in [losses, *jax.tree.leaves(state.params)]):
        step = np.append(np.flatnonzero(~np.isfinite(losses)) + 1, len(losses))[0]
        raise TrainingError(
            f"the loss or its gradient turned NaN or infinite by step {step} of {run.name}: "
            "lower that stage's learning_rate"
        )
