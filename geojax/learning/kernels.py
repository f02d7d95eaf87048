"""Gaussian kernels between rows of features, in float64 or the widest type that JAX has."""

from typing import Any

from jaxtyping import Float

from geojax._base.arrays import is_jax, matmul, namespace, squared_distances
from geojax.learning.contract import Rows, Scores, split_rows

# The number of rows whose kernel is held in memory at once.
KERNEL_BATCH = 2048

Kernel = Float[Any, "_shapes _others"]


def precise_squared_distances(rows: Rows, others: Rows) -> Kernel:
    """Return the squared distance from each of the `rows` to each of the `others`."""
    rows, others = rows.astype(float), others.astype(float)
    if is_jax(rows) or is_jax(others):
        # Rounding grows with the rows' lengths, which in float32 matters far from the origin.
        centre = others.mean(axis=0)
        rows, others = rows - centre, others - centre
    return squared_distances(rows, others)


def gaussian_kernel(rows: Rows, others: Rows, gamma: float) -> Kernel:
    """Return exp(−`gamma` ‖x − y‖²) for each x of the `rows` and each y of the `others`."""
    exponents = -gamma * precise_squared_distances(rows, others)
    return namespace(exponents).exp(exponents)


def kernel_scores(rows: Rows, centres: Rows, gamma: float, weights: Scores) -> Scores:
    """Return `gaussian_kernel(rows, centres, gamma) @ weights`, a batch of rows at a time."""
    batches = split_rows(rows, KERNEL_BATCH)
    scores = [matmul(gaussian_kernel(batch, centres, gamma), weights) for batch in batches]
    return namespace(*scores).concat(scores)
