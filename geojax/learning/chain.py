"""A sequence of transforms as one transform, and a plain function as a transform."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from geojax._base.arrays import namespace
from geojax._base.errors import UsageError
from geojax.learning.contract import Targets, Transform, arrays_in, map_arrays, take
from geojax.learning.layout import Flatten, Pad
from geojax.training.run import Run


@dataclass(frozen=True)
class Apply(Transform[None]):
    """A transform that applies a function, and learns nothing.

    `compose` wraps plain functions in this.

    Attributes:
        function: Takes the inputs of many shapes, and treats each shape's by itself. Its argument
            and its result are each an array, or a dictionary of arrays.

    Example:
        >>> import numpy as np
        >>> from geojax import learning
        >>> learning.Apply(np.sqrt).transform(None, np.array([[4.0, 9.0]])).tolist()
        [[2.0, 3.0]]
    """

    function: Callable[[Any], Any]

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> None:
        """Check that the function treats each row by itself.

        Otherwise a shape's prediction would depend on the other shapes in its batch.
        """
        together, alone = (self.transform(None, take(inputs, slice(n))) for n in (None, 1))
        if not all(map(_starts_with, arrays_in(together), arrays_in(alone))):
            raise UsageError(
                "a function that is a transform must treat each row by itself: to learn from the "
                "training shapes, use a learning.Transform such as Standardise()"
            )

    def transform(self, state: None, inputs: Any) -> Any:
        """Return the function of the `inputs`, as arrays."""
        xp, function = namespace(*arrays_in(inputs)), self.function
        if isinstance(function, np.ufunc) and function is getattr(np, function.__name__, None):
            function = getattr(xp, function.__name__, function)  # `np.log` becomes `jnp.log`
        return map_arrays(xp.asarray, function(inputs))


@dataclass(frozen=True)
class Chain(Transform[tuple[Any, ...]]):
    """A transform that applies its `steps` in order. Its state is a tuple of the steps' states."""

    steps: tuple[Transform, ...]

    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> tuple[Any, ...]:
        """Fit the steps in order, without computing the last one's output."""
        if not self.steps:
            return ()
        earlier = Chain(self.steps[:-1])
        states, outputs = earlier.fit_transform(inputs, targets, run)
        run = run.after(inputs, outputs, partial(earlier.transform, states))
        return *states, self.steps[-1].fit(outputs, targets, self._run_of_step(len(states), run))

    def fit_transform(
        self, inputs: Any, targets: Targets | None, run: Run
    ) -> tuple[tuple[Any, ...], Any]:
        """Fit each step on the output of the one before, and return the states and the output."""
        states = []
        for index, step in enumerate(self.steps):
            state, outputs = step.fit_transform(inputs, targets, self._run_of_step(index, run))
            inputs, run = outputs, run.after(inputs, outputs, partial(step.transform, state))
            states.append(state)
        return tuple(states), inputs

    def transform(self, state: tuple[Any, ...], inputs: Any) -> Any:
        """Pass the `inputs` through every step."""
        for step, step_state in zip(self.steps, state, strict=True):
            inputs = step.transform(step_state, inputs)
        return inputs

    def _run_of_step(self, index: int, run: Run) -> Run:
        """Return the `Run`, with its seed and checkpoints, for fitting the step at `index`.

        A step of the same class as an earlier one gets a stage of its own, so that the two do not
        share their seeds and checkpoints. Steps that only arrange arrays are not counted, so that
        they change no seed.
        """
        number = sum(not isinstance(step, Pad | Flatten) for step in self.steps[: index + 1])
        is_repeat = type(self.steps[index]) in map(type, self.steps[:index])
        return run.stage(f"step {number}") if is_repeat else run


def _starts_with(rows: np.ndarray, first: np.ndarray) -> bool:
    """Return whether the `rows` begin with the one row of `first`, to within rounding."""
    is_alike = rows.ndim > 0 and rows[:1].shape == first.shape
    return is_alike and np.allclose(rows[:1], first, 1e-3, 1e-6, equal_nan=True)
