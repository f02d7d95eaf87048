"""The lowest eigenpairs of the Laplace-Beltrami operator, and their derivatives.

The host solves Kφ = λMφ. With r = (dK − λ dM) φ, first-order perturbation theory then gives
dλ = φᵀr / φᵀMφ, and dφ = −Rr up to normalisation, where R is the reduced resolvent at λ. JAX
differentiates K and M, and the host applies R.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct
from jaxtyping import Array, Bool, Float, Int

from geojax.geometry.differential import face_areas, sum_by_index, vertex_areas
from geojax.geometry.spectral.laplacian import laplace_spectrum
from geojax.geometry.spectral.link_stiffness import coupling_factors, find_couplings
from geojax.geometry.spectral.matrices import Mass, check_mass, mass_matrix, stiffness_matrix
from geojax.geometry.spectral.resolvent import are_repeated, reduced_resolvents
from geojax.mesh.topology import half_edges
from geojax.ops.host import linear_on_host, on_host
from geojax.ops.surface import ArrayLike, Surface, Unpadded, check_static_count

Values = Float[Array, " _count"]
Functions = Float[Array, "_vertices _count"]
Mixing = Float[Array, "_count _count"]

_matmul = partial(jnp.matmul, precision="highest")


class Eigenpairs(NamedTuple):
    """The lowest eigenpairs of a surface scaled to unit area, as `laplace_spectrum` gives them.

    Attributes:
        values: The eigenvalues in rising order, without the zero of the constant function.
        functions: The eigenfunctions as columns. Each one's square sums to one under `weights`.
        weights: Each vertex's share of the area.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> pairs = geojax.ops.eigenpairs(vertices, faces, 3)
        >>> (pairs.weights @ pairs.functions**2).round(3).tolist()
        [1.0, 1.0, 1.0]
    """

    values: Values
    functions: Functions
    weights: Float[Array, " _vertices"]


class _Solution(NamedTuple):
    """What the host returns of an eigenproblem.

    Attributes:
        values: The eigenvalues.
        functions: The eigenfunctions, with zero rows at padding.
        is_repeated: Whether each two of the eigenvalues count as copies of one.
        couplings: The three vertices that each link couples, padded with zeros.
    """

    values: Values
    functions: Functions
    is_repeated: Bool[Array, "_count _count"]
    couplings: Int[Array, "_links 3"]


def eigenvalues(
    vertices: ArrayLike,
    faces: ArrayLike,
    count: int = 64,
    mass: Mass = "mean",
    *,
    links: ArrayLike = None,
) -> Float[Array, " count"]:
    """Return the lowest Laplace-Beltrami eigenvalues, as `laplace_spectrum(mesh, count).values`.

    The surface is scaled to unit area. The gradient needs no further solve, so it costs little
    more. The copies of a repeated eigenvalue each get the finite gradient of one eigenfunction.
    Their sum is the true gradient of the sum, which is all that is differentiable there.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        count: The number of eigenpairs after the constant function. It is static under `jit`.
        mass: The kind of `mass_matrix`.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        The eigenvalues in rising order. Divide by the area for those at the mesh's own size.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> print(f"{geojax.ops.eigenvalues(vertices, faces, 3)[0]:.0f}")  # 8π
        25
        >>> jax.grad(lambda v: geojax.ops.eigenvalues(v, faces, 3).sum())(vertices).shape
        (642, 3)
    """
    return _eigenvalues(count, mass, _checked_surface(vertices, faces, links, count, mass))


def eigenpairs(
    vertices: ArrayLike,
    faces: ArrayLike,
    count: int = 64,
    mass: Mass = "mean",
    *,
    links: ArrayLike = None,
) -> Eigenpairs:
    """Return the lowest Laplace-Beltrami eigenvalues and eigenfunctions, at unit area.

    The derivative of an eigenfunction includes its part outside the span of the returned ones.
    Eigenvalues within 0.01% of each other count as repeated. Their functions are any basis, and
    the derivative leaves out their rotation into each other, which would be unbounded.

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        count: The number of eigenpairs after the constant function. It is static under `jit`.
        mass: The kind of `mass_matrix`.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        What `laplace_spectrum` gives, up to the functions' signs. Those stay the same when the
        vertices move a little.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> geojax.ops.eigenpairs(vertices, faces, 8).functions.shape
        (642, 8)
    """
    return eigenpairs_and_mixing(vertices, faces, count, mass, links)[0]


def eigenpairs_and_mixing(
    vertices: ArrayLike, faces: ArrayLike, count: int, mass: Mass, links: ArrayLike
) -> tuple[Eigenpairs, Mixing]:
    """Return the `eigenpairs`, and the operator's entries between copies of a repeated eigenvalue.

    In the basis of the eigenfunctions those entries are zero. But their derivative is not, since
    the basis does not rotate within a repeated eigenvalue. A function of the operator, such as the
    heat kernel, needs it for its own derivative.
    """
    surface = _checked_surface(vertices, faces, links, count, mass)
    values, functions, mixing = _eigenpairs(count, mass, surface)
    return Eigenpairs(values, functions, _shares(surface.vertices, surface.faces)), mixing


def _checked_surface(
    vertices: ArrayLike, faces: ArrayLike, links: ArrayLike, count: int, mass: Mass
) -> Surface:
    """Check the arguments of `eigenpairs`, and return the surface with its longest edge near 1.

    The scaling keeps squared areas within the range of float32, and does not change the spectrum at
    unit area.
    """
    check_static_count("count", count)
    check_mass(mass)
    return Surface.of(vertices, faces, links).rescaled()


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _eigenvalues(count: int, mass: Mass, surface: Surface) -> Values:
    """Return the eigenvalues from the host."""
    return _solve(count, mass, surface).values


@_eigenvalues.defjvp
def _eigenvalues_jvp(
    count: int, mass: Mass, primals: tuple[Surface], tangents: tuple[Surface]
) -> tuple[Values, Values]:
    """Return the eigenvalues and their derivatives."""
    solution = _solve(count, mass, primals[0])
    changes, masses = _perturb(mass, primals[0], solution, tangents[0].vertices)
    return solution.values, jnp.sum(solution.functions * changes, axis=0) / masses


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _eigenpairs(count: int, mass: Mass, surface: Surface) -> tuple[Values, Functions, Mixing]:
    """Return the eigenvalues and eigenfunctions from the host, and a mixing matrix of zeros.

    Only that matrix's derivative matters, as `eigenpairs_and_mixing` explains.
    """
    values, functions, *_ = _solve(count, mass, surface)
    return values, functions, jnp.zeros((count, count), values.dtype)


@_eigenpairs.defjvp
def _eigenpairs_jvp(
    count: int, mass: Mass, primals: tuple[Surface], tangents: tuple[Surface]
) -> tuple[tuple[Values, Functions, Mixing], tuple[Values, Functions, Mixing]]:
    """Return the results of `_eigenpairs` and their derivatives."""
    surface, velocities = primals[0], tangents[0].vertices
    values, functions, is_repeated, _ = solution = _solve(count, mass, surface)
    changes, masses = _perturb(mass, surface, solution, velocities)
    projected = _matmul(functions.T, changes) / jnp.sqrt(masses[:, None] * masses)
    d_mixing = jnp.where(is_repeated & ~jnp.eye(count, dtype=bool), projected, 0)

    resolve, kind = partial(_resolve_on_host, mass), ShapeDtypeStruct(functions.shape, values.dtype)
    d_functions = -linear_on_host(resolve, resolve, kind, surface, changes)

    def gram(vertices: Array, functions: Functions) -> Mixing:
        return _matmul(functions.T * _shares(vertices, surface.faces), functions)

    # Keep each function's norm, and its angle to the other functions of its eigenvalue.
    d_gram = jax.jvp(gram, (surface.vertices, functions), (velocities, d_functions))[1]
    d_functions -= _matmul(functions, jnp.where(is_repeated, d_gram, 0)) / 2
    results = values, functions, jnp.zeros((count, count), values.dtype)
    return results, (jnp.diagonal(projected), d_functions, d_mixing)


def _perturb(
    mass: Mass, surface: Surface, solution: _Solution, velocities: Array
) -> tuple[Functions, Values]:
    """Return (dK − λ dM) φ and φᵀMφ for each eigenpair, as the vertices move with `velocities`."""
    faces, (values, functions, _, couplings) = surface.faces, solution

    def residuals(vertices: Array) -> tuple[Functions, Values]:
        areas = face_areas(vertices, faces)
        masses = mass_matrix(faces, areas / areas.sum(), _shares(vertices, faces), mass)
        stiffness = stiffness_matrix(vertices, faces)
        forces, weighted = stiffness @ functions, masses @ functions
        if len(couplings):
            factors = coupling_factors(vertices, couplings)[:, :, None]
            stretches = jnp.sum(factors * functions[couplings], axis=1, keepdims=True)
            pulls = (factors * stretches).reshape(-1, len(values))
            forces += sum_by_index(pulls, couplings.ravel(), len(vertices))
        return forces - values * weighted, jnp.sum(functions * weighted, axis=0)

    _, changes, masses = jax.jvp(residuals, (surface.vertices,), (velocities,), has_aux=True)
    return changes, masses


def _shares(vertices: Array, faces: Array) -> Float[Array, " vertices"]:
    """Return each vertex's share of the area."""
    areas = vertex_areas(vertices, faces)
    return areas / areas.sum()


def _solve(count: int, mass: Mass, surface: Surface) -> _Solution:
    """Solve the eigenproblem on the host."""
    size, dtype, link_count = len(surface.vertices), surface.vertices.dtype, len(surface.links)
    types = (
        ShapeDtypeStruct((count,), dtype),
        ShapeDtypeStruct((size, count), dtype),
        ShapeDtypeStruct((count, count), bool),
        ShapeDtypeStruct((link_count, 3), jnp.int32),
    )
    return _Solution(*on_host(partial(_solve_on_host, count, mass, link_count), types, surface))


def _solve_on_host(
    count: int, mass: Mass, link_count: int, host: Unpadded
) -> tuple[np.ndarray, ...]:
    """Return the fields of a `_Solution`, with `link_count` rows of couplings."""
    mesh = host.mesh
    values, functions, _ = laplace_spectrum(mesh, count, mass)
    # A fixed random direction settles the signs, where a rule such as "the largest value is
    # positive" would be tied on every symmetric shape.
    direction = np.random.default_rng(0).normal(size=len(functions))
    functions = functions * np.copysign(1, direction @ functions)
    couplings = np.zeros((link_count, 3), int)
    if len(mesh.links):
        found = find_couplings(mesh.vertices, half_edges(mesh.faces), mesh.links)
        couplings[: len(found)] = np.flatnonzero(host.is_used)[found]
    return values, host.padded(functions), are_repeated(values, values), couplings


def _resolve_on_host(mass: Mass, host: Unpadded, loads: np.ndarray) -> np.ndarray:
    """Solve the linear systems that give the eigenfunctions' derivatives, for padded `loads`."""
    return host.padded(reduced_resolvents(host.mesh, mass, loads[host.is_used].astype(float)))
