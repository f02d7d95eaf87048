"""Deciding whether a checkpoint belongs to a run, resuming from it, and loading a finished run."""

import time
import warnings
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax

from geojax._base.differences import differences, list_differences
from geojax._base.errors import StorageError
from geojax._base.files import PathLike
from geojax.training.checkpoints import CheckpointFolder
from geojax.training.history import History
from geojax.training.identity import describe_fields, optimiser_difference, starts_alike
from geojax.training.results import Trained

# The shortest time between two checkpoints, so that writing them does not slow a fast run.
_SECONDS_BETWEEN_CHECKPOINTS = 5.0


def load(folder: PathLike, module: nn.Module | None = None, *, step: int | None = None) -> Trained:
    """Load a run from its checkpoints, without its data and without training.

    To train it further, repeat the call of `train` with a larger `steps`.

    Args:
        folder: The `checkpoints` of its `Run`. The run may be finished, or still training.
        module: The module that was trained, since no code is stored. Without it the result has the
            variables and the metrics, and cannot be applied.
        step: A step at which the run had finished before it was continued. The default is the last
            checkpoint.

    Returns:
        What `train` returned, or would have returned had it stopped at that checkpoint.

    Raises:
        StorageError: There is no such checkpoint, or it is of another module.

    Example:
        >>> import numpy as np
        >>> from geojax import nn, training
        >>> module, loss, run = nn.RBM(3), nn.ContrastiveDivergence(), training.Run(0, "rbm")
        >>> _ = training.train(module, loss, np.eye(4), steps=50, run=run)
        >>> training.load("rbm", module)
        <RBM after 50 steps>
    """
    checkpoints = CheckpointFolder(folder)
    if not (steps := checkpoints.steps()):
        name = checkpoints.path.name
        stages = sorted(str(p.parent) for p in checkpoints.path.parent.glob(f"*/{name}"))
        hint = f": each stage has its own, such as {stages[0]}" if stages else ""
        raise StorageError(f"{folder}: holds no checkpoint of training.train{hint}")
    step = steps[-1] if step is None else step
    if step not in steps:
        raise StorageError(f"{folder}: has no checkpoint at step {step}, only at {steps}")
    given = {} if module is None else describe_fields("the module", module)
    if changed := differences(checkpoints.about(step)["arguments"], given):
        raise StorageError(
            f"{folder}: holds a run that differs in {list_differences(changed)}: pass the module "
            "that was trained"
        )
    return checkpoints.restore(step).result(module, resumed_from=step)


class Checkpointer:
    """Resumes a run from its folder, and saves it there.

    The folder keeps the latest checkpoint, and every one at which the run had finished. So
    continuing a run never costs the result that it gave before.

    Args:
        parent: The user's folder.
        about: The run's number of `steps` and the descriptions of its `arguments`. Then either its
            `identity`, or the descriptions of its `code` and its `optimiser`.
    """

    def __init__(self, parent: PathLike, about: Mapping[str, Any]) -> None:
        self._folder, self._about = CheckpointFolder(parent), {**about, "jax": jax.__version__}
        self._saved_at, self._saved_step = -float("inf"), 0
        self._replaceable: int | None = None

    def resume(self, start: History) -> History:
        """Return the history of the last checkpoint, or the `start` if there is none.

        Raises:
            StorageError: The checkpoint is of another run, or lies beyond this one's last step.
        """
        if not (steps := self._folder.steps()):
            return start
        total = self._about["steps"]
        step = total if total in steps else steps[-1]
        stored = self._folder.about(step)
        if changed := self._differences(stored):
            raise StorageError(
                f"{self._folder.path}: is the checkpoint of a run that differs in "
                f"{list_differences(changed)}: choose another folder, or delete this one"
            )
        if step > total:
            raise StorageError(
                f"{self._folder.path}: the run has made {step:,} steps already, and {total:,} are "
                "asked for: ask for more, open it with training.load, or choose another folder"
            )
        if self._has_other_optimiser(stored):
            warnings.warn(
                f"the optimiser has changed with the number of steps, from {stored['steps']:,} to "
                f"{total:,}. Training goes on from step {step:,} under its new schedule, so the "
                "result is not that of an unbroken run",
                stacklevel=4,
            )
        self._saved_step, self._replaceable = step, None if step == stored["steps"] else step
        return self._folder.restore(step, start.state)

    def save(self, history: History, is_last: bool) -> None:
        """Write a checkpoint if the run ends here, or if the last one is some seconds old."""
        is_due = time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS
        if (is_last or is_due) and history.step > self._saved_step:
            self._folder.save(history, self._about, self._replaceable)
            self._saved_at = time.monotonic()
            self._saved_step = self._replaceable = history.step

    def _differences(self, stored: Mapping[str, Any]) -> list[str]:
        """Return a phrase for each part in which the `stored` run differs from this one."""
        given = self._about
        if stored["identity"] or given["identity"]:
            return ["the identity of its Run"] * (stored["identity"] != given["identity"])
        # Nearly every argument changes the traced code too, which then says nothing new.
        changed = differences(stored["arguments"], given["arguments"])
        if changed:
            return changed
        changed = differences(stored["code"], given["code"])
        optimisers = stored["optimiser"], given["optimiser"]
        is_stretched = given["steps"] > stored["steps"] and starts_alike(*optimisers)
        if self._has_other_optimiser(stored) and not is_stretched:
            changed.append(optimiser_difference(*optimisers))
            changed += differences({"steps": f"{stored['steps']}"}, {"steps": f"{given['steps']}"})
        if changed and stored["jax"] != given["jax"]:  # each version traces in its own way
            changed.insert(0, f"the version of JAX ({stored['jax']} there, {given['jax']} here)")
        return changed

    def _has_other_optimiser(self, stored: Mapping[str, Any]) -> bool:
        """Return whether the `stored` run's optimiser is known to be another than this run's."""
        given = self._about["optimiser"]
        return given is not None and stored["optimiser"]["program"] != given["program"]
