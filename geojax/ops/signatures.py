"""The heat and wave kernel signatures, with derivatives that hold at repeated eigenvalues too."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from geojax._base.errors import UsageError
from geojax.geometry.spectral.kernel_signatures import (
    CHANNELS,
    HEAT_TIMES,
    WAVE_ENERGIES,
    heat_weights,
    wave_weights,
)
from geojax.geometry.spectral.matrices import Mass
from geojax.ops.spectra import Functions, Mixing, Values, eigenpairs_and_mixing
from geojax.ops.surface import ArrayLike, check_static_count

Signatures = Float[Array, "_vertices _channels"]
# It takes the eigenvalues, and returns a weight for each of them in each channel.
Weights = Callable[[Array], Array]

_matmul = partial(jnp.matmul, precision="highest")


def heat_kernel_signature(
    vertices: ArrayLike,
    faces: ArrayLike,
    count: int = 64,
    mass: Mass = "mean",
    *,
    times: tuple[float, float] = HEAT_TIMES,
    channels: int = CHANNELS,
    links: ArrayLike = None,
) -> Signatures:
    """Return the heat kernel signature 1 + Σ exp(−λ_i t) φ_i(x)² (Sun et al. 2009).

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        count: The number of eigenpairs after the constant function. It is static under `jit`.
        mass: The kind of `mass_matrix`.
        times: The first and the last time t. They are static under `jit`.
        channels: The number of times, evenly spaced in log t.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        A row for each vertex, at unit area, as `point_signatures(mesh, "hks")` gives it.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> geojax.ops.heat_kernel_signature(vertices, faces, channels=4).shape
        (642, 4)
    """
    _check_channels("times", times, channels)
    pairs, mixing = eigenpairs_and_mixing(vertices, faces, count, mass, links)
    weights = partial(heat_weights, times=times, channels=channels)
    return (pairs.weights > 0)[:, None] + _signature(weights, pairs.values, pairs.functions, mixing)


def wave_kernel_signature(
    vertices: ArrayLike,
    faces: ArrayLike,
    count: int = 64,
    mass: Mass = "mean",
    *,
    energies: tuple[float, float] = WAVE_ENERGIES,
    channels: int = CHANNELS,
    links: ArrayLike = None,
) -> Signatures:
    """Return the mean of φ_i(x)² under Gaussians in log λ_i (Aubry et al. 2011).

    Args:
        vertices: The positions, of shape `(n, 3)`.
        faces: The triangles, of shape `(m, 3)`.
        count: The number of eigenpairs after the constant function. It is static under `jit`.
        mass: The kind of `mass_matrix`.
        energies: The eigenvalues on which the first and the last Gaussian are centred. They are
            static under `jit`.
        channels: The number of Gaussians. Each is as wide as the step between them in log λ.
        links: The `links` of a loaded mesh, which join its pieces. Pad them with (0, 0).

    Returns:
        A row for each vertex, at unit area, as `point_signatures(mesh, "wks")` gives it.

    Example:
        >>> import geojax, jax, trimesh
        >>> sphere = trimesh.creation.icosphere(3)
        >>> vertices, faces = sphere.vertices, sphere.faces
        >>> geojax.ops.wave_kernel_signature(vertices, faces).shape
        (642, 16)
    """
    _check_channels("energies", energies, channels)
    pairs, mixing = eigenpairs_and_mixing(vertices, faces, count, mass, links)
    weights = partial(wave_weights, energies=energies, channels=channels)
    return _signature(weights, pairs.values, pairs.functions, mixing)


def _check_channels(name: str, ends: tuple[float, float], channels: int) -> None:
    """Raise a `UsageError` unless `ends` is a constant positive range and `channels` is 2 or more.

    `name` is the name of the argument that gave the `ends`, for the error message.
    """
    check_static_count("channels", channels, minimum=2)
    if any(isinstance(end, jax.core.Tracer) for end in jax.tree.leaves(ends)):
        raise UsageError(
            f"{name} must be constants: for others, compute from geojax.ops.eigenpairs"
        )
    if np.shape(ends) != (2,) or not 0 < min(ends) < max(ends) < np.inf:
        raise UsageError(f"{name} must be two different positive numbers, not {ends!r}")


def _weighted_squares(weights: Weights, values: Values, functions: Functions) -> Signatures:
    """Return Σ_i w_i φ_i(x)² in each channel."""
    return _matmul(functions**2, weights(values))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _signature(
    weights: Weights, values: Values, functions: Functions, mixing: Mixing
) -> Signatures:
    """Return the spectral signature Σ_i w_i φ_i(x)², under a custom derivative.

    The `mixing` is zero, and matters only to the derivative.
    """
    return _weighted_squares(weights, values, functions)


@_signature.defjvp
def _signature_jvp(
    weights: Weights, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Signatures, Signatures]:
    """Return the signature and its derivative.

    Two eigenfunctions rotate into each other at a rate of A_ij / (λ_i − λ_j), where A is the change
    of the operator. That adds φ_i φ_j A_ij (w_i − w_j) / (λ_i − λ_j) to the signature. Between the
    copies of an eigenvalue, the functions' own derivatives leave the rotation out, and it is added
    here with the limit of that quotient (the formula of Daleckii and Krein).
    """
    (values, functions, _), d_mixing = primals, tangents[2]
    result, change = jax.jvp(partial(_weighted_squares, weights), primals[:2], tangents[:2])
    slopes = jax.jacfwd(weights)(values).transpose(1, 0, 2)  # ∂w_i / ∂λ_j in each channel
    quotients = jnp.diagonal(slopes, axis1=1, axis2=2)[:, :, None] - slopes

    def rotation(quotient: Mixing) -> Array:
        return jnp.sum(_matmul(functions, quotient * d_mixing) * functions, axis=1)

    return result, change + jax.lax.map(rotation, quotients).T
