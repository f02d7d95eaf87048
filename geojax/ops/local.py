"""The local quantities of a mesh: areas, normals, gradients and the finite element matrices."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from geojax._base.errors import UsageError
from geojax.geometry import differential
from geojax.geometry.spectral import matrices
from geojax.geometry.spectral.matrices import EdgeMatrix, Mass
from geojax.ops.surface import ArrayLike, Surface


def face_areas(vertices: ArrayLike, faces: ArrayLike) -> Float[Array, " faces"]:
    """Return the area of each face.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.

    Returns:
        The areas, of shape `(m,)`.

    Example:
        >>> import geojax, jax, numpy as np
        >>> vertices, faces = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])
        >>> jax.grad(lambda v: geojax.ops.face_areas(v, faces).sum())(vertices)[1].tolist()
        [1.0, 0.0, 0.0]
    """
    surface = Surface.of(vertices, faces)
    return differential.face_areas(surface.vertices, surface.faces)


def vertex_areas(vertices: ArrayLike, faces: ArrayLike) -> Float[Array, " vertices"]:
    """Return a third of the area of the faces around each vertex, as `Mesh.vertex_areas` does.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.

    Returns:
        The areas, of shape `(n,)`. They are zero at padding, so they also serve as a mask.

    Example:
        >>> import geojax, jax, numpy as np
        >>> vertices, faces = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])
        >>> geojax.ops.vertex_areas(vertices, faces).tolist()
        [1.0, 1.0, 1.0]
    """
    surface = Surface.of(vertices, faces)
    return differential.vertex_areas(surface.vertices, surface.faces)


def face_normals(vertices: ArrayLike, faces: ArrayLike) -> Float[Array, "faces 3"]:
    """Return the unit normal of each face, on the side from which its corners run anticlockwise.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.

    Returns:
        The normals, of shape `(m, 3)`. That of a face without area is zero.

    Example:
        >>> import geojax, jax, numpy as np
        >>> vertices, faces = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])
        >>> geojax.ops.face_normals(vertices, faces).tolist()
        [[0.0, 0.0, 1.0]]
    """
    surface = Surface.of(vertices, faces).rescaled()
    return differential.face_normals(surface.vertices, surface.faces)


def vertex_normals(vertices: ArrayLike, faces: ArrayLike) -> Float[Array, "vertices 3"]:
    """Return the unit normal at each vertex: the mean of its faces' normals, weighted by area.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.

    Returns:
        The normals, of shape `(n, 3)`.

    Example:
        >>> import geojax, jax, numpy as np
        >>> vertices, faces = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])
        >>> geojax.ops.vertex_normals(vertices, faces)[0].tolist()
        [0.0, 0.0, 1.0]
    """
    surface = Surface.of(vertices, faces).rescaled()
    return differential.vertex_normals(surface.vertices, surface.faces)


def face_gradients(
    vertices: ArrayLike, faces: ArrayLike, values: ArrayLike
) -> Float[Array, "faces ... 3"]:
    """Return the gradient on each face of a function that is linear between its values at vertices.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        values: The function, of shape `(n,)`, or several of them, of shape `(n, channels)`.

    Returns:
        A vector in each face's plane, of shape `(m, 3)` or `(m, channels, 3)`.

    Example:
        >>> import geojax, jax, numpy as np
        >>> vertices, faces = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])
        >>> geojax.ops.face_gradients(vertices, faces, np.array([0.0, 6.0, 2.0])).round(3).tolist()
        [[2.0, 1.0, 0.0]]
    """
    surface, values = Surface.of(vertices, faces), jnp.asarray(values)
    if values.shape[:1] != (size := len(surface.vertices),):
        raise UsageError(f"values must have a row for each of {size} vertices, not {values.shape}")
    hats = differential.hat_gradients(surface.vertices, surface.faces)
    corners = values[surface.faces].astype(jnp.result_type(values, hats))
    # Differences keep a large constant in the values from costing digits.
    return jnp.einsum("fc...,fcx->f...x", corners - corners[:, :1], hats, precision="highest")


def cotangent_matrix(vertices: ArrayLike, faces: ArrayLike) -> EdgeMatrix:
    """Return the cotangent (stiffness) matrix K, for which xᵀKx is the integral of |∇x|².

    K is positive semi-definite, so the Laplace-Beltrami operator is −M⁻¹K with the `mass_matrix` M.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.

    Returns:
        The sparse n × n matrix, which multiplies arrays with `@`.

    Example:
        >>> import geojax, jax, numpy as np
        >>> vertices, faces = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])
        >>> x = vertices[:, 0]  # its gradient has length 1, so the integral is the area
        >>> print(f"{x @ (geojax.ops.cotangent_matrix(vertices, faces) @ x):.3f}")
        3.000
    """
    surface = Surface.of(vertices, faces).rescaled()
    return matrices.stiffness_matrix(surface.vertices, surface.faces)


def mass_matrix(vertices: ArrayLike, faces: ArrayLike, mass: Mass = "mean") -> EdgeMatrix:
    """Return the mass matrix M, for which xᵀMx approximates the integral of x².

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        mass: `"consistent"` is exact for functions that are linear on each face, `"lumped"` is the
            diagonal of the `vertex_areas`, and `"mean"` is the mean of those two.

    Returns:
        The sparse n × n matrix, at the mesh's own size. It multiplies arrays with `@`.

    Example:
        >>> import geojax, jax, numpy as np
        >>> vertices, faces = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), np.array([[0, 1, 2]])
        >>> geojax.ops.mass_matrix(vertices, faces, "consistent").todense()[0].tolist()
        [0.5, 0.25, 0.25]
    """
    vertices, faces, _ = Surface.of(vertices, faces)
    areas = differential.face_areas(vertices, faces), differential.vertex_areas(vertices, faces)
    return matrices.mass_matrix(faces, *areas, mass)
