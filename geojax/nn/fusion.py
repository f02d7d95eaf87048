"""Similarity network fusion (Wang et al. 2014), as pure functions to be jitted and vmapped."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax.nn.layers import PRECISION

Network = Float[Array, "nodes nodes"]

_LEAST = 1e-12


def affinity(distances: Network, neighbours: int) -> Network:
    """The normal density of d_ij, with the deviation (m_i + m_j + d_ij) / 6.

    Args:
        distances: d, between all nodes.
        neighbours: m_i is the mean distance from node i to this many of its nearest.

    Returns:
        The affinity of each two nodes, for `fuse_networks`.

    Example:
        >>> import geojax, jax.numpy as jnp
        >>> line = jnp.arange(4.0)
        >>> int(geojax.affinity(abs(line - line[:, None]), 2)[0, 1:].argmax())
        0
    """
    usual = jnp.sort(distances, axis=1)[:, 1 : neighbours + 1].mean(axis=1)
    deviations = jnp.maximum((usual[:, None] + usual + distances) / 6, _LEAST)
    return jax.scipy.stats.norm.pdf(distances, scale=deviations)


def fuse_networks(
    affinities: Float[Array, "views nodes nodes"], neighbours: int = 20, rounds: int = 20
) -> Network:
    """Repeat P_v ← S_v · mean(other P) · S_vᵀ for all views together, and average them.

    P is normalised at the start, after each round and at the end, as in SNFtool 2.3.

    Args:
        affinities: A matrix for each view, of which there are two or more.
        neighbours: S_v keeps this many of each row's largest entries.
        rounds: How often the views are updated.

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
    statuses = jax.vmap(_normalised)(affinities)
    local = jax.vmap(_strongest, (0, None))(statuses, neighbours)

    def diffuse(_: int, statuses: Array) -> Array:
        others = (statuses.sum(axis=0) - statuses) / (len(statuses) - 1)
        spread = jnp.einsum("vij,vjk,vlk->vil", local, others, local, precision=PRECISION)
        return jax.vmap(_normalised)(spread)

    return _normalised(jax.lax.fori_loop(0, rounds, diffuse, statuses).mean(axis=0))


def _normalised(network: Network) -> Network:
    """Give each row a half on the diagonal and a half off it, then make the whole symmetric."""
    own = jnp.eye(len(network), dtype=bool)
    others = jnp.where(own, 0, network)
    totals = others.sum(axis=1, keepdims=True)
    halves = jnp.where(own, 0.5, others / (2 * jnp.where(totals > 0, totals, 1)))
    return (halves + halves.T) / 2


def _strongest(network: Network, count: int) -> Network:
    columns = jax.lax.top_k(network, min(count, len(network)))[1]
    kept = network * jax.nn.one_hot(columns, len(network), dtype=network.dtype).sum(axis=1)
    return kept / kept.sum(axis=1, keepdims=True)
