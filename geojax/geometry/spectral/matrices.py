"""The stiffness and mass matrices of linear finite elements, for NumPy and JAX alike."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import coo_array, csc_array, diags_array

from geojax._base.arrays import ArrayT, namespace
from geojax._base.errors import UsageError
from geojax.geometry.differential import cotangent_weights, sum_by_index
from geojax.mesh.topology import half_edges

Mass = Literal["mean", "consistent", "lumped"]

# The weight of the consistent mass matrix, against the lumped one, for each choice of mass.
_CONSISTENT_SHARE = {"consistent": 1.0, "mean": 0.5, "lumped": 0.0}


class EdgeMatrix(NamedTuple):
    """A sparse symmetric matrix on a mesh's vertices: a diagonal plus a weighted graph Laplacian.

    Its quadratic form is xᵀAx = Σ_v diagonal_v x_v² + Σ_e weights_e (x_i − x_j)², where edge e
    joins i and j. `matrix @ values` multiplies it with a number or a row for each vertex. It is a
    pytree of three arrays, so it passes in and out of `jit`, `vmap` and `grad`.

    Attributes:
        diagonal: A number for each vertex.
        edges: Pairs of vertices, of shape `(edges, 2)`. The weights of a repeated pair add up.
        weights: A number for each edge.

    Example:
        >>> import geojax, numpy as np
        >>> path = geojax.ops.EdgeMatrix(np.zeros(3), np.array([[0, 1], [1, 2]]), np.ones(2))
        >>> (path @ np.array([0.0, 1.0, 4.0])).tolist()
        [-1.0, -2.0, 3.0]
    """

    diagonal: Any
    edges: Any
    weights: Any

    def __matmul__(self, values: ArrayT) -> ArrayT:
        size, (starts, ends) = len(self.diagonal), self.edges.T
        if values.shape[:1] != (size,):
            raise UsageError(f"the matrix needs a row for each of {size} vertices: {values.shape}")
        values = namespace(*self, values).asarray(values)  # NumPy's cannot take traced indices
        column = (-1,) + (1,) * (values.ndim - 1)
        flows = self.weights.reshape(column) * (values[starts] - values[ends])
        net_flows = sum_by_index(flows, starts, size) - sum_by_index(flows, ends, size)
        return self.diagonal.reshape(column) * values + net_flows

    def todense(self) -> Any:
        """Return the matrix as a dense array, which suits only a small mesh."""
        xp = self.weights.__array_namespace__()
        return self @ xp.eye(len(self.diagonal), dtype=self.weights.dtype)

    def to_scipy(self) -> csc_array:
        """Return the matrix as a SciPy sparse array. This does not work under `jit` or `grad`."""
        diagonal, edges, weights = map(np.asarray, self)
        one_way = coo_array((weights, tuple(edges.T.astype(np.int32))), 2 * diagonal.shape).tocsc()
        both = one_way + one_way.T
        return (diags_array(diagonal + both.sum(axis=0)) - both).tocsc()


def stiffness_matrix(vertices: ArrayT, faces: ArrayT) -> EdgeMatrix:
    """Return the cotangent matrix K, for which xᵀKx is the integral of |∇x|² over the surface."""
    xp, weights = vertices.__array_namespace__(), cotangent_weights(vertices, faces)
    return EdgeMatrix(
        xp.zeros(len(vertices), weights.dtype), half_edges(faces), weights.reshape(-1)
    )


def mass_matrix(faces: ArrayT, face_areas: ArrayT, vertex_areas: ArrayT, mass: Mass) -> EdgeMatrix:
    """Return the mass matrix M, for which xᵀMx approximates the integral of x² over the surface.

    Consistent masses put eigenvalues too high, and lumped ones about as much too low.
    """
    check_mass(mass)
    xp = face_areas.__array_namespace__()
    weights = xp.repeat(-_CONSISTENT_SHARE[mass] * face_areas / 12, 3)
    return EdgeMatrix(vertex_areas, half_edges(faces), weights)


def check_mass(mass: str) -> None:
    """Raise a `UsageError` unless `mass` names a kind of mass matrix."""
    if mass not in _CONSISTENT_SHARE:
        raise UsageError(f"mass must be one of {', '.join(_CONSISTENT_SHARE)}, not {mass!r}")
