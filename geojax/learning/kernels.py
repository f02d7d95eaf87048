"""Gaussian kernels between rows of features, computed in float64."""

import numpy as np
from jaxtyping import Float

from geojax._base.arrays import squared_distances
from geojax.learning.contract import Rows, Scores, split_rows

# The number of rows whose kernel is held in memory at once.
KERNEL_BATCH = 2048

Kernel = Float[np.ndarray, "_shapes _others"]


def precise_squared_distances(rows: Rows, others: Rows) -> Kernel:
    """Return the squared distance from each of the `rows` to each of the `others`, in float64."""
    return squared_distances(rows.astype(float), others.astype(float))


def gaussian_kernel(rows: Rows, others: Rows, gamma: float) -> Kernel:
    """Return exp(−`gamma` ‖x − y‖²) for each x of the `rows` and each y of the `others`."""
    return np.exp(-gamma * precise_squared_distances(rows, others))


def kernel_scores(rows: Rows, centres: Rows, gamma: float, weights: Scores) -> Scores:
    """Return `gaussian_kernel(rows, centres, gamma) @ weights`, a batch of rows at a time."""
    batches = split_rows(rows, KERNEL_BATCH)
    return np.concatenate([gaussian_kernel(batch, centres, gamma) @ weights for batch in batches])
