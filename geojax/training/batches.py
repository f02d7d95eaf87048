"""How long a stage of training runs, and which examples each of its steps sees."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from geojax.settings import Count, Positive, Settings


@dataclass(frozen=True)
class Schedule(Settings):
    """Train for `steps` updates or `epochs` passes, whichever is more.

    So a small collection converges, and a large one is seen often enough.
    """

    steps: Annotated[int, Field(ge=0)] = 1000
    epochs: Annotated[int, Field(ge=0)] = 20
    batch_size: Count = 128
    learning_rate: Positive = 0.003

    def batches_per_epoch(self, examples: int) -> int:
        return -(-examples // self.batch_size)

    def total_steps(self, examples: int) -> int:
        return max(self.steps, self.epochs * self.batches_per_epoch(examples))

    def rates(self, steps: Int[np.ndarray, " steps"], examples: int) -> Float[np.ndarray, " steps"]:
        """A half cosine from the learning rate down to zero."""
        return self.learning_rate * (1 + np.cos(np.pi * steps / self.total_steps(examples))) / 2


def batch_indices(
    seed: int, steps: Int[np.ndarray, " steps"], examples: int, batches: int, devices: int
) -> Int[np.ndarray, "devices steps rows"]:
    """Each device's examples at each step, padded with -1.

    The batch of a step depends on the seed and the step alone, so neither a restart nor the
    number of devices changes it.
    """
    size = -(-examples // batches)
    indices = np.full((len(steps), -(-size // devices) * devices), -1, np.int32)
    for row, step in zip(indices, steps.tolist(), strict=True):
        batch = _shuffled(seed, step // batches, examples)[step % batches :: batches]
        row[: len(batch)] = batch
    return indices.reshape(len(steps), devices, -1).swapaxes(0, 1)


@lru_cache(maxsize=1)
def _shuffled(seed: int, epoch: int, examples: int) -> Int[np.ndarray, " examples"]:
    return np.random.default_rng([seed, epoch]).permutation(examples)
