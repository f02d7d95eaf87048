"""The cotangent Laplace-Beltrami operator of a surface at unit area, and its lowest eigenpairs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.sparse import csc_array

from geojax._base.errors import ShapeError
from geojax.geometry.spectral.lanczos import lowest_pairs
from geojax.geometry.spectral.link_stiffness import link_stiffness
from geojax.geometry.spectral.matrices import Mass, mass_matrix, stiffness_matrix
from geojax.mesh.records import Mesh, face_areas
from geojax.mesh.topology import components, half_edges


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
    try:
        values, functions = lowest_pairs(stiffness, masses, count + 1, solver_shift(mesh), rough)
    except np.linalg.LinAlgError as error:
        raise ShapeError(f"is too degenerate for its spectrum to be computed ({error})") from error
    values, functions = values[1:], functions[:, 1:]
    if not values[0] > 0:
        raise ShapeError("is too thin for its spectrum to be computed")
    return Spectrum(values, functions / np.sqrt(weights @ functions**2), weights)


def operators(mesh: Mesh, mass: Mass) -> tuple[csc_array, csc_array]:
    """Return the stiffness and mass matrices of linear finite elements, on a mesh at unit area."""
    vertices, faces = (mesh.vertices - mesh.vertices[0]) / np.sqrt(mesh.area), mesh.faces
    stiffness = stiffness_matrix(vertices, faces)
    masses = mass_matrix(faces, face_areas(vertices, faces), mesh.vertex_areas / mesh.area, mass)
    links = link_stiffness(vertices, stiffness.edges, mesh.links)
    return stiffness.to_scipy() + links, masses.to_scipy()


def solver_shift(mesh: Mesh) -> float:
    """Return a σ that makes K + σM positive definite, and is well under the first eigenvalue.

    That eigenvalue is tiny on a long thin shape, so σ falls with the spread of the vertices.
    """
    weights = mesh.vertex_areas / mesh.area
    centred = mesh.vertices - weights @ mesh.vertices
    return mesh.area / (weights @ (centred**2).sum(axis=1)) / 10
