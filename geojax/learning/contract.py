"""What a transform and a head do. Both hold settings alone: what they learn is returned."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from jaxtyping import Float, Int

from geojax.learning.neighbours.ranking import one_vector_each
from geojax.training.run import Run

State = TypeVar("State")

Rows = Float[np.ndarray, "_shapes _features"]
# Classes are numbered from 0, and each has a shape.
Targets = Int[np.ndarray, " _shapes"]
Probabilities = Float[np.ndarray, "_shapes _classes"]


class Transform(ABC, Generic[State]):
    """A step of a method, which is fitted on training shapes and then applied to any.

    Its state is arrays and numbers, in any nesting of named tuples, tuples and dictionaries, so
    that it is stored without pickles. The fields of a frozen dataclass become settings.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> class Centre(learning.Transform):
        ...     def fit(self, inputs, targets, run):
        ...         return inputs.mean(axis=0)
        ...     def transform(self, state, inputs):
        ...         return inputs - state
        >>> Centre().fit_transform(np.array([[1.0], [3.0]]), None, training.Run())[1].tolist()
        [[-1.0], [1.0]]
    """

    @abstractmethod
    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> State:
        """Learn the state.

        Args:
            inputs: A row for each training shape.
            targets: Each one's class, numbered from 0, or None without labels.
            run: The seed for anything random, and the place for checkpoints. A split of the rows
                must keep together those that `run.subjects_of(len(inputs))` numbers alike.

        Returns:
            All that `transform` needs.
        """

    @abstractmethod
    def transform(self, state: State, inputs: Any) -> Any:
        """A new row for each row of `inputs`, which depends on that row and the `state` alone."""

    def fit_transform(self, inputs: Any, targets: Targets | None, run: Run) -> tuple[State, Any]:
        """The state, and the transformed `inputs`. The arguments are those of `fit`."""
        state = self.fit(inputs, targets, run)
        return state, self.transform(state, inputs)


class Head(Transform[State]):
    """The last step of a classifier. Its `transform` gives what supervised retrieval ranks by.

    Attributes:
        calibrates: Whether `fit` sets a temperature on held-out shapes by itself. If not, geojax
            fits the method a second time to set one.
        judges_novelty: Whether it has a `novelty` of its own. If not, unfamiliar shapes are told
            by their distance from the training shapes.

    Example:
        >>> import numpy as np, scipy
        >>> from geojax import learning, training
        >>> class NearestMean(learning.Head):
        ...     def fit(self, inputs, targets, run):
        ...         return np.array([inputs[targets == c].mean(0) for c in np.unique(targets)])
        ...     def transform(self, state, inputs):
        ...         return -scipy.spatial.distance.cdist(inputs, state)
        ...     def probabilities(self, state, inputs):
        ...         return scipy.special.softmax(self.transform(state, inputs), axis=1)
        >>> state = NearestMean().fit(np.eye(2), np.arange(2), training.Run())
        >>> NearestMean().probabilities(state, np.eye(2)).argmax(axis=1).tolist()
        [0, 1]
    """

    calibrates: ClassVar[bool] = False
    judges_novelty: ClassVar[bool] = False

    @abstractmethod
    def probabilities(self, state: State, inputs: Any) -> Probabilities:
        """The probability of each class for each row of `inputs`, under the fitted `state`."""

    def novelty(self, state: State, inputs: Any) -> Float[np.ndarray, " _shapes"]:
        """With `judges_novelty`: a number for each of the `inputs`, above 0 if it is unfamiliar."""
        raise NotImplementedError

    def novelty_features(self, state: State, inputs: Any) -> Rows:
        """The rows by which unfamiliar shapes are told: by default the `inputs` themselves."""
        return one_vector_each(inputs)


def take(inputs: Any, rows: Any) -> Any:
    """Some `rows` of the `inputs`, which are an array or a dictionary of inputs."""
    if isinstance(inputs, dict):
        return {name: take(part, rows) for name, part in inputs.items()}
    return inputs[rows]


def row_count(inputs: Any) -> int:
    """The number of shapes in `inputs`, which are an array or a dictionary of inputs."""
    return row_count(next(iter(inputs.values()))) if isinstance(inputs, dict) else len(inputs)
