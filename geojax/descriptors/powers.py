"""The inner loop of the geodesic moments: weighted sums of the powers of distances."""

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
    """Sum the powers d^k of a block of distances over its sources and over its vertices.

    Each distance d is `unit` times an entry of `distances`, and k counts from 0. The sums Σ_s
    weights[s] d^k are added to `at_vertices` in place, and the sums Σ_v areas[v] d^k are returned.
    Four vertices are handled at once, so that the returned sums are read and written less often.
    """
    sources, orders = len(weights), at_vertices.shape[1]
    at_sources = np.zeros((orders, sources))
    bases, powers, shares = np.zeros((4, sources)), np.empty((4, sources)), np.empty(4)
    for first in range(0, len(areas), 4):
        count = min(4, len(areas) - first)
        powers[:], shares[:] = 1, 0
        for row in range(count):
            shares[row] = areas[first + row]
            for source in range(sources):
                bases[row, source] = unit * distances[first + row, source]
        a, b, c, d = shares
        for order in range(orders):
            sum_w = sum_x = sum_y = sum_z = 0.0
            for source in range(sources):
                weight = weights[source]
                w, x, y, z = (
                    powers[0, source],
                    powers[1, source],
                    powers[2, source],
                    powers[3, source],
                )
                at_sources[order, source] += a * w + b * x + c * y + d * z
                sum_w, sum_x = sum_w + weight * w, sum_x + weight * x
                sum_y, sum_z = sum_y + weight * y, sum_z + weight * z
                powers[0, source], powers[1, source] = w * bases[0, source], x * bases[1, source]
                powers[2, source], powers[3, source] = y * bases[2, source], z * bases[3, source]
            for row, total in enumerate((sum_w, sum_x, sum_y, sum_z)):
                if row < count:
                    at_vertices[first + row, order] += total
    return at_sources.T
