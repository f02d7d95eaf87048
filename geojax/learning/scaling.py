"""Centring and scaling rows of features."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.neighbours.ranking import squared_distances
from geojax.training.run import Run

Groups = Float[np.ndarray, "_shapes _groups _features"]

_LEAST_LENGTH = 1e-9
_LEAST_SPREAD = 1e-6
_MOST_COMPARED = 2000
_ROUNDING = 1e-6  # of a column's size: what float32 may add to a constant


class Scaling(NamedTuple):
    """Rows become `(rows - centre) * factors`."""

    centre: np.ndarray
    factors: np.ndarray


@dataclass(frozen=True)
class Standardise(Transform[Scaling]):
    """Gives each column a mean of 0 and a variance of 1. A constant column becomes 0.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> rows = np.array([[1.0, 500.0, 7.0], [3.0, 100.0, 7.0]])
        >>> learning.Standardise().fit_transform(rows, None, training.Run())[1].tolist()
        [[-1.0, 1.0, 0.0], [1.0, -1.0, 0.0]]
    """

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Scaling:
        centre, spread = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float)
        return Scaling(centre, 1 / np.where(spread > _ROUNDING * np.abs(centre), spread, np.inf))

    def transform(self, state: Scaling, inputs: Rows) -> Rows:
        return (inputs - state.centre) * state.factors


@dataclass(frozen=True)
class UnitVariance(Standardise):
    """Centres the rows, and scales all columns by one factor to a total variance of 1.

    No ranking changes. A size that is added afterwards then counts, for a factor of e, about as
    much as another kind of shape.
    """

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Scaling:
        spread = max(np.sqrt(inputs.var(axis=0).sum()), _LEAST_SPREAD)
        return Scaling(inputs.mean(axis=0), np.full(inputs.shape[1], 1 / spread))


@dataclass(frozen=True)
class UnitMedian(Standardise):
    """Centres the rows, and scales them to a median distance of 1, which outliers do not sway."""

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Scaling:
        sample = inputs[run.generator("median").permutation(len(inputs))[:_MOST_COMPARED]]
        return Scaling(inputs.mean(axis=0), np.full(inputs.shape[1], 1 / median_distance(sample)))


@dataclass(frozen=True)
class Normalise(Transform[None]):
    """Scales each row to length 1, so that Euclidean distance ranks as the cosine does.

    Example:
        >>> import numpy as np
        >>> from geojax import learning
        >>> learning.Normalise().transform(None, np.array([[3.0, 4.0]])).tolist()
        [[0.6, 0.8]]
    """

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> None:
        return None

    def transform(self, state: None, inputs: Rows) -> Rows:
        return unit_rows(inputs)


@dataclass(frozen=True)
class NormaliseGroups(Transform[np.ndarray]):
    """Joins a shape's groups of features in a row of length 1, in which each has an equal part.

    Each group is first centred on the training shapes, whose mean is the state.
    """

    def fit(self, inputs: Groups, targets: Targets | None, run: Run) -> np.ndarray:
        return inputs.mean(axis=0)

    def transform(self, state: np.ndarray, inputs: Groups) -> Rows:
        centred = inputs - state
        lengths = np.linalg.norm(centred, axis=2, keepdims=True) * centred.shape[1] ** 0.5
        return (centred / lengths.clip(min=_LEAST_LENGTH)).reshape(len(centred), -1)


@dataclass(frozen=True)
class NormaliseViews(Transform[np.ndarray]):
    """Centres each view's vector on the mean view, which is the state, and scales it to 1."""

    def fit(self, inputs: Groups, targets: Targets | None, run: Run) -> np.ndarray:
        return inputs.mean(axis=1, dtype=np.float32).mean(axis=0)

    def transform(self, state: np.ndarray, inputs: Groups) -> Groups:
        return unit_rows((inputs - state).reshape(-1, inputs.shape[2])).reshape(inputs.shape)


def median_distance(rows: Rows) -> float:
    """The median distance between `rows` that differ by more than rounding, or 1 if none do."""
    squares = squared_distances(rows, rows)
    distinct = squares[squares > (10 * _ROUNDING) ** 2 * np.sum(rows**2, axis=1).mean()]
    return float(np.sqrt(np.median(distinct))) if len(distinct) else 1.0


def unit_rows(rows: Rows) -> Rows:
    """Each of the `rows` at length 1, unless it is zero."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=_LEAST_LENGTH)
