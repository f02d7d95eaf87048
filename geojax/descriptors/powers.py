"""Weighted sums of the powers of a block of distances, along both its sides."""

import numpy as np
from jaxtyping import Float, Real

from geojax._base.compiled import kernel


@kernel
def add_powers(
    distances: Real[np.ndarray, "vertices sources"],
    unit: float,
    areas: Float[np.ndarray, " vertices"],
    weights: Float[np.ndarray, " sources"],
    at_vertices: Float[np.ndarray, "vertices moments"],
) -> Float[np.ndarray, "sources moments"]:
    """Add Σ_s weight_s d^k to `at_vertices`, and return Σ_v area_v d^k, for k from 0.

    Four vertices go together, so that the sums at the sources are read and written less often.
    """
    lanes, orders = len(weights), at_vertices.shape[1]
    at_sources = np.zeros((orders, lanes))
    bases, powers, shares = np.zeros((4, lanes)), np.empty((4, lanes)), np.empty(4)
    for first in range(0, len(areas), 4):
        count = min(4, len(areas) - first)
        powers[:], shares[:] = 1, 0
        for row in range(count):
            shares[row] = areas[first + row]
            for lane in range(lanes):
                bases[row, lane] = unit * distances[first + row, lane]
        a, b, c, d = shares
        for order in range(orders):
            sum_w = sum_x = sum_y = sum_z = 0.0
            for lane in range(lanes):
                weight = weights[lane]
                w, x, y, z = powers[0, lane], powers[1, lane], powers[2, lane], powers[3, lane]
                at_sources[order, lane] += a * w + b * x + c * y + d * z
                sum_w, sum_x = sum_w + weight * w, sum_x + weight * x
                sum_y, sum_z = sum_y + weight * y, sum_z + weight * z
                powers[0, lane], powers[1, lane] = w * bases[0, lane], x * bases[1, lane]
                powers[2, lane], powers[3, lane] = y * bases[2, lane], z * bases[3, lane]
            for row, total in enumerate((sum_w, sum_x, sum_y, sum_z)):
                if row < count:
                    at_vertices[first + row, order] += total
    return at_sources.T
