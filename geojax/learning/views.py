"""Pooling a shape's views so that what depends on the camera counts little."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geojax._base.arrays import matmul, namespace
from geojax.learning.contract import Rows, Targets, Transform, Views, split_rows
from geojax.learning.neighbours.candidates import nearest_others
from geojax.learning.sampling import random_sample
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

# The fewest shapes for which each is paired with its nearest. Among fewer, the nearest is too
# often of another kind. No tuning is on record.
_MIN_PAIRED_SHAPES = 100
# A feature's standard deviation is raised to this share of the mean one, so that a nearly
# constant feature is not amplified.
_MIN_RELATIVE_STD = 0.01
# The number of shapes that are transformed at once, which bounds the memory in use.
_BATCH = 512


class ViewWhiteningState(NamedTuple):
    """A fitted whitening of views.

    Views become `(views - centre) * scale`, and are then shrunk along the `axes` by the `factors`.
    """

    centre: np.ndarray
    scale: np.ndarray
    axes: Rows
    factors: np.ndarray


@dataclass(frozen=True)
class WhitenedViews(Transform[ViewWhiteningState]):
    """Within-class whitening (Hatch et al. 2006) with each shape as a class, and mean pooling.

    A direction in which one shape's views differ describes the camera and not the shape, so it is
    shrunk. Without labels, so is the difference between each shape and its nearest, which is
    mostly of the same kind. The views are then scaled to length 1 and averaged.

    Attributes:
        power: A direction is scaled by (1 + its variance / the mean variance) to the power of
            minus this. A half would whiten, and 1 would apply the inverse covariance.
        max_axes: The most directions that are shrunk.
        max_examples: The most shapes that it is fitted on.
    """

    power: float = 0.75
    max_axes: int = 512
    max_examples: int = 2048

    def fit(self, inputs: Views, targets: Targets | None, run: Run) -> ViewWhiteningState:
        """Standardise the features, and find the directions in which a shape's views differ."""
        chosen = random_sample(len(inputs), self.max_examples, run.generator("views"))
        sample = inputs[chosen].astype(np.float32)
        centre, std = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1))
        scale = 1 / np.maximum(std, _MIN_RELATIVE_STD * (std.mean() or 1))
        views = (sample - centre) * scale
        means = views.mean(axis=1)
        residuals = (views - means[:, None]).reshape(-1, views.shape[2])
        state = ViewWhiteningState(centre, scale, *self._shrinkage(residuals))
        if targets is not None or len(sample) < _MIN_PAIRED_SHAPES:
            return state
        nearest = nearest_others(self.transform(state, sample), 1, None)[0][:, 0]
        # The scatter of two shapes' views together is that of each, plus that of their two means.
        steps = (means - means[nearest]) * views.shape[1] ** 0.5 / 2
        return ViewWhiteningState(centre, scale, *self._shrinkage(np.vstack([residuals, steps])))

    def transform(self, state: ViewWhiteningState, inputs: Views) -> Rows:
        """Return the mean of each shape's whitened views, at length 1."""
        rows = []
        for batch in split_rows(inputs, _BATCH):
            views = ((batch - state.centre) * state.scale).reshape(-1, batch.shape[2])
            views += matmul(matmul(views, state.axes) * (state.factors - 1), state.axes.T)
            rows.append(unit_rows(unit_rows(views).reshape(batch.shape).mean(axis=1)))
        return namespace(*rows).concat(rows)

    def _shrinkage(self, residuals: Rows) -> tuple[Rows, np.ndarray]:
        """Return the leading principal axes of the `residuals`, and the factor to shrink each by.

        The factors are relative to that of the first axis that is not kept.
        """
        squares, axes = _principal_axes(residuals)
        factors = (1 + squares / (squares.sum() / residuals.shape[1] or 1)) ** -self.power
        rest = factors[self.max_axes] if len(factors) > self.max_axes else 1
        return axes[:, : self.max_axes], factors[: self.max_axes] / rest


def _principal_axes(rows: Rows) -> tuple[np.ndarray, Rows]:
    """Return the sums of squares along the principal axes of centred `rows`, and those axes.

    The largest comes first, and the axes are columns.
    """
    if len(rows) < rows.shape[1] // 2:
        _, singular_values, directions = np.linalg.svd(rows, full_matrices=False)
        return singular_values**2, directions.T
    squares, axes = np.linalg.eigh(rows.T @ rows)
    return squares[::-1].clip(min=0), axes[:, ::-1]
