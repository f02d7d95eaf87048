"""The training loop: runs of compiled updates, with validation and checkpoints between them."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
import optax

from geojax._base.errors import TrainingError, UsageError, check_count, check_instance
from geojax._base.progress import progress
from geojax.nn.batch import Loss
from geojax.nn.layers import Params
from geojax.training.arguments import Optimiser, as_compiled, as_optimiser, label_check, total_steps
from geojax.training.batching import BatchOrder
from geojax.training.devices import DeviceGroup, compile_once
from geojax.training.examples import Examples
from geojax.training.feeding import Feeder
from geojax.training.results import Progress, Trained
from geojax.training.run import Run
from geojax.training.steps import (
    Augment,
    Objective,
    TrainState,
    Updater,
    compile_init,
    compile_metrics,
)
from geojax.training.streams import as_source

# The shortest time between two checkpoints, so that writing them does not slow a fast run.
_SECONDS_BETWEEN_CHECKPOINTS = 5.0


class _History(NamedTuple):
    """The state and the metrics of a run so far, which is all that a checkpoint holds.

    Attributes:
        state: The state after the last update.
        best_variables: The module's variables at the best check, if `patience` is set.
        metrics: Each training metric at each step. Steps that are still to come hold NaN.
        validation: Each validation metric at each check, in the same way.
    """

    state: TrainState
    best_variables: Mapping[str, Any]
    metrics: dict[str, np.ndarray]
    validation: dict[str, np.ndarray]

    def best_check(self, monitor: str) -> int:
        """Return the index of the check at which the validation metric `monitor` was best."""
        sign = -1 if monitor in ("accuracy", "elbo") else 1
        return int(np.nan_to_num(sign * self.validation[monitor], nan=np.inf).argmin())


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
    augment: Augment | None = None,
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
            returns a loss for each row or one for all, alone or with a dictionary of metrics.
        data: The inputs, or `(inputs, targets)`. Each is an array or any pytree of arrays, with a
            row for each example. Or a `Stream`, which reads them a batch at a time.
        optimiser: Any Optax optimiser. A learning rate or a schedule alone means Adam.
        steps: The number of updates; 1,000 unless `epochs` is given.
        epochs: The number of passes over the data, in place of `steps`.
        batch_size: The most examples in a batch, on all devices together.
        params: Parameters to start from, for all of the module or some of its submodules.
        augment: A JAX function `(key, inputs, targets) -> (inputs, targets)` of one example, which
            changes it anew at every step. It runs on the devices, and never in validation.
        validation: Held-out data, in any form that `data` can have, which is scored at each check.
        check_every: The number of updates between checks.
        callback: A function that gets the `Progress` at each check. It stops training by
            returning True.
        patience: Stop after this many checks without a better validation metric, and return
            the variables of the best.
        monitor: The validation metric that `patience` watches. Lower is better, except for
            `accuracy` and `elbo`.
        run: The seed, the devices, and a folder for checkpoints. With such a folder, repeating
            an interrupted call resumes it, and gives exactly the result of an unbroken run.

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
    source = as_source(data)
    held_out = None if validation is None else as_source(validation)
    check_instance("a module", module)
    check_instance("a loss", loss)
    check_count("batch_size", batch_size)
    check_count("check_every", check_every)
    check_count("patience", patience)
    if patience and held_out is None:
        raise UsageError("patience watches a validation metric: pass validation data too")
    order = BatchOrder(source.size, source.buckets, batch_size, run.seed)
    total = total_steps(steps, epochs, order.per_epoch)
    checks = np.minimum(np.arange(check_every, total + check_every, check_every), total)
    optimiser = as_optimiser(optimiser)
    example = source.rows(np.arange(1))
    check_labels = label_check(module, loss, example)
    for examples in (source, held_out):
        if isinstance(examples, Examples):
            check_labels(examples)
    objective = Objective(module, as_compiled(loss))
    updater = Updater(objective, optimiser, as_compiled(augment))

    history = _initial_history(objective, optimiser, example, params, run.seed, total, len(checks))
    if patience and monitor not in history.metrics:
        raise UsageError(f"there is no metric {monitor!r}: they are {', '.join(history.metrics)}")
    done, folder = 0, None
    if run.checkpoints is not None and total:
        from geojax.training import checkpoints  # Orbax is slow to import

        options = [total, batch_size, check_every, patience, monitor, run.seed]
        identity = run.identity or checkpoints.run_identity(
            updater, history.state, (source, held_out), options
        )
        folder = checkpoints.run_folder(run.checkpoints, identity)
        done, history = checkpoints.restore(folder, history)
    resumed_from, check, saved_at = done, int(np.sum(checks <= done)), -np.inf

    def has_stalled() -> bool:
        return patience is not None and check - 1 - history.best_check(monitor) >= patience

    key = jax.random.key(run.stage("noise").seed)
    group, span = DeviceGroup.of(run.devices), (done, total, check_every)
    with (
        Feeder(updater, group, (source, held_out), order, span, check_labels, key) as feeder,
        progress(run.name.capitalize(), total, done) as advance,
    ):
        while done < total and not has_stalled():
            first, done = done, int(checks[check])
            state, metrics = feeder.run_steps(history.state, first, done - first)
            scores = feeder.validate(state)
            for name, values in metrics.items():
                history.metrics[name][first:done] = values
                history.validation[name][check] = scores.get(name, np.nan)
            _check_finite(run, history.metrics["loss"][:done], state, feeder)
            history = history._replace(state=state)
            if patience and history.best_check(monitor) == check:
                history = history._replace(best_variables=state.variables)
            check += 1

            is_due = time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
            if folder and (is_due or done == total or has_stalled()):
                checkpoints.save(folder, done, history)
                saved_at = time.monotonic()
            advance(done - first)
            means = {name: float(v[first:done].mean()) for name, v in history.metrics.items()}
            reply = callback(Progress(done, means, scores, state.variables)) if callback else False
            if np.array_equal(reply, True):  # only True stops it, not any value that is truthy
                break

    if run.on_losses and done:
        run.on_losses(run.name, history.metrics["loss"][:done])
    use_best = patience and check
    return Trained(
        module,
        history.best_variables if use_best else history.state.variables,
        int(checks[history.best_check(monitor)]) if use_best else done,
        {name: values[:done] for name, values in history.metrics.items()},
        {} if held_out is None else {name: v[:check] for name, v in history.validation.items()},
        checks[:check],
        resumed_from,
    )


def _initial_history(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    example: Examples,
    given: Params | None,
    seed: int,
    steps: int,
    checks: int,
) -> _History:
    """Initialise the module and the optimiser, and make room for the metrics of a whole run.

    Parameters that are `given` replace the random ones of the same names.
    """
    key = jax.random.key(seed)
    collections = dict(compile_once(compile_init, objective)(key, example))
    params = dict(collections.pop("params"))
    if unknown := set(given or ()) - set(params):
        raise UsageError(f"params has {sorted(unknown)}, and the module has {sorted(params)}")
    params = jax.device_put(params | dict(given or {}))
    state = jax.device_get(TrainState(params, collections, optimiser.init(params)))
    names = jax.eval_shape(compile_once(compile_metrics, objective), state, example, key)
    metrics = {name: np.full(steps, np.nan, np.float32) for name in names}
    validation = {name: np.full(checks, np.nan, np.float32) for name in names}
    return _History(state, state.variables, metrics, validation)


def _check_finite(run: Run, losses: np.ndarray, state: TrainState, feeder: Feeder) -> None:
    """Raise a `TrainingError` that names the step, if a loss or a parameter is NaN or infinite."""
    if not all(np.isfinite(array).all() for array in [losses, *jax.tree.leaves(state.params)]):
        step = np.append(np.flatnonzero(~np.isfinite(losses)) + 1, len(losses))[0]
        feeder.check_batch(int(step) - 1)
        raise TrainingError(
            f"the loss or its gradient turned NaN or infinite by step {step} of {run.name}: "
            "lower that stage's learning_rate"
        )
