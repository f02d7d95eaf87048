"""Geodesic distances and their moments in JAX, for a padded graph of fixed size."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from geojax.geometry.geodesics.graph import UNREACHED


class PaddedGraph(NamedTuple):
    """Arcs come in rounds of one for each vertex. Padding has no area, weight or length."""

    owners: Array
    neighbours: Array
    lengths: Array
    unit: Array
    areas: Array
    sources: Array
    weights: Array


def relaxed(graph: PaddedGraph) -> UInt32[Array, "vertices sources"]:
    """Bellman-Ford from all sources at once. Lengths are whole numbers, so it is exact."""
    lanes = jnp.arange(len(graph.sources))
    start = jnp.full((len(graph.areas), len(lanes)), UNREACHED, jnp.uint32)
    start = start.at[graph.sources, lanes].set(0)

    def one_round(distances: Array, arcs: tuple[Array, Array, Array]) -> tuple[Array, None]:
        owners, neighbours, lengths = arcs
        return distances.at[owners].min(distances[neighbours] + lengths[:, None]), None

    def sweep(state: tuple[Array, Array]) -> tuple[Array, Array]:
        arcs = graph.owners, graph.neighbours, graph.lengths
        after = jax.lax.scan(one_round, state[0], arcs)[0]
        return after, (after != state[0]).any()

    return jax.lax.while_loop(lambda state: state[1], sweep, (start, jnp.array(True)))[0]


def power_sums(
    graph: PaddedGraph, count: int
) -> tuple[Float[Array, "count vertices"], Float[Array, "count sources"], Array]:
    """Σ_s weight_s d^k at each vertex, Σ_v area_v d^k at each source, and if all is reached."""
    steps = jnp.where(graph.areas[:, None] > 0, relaxed(graph), 0)
    distances = graph.unit * steps

    def order(power: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        at_vertices = jnp.dot(power, graph.weights, precision="highest")
        return power * distances, (at_vertices, jnp.dot(graph.areas, power, precision="highest"))

    at_vertices, at_sources = jax.lax.scan(order, jnp.ones_like(distances), length=count)[1]
    return at_vertices, at_sources, steps.max() < jnp.uint32(UNREACHED)
