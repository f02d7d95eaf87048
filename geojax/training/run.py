"""The circumstances of a run of training: its seed, its checkpoints and its devices."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from geojax.errors import UsageError
from geojax.files import PathLike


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
