"""The cotangent Laplace-Beltrami operator of a surface at unit area, and its lowest eigenpairs."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.sparse import coo_array, csc_array, diags_array

from geojax._base.errors import ShapeError
from geojax.geometry.differential import cotangent_weights
from geojax.geometry.spectral.lanczos import lowest_pairs
from geojax.geometry.spectral.link_stiffness import link_stiffness
from geojax.mesh.records import Mesh, Pairs, face_areas
from geojax.mesh.topology import components, half_edges

Mass = Literal["mean", "consistent", "lumped"]

# The weight of the consistent mass matrix, against the lumped one, for each choice of mass.
_CONSISTENT_SHARE = {"consistent": 1.0, "mean": 0.5, "lumped": 0.0}


class Spectrum(NamedTuple):
    """The lowest eigenpairs of the Laplace-Beltrami operator of a surface scaled to unit area.

    Attributes:
        values: The eigenvalues in rising order, without the zero of the constant function. Divide
            by the mesh's area for those at its own size.
        functions: The eigenfunctions as columns, with a row for each point. Each one's square sums
            to one under `weights`, and its sign is arbitrary.
        weights: Each point's share of the area. They sum to one.

    Example:
        >>> import geojax, trimesh
        >>> spectrum = geojax.laplace_spectrum(geojax.load(trimesh.creation.icosphere(3)), 3)
        >>> (spectrum.weights @ spectrum.functions**2).round(6).tolist()
        [1.0, 1.0, 1.0]
    """

    values: Float[np.ndarray, " _count"]
    functions: Float[np.ndarray, "_points _count"]
    weights: Float[np.ndarray, " _points"]


def laplace_spectrum(
    mesh: Mesh, count: int = 64, mass: Mass = "mean", *, rough: bool = False
) -> Spectrum:
    """Compute the lowest eigenpairs of a mesh's Laplace-Beltrami operator.

    The surface is scaled to unit area, and discretised with linear finite elements (cotangent
    weights). An open surface has Neumann boundary conditions.

    Args:
        mesh: A connected mesh, as `geojax.load` returns.
        count: The number of eigenpairs, not counting the constant function.
        mass: The mass matrix. `"consistent"` puts eigenvalues too high, `"lumped"` about as much
            too low, and `"mean"` is the mean of the two matrices.
        rough: Take a fixed number of steps, which leaves the highest eigenpairs a little off.

    Returns:
        The eigenvalues, and the eigenfunctions at every vertex.

    Raises:
        ShapeError: The mesh has too few vertices, is not connected, or is too thin.

    Example:
        >>> import geojax, numpy as np, trimesh
        >>> sphere = geojax.load(trimesh.creation.icosphere(4))
        >>> values = geojax.laplace_spectrum(sphere, 4).values
        >>> (values / (4 * np.pi)).round(1).tolist()  # l(l + 1), 2l + 1 times each
        [2.0, 2.0, 2.0, 6.0]
    """
    weights, size = mesh.vertex_areas / mesh.area, len(mesh.vertices)
    if not 0 < count < size - 2:
        raise ShapeError(f"has {size} vertices, which cannot give {count} eigenvalues")
    if components(size, np.vstack([half_edges(mesh.faces), mesh.links])).any():
        raise ShapeError("is in several pieces: pass it through geojax.load")

    stiffness, masses = operators(mesh, mass)
    # The first eigenvalue of a long thin shape is tiny, and the shift must not dwarf it.
    centred = mesh.vertices - weights @ mesh.vertices
    shift = mesh.area / (weights @ (centred**2).sum(axis=1)) / 10
    try:
        values, functions = lowest_pairs(stiffness, masses, count + 1, shift, rough)
    except np.linalg.LinAlgError as error:
        raise ShapeError(f"is too degenerate for its spectrum to be computed ({error})") from error
    values, functions = values[1:], functions[:, 1:]
    if not values[0] > 0:
        raise ShapeError("is too thin for its spectrum to be computed")
    return Spectrum(values, functions / np.sqrt(weights @ functions**2), weights)


def operators(mesh: Mesh, mass: Mass) -> tuple[csc_array, csc_array]:
    """Return the stiffness and mass matrices of linear finite elements, on a mesh at unit area.

    Consistent masses put eigenvalues too high, and lumped ones about as much too low.
    """
    vertices = (mesh.vertices - mesh.vertices[0]) / np.sqrt(mesh.area)
    ends, areas = half_edges(mesh.faces), face_areas(vertices, mesh.faces)
    weights = cotangent_weights(vertices, mesh.faces).ravel()
    stiffness = _graph_laplacian(len(vertices), ends, weights)
    stiffness += link_stiffness(vertices, ends, mesh.links)
    shared = _graph_laplacian(len(vertices), ends, np.repeat(areas / 12, 3))
    lumped = diags_array(mesh.vertex_areas / mesh.area, format="csc")
    return stiffness, lumped - _CONSISTENT_SHARE[mass] * shared


def _graph_laplacian(size: int, pairs: Pairs, weights: Float[np.ndarray, " pairs"]) -> csc_array:
    """Return the Laplacian matrix of a graph on `size` vertices, with weighted `pairs` as edges."""
    one_way = coo_array((weights, tuple(pairs.T.astype(np.int32))), (size, size)).tocsc()
    both = one_way + one_way.T
    return (diags_array(both.sum(axis=0)) - both).tocsc()
