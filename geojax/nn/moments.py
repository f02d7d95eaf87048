"""Geodesic moments in JAX, from distances of your own. `geojax.ops` has them for a mesh."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.layers import PRECISION, AnyArray
from geojax.ops.moments import power_sums


def geodesic_moments(
    distances: Float[AnyArray, "sources points"],
    areas: Float[AnyArray, " points"],
    weights: Float[AnyArray, " sources"] | None = None,
    moments: int = 20,
) -> Float[Array, "moments moments"]:
    """Compute the moment descriptor from a matrix of distances (Luciano 2018, section 2.3).

    With the surface scaled to unit area, μ_k(j) = k Σ_i d_ji^(k−1) a_i, and the result is
    S_kl = Σ_j w_j μ_k(j) μ_l(j). It can be jitted, with `moments` static, vmapped, and
    differentiated by all three arrays. To batch meshes, pad them with zero areas and weights.

    S_kl grows as a length to the power k + l − 2. In float32 it overflows at 20 moments once a
    distance is about nine times the root of the area: use fewer then, or float64.

    Args:
        distances: From each source to each point, in any unit.
        areas: The area around each point, in the square of that unit.
        weights: The area that each source stands for. By default the sources are the points.
        moments: p, the number of moments.

    Returns:
        S, which is what `geojax.moment_descriptor` gives for a mesh's geodesic distances.

    Example:
        >>> import geojax, jax, numpy as np, trimesh
        >>> mesh = geojax.load(trimesh.creation.icosphere())
        >>> distances = geojax.geodesic_distances(mesh, np.arange(len(mesh.vertices)))
        >>> def mean_distance(areas):
        ...     return geojax.nn.geodesic_moments(distances, areas, moments=2)[0, 1] / 2
        >>> value, gradient = jax.value_and_grad(mean_distance)(mesh.vertex_areas)
        >>> print(f"{value:.2f}")  # about √π / 4
        0.45
    """
    weights = jnp.asarray(areas if weights is None else weights)
    area = jnp.sum(areas)
    lengths = jnp.asarray(distances) / jnp.sqrt(area)
    weights = weights / weights.sum()
    sums = power_sums(lengths, jnp.asarray(areas / area), weights, moments)[0]
    signatures = jnp.arange(1, moments + 1) * sums
    return jnp.dot(signatures.T * weights, signatures, precision=PRECISION)
