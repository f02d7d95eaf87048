"""Pooling a shape's views so that what depends on the camera counts little."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.neighbours.candidates import nearest_others
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

_POWER = 0.75  # between whitening, at a half, and the inverse of the covariance
_MOST_AXES = 512
_MOST_EXAMPLES = 2048
_FEWEST_PAIRED = 100  # among fewer shapes, the nearest is too often of another kind
_LEAST_SPREAD = 0.01  # of a feature, beside the mean spread
_BLOCK = 512

Views = Float[np.ndarray, "_shapes _views _features"]


class WithinShape(NamedTuple):
    """Views become `(views - centre) * scale`, and are then shrunk along `axes` by `factors`."""

    centre: np.ndarray
    scale: np.ndarray
    axes: Rows
    factors: np.ndarray


@dataclass(frozen=True)
class WhitenedViews(Transform[WithinShape]):
    """Within-class whitening (Hatch et al. 2006), with no need for labels.

    A direction in which one shape's views differ tells of the camera and not of the shape, so it is
    shrunk. For ranking, a second round takes each shape's views together with those of its nearest
    shape, which is mostly of its kind. The views are then averaged at length 1.
    """

    def fit(self, inputs: Views, targets: Targets | None, run: Run) -> WithinShape:
        chosen = np.sort(run.generator("views").permutation(len(inputs))[:_MOST_EXAMPLES])
        sample = inputs[chosen].astype(np.float32)
        centre, spread = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1))
        scale = 1 / np.maximum(spread, _LEAST_SPREAD * (spread.mean() or 1))
        views = (sample - centre) * scale
        means = views.mean(axis=1)
        residuals = (views - means[:, None]).reshape(-1, views.shape[2])
        state = WithinShape(centre, scale, *_shrinkage(residuals))
        if targets is not None or len(sample) < _FEWEST_PAIRED:
            return state
        nearest = nearest_others(self.transform(state, sample), 1, None)[0][:, 0]
        # The scatter of two shapes' views together is that of each, and that of their two means.
        steps = (means - means[nearest]) * views.shape[1] ** 0.5 / 2
        return WithinShape(centre, scale, *_shrinkage(np.vstack([residuals, steps])))

    def transform(self, state: WithinShape, inputs: Views) -> Rows:
        rows = []
        for block in np.array_split(inputs, -(-len(inputs) // _BLOCK)):
            views = ((block - state.centre) * state.scale).reshape(-1, block.shape[2])
            views += (views @ state.axes * (state.factors - 1)) @ state.axes.T
            rows.append(unit_rows(unit_rows(views).reshape(block.shape).mean(axis=1)))
        return np.concatenate(rows)


def _shrinkage(residuals: Rows) -> tuple[Rows, np.ndarray]:
    """The main axes of the `residuals`, and the factor for each beside that of all other axes."""
    squares, axes = _principal_axes(residuals)
    factors = (1 + squares / (squares.sum() / residuals.shape[1] or 1)) ** -_POWER
    rest = factors[_MOST_AXES] if len(factors) > _MOST_AXES else 1
    return axes[:, :_MOST_AXES], factors[:_MOST_AXES] / rest


def _principal_axes(rows: Rows) -> tuple[np.ndarray, Rows]:
    """The sums of squares along the principal axes of centred `rows`, largest first, and those."""
    if len(rows) < rows.shape[1] // 2:
        _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
        return strengths**2, directions.T
    squares, axes = np.linalg.eigh(rows.T @ rows)
    return squares[::-1].clip(min=0), axes[:, ::-1]
