"""The circumstances of a run of training: its seed, checkpoints, devices and subjects."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from geojax._base.errors import UsageError
from geojax._base.files import PathLike

CHECKPOINT_PREFIX = "geojax-checkpoint-"  # starts the name of each checkpoint's folder


@dataclass(frozen=True)
class Run:
    """The randomness of a run, where it keeps checkpoints, and the devices that it uses.

    Attributes:
        seed: Decides the initial weights, the batches and all noise.
        checkpoints: A folder. The same call goes on from its last checkpoint.
        devices: JAX's devices; by default all of this machine's.
        name: What progress bars and errors call it.
        on_losses: Is told the name and the losses of each stage that ends.
        identity: A checkpoint is resumed only by the run that wrote it, which is known by its
            data, module, loss and optimiser. This digest, if it is given, stands for those.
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
        """The part of this run with that `name`, which has its own seed and checkpoints."""
        seed = np.random.SeedSequence([self.seed, *name.encode()]).generate_state(1)[0] >> 1
        folder = Path(self.checkpoints, name.replace(" ", "-")) if self.checkpoints else None
        return replace(self, seed=int(seed), checkpoints=folder, name=name)

    def generator(self, name: str) -> np.random.Generator:
        """NumPy's random numbers for the stage with that `name`."""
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
