"""Geodesic moments and their descriptor (Luciano 2018, section 2.3), with derivatives."""

import math
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct
from jaxtyping import Array, Float

from geojax.geometry.differential import vertex_areas
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import MOMENTS, SOURCES, moments_from_sums, quadrature
from geojax.ops.geodesics import path_lengths
from geojax.ops.host import on_host
from geojax.ops.surface import ArrayLike, Surface, Unpadded, check_static_count

SourceCount = int | Literal["all"]

# Powers are taken with the longest distance scaled to this. From every vertex, some other is at
# least half as far, so the sums of even the 64th powers stay well within the range of float32.
_LONGEST = 2**0.5

_matmul = partial(jnp.matmul, precision="highest")


class _ScaledMoments(NamedTuple):
    """Geodesic moments in a form that neither overflows nor underflows.

    Attributes:
        signatures: The moments at each vertex, over the factors.
        log_factors: The logarithm of each order's factor.
        shares: Each vertex's share of the area.
        log_area: The logarithm of the area, which is 0 unless the size is kept.
    """

    signatures: Float[Array, "_vertices _moments"]
    log_factors: Float[Array, " _moments"]
    shares: Float[Array, " _vertices"]
    log_area: Float[Array, ""]


def moment_signatures(
    vertices: ArrayLike,
    faces: ArrayLike,
    moments: int = MOMENTS,
    *,
    sources: SourceCount = SOURCES,
    keep_size: bool = False,
    links: ArrayLike = None,
) -> Float[Array, "vertices moments"]:
    """Return the geodesic moments μ_k(j) = k Σ_i d_ij^(k−1) a_i at each vertex j.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        moments: p, the number of orders. It is static under `jit`, as the next two are.
        sources: The number of well-spread vertices from which distances are computed, or `"all"`.
        keep_size: Whether lengths stay in the mesh's units. Otherwise it is scaled to unit area.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        A row for each vertex, as `geojax.moment_signatures` gives it.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> print(f"{geojax.ops.moment_signatures(vertices, faces, 2)[0, 1] / 2:.2f}")  # √π / 4
        0.45
    """
    scaled = _scaled_moments(Surface.of(vertices, faces, links), moments, sources, keep_size)
    is_used = (scaled.shares > 0)[:, None]
    return jnp.where(is_used, scaled.signatures * jnp.exp(scaled.log_factors), 0)


def moment_descriptor(
    vertices: ArrayLike,
    faces: ArrayLike,
    moments: int = MOMENTS,
    *,
    sources: SourceCount = SOURCES,
    keep_size: bool = False,
    links: ArrayLike = None,
) -> Float[Array, "moments moments"]:
    """Return the descriptor S = Mᵀ diag(a) M, with M the `moment_signatures` and a the areas.

    S_kl is a length to the power k + l − 2. At 20 moments, that passes the range of float32 once a
    path is about nine times the root of the area. `log_moment_descriptor` has no such limit.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        moments: p, the number of orders. It is static under `jit`, as the next two are.
        sources: The number of well-spread vertices from which distances are computed, or `"all"`.
        keep_size: Whether lengths stay in the mesh's units. Otherwise it is scaled to unit area.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        The symmetric p × p matrix, as `geojax.moment_descriptor` gives it.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> print(f"{geojax.ops.moment_descriptor(vertices, faces)[0, 1] / 2:.2f}")  # √π / 4
        0.45
    """
    return jnp.exp(
        log_moment_descriptor(
            vertices, faces, moments, sources=sources, keep_size=keep_size, links=links
        )
    )


def log_moment_descriptor(
    vertices: ArrayLike,
    faces: ArrayLike,
    moments: int = MOMENTS,
    *,
    sources: SourceCount = SOURCES,
    keep_size: bool = False,
    links: ArrayLike = None,
) -> Float[Array, "moments moments"]:
    """Return the logarithm of each entry of the `moment_descriptor`, which `gm` and `deepgm` use.

    The derivative holds the sources and their cells fixed. They are chosen anew for each mesh, so
    the value takes small steps where that choice changes.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        moments: p, the number of orders. It is static under `jit`, as the next two are.
        sources: The number of well-spread vertices from which distances are computed, or `"all"`.
        keep_size: Whether lengths stay in the mesh's units. Otherwise it is scaled to unit area.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        The symmetric p × p matrix. It is finite in float32, in any unit of length.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> def loss(vertices):
        ...     return geojax.ops.log_moment_descriptor(vertices, faces, keep_size=True).mean()
        >>> bool(jax.numpy.isfinite(jax.grad(loss)(1e6 * vertices)).all())
        True
    """
    scaled = _scaled_moments(Surface.of(vertices, faces, links), moments, sources, keep_size)
    scatter = _matmul(scaled.signatures.T * scaled.shares, scaled.signatures)
    return jnp.log(scatter) + (scaled.log_factors[:, None] + scaled.log_factors + scaled.log_area)


@partial(jax.jit, static_argnames="count")
def power_sums(
    lengths: Float[Array, "sources points"],
    shares: Float[Array, " points"],
    weights: Float[Array, " sources"],
    count: int,
) -> tuple[Float[Array, "sources count"], Float[Array, "points count"]]:
    """Sum the powers 0 to `count` − 1 of the `lengths`, over the points and over the sources.

    The first sums are weighted by the `shares`, and the second by the `weights`. One source is
    handled at a time, and reverse mode computes its powers again, so all of them are never stored.
    """

    @jax.checkpoint
    def add_source(at_points: Array, source: tuple[Array, Array]) -> tuple[Array, Array]:
        row, weight = source
        # Integer powers are used, because their derivatives are finite at a distance of zero.
        powers = jnp.stack([row**order for order in range(count)])
        return at_points + weight * powers, _matmul(powers, shares)

    start = jnp.zeros((count, len(shares)), jnp.result_type(lengths, weights))
    at_points, at_sources = jax.lax.scan(add_source, start, (lengths, weights))
    return at_sources, at_points.T


def _scaled_moments(
    surface: Surface, moments: int, sources: SourceCount, keep_size: bool
) -> _ScaledMoments:
    """Return the geodesic moments of a `surface`, each order divided by a factor of its own.

    The factors keep high orders from overflowing or underflowing, and their logarithms are returned
    too. The arguments are those of `moment_signatures`.
    """
    check_static_count("moments", moments, minimum=2)
    size, rescaled = len(surface.vertices), surface.rescaled()
    if not (isinstance(sources, str) and sources == "all"):
        check_static_count("sources", sources)
    count = size if sources == "all" else min(sources, size)
    types = ShapeDtypeStruct((count,), jnp.int32), ShapeDtypeStruct((size,), jnp.int32)
    samples, cells = on_host(partial(_quadrature, count), types, jax.lax.stop_gradient(rescaled))

    distances, areas = (
        path_lengths(rescaled, samples),
        vertex_areas(rescaled.vertices, rescaled.faces),
    )
    shares, unit = areas / areas.sum(), jax.lax.stop_gradient(distances.max()) / _LONGEST
    weights = jax.ops.segment_sum(shares, cells, count)
    at_sources, at_vertices = power_sums(distances / unit, shares, weights, moments)
    signatures = moments_from_sums(at_sources, at_vertices, samples, cells)

    log_area = (
        jnp.log(areas.sum()) + 2 * math.log(2) * surface.exponent()
        if keep_size
        else jnp.zeros((), areas.dtype)
    )
    log_unit = jnp.log(unit / jnp.sqrt(areas.sum())) + log_area / 2
    return _ScaledMoments(signatures, log_area + log_unit * jnp.arange(moments), shares, log_area)


def _quadrature(count: int, host: Unpadded) -> tuple[np.ndarray, np.ndarray]:
    """Return `count` sources among the padded vertices, and the cell of each vertex.

    If the mesh has fewer cells, the last source is repeated, with empty cells.
    """
    rule = quadrature(host.mesh, geodesic_graph(host.mesh), count)
    sources = np.flatnonzero(host.is_used)[rule.sources]
    return np.pad(sources, (0, count - len(sources)), mode="edge"), host.padded(rule.cells)
