"""Distances along a surface, whose derivatives are those of the shortest paths' own lengths."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct
from jaxtyping import Array, Float, Int

from geojax._base.errors import UsageError
from geojax.geometry.geodesics.paths import ShortestPaths
from geojax.ops.host import linear_on_host, on_host
from geojax.ops.surface import ArrayLike, Surface, Unpadded

Distances = Float[Array, "_sources _vertices"]


def geodesic_distances(
    vertices: ArrayLike, faces: ArrayLike, sources: ArrayLike, *, links: ArrayLike = None
) -> Distances:
    """Return the distance along the surface from each source to every vertex.

    These are the distances of `geojax.geodesic_distances`: shortest paths along edges and straight
    across unfolded triangles, which are a little above the exact geodesics. Where two paths are
    equally short, the derivative is that of one of them.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        sources: The indices of the vertices to measure from.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        An array of shape `(sources, n)`, in the mesh's units. It is zero at padding.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> distances = geojax.ops.geodesic_distances(vertices, faces, [0])
        >>> print(f"{distances.max() / jax.numpy.pi:.1f}")  # half a great circle
        1.0
    """
    sources = jnp.atleast_1d(jnp.asarray(sources))
    if sources.ndim != 1 or not sources.size or not jnp.issubdtype(sources.dtype, jnp.integer):
        raise UsageError("sources must be a list of one or more vertex indices")
    return path_lengths(Surface.of(vertices, faces, links), sources)


@jax.custom_jvp
def path_lengths(surface: Surface, sources: Int[Array, " _sources"]) -> Distances:
    """Return the `geodesic_distances` on a checked `surface`."""
    kind = ShapeDtypeStruct((len(sources), len(surface.vertices)), surface.vertices.dtype)
    return on_host(_lengths, kind, surface, sources)


@path_lengths.defjvp
def _path_lengths_jvp(
    primals: tuple[Surface, Array], tangents: tuple[Surface, Array]
) -> tuple[Distances, Distances]:
    """Return the geodesic distances and their directional derivatives.

    The host recomputes the shortest paths for the derivatives, so that JAX need not store a
    shortest-path tree for each source.
    """
    kind = ShapeDtypeStruct((len(primals[1]), len(primals[0].vertices)), primals[0].vertices.dtype)
    changes = linear_on_host(_derivatives, _gradient, kind, *primals, tangents[0].vertices)
    return on_host(_lengths, kind, *primals), changes


def _paths(host: Unpadded, sources: np.ndarray) -> ShortestPaths:
    """Return the shortest paths from `sources` that index the padded vertices."""
    return ShortestPaths(host.mesh, host.renumbered(sources, "sources"))


def _lengths(host: Unpadded, sources: np.ndarray) -> np.ndarray:
    """Return the padded lengths of the shortest paths."""
    return host.padded(_paths(host, sources).lengths(), axis=1)


def _derivatives(host: Unpadded, sources: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """Return the rates of change of the geodesic distances, as vertices move at `velocities`."""
    return host.padded(_paths(host, sources).derivatives(velocities[host.is_used]), axis=1)


def _gradient(host: Unpadded, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the gradient of `(weights * lengths).sum()` with respect to the padded vertices."""
    return host.padded(_paths(host, sources).gradient(weights.compress(host.is_used, axis=1)))
