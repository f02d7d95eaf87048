"""Dimensionality reduction by principal components."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax._base.arrays import matmul
from geojax._base.settings import Count, Settings
from geojax.learning.contract import Rows, Targets, Transform
from geojax.training.run import Run


@dataclass(frozen=True)
class PCA(Settings, Transform[np.ndarray | None]):
    """A transform that projects rows onto their leading singular vectors.

    It does not centre them. For rows that are centred, those vectors are the principal axes.

    Attributes:
        dimensions: How many are kept. Rows that are no wider stay as they are.
        fewest_shapes: With fewer training shapes than this, the rows are left as they are too.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> rows = np.random.default_rng(0).normal(size=(50, 10))
        >>> learning.PCA(3).fit_transform(rows, None, training.Run())[1].shape
        (50, 3)
    """

    takes_rows: ClassVar[bool] = True

    dimensions: Count = 64
    fewest_shapes: Count = 1

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> np.ndarray | None:
        """Return the axes as columns, or None if the rows are to be left as they are."""
        if len(inputs) < self.fewest_shapes or inputs.shape[1] <= self.dimensions:
            return None
        return singular_vectors(inputs, self.dimensions, run.seed)

    def transform(self, state: np.ndarray | None, inputs: Rows) -> Rows:
        """Project the `inputs` onto the fitted axes, if there are any."""
        return inputs if state is None else matmul(inputs, state)


def singular_vectors(rows: Rows, count: int, seed: int, iterations: int | str = "auto") -> Rows:
    """Return at most `count` leading right singular vectors of the `rows`, as columns.

    They are found by a randomised SVD, with that `seed` and that many power `iterations`.
    """
    from sklearn.utils.extmath import randomized_svd  # slow to import

    return randomized_svd(rows, min(count, *rows.shape), n_iter=iterations, random_state=seed)[2].T
