"""The state and the metrics of a run so far."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from geojax.training.results import Trained
from geojax.training.steps import TrainState

# The metrics of which a higher value is better. Of all others, a lower one is.
_HIGHER_IS_BETTER = ("accuracy", "elbo")


@dataclass(frozen=True, eq=False)
class History:
    """A run up to its last check, which is all that a checkpoint holds.

    Attributes:
        state: The state after the last update.
        best_variables: The module's variables at the best check before the last.
        metrics: Each training metric at each step.
        validation: Each metric at each check on the validation data, or NaN if there is none.
        checks: The step of each check.
        monitor: The validation metric that says which check is best, or None to take the last.
    """

    state: TrainState
    best_variables: Mapping[str, Any]
    metrics: Mapping[str, np.ndarray]
    validation: Mapping[str, np.ndarray]
    checks: Int[np.ndarray, " _checks"]
    monitor: str | None = None

    @classmethod
    def start(cls, state: TrainState, names: list[str], monitor: str | None) -> Self:
        """Return the history before the first update, for metrics with these `names`."""
        empty = {name: np.zeros(0, np.float32) for name in names}
        return cls(state, state.variables, empty, empty, np.zeros(0, np.int64), monitor)

    @property
    def step(self) -> int:
        """The number of updates so far."""
        return len(self.metrics["loss"])

    @property
    def checks_since_best(self) -> int:
        """The number of checks that came after the best one."""
        if self.monitor is None or not len(self.checks):
            return 0
        sign = -1 if self.monitor in _HIGHER_IS_BETTER else 1
        scores = np.nan_to_num(sign * self.validation[self.monitor], nan=np.inf)
        return len(scores) - 1 - int(scores.argmin())

    def extended(
        self,
        state: TrainState,
        metrics: Mapping[str, np.ndarray],
        scores: Mapping[str, float],
        check_every: int,
    ) -> Self:
        """Return the history after further updates with their `metrics`, and one check's `scores`.

        A finished run's last check may lie between two multiples of `check_every`. It is dropped
        when the run is continued, since an unbroken run would not have made it.
        """
        is_regular = self.step % check_every == 0
        kept = slice(None if is_regular else -1)
        is_best = is_regular and not self.checks_since_best
        return replace(
            self,
            state=state,
            best_variables=self.state.variables if is_best else self.best_variables,
            metrics={name: np.append(old, metrics[name]) for name, old in self.metrics.items()},
            validation={
                name: np.append(old[kept], np.float32(scores.get(name, np.nan)))
                for name, old in self.validation.items()
            },
            checks=np.append(self.checks[kept], self.step + len(metrics["loss"])),
        )

    def result(self, module: Any, resumed_from: int) -> Trained:
        """Return the `module` with the variables of the best check, and the record of the run."""
        since = self.checks_since_best
        is_validated = not all(np.isnan(values).all() for values in self.validation.values())
        return Trained(
            module,
            self.best_variables if since else self.state.variables,
            int(self.checks[-1 - since]) if since else self.step,
            dict(self.metrics),
            dict(self.validation) if is_validated else {},
            self.checks,
            resumed_from,
        )
