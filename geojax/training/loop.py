"""The training loop: runs of compiled updates, with validation and checkpoints between them."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
import numpy as np

from geojax._base.errors import TrainingError, UsageError, check_count, check_instance
from geojax._base.progress import progress
from geojax.nn.batch import Loss
from geojax.nn.layers import Params
from geojax.training import identity
from geojax.training.arguments import Optimiser, as_compiled, as_optimiser, label_check, total_steps
from geojax.training.batching import BatchOrder
from geojax.training.curves import stage_curves
from geojax.training.devices import DeviceGroup, compile_once
from geojax.training.examples import Examples
from geojax.training.feeding import Feeder
from geojax.training.history import History
from geojax.training.results import Progress, Trained
from geojax.training.run import Callbacks, Run, as_callbacks
from geojax.training.steps import (
    Augment,
    Objective,
    TrainState,
    Updater,
    compile_init,
    compile_metrics,
)
from geojax.training.streams import Source, as_source

if TYPE_CHECKING:
    from geojax.training.resuming import Checkpointer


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
    callback: Callbacks = None,
    patience: int | None = None,
    monitor: str = "loss",
    run: Run = Run(),
) -> Trained:
    """Train any Flax module, with each batch shared among all devices and processes.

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
        callback: A function that gets the `Progress` at each check, or a list of them. It stops
            training by returning True. Across processes, it is called in the first one only.
        patience: Stop after this many checks without a better validation metric, and return
            the variables of the best.
        monitor: The validation metric that `patience` watches. Lower is better, except for
            `accuracy` and `elbo`.
        run: The seed, the devices, and a folder for checkpoints. With such a folder, repeating
            an interrupted call resumes it, and gives exactly the result of an unbroken run.
            Repeating a finished call with a larger `steps` continues it.

    Returns:
        The trained variables, and the metrics.

    Raises:
        TrainingError: The loss or a parameter turned NaN or infinite.
        StorageError: The folder holds the checkpoint of another run. The message says what differs.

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
    callbacks = as_callbacks(callback) + as_callbacks(run.callback)
    order = BatchOrder(source.size, source.buckets, batch_size, run.seed)
    total = total_steps(steps, epochs, order.per_epoch)
    example = source.rows(np.arange(1))
    check_labels = label_check(module, loss, example)
    for examples in (source, held_out):
        if isinstance(examples, Examples):
            check_labels(examples)
    objective = Objective(module, as_compiled(loss))
    updater = Updater(objective, as_optimiser(optimiser), as_compiled(augment))
    history = _initial_history(updater, example, params, run.seed, monitor if patience else None)

    group, checkpointer = DeviceGroup.of(run.devices), None
    options: dict[str, Any] = {"the seed": run.seed, "batch_size": batch_size}
    options |= {"check_every": check_every, "patience": patience, "monitor": history.monitor}
    options |= {"the given params": params}
    if run.checkpoints is not None and total:
        checkpointer = _checkpointer(
            run, updater, history.state, (source, held_out), options, total
        )
        history = checkpointer.resume(history)
    resumed_from = history.step
    if group.spans_processes:
        arguments = identity.describe_arguments(module, loss, (source, held_out), options)
        position = {"steps": str(total), "the checkpoint that they see": str(resumed_from)}
        group.check_agreement(arguments | position)

    def has_ended() -> bool:
        return history.step == total or history.checks_since_best >= (patience or np.inf)

    key, span = jax.random.key(run.stage("noise").seed), (resumed_from, total, check_every)
    checkpointer, callbacks = (checkpointer, callbacks) if group.is_leader else (None, ())
    with (
        Feeder(updater, group, (source, held_out), order, span, check_labels, key) as feeder,
        _progress_bar(run.name, total, resumed_from, group) as advance,
    ):
        is_stopped = False
        while not (is_stopped or has_ended()):
            first = history.step
            count = min(check_every - first % check_every, total - first)
            state, metrics = feeder.run_steps(history.state, first, count)
            _check_finite(run, first, metrics["loss"], state, feeder)
            scores = feeder.validate(state)
            history = history.extended(state, metrics, scores, check_every)
            if checkpointer:
                checkpointer.save(history, has_ended())
            advance(count)

            means = {name: float(values.mean()) for name, values in metrics.items()}
            report = Progress(history.step, means, scores, state.variables, run.name, run.context)
            replies = [call(report) for call in callbacks]
            # Only True stops training, not any value that is truthy.
            is_stopped = any(np.array_equal(reply, True) for reply in replies)
            if checkpointer and is_stopped:
                checkpointer.save(history, is_last=True)
            is_stopped = bool(group.from_leader(np.array(is_stopped)))

    trained = history.result(module, resumed_from)
    if run.on_losses and history.step:
        run.on_losses(run.name, trained.metrics["loss"])
    if run.on_curves and history.step:
        run.on_curves(stage_curves(run.name, trained))
    return trained


def _initial_history(
    updater: Updater, example: Examples, given: Params | None, seed: int, monitor: str | None
) -> History:
    """Return a new `History` with the initial parameters and optimiser state, and no steps yet.

    The module is initialised on one `example`. Parameters that are `given` replace the random ones
    of the same names. An unknown parameter or `monitor` metric raises a `UsageError`.
    """
    key, objective = jax.random.key(seed), updater.objective
    collections = dict(compile_once(compile_init, objective)(key, example))
    params = dict(collections.pop("params"))
    if unknown := set(given or ()) - set(params):
        raise UsageError(f"params has {sorted(unknown)}, and the module has {sorted(params)}")
    params = jax.device_put(params | dict(given or {}))
    state = jax.device_get(TrainState(params, collections, updater.optimiser.init(params)))
    names = list(jax.eval_shape(compile_once(compile_metrics, objective), state, example, key))
    if monitor and monitor not in names:
        raise UsageError(f"there is no metric {monitor!r}: they are {', '.join(names)}")
    return History.start(state, names, monitor)


def _checkpointer(
    run: Run,
    updater: Updater,
    start: TrainState,
    data: tuple[Source, Source | None],
    options: Mapping[str, Any],
    steps: int,
) -> "Checkpointer":
    """Return a `Checkpointer` that can tell whether stored checkpoints belong to this run.

    It identifies the run by its arguments, data, traced code and optimiser. If the run has its own
    `identity`, that and the module's fields are used instead, which is cheaper.
    """
    from geojax.training.resuming import Checkpointer  # Orbax is slow to import

    module, loss = updater.objective.module, updater.objective.loss
    about: dict[str, Any] = {"steps": steps, "identity": run.identity, "optimiser": None}
    if run.identity:
        about["arguments"] = identity.describe_fields("the module", module)
    else:
        about["arguments"] = identity.describe_arguments(module, loss, data, options)
        about["code"] = identity.describe_code(updater, start, data[0].rows(np.arange(1)))
        about["optimiser"] = identity.describe_optimiser(updater.optimiser, start.params)
    return Checkpointer(run.checkpoints or "", about)


def _progress_bar(
    name: str, total: int, done: int, group: DeviceGroup
) -> AbstractContextManager[Callable[[int], None]]:
    """Return the progress bar of a run, which only the leader of the `group` draws."""
    return (
        progress(name.capitalize(), total, done) if group.is_leader else nullcontext(lambda _: None)
    )


def _check_finite(
    run: Run, first: int, losses: np.ndarray, state: TrainState, feeder: Feeder
) -> None:
    """Raise an error that names the step, if a parameter or a loss from step `first` on is NaN."""
    if not all(np.isfinite(array).all() for array in [losses, *jax.tree.leaves(state.params)]):
        step = first + int(np.append(np.flatnonzero(~np.isfinite(losses)) + 1, len(losses))[0])
        feeder.check_batch(step - 1)
        raise TrainingError(
            f"the loss or its gradient turned NaN or infinite by step {step} of {run.name}: "
            "lower that stage's learning_rate"
        )
