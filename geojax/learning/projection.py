"""Keeping only the strongest directions of the features."""

from dataclasses import dataclass

import numpy as np

from geojax._base.settings import Count, Settings
from geojax.learning.contract import Rows, Targets, Transform
from geojax.training.run import Run


@dataclass(frozen=True)
class PCA(Settings, Transform[np.ndarray | None]):
    """Projects onto the leading singular vectors, which for centred rows are the principal axes.

    Attributes:
        dimensions: How many are kept. Rows that are no wider stay as they are.
        fewest_shapes: So do all rows, if there are fewer training shapes than this.

    Example:
        >>> import numpy as np
        >>> from geojax import learning, training
        >>> rows = np.random.default_rng(0).normal(size=(50, 10))
        >>> learning.PCA(3).fit_transform(rows, None, training.Run())[1].shape
        (50, 3)
    """

    dimensions: Count = 64
    fewest_shapes: Count = 1

    def fit(self, inputs: Rows, targets: Targets | None, run: Run) -> np.ndarray | None:
        if len(inputs) < self.fewest_shapes or inputs.shape[1] <= self.dimensions:
            return None
        return singular_vectors(inputs, self.dimensions, run.seed)

    def transform(self, state: np.ndarray | None, inputs: Rows) -> Rows:
        return inputs if state is None else inputs @ state


def singular_vectors(rows: Rows, count: int, seed: int, rounds: int | str = "auto") -> Rows:
    """At most `count` leading right singular vectors of the `rows`, as columns.

    They are found by a randomised SVD, with that `seed` and that many `rounds` of power iteration.
    """
    from sklearn.utils.extmath import randomized_svd  # slow to import

    return randomized_svd(rows, min(count, *rows.shape), n_iter=rounds, random_state=seed)[2].T
