"""Within-class whitening without labels, in which each shape's neighbours stand for its class."""

from dataclasses import dataclass

import numpy as np

from geojax._base.arrays import matmul
from geojax.learning.contract import Rows, Targets, Transform
from geojax.learning.neighbours.candidates import nearest_others
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run


@dataclass(frozen=True)
class NeighbourWhitening(Transform[Rows]):
    """A transform that shrinks the directions in which nearest neighbours differ.

    Among spectra, a shape's nearest neighbours are mostly the same figure in other poses, so those
    directions describe the pose. The defaults were chosen on the first 80 bodies of FAUST, on
    SCAPE, and on articulated shapes of SHREC 2007, with two to ten poses of each figure.

    Attributes:
        neighbours: The number of neighbours that each shape is paired with.
        power: A direction is scaled by (1 + its variance / the mean variance) to the power of
            minus this.
    """

    neighbours: int = 2
    power: float = 0.25

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> Rows:
        """Return the symmetric matrix that shrinks those directions."""
        nearest = nearest_others(inputs, min(self.neighbours, len(inputs) - 1), None)[0]
        steps = (inputs[:, None] - inputs[nearest]).reshape(-1, inputs.shape[1]).astype(float)
        squares, axes = np.linalg.eigh(steps.T @ steps)
        return axes * (1 + squares / (squares.mean() or 1)) ** -self.power @ axes.T

    def transform(self, state: Rows, inputs: Rows) -> Rows:
        """Return the shrunken rows, at length 1."""
        return unit_rows(matmul(inputs, state))
