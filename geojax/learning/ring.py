"""Features from a ring of views in their order, which tells a desk's front from its back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from geojax._base.arrays import matmul, namespace
from geojax.learning.contract import Rows, Targets, Transform, Views, split_rows
from geojax.learning.projection import singular_vectors
from geojax.learning.sampling import random_sample
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

# The number of shapes that are transformed at once, which bounds the memory in use.
_BATCH = 1024


class RingState(NamedTuple):
    """The views' mean and principal axes, the rows of some training shapes, and the `margin`."""

    centre: np.ndarray
    axes: Rows
    examples: Rows
    margin: float


@dataclass(frozen=True)
class OrderedViews(Transform[RingState]):
    """A transform that concatenates a ring of views, in their order, into a row of length 1.

    Training shapes are taken as they stand. A new shape may face another way, so its ring is
    rotated to start at the view that makes it most similar to one of the training shapes.

    Attributes:
        dimensions: The number of principal components that are kept of each view.
        max_examples: The most training shapes that are kept for that comparison.
        margin: A ring is rotated only if that raises its best cosine similarity by this much. A
            box looks much the same from four sides, and most shapes already face the right way.
    """

    dimensions: int = 128
    max_examples: int = 1024
    margin: float = 0.05

    def fit(self, inputs: Views, targets: Targets | None, run: Run) -> RingState:
        """Fit the principal axes on a sample of the shapes, and keep that sample's rows."""
        sample = inputs[random_sample(len(inputs), self.max_examples, run.generator("ring"))]
        flat = sample.reshape(-1, inputs.shape[2]).astype(np.float32)
        centre = flat.mean(axis=0)
        axes = singular_vectors(flat - centre, self.dimensions, run.stage("ring").seed)
        return RingState(centre, axes, _ring_rows(sample, centre, axes), self.margin)

    def fit_transform(
        self, inputs: Views, targets: Targets | None, run: Run
    ) -> tuple[RingState, Rows]:
        """Return the state, and the rows of the training shapes without rotating their rings."""
        state = self.fit(inputs, targets, run)
        return state, _ring_rows(inputs, state.centre, state.axes)

    def transform(self, state: RingState, inputs: Views) -> Rows:
        """Return each shape's row, with its ring rotated to match the training shapes."""
        return _ring_rows(inputs, *state)


def _ring_rows(
    views: Views, centre: Any, axes: Rows, examples: Rows | None = None, margin: float = 0.0
) -> Rows:
    """Project each shape's `views` onto the PCA `axes`, and concatenate them into a unit vector.

    With `examples`, the views are first shifted cyclically to the order that has the highest cosine
    similarity to any example. A shift must beat the original order by more than `margin`.
    """
    rows = []
    for batch in split_rows(views, _BATCH):
        reduced = matmul(batch - centre, axes)
        xp, starts = namespace(reduced), range(1 if examples is None else views.shape[1])
        rotated = xp.stack([xp.roll(reduced, s, axis=1).reshape(len(batch), -1) for s in starts])
        best = np.zeros(len(batch), int)
        if examples is not None:
            cosines = [matmul(unit_rows(ring), examples.T).max(axis=1) for ring in rotated]
            best = xp.stack([cosines[0] + margin, *cosines[1:]]).argmax(axis=0)
        rows.append(unit_rows(rotated[best, np.arange(len(batch))]))
    return namespace(*rows).concat(rows)
