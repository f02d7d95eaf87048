"""The interfaces of a transform and a head.

Both hold only settings. What they learn is returned by `fit` as a state, and passed back to them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from jaxtyping import Float, Int

from geojax._base.arrays import ArrayT, namespace
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.training.run import Run

State = TypeVar("State")

# A part is fitted on NumPy's arrays. It is applied to those or to JAX's, and returns the same kind.
Rows = Float[Any, "_shapes _features"]
Views = Float[Any, "_shapes _views _features"]
# The class of each shape. Classes are numbered from 0, and none is empty.
Targets = Int[np.ndarray, " _shapes"]
Probabilities = Float[Any, "_shapes _classes"]
Scores = Float[Any, "_shapes _classes"]


class Transform(ABC, Generic[State]):
    """A step of a method, which is fitted on the training shapes and then applied to any shapes.

    Its state is arrays and numbers, in any nesting of named tuples, tuples and dictionaries, so
    that it is stored without pickles. The fields of a frozen dataclass become settings.

    The built-in transforms and heads are fitted on NumPy's arrays. Once fitted, they take JAX's
    too, and work under `jit`, `vmap` and `grad`, with the state as a pytree.

    Attributes:
        takes_rows: Whether its inputs must be a matrix. Whatever your own descriptor returns is
            then flattened for it. If not, it gets that result in its own form.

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

    takes_rows: ClassVar[bool] = False

    @abstractmethod
    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> State:
        """Learn the state from the training shapes.

        Args:
            inputs: A row for each training shape.
            targets: Each one's class, numbered from 0, or None without labels.
            run: The seed for anything random, and the folder for checkpoints. If you split the
                rows, keep together those with the same number in `run.subjects_of(len(inputs))`.

        Returns:
            All that `transform` needs.
        """

    @abstractmethod
    def transform(self, state: State, inputs: Any) -> Any:
        """Return a new row for each row of `inputs`, under the fitted `state`.

        A row's result must not depend on the other rows.
        """

    def fit_transform(self, inputs: Any, targets: Targets | None, run: Run) -> tuple[State, Any]:
        """Return the state and the transformed `inputs`. `targets` and `run` are as in `fit`."""
        state = self.fit(inputs, targets, run)
        return state, self.transform(state, inputs)


class Head(Transform[State]):
    """The last step of a classifier, which gives class probabilities.

    Its `transform` returns the vectors by which supervised retrieval ranks shapes.

    Attributes:
        calibrates: Whether `fit` sets a temperature on held-out shapes by itself. If not, geojax
            fits the method a second time to set one.
        judges_novelty: Whether it implements `novelty`. If not, geojax detects unfamiliar shapes
            by their distance from the training shapes.
        takes_meshes: Whether its inputs are the arrays of `geojax.MeshOperators` for each shape.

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
    takes_meshes: ClassVar[bool] = False

    @abstractmethod
    def probabilities(self, state: State, inputs: Any) -> Probabilities:
        """Return each class's probability for each row of `inputs`, under the fitted `state`."""

    def novelty(self, state: State, inputs: Any) -> Float[Any, " _shapes"]:
        """Return a score for each row of `inputs` that is above 0 if the shape is unfamiliar.

        It is called with the fitted `state`, and only if the head sets `judges_novelty`.
        """
        raise NotImplementedError

    def novelty_features(self, state: State, inputs: Any) -> Rows:
        """Return the rows in which distance from the training shapes marks a shape as unfamiliar.

        By default these are the `inputs` themselves, whatever the fitted `state`.
        """
        return one_vector_each(inputs)


def map_arrays(function: Callable[[Any], Any], inputs: Any) -> Any:
    """Apply a `function` to `inputs` if that is an array, or to each array of a dictionary."""
    if isinstance(inputs, dict):
        return {name: map_arrays(function, part) for name, part in inputs.items()}
    return function(inputs)


def arrays_in(inputs: Any) -> list[Any]:
    """List the arrays of `inputs`, an array or a nested dictionary, in the order of their keys."""
    if isinstance(inputs, dict):
        return [array for name in sorted(inputs) for array in arrays_in(inputs[name])]
    return [inputs]


def is_matrix(inputs: Any) -> bool:
    """Return whether `inputs` is a plain row for each shape, and not a dictionary or a stack."""
    return getattr(inputs, "ndim", None) == 2


def take(inputs: Any, rows: Any) -> Any:
    """Select some `rows` of `inputs`, which is an array or a nested dictionary of arrays."""
    return map_arrays(lambda array: array[rows], inputs)


def row_count(inputs: Any) -> int:
    """Return the number of shapes in `inputs`, an array or a nested dictionary of arrays."""
    return row_count(next(iter(inputs.values()))) if isinstance(inputs, dict) else len(inputs)


def split_rows(rows: ArrayT, max_rows: int) -> list[ArrayT]:
    """Split `rows` into nearly equal batches of at most `max_rows`, to bound the memory in use."""
    return namespace(rows).array_split(rows, -(-len(rows) // max_rows))
