"""The settings of one stage of a built-in method's training."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from geojax._base.settings import Count, NonNegative, Positive, Settings, Share

if TYPE_CHECKING:
    import optax


@dataclass(frozen=True)
class Schedule(Settings):
    """The length, batch size and learning rate of one stage of training.

    It runs for `steps` updates or `epochs` passes, whichever is more. So a small collection
    converges, and a large one is seen often enough.

    Attributes:
        steps: The least number of updates.
        epochs: The least number of passes over the examples.
        batch_size: The most examples in a batch.
        learning_rate: Adam's initial learning rate. It falls to zero along a half cosine.

    Example:
        >>> from geojax.training import Schedule
        >>> schedule = Schedule(steps=100, epochs=5, batch_size=10)
        >>> schedule.total_steps(50), schedule.total_steps(5000)
        (100, 2500)
    """

    steps: Annotated[int, Field(ge=0)] = 1000
    epochs: Annotated[int, Field(ge=0)] = 20
    batch_size: Count = 128
    learning_rate: Positive = 0.003

    def total_steps(self, examples: int) -> int:
        """Return the number of updates for a training set of that many `examples`."""
        return max(self.steps, self.epochs * -(-examples // self.batch_size))

    def optimiser(self, examples: int) -> "optax.GradientTransformation":
        """Return Adam, with a cosine decay over the updates for that many `examples`."""
        return _cosine_adam(self.learning_rate, self.total_steps(examples))


@dataclass(frozen=True)
class MuonSchedule(Schedule):
    """A `Schedule` whose optimiser is Muon (Jordan et al. 2024), with clipped gradients.

    Muon orthogonalises the update of each weight matrix. On batches of one mesh it reaches a lower
    loss than Adam in as many steps.

    Attributes:
        weight_decay: The decoupled decay of the weight matrices.
        warm_up: The share of the steps over which the learning rate first rises from zero.

    Example:
        >>> from geojax.training import MuonSchedule
        >>> MuonSchedule(steps=100, epochs=5, batch_size=1).total_steps(50)
        250
    """

    weight_decay: NonNegative = 0.05
    warm_up: Share = 0.03

    def optimiser(self, examples: int) -> "optax.GradientTransformation":
        """Return Muon, with a warm-up and a cosine decay over the updates for these `examples`."""
        return _cosine_muon(self, self.total_steps(examples))


@lru_cache(maxsize=32)
def _cosine_muon(schedule: MuonSchedule, steps: int) -> "optax.GradientTransformation":
    """Return Muon under a `schedule` of so many `steps`. It is cached, as `_cosine_adam` is."""
    import optax

    rates = _cosine_rates(schedule.learning_rate, steps, round(schedule.warm_up * steps))
    muon = optax.contrib.muon(rates, weight_decay=schedule.weight_decay)
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


@lru_cache(maxsize=32)
def _cosine_adam(peak: float, steps: int) -> "optax.GradientTransformation":
    """Return Adam with a learning rate that falls from `peak` to zero over `steps`.

    It is cached, because repeated fits share a compilation only if their optimiser is one object.
    """
    import optax

    return optax.adam(_cosine_rates(peak, steps))


def _cosine_rates(peak: float, steps: int, rising: int = 0) -> "optax.Schedule":
    """Return learning rates that fall from `peak` along a half cosine, after `rising` steps."""
    import jax.numpy as jnp

    # The rates are a table, since devices round a float32 cosine differently.
    rates = peak * (1 + np.cos(np.pi * np.arange(steps + 1) / max(steps, 1))) / 2
    rates[:rising] *= np.arange(1, rising + 1) / (rising + 1)
    return lambda step: jnp.asarray(rates.astype(np.float32))[step]
