"""Centring and scaling rows of features."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float

from geojax._base.arrays import namespace
from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.kernels import precise_squared_distances
from geojax.training.run import Run

Groups = Float[Any, "_shapes _groups _features"]

# Lengths are raised to this before rows are divided by them, so that a row of zeros stays zero.
_MIN_LENGTH = 1e-9
# The same guard for the root of the total variance, in case all rows are equal.
_MIN_STD = 1e-6
# The most rows between which the median distance is taken, which bounds the memory in use.
_MAX_MEDIAN_SAMPLE = 2000
# A column counts as constant if its deviation is below this share of its mean. That is about ten
# times the rounding of float32.
_ROUNDING = 1e-6


class Scaling(NamedTuple):
    """A fitted scaling, under which rows become `(rows - centre) * factors`."""

    centre: np.ndarray
    factors: np.ndarray


@dataclass(frozen=True)
class Standardise(Transform[Scaling]):
    """A transform that gives each column a mean of 0 and a variance of 1.

    A constant column becomes 0.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> rows = np.array([[1.0, 500.0, 7.0], [3.0, 100.0, 7.0]])
        >>> learning.Standardise().fit_transform(rows, None, training.Run())[1].tolist()
        [[-1.0, 1.0, 0.0], [1.0, -1.0, 0.0]]
    """

    takes_rows: ClassVar[bool] = True

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Scaling:
        """Return each column's mean and the inverse of its standard deviation."""
        centre, std = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float)
        return Scaling(centre, 1 / np.where(std > _ROUNDING * np.abs(centre), std, np.inf))

    def transform(self, state: Scaling, inputs: Rows) -> Rows:
        """Return the centred and scaled `inputs`."""
        return (inputs - state.centre) * state.factors


@dataclass(frozen=True)
class UnitVariance(Standardise):
    """A transform that centres the rows, and scales them to a total variance of 1.

    All columns get the same factor, so no ranking changes. It sets the weight of the log size that
    `keep_size` appends: a factor of e in size then counts about as much as another kind of shape.
    """

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Scaling:
        """Return the mean row, and the one factor that gives a total variance of 1."""
        std = max(np.sqrt(inputs.var(axis=0).sum()), _MIN_STD)
        return Scaling(inputs.mean(axis=0), np.full(inputs.shape[1], 1 / std))


@dataclass(frozen=True)
class UnitMedian(Standardise):
    """A transform that centres the rows, and scales them to a median distance of 1.

    Unlike the variance, the median is not swayed by outliers.
    """

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Scaling:
        """Return the mean row, and the inverse of the median distance within a sample."""
        sample = inputs[run.generator("median").permutation(len(inputs))[:_MAX_MEDIAN_SAMPLE]]
        return Scaling(inputs.mean(axis=0), np.full(inputs.shape[1], 1 / median_distance(sample)))


@dataclass(frozen=True)
class Normalise(Transform[None]):
    """A transform that scales each row to length 1.

    Euclidean distance then ranks the rows as their cosine similarity does.

    Example:
        >>> import numpy as np
        >>> from geojax import learning
        >>> learning.Normalise().transform(None, np.array([[3.0, 4.0]])).tolist()
        [[0.6, 0.8]]
    """

    takes_rows: ClassVar[bool] = True

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> None:
        """Return None, since there is nothing to learn."""
        return

    def transform(self, state: None, inputs: Rows) -> Rows:
        """Return the `inputs` at length 1."""
        return unit_rows(inputs)


@dataclass(frozen=True)
class NormaliseGroups(Transform[np.ndarray]):
    """A transform that concatenates a shape's groups of features into a row of length 1.

    Each group is centred, and scaled to the same length as the others.
    """

    def fit(self, inputs: Groups, targets: Targets | None, run: Run) -> np.ndarray:
        """Return the mean of each group over the training shapes."""
        return inputs.mean(axis=0)

    def transform(self, state: np.ndarray, inputs: Groups) -> Rows:
        """Centre and scale each group, and concatenate them."""
        centred = inputs - state
        return (centred / _lengths(centred) / centred.shape[1] ** 0.5).reshape(len(centred), -1)


@dataclass(frozen=True)
class NormaliseViews(Transform[np.ndarray]):
    """A transform that centres each view's vector and scales it to length 1, without pooling."""

    def fit(self, inputs: Groups, targets: Targets | None, run: Run) -> np.ndarray:
        """Return the mean of all views of the training shapes."""
        return inputs.mean(axis=1, dtype=np.float32).mean(axis=0)

    def transform(self, state: np.ndarray, inputs: Groups) -> Groups:
        """Return the views, centred and at length 1."""
        return unit_rows((inputs - state).reshape(-1, inputs.shape[2])).reshape(inputs.shape)


def median_distance(rows: Rows) -> float:
    """Return the median distance between those `rows` that differ, or 1 if none do.

    Differences that are no more than rounding do not count.
    """
    squares = precise_squared_distances(rows, rows)
    distinct = squares[squares > (10 * _ROUNDING) ** 2 * np.sum(rows**2, axis=1).mean()]
    return float(np.sqrt(np.median(distinct))) if len(distinct) else 1.0


def unit_rows(rows: Rows) -> Rows:
    """Scale each of the `rows` to length 1. A row of zeros stays zero."""
    return rows / _lengths(rows)


def _lengths(vectors: Any) -> Any:
    """Return the lengths along the last axis, raised to `_MIN_LENGTH`.

    The floor is applied before the root, whose derivative at zero is infinite.
    """
    squares = (vectors * vectors).sum(axis=-1, keepdims=True)
    return namespace(vectors).sqrt(squares.clip(min=_MIN_LENGTH**2))
