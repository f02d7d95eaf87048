"""The arrays of a padded mesh: checking them, and stripping the padding for the host."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from geojax._base.errors import ShapeError, UsageError
from geojax.mesh.records import Mesh
from geojax.mesh.topology import components, half_edges

# A NumPy or JAX array, or nested lists. `Surface.of` checks its shape, and says what is wrong.
ArrayLike = Any

# There is a warning if coordinates are rounded by over this share of a mean edge. Set by judgement.
_MAX_ROUNDING = 0.01


class Unpadded(NamedTuple):
    """A mesh on the host, without its padding.

    Attributes:
        mesh: The vertices that faces use, in their order, and the real faces and links.
        is_used: Whether each of the padded vertices is one of those.
    """

    mesh: Mesh
    is_used: Bool[np.ndarray, " _padded"]

    def padded(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Insert zeros for the padding into `values`, whose `axis` runs over the vertices."""
        if self.is_used.all():
            return values
        result = np.zeros((*values.shape[:axis], len(self.is_used), *values.shape[axis + 1 :]))
        result.swapaxes(0, axis)[self.is_used] = values.swapaxes(0, axis)
        return result

    def renumbered(self, indices: np.ndarray, name: str) -> np.ndarray:
        """Turn `indices` of padded vertices into the mesh's. An error calls them `name`."""
        return _renumber(indices, self.is_used, name)


class Surface(NamedTuple):
    """A mesh as a pytree of checked arrays, which may be padded.

    Attributes:
        vertices: The positions, in float32 or float64.
        faces: The triangles. One that repeats a vertex is padding.
        links: Pairs of vertices that join the pieces. One that repeats a vertex is padding.
    """

    vertices: Float[Array, "_vertices 3"]
    faces: Int[Array, "_faces 3"]
    links: Int[Array, "_links 2"]

    @classmethod
    def of(cls, vertices: ArrayLike, faces: ArrayLike, links: ArrayLike = None) -> Self:
        """Check a user's arrays, and convert them to JAX.

        Traced faces cannot be checked. One that is out of range then makes all vertices NaN, where
        JAX would silently clamp its index.
        """
        vertices = _as_rows("vertices", vertices, 3)
        vertices = vertices.astype(jnp.result_type(vertices, jnp.float32))
        faces = _as_rows("faces", faces, 3)
        links = _as_rows("links", np.empty((0, 2), int) if links is None else links, 2)
        for name, indices in (("faces", faces), ("links", links)):
            if not jnp.issubdtype(indices.dtype, jnp.integer):
                raise ShapeError(f"{name} must be integers, not {indices.dtype}")
        if not (len(vertices) and len(faces)):
            raise ShapeError("the mesh has no faces: geojax.load makes a surface from points")
        if isinstance(faces, jax.core.Tracer):
            in_range = jnp.all((faces >= 0) & (faces < len(vertices)))
            vertices *= jnp.where(in_range, 1, jnp.nan).astype(vertices.dtype)
        else:
            _check_range(np.asarray(faces), len(vertices), "faces")
        return cls(vertices, faces, links)

    def exponent(self) -> Int[Array, ""]:
        """Return the exponent of a power of two that is near the length of the longest edge."""
        corners = jax.lax.stop_gradient(self.vertices)[self.faces]
        return jnp.frexp(jnp.abs(corners - corners[:, :1]).max())[1]

    def rescaled(self) -> Self:
        """Return the surface divided by two to the power of its `exponent`.

        For a result that does not depend on the size, this is exact, and keeps squared areas within
        the range of float32 in any unit of length.
        """
        factor = jnp.ldexp(jnp.ones((), self.vertices.dtype), -self.exponent())
        return self._replace(vertices=factor * self.vertices)

    def unpadded(self) -> Unpadded:
        """Return the connected mesh that these arrays hold. Call this only on the host."""
        vertices, faces, links = map(np.asarray, self)
        _check_range(faces, len(vertices), "faces")
        faces = faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]
        if not len(faces):
            raise ShapeError("has no faces but padding")
        _warn_of_rounding(vertices[faces])
        is_used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
        links = _renumber(links[links[:, 0] != links[:, 1]], is_used, "links")
        mesh = Mesh(vertices[is_used], _renumber(faces, is_used, "faces"), links)
        if count := components(
            len(mesh.vertices), np.vstack([half_edges(mesh.faces), links])
        ).max():
            raise ShapeError(
                f"is in {count + 1:,} pieces: join them with mesh = geojax.load(...), "
                "and pass mesh.vertices, mesh.faces and links=mesh.links"
            )
        return Unpadded(mesh, is_used)


def check_static_count(name: str, count: object, minimum: int = 1) -> None:
    """Raise a `UsageError` unless `count`, which fixes a result's shape, is a large enough int."""
    if isinstance(count, jax.core.Tracer):
        raise UsageError(f"{name} fixes the result's shape, so give jit static_argnames={name!r}")
    if not isinstance(count, Integral) or int(count) < minimum:
        raise UsageError(f"{name} must be a whole number of {minimum} or more, not {count!r}")


def _as_rows(name: str, values: ArrayLike, width: int) -> Array:
    """Return the `values` as a JAX array with `width` columns. An error calls them `name`."""
    # Without this, `jit` would trace a constant, whose values could then not be checked.
    with jax.ensure_compile_time_eval():
        array = jnp.asarray(values)
    if array.shape[1:] != (width,):
        hint = ": use jax.vmap for a batch" if array.ndim == 3 else ""
        raise ShapeError(f"{name} must have the shape (n, {width}), not {array.shape}{hint}")
    return array


def _check_range(indices: np.ndarray, count: int, name: str) -> None:
    """Raise a `ShapeError` unless the `indices`, called `name`, are all under `count`."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise ShapeError(f"{name} must be vertex indices from 0 to {count - 1}")


def _warn_of_rounding(corners: Float[np.ndarray, "faces 3 3"]) -> None:
    """Warn if the faces' `corners` lie so far from the origin that their type blurs the shape."""
    edge = np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1).mean()
    if 0 < _MAX_ROUNDING * edge < np.spacing(np.abs(corners).max()):
        warnings.warn(
            f"the mesh is too far from the origin for {corners.dtype}, so the result is inexact: "
            "subtract the mean of its vertices in NumPy first",
            stacklevel=2,
        )


def _renumber(indices: np.ndarray, is_used: np.ndarray, name: str) -> np.ndarray:
    """Return the positions of the `indices` among the used vertices. An error calls them `name`."""
    _check_range(indices, len(is_used), name)
    if not is_used[indices].all():
        raise ShapeError(f"{name} must be vertices that some face uses, and not padding")
    return (np.cumsum(is_used) - 1)[indices]
