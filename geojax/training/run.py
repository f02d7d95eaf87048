"""The circumstances of a run of training, which leave its settings alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from geojax.errors import UsageError


@dataclass(frozen=True)
class Run:
    """Its randomness, where it keeps checkpoints, and its devices (by default all).

    `on_losses` is told the name and the losses of each stage that ends. A checkpoint is resumed
    only by the run that wrote it. That is known by its data, model and settings, unless the caller
    vouches for those with a digest as its `identity`.
    """

    seed: int = 0
    checkpoints: Path | None = None
    devices: tuple[Any, ...] | None = None
    name: str = "training"
    on_losses: Callable[[str, np.ndarray], None] | None = None
    identity: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise UsageError(f"the seed must be a whole number, 0 or more, not {self.seed}")
        object.__setattr__(self, "seed", int(self.seed))  # JSON has no NumPy integers

    def stage(self, name: str) -> Self:
        """A part of this run, with its own randomness and checkpoints."""
        seed = np.random.SeedSequence([self.seed, *name.encode()]).generate_state(1)[0] >> 1
        folder = self.checkpoints / name.replace(" ", "-") if self.checkpoints else None
        return replace(self, seed=int(seed), checkpoints=folder, name=name)
