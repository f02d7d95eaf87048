"""The views around an upright shape in their order, which tells a desk's front from its back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.projection import singular_vectors
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

_DIMENSIONS = 128  # for each view
_MOST_EXAMPLES = 1024
_MARGIN = 0.05  # in cosines; a box looks much the same from four sides, and mostly stands right
_BLOCK = 1024

Views = Float[np.ndarray, "_shapes _views _features"]


class RingState(NamedTuple):
    """The views' mean and principal axes, and training shapes that show which way to face.

    A shape is turned only if that makes it more like one of those by the `margin`.
    """

    centre: np.ndarray
    axes: Rows
    examples: Rows
    margin: float = 0.0


@dataclass(frozen=True)
class OrderedViews(Transform[RingState]):
    """Joins the features of a ring of views, in their order, into a row of length 1.

    Training shapes are taken as they stand. A new shape need not face their way: its ring starts
    at the view that makes it most like one of them.
    """

    def fit(self, inputs: Views, targets: Targets | None, run: Run) -> RingState:
        chosen = run.generator("ring").permutation(len(inputs))[:_MOST_EXAMPLES]
        sample = inputs[np.sort(chosen)]
        flat = sample.reshape(-1, inputs.shape[2]).astype(np.float32)
        centre = flat.mean(axis=0)
        axes = singular_vectors(flat - centre, _DIMENSIONS, run.stage("ring").seed)
        return RingState(centre, axes, _rows(sample, centre, axes, None), _MARGIN)

    def fit_transform(
        self, inputs: Views, targets: Targets | None, run: Run
    ) -> tuple[RingState, Rows]:
        state = self.fit(inputs, targets, run)
        return state, _rows(inputs, state.centre, state.axes, None)

    def transform(self, state: RingState, inputs: Views) -> Rows:
        return _rows(inputs, *state)


def _rows(
    views: Views, centre: np.ndarray, axes: Rows, examples: Rows | None, margin: float = 0.0
) -> Rows:
    rows = []
    for block in np.array_split(views, -(-len(views) // _BLOCK)):
        reduced = (block - centre) @ axes
        starts = range(1 if examples is None else views.shape[1])
        turned = np.array([np.roll(reduced, s, axis=1).reshape(len(block), -1) for s in starts])
        best = np.zeros(len(block), int)
        if examples is not None:
            likeness = np.array([(unit_rows(turn) @ examples.T).max(axis=1) for turn in turned])
            likeness[0] += margin
            best = likeness.argmax(axis=0)
        rows.append(unit_rows(turned[best, np.arange(len(block))]))
    return np.concatenate(rows)
