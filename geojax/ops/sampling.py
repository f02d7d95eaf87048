"""Random points on a surface, which move with its vertices."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from geojax.geometry.differential import face_areas
from geojax.ops.surface import ArrayLike, Surface, check_static_count


class SurfaceSamples(NamedTuple):
    """Points that `sample_points` drew from a surface.

    Attributes:
        points: The positions, of shape `(count, 3)`.
        faces: The index of the face that holds each.
        barycentric: Its share of each of that face's corners, for interpolating other values.
        weights: All are 1 / count, but their derivative is that of the probability of drawing each
            face. So the gradient of `weights @ f(points)` estimates that of the mean of f over the
            surface, where that of `f(points).mean()` misses how the area shifts between faces.

    Example:
        >>> import geojax, jax, trimesh
        >>> box = trimesh.creation.box()
        >>> samples = geojax.ops.sample_points(box.vertices, box.faces, 5, jax.random.key(0))
        >>> geojax.ops.face_normals(box.vertices, box.faces)[samples.faces].shape
        (5, 3)
    """

    points: Float[Array, "_count 3"]
    faces: Int[Array, " _count"]
    barycentric: Float[Array, "_count 3"]
    weights: Float[Array, " _count"]


def sample_points(vertices: ArrayLike, faces: ArrayLike, count: int, key: Array) -> SurfaceSamples:
    """Draw points from a surface, independently and uniformly by area.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        count: The number of points. It is static under `jit`.
        key: A JAX random key.

    Returns:
        The points, with their faces and weights. They are NaN if the surface has no area.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> geojax.ops.sample_points(vertices, faces, 1000, jax.random.key(0)).points.shape
        (1000, 3)
    """
    check_static_count("count", count)
    surface = Surface.of(vertices, faces)
    areas = face_areas(surface.rescaled().vertices, surface.faces)
    shares = areas / areas.sum()
    fixed = jax.lax.stop_gradient(shares)
    # Rounding in a parallel sum could otherwise give a face without area an interval of its own.
    bounds = jax.lax.cummax(jnp.where(fixed > 0, jnp.cumsum(fixed), 0))
    choice, first, second = jax.random.uniform(key, (3, count), areas.dtype)
    chosen = jnp.searchsorted(bounds, (1 - choice) * bounds[-1])
    # Two uniform cuts of the unit interval give three parts that are uniform on a triangle.
    low, high = jnp.minimum(first, second), jnp.maximum(first, second)
    barycentric = jnp.stack([low, high - low, 1 - high], axis=1)
    points = jnp.sum(barycentric[:, :, None] * surface.vertices[surface.faces[chosen]], axis=1)
    ratios = shares[chosen] / fixed[chosen]
    points = jnp.where(areas.sum() > 0, points, jnp.nan)
    return SurfaceSamples(points, chosen, barycentric, ratios / count)
