"""Refining a map in space: bend one surface onto the other, and pair the points that then meet.

Eigenfunctions are too smooth to place a knee or a nose, and know nothing of curvature. The bent
surface has both. It is an embedded deformation (Sumner et al. 2007): the patch around each sample
moves rigidly, and each vertex follows a blend of the patches near it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from geojax.geometry.correspondence.functional_maps import Embedding, spectral_embeddings
from geojax.geometry.correspondence.sampled import SampledSurface, VertexPairs
from geojax.geometry.differential import normalised
from geojax.geometry.registration.procrustes import best_rotations

# These were chosen on the first 80 bodies of FAUST and the first 51 of SCAPE.
_NORMAL_FIT_WEIGHT = 0.1  # the weight of normals in a patch's rotation, in squared patch widths
_NORMAL_WEIGHT = 0.04  # the weight of normals beside positions, when points are paired
_SPECTRAL_WEIGHT = 0.005  # that of the eigenfunctions, which keep apart limbs that touch
_SPECTRAL_SIZE = 25  # their number

# A patch's weight never falls below exp(−this), since smaller numbers are slow in float32.
_MAX_EXPONENT = 30


class BentSurface(NamedTuple):
    """The `vertices` and the unit `normals` of a surface after it was bent onto another."""

    vertices: Float[np.ndarray, "_vertices 3"]
    normals: Float[np.ndarray, "_vertices 3"]


def patch_weights(surface: SampledSurface, width: float) -> Float[np.ndarray, "_vertices _samples"]:
    """Return the weight of each vertex in each sample's patch: a Gaussian of geodesic distance."""
    exponents = np.square(surface.distances)  # it is large, so the rest is done in place
    exponents *= -1 / width**2
    return np.exp(np.maximum(exponents, -_MAX_EXPONENT, out=exponents), out=exponents)


def bend(a: SampledSurface, b: SampledSurface, pairs: VertexPairs, width: float) -> BentSurface:
    """Bend `a` towards `b`, by fitting a rigid motion to the `pairs` in each patch of a `width`."""
    weights, vertices = patch_weights(a, width), a.mesh.vertices.astype("f4")
    sources, targets = vertices[pairs.first], b.mesh.vertices[pairs.second].astype("f4")
    normals = a.normals[pairs.first][:, :, None] * b.normals[pairs.second][:, None]
    products = sources[:, :, None] * targets[:, None] + _NORMAL_FIT_WEIGHT * width**2 * normals
    in_patch = weights[pairs.first].T
    means = in_patch @ np.hstack([sources, targets, products.reshape(-1, 9)])
    centres, images, products = np.hsplit(means / in_patch.sum(axis=1, keepdims=True), [3, 6])
    rotations = best_rotations(products.reshape(-1, 3, 3) - centres[:, :, None] * images[:, None])
    shifts = images - np.einsum("si,sij->sj", centres, rotations)

    weights **= 2  # a vertex follows fewer patches than it helps to fit
    motions = weights @ np.hstack([rotations.reshape(-1, 9), shifts])
    motions /= weights.sum(axis=1, keepdims=True)
    linear = motions[:, :9].reshape(-1, 3, 3)
    bent = np.einsum("vi,vij->vj", vertices, linear) + motions[:, 9:]
    return BentSurface(bent, normalised(np.einsum("vi,vij->vj", a.normals, linear)))


def joint_embeddings(
    a: SampledSurface, b: SampledSurface, pairs: VertexPairs, width: float
) -> tuple[Embedding, Embedding]:
    """Return a row for each vertex of both surfaces, such that near rows correspond.

    A row holds the position, the normal and the eigenfunctions. For these, `a` is bent onto `b` by
    the `pairs`, in patches of a `width`.
    """
    own, other = spectral_embeddings(a, b, pairs, _SPECTRAL_SIZE)
    bent = bend(a, b, pairs, width)
    unbent = BentSurface(b.mesh.vertices.astype("f4"), b.normals)
    first, second = (
        np.hstack([surface.vertices, _NORMAL_WEIGHT * surface.normals, _SPECTRAL_WEIGHT * rows])
        for surface, rows in ((bent, own), (unbent, other))
    )
    return first, second
