"""Transforms one after another, and a plain function as one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geojax.learning.contract import Targets, Transform
from geojax.training.run import Run


@dataclass(frozen=True)
class Apply(Transform[None]):
    """A function of the rows, which learns nothing. `compose` wraps plain functions in this.

    Attributes:
        function: Takes a matrix, and gives one with a row for each of its rows.

    Example:
        >>> import numpy as np
        >>> from geojax import learning
        >>> learning.Apply(np.sqrt).transform(None, np.array([[4.0, 9.0]])).tolist()
        [[2.0, 3.0]]
    """

    function: Callable[[Any], Any]

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> None:
        return None

    def transform(self, state: None, inputs: Any) -> Any:
        return np.asarray(self.function(inputs))


@dataclass(frozen=True)
class Chain(Transform[tuple[Any, ...]]):
    """Each of the `steps` takes the output of the one before. The state has one for each."""

    steps: tuple[Transform, ...]

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> tuple[Any, ...]:
        if not self.steps:
            return ()
        states, inputs = Chain(self.steps[:-1]).fit_transform(inputs, targets, run)
        return *states, self.steps[-1].fit(inputs, targets, self._run(len(states), run))

    def fit_transform(
        self, inputs: Any, targets: Targets | None, run: Run
    ) -> tuple[tuple[Any, ...], Any]:
        states = []
        for place, step in enumerate(self.steps):
            state, inputs = step.fit_transform(inputs, targets, self._run(place, run))
            states.append(state)
        return tuple(states), inputs

    def transform(self, state: tuple[Any, ...], inputs: Any) -> Any:
        for step, own in zip(self.steps, state, strict=True):
            inputs = step.transform(own, inputs)
        return inputs

    def _run(self, place: int, run: Run) -> Run:
        """Two steps of one kind must not share their seeds and checkpoints."""
        is_repeat = type(self.steps[place]) in map(type, self.steps[:place])
        return run.stage(f"step {place + 1}") if is_repeat else run
