"""Transforms one after another, and a plain function as one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geojax._base.errors import UsageError
from geojax.learning.contract import Targets, Transform, take
from geojax.training.run import Run


@dataclass(frozen=True)
class Apply(Transform[None]):
    """A function of the rows, which learns nothing. `compose` wraps plain functions in this.

    Attributes:
        function: Takes a matrix, and treats each of its rows by itself.

    Example:
        >>> import numpy as np
        >>> from geojax import learning
        >>> learning.Apply(np.sqrt).transform(None, np.array([[4.0, 9.0]])).tolist()
        [[2.0, 3.0]]
    """

    function: Callable[[Any], Any]

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> None:
        """Refuse a function that mixes rows: a prediction would depend on the rest of its batch."""
        together, alone = (self.transform(None, take(inputs, slice(n))) for n in (None, 1))
        is_alike = np.ndim(together) > 0 and together[:1].shape == alone.shape
        if not (is_alike and np.allclose(together[:1], alone, 1e-3, 1e-6, equal_nan=True)):
            raise UsageError(
                "a function that is a transform must treat each row by itself: to learn from the "
                "training shapes, use a learning.Transform such as Standardise()"
            )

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
