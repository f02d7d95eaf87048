"""The context of a fit: its seed, checkpoints, devices and subjects."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from geojax._base.errors import UsageError
from geojax._base.files import PathLike

# The start of the name of every checkpoint's folder.
CHECKPOINT_PREFIX = "geojax-checkpoint-"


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

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise UsageError(f"the seed must be a whole number, 0 or more, not {self.seed}")
        object.__setattr__(self, "seed", int(self.seed))  # JSON has no NumPy integers

    def stage(self, name: str) -> Self:
        """Return the run for the stage with this `name`, which has its own seed and checkpoints."""
        seed = np.random.SeedSequence([self.seed, *name.encode()]).generate_state(1)[0] >> 1
        folder = Path(self.checkpoints, name.replace(" ", "-")) if self.checkpoints else None
        return replace(self, seed=int(seed), checkpoints=folder, name=name)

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
