"""The context of a fit: its seed, checkpoints, devices, callbacks and validation data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from jaxtyping import Int

from geojax._base.errors import UsageError
from geojax._base.files import PathLike

# The start of the name of every checkpoint's folder.
CHECKPOINT_PREFIX = "geojax-checkpoint-"

# A function of a `Progress`, a list of such functions, or None.
Callbacks: TypeAlias = Callable[[Any], Any] | Sequence[Callable[[Any], Any]] | None


def as_callbacks(given: Callbacks) -> tuple[Callable[[Any], Any], ...]:
    """Return the callbacks that are `given` as a tuple, or raise a `UsageError`."""
    callbacks = tuple(given) if isinstance(given, list | tuple) else (given,) * (given is not None)
    if not all(callable(each) and not isinstance(each, type) for each in callbacks):
        raise UsageError(
            "a callback must be a function of the progress, such as print or "
            f'training.TensorBoard("logs"), not {given!r}'
        )
    return callbacks  # type: ignore[return-value]


class HeldOut(NamedTuple):
    """Validation data for a fit, which is computed only if a network asks for it.

    Attributes:
        training: The very object that holds the training inputs. A part that is fitted on other
            inputs gets no validation data, since these would not be in the form that it expects.
        load: Returns the validation inputs in the same form, and their targets. Or it returns None.
    """

    training: Any
    load: Callable[[], tuple[Any, Any] | None]


@dataclass(frozen=True)
class Run:
    """The context of a fit: its seed, its folder for checkpoints, and its devices.

    Attributes:
        seed: Decides the initial weights, the batches and all noise.
        checkpoints: A folder for checkpoints. Repeating a call resumes from the last one there.
        devices: The JAX devices to use. By default they are all that JAX finds, in all processes.
        name: The run's name in progress bars and errors.
        on_losses: A function that gets the name and the losses of each stage when it ends.
        identity: A digest that identifies the run, so that no other run resumes its checkpoint.
            By default it is computed from the data, the module, the loss and the optimiser.
        subjects: A number for each training row. Rows with the same number are scans of one
            subject or copies of one shape, so a split inside a fit must keep them together.
        callback: A function that gets the `Progress` at each check of every stage, or a list of
            them. Returning True ends that stage.
        on_curves: A function that gets all the curves of each stage when it ends, in a dictionary.
        held_out: Validation data for the parts of a method. See `validation`.
        stages: The names of the stages that lead to this run. `stage` adds one.

    Example:
        >>> from geojax.training import Run
        >>> run = Run(seed=1, checkpoints="checkpoints")
        >>> run.stage("encoder").seed == run.stage("decoder").seed
        False
    """

    seed: int = 0
    checkpoints: PathLike | None = None
    devices: tuple[Any, ...] | None = None
    name: str = "training"
    on_losses: Callable[[str, np.ndarray], None] | None = None
    identity: str | None = None
    subjects: Int[np.ndarray, " _rows"] | None = field(default=None, compare=False, repr=False)
    callback: Callbacks = field(default=None, compare=False, repr=False)
    on_curves: Callable[[Mapping[str, np.ndarray]], None] | None = field(default=None, repr=False)
    held_out: HeldOut | None = field(default=None, compare=False, repr=False)
    stages: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise UsageError(f"the seed must be a whole number, 0 or more, not {self.seed}")
        object.__setattr__(self, "seed", int(self.seed))  # JSON has no NumPy integers
        as_callbacks(self.callback)

    @property
    def context(self) -> tuple[str, ...]:
        """The names of the fits that this stage is a part of, outermost first."""
        return self.stages[:-1] if self.stages[-1:] == (self.name,) else self.stages

    def stage(self, name: str) -> Self:
        """Return the run for the stage with this `name`, which has its own seed and checkpoints."""
        seed = np.random.SeedSequence([self.seed, *name.encode()]).generate_state(1)[0] >> 1
        folder = Path(self.checkpoints, name.replace(" ", "-")) if self.checkpoints else None
        stages = *self.stages, name
        return replace(self, seed=int(seed), checkpoints=folder, name=name, stages=stages)

    def generator(self, name: str) -> np.random.Generator:
        """Return a NumPy random generator that is seeded for the stage with this `name`."""
        return np.random.default_rng(self.stage(name).seed)

    def subjects_of(self, count: int) -> Int[np.ndarray, " _rows"]:
        """Return the subject of each of `count` training rows, numbered from 0.

        Each row is a subject of its own if the run has no `subjects` for that many rows.
        """
        if self.subjects is None or len(self.subjects) != count:
            return np.arange(count)
        return np.unique(self.subjects, return_inverse=True)[1]

    def select(self, rows: Int[np.ndarray, " _rows"], count: int) -> Self:
        """Return the run for a fit on only these `rows` of the `count` training rows."""
        return replace(self, subjects=self.subjects_of(count)[rows])

    def validation(
        self, inputs: Any, convert: Callable[[Any], Any] = lambda rows: rows
    ) -> tuple[Any, Any] | None:
        """Return the validation data for a part that is being fitted on these `inputs`.

        Args:
            inputs: The object that the part's `fit` was given, and not a copy of it.
            convert: Turns inputs of that form into those of the part's network.

        Returns:
            The converted validation inputs and their targets, or None if there are none.
        """
        converted = self.after(inputs, None, convert).held_out
        return converted and converted.load()

    def validation_inputs(self, inputs: Any, convert: Callable[[Any], Any]) -> Any:
        """Return what `validation` does, without the targets, for a part that learns no labels."""
        return (self.validation(inputs, convert) or (None,))[0]

    def after(self, inputs: Any, outputs: Any, convert: Callable[[Any], Any]) -> Self:
        """Return the run for a part that is fitted on `outputs`, which are `convert(inputs)`.

        The validation inputs pass through `convert` too, once that part asks for them.
        """
        if self.held_out is None or self.held_out.training is not inputs:
            return replace(self, held_out=None)
        earlier = self.held_out.load  # not `self`, which would keep the `inputs` in memory

        @cache
        def load() -> tuple[Any, Any] | None:
            return (loaded := earlier()) and (convert(loaded[0]), loaded[1])

        return replace(self, held_out=HeldOut(outputs, load))
