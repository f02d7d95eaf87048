"""Similarity network fusion (Wang et al. 2014), as pure functions to be jitted and vmapped."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.layers import PRECISION

Network = Float[Array, "nodes nodes"]

# A floor on the standard deviation, so that nodes that coincide have a finite affinity.
_MIN_DEVIATION = 1e-12


def affinity(distances: Network, neighbours: int) -> Network:
    """Turn distances into affinities: the normal density of d_ij, with σ = (m_i + m_j + d_ij) / 6.

    Args:
        distances: The matrix d of distances between all nodes.
        neighbours: m_i is the mean distance from node i to this many of its nearest nodes.

    Returns:
        The affinity of each pair of nodes, for `fuse_networks`.

    Example:
        >>> import geojax, jax.numpy as jnp
        >>> line = jnp.arange(4.0)
        >>> int(geojax.affinity(abs(line - line[:, None]), 2)[0, 1:].argmax())
        0
    """
    local_scales = jnp.sort(distances, axis=1)[:, 1 : neighbours + 1].mean(axis=1)
    deviations = jnp.maximum((local_scales[:, None] + local_scales + distances) / 6, _MIN_DEVIATION)
    return jax.scipy.stats.norm.pdf(distances, scale=deviations)


def fuse_networks(
    affinities: Float[Array, "views nodes nodes"], neighbours: int = 20, rounds: int = 20
) -> Network:
    """Fuse several affinity matrices over the same nodes into one, by cross-diffusion.

    Each round updates all views together, as P_v ← S_v · mean(other P) · S_vᵀ, and the result is
    their mean. P is normalised at the start, after each round and at the end, as in SNFtool 2.3.

    Args:
        affinities: A matrix for each view, of which there are two or more.
        neighbours: S_v keeps this many of each row's largest entries.
        rounds: The number of updates.

    Returns:
        The fused network.

    Example:
        >>> import geojax, jax.numpy as jnp
        >>> fused = geojax.fuse_networks(jnp.ones((2, 3, 3)), neighbours=3)
        >>> [round(entry, 4) for entry in fused[0].tolist()]
        [0.5, 0.25, 0.25]
    """
    if len(affinities) < 2:
        raise ValueError("fusion needs two views or more")
    statuses = jax.vmap(_normalise)(affinities)
    local = jax.vmap(_keep_strongest, (0, None))(statuses, neighbours)

    def diffuse(_: int, statuses: Array) -> Array:
        others = (statuses.sum(axis=0) - statuses) / (len(statuses) - 1)
        spread = jnp.einsum("vij,vjk,vlk->vil", local, others, local, precision=PRECISION)
        return jax.vmap(_normalise)(spread)

    return _normalise(jax.lax.fori_loop(0, rounds, diffuse, statuses).mean(axis=0))


def _normalise(network: Network) -> Network:
    """Set the diagonal to ½, scale the rest of each row to sum to ½, and then symmetrise."""
    is_diagonal = jnp.eye(len(network), dtype=bool)
    others = jnp.where(is_diagonal, 0, network)
    totals = others.sum(axis=1, keepdims=True)
    halves = jnp.where(is_diagonal, 0.5, others / (2 * jnp.where(totals > 0, totals, 1)))
    return (halves + halves.T) / 2


def _keep_strongest(network: Network, count: int) -> Network:
    """Keep the `count` largest entries of each row, scaled to sum to 1, and zero the others."""
    columns = jax.lax.top_k(network, min(count, len(network)))[1]
    kept = network * jax.nn.one_hot(columns, len(network), dtype=network.dtype).sum(axis=1)
    return kept / kept.sum(axis=1, keepdims=True)
