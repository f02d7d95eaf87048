"""A short invariant that is equal for copies of a shape, but differs when the shape bends."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.linalg import svdvals

from geojax.descriptors.contract import Arrays
from geojax.geometry.integrals import surface_moments
from geojax.geometry.pose import centre_and_radius
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

# The number of values in a fingerprint: 3 + 6 + 10 within a degree, and 3 + 6 across degrees.
LENGTH = 28
# How far apart the fingerprints of two copies with equally many faces may be. The errors of their
# meshing nearly cancel, so what remains is that of a format which rounds coarsely.
_REACH_IF_MESHED_ALIKE = 3e-3

# The monomials of degree 1 to 3, each as a tuple of axes: (0, 0, 2) is x²z.
_TERMS = [term for power in (1, 2, 3) for term in combinations_with_replacement(range(3), power)]
# The exponents of x, y and z in each monomial.
_POWERS = np.array([np.bincount(term, minlength=3) for term in _TERMS])
# A factor for each monomial. The root of its multiplicity makes a rotation mix the monomials of one
# degree orthogonally, and dividing by the degree balances the degrees.
_SCALES = np.array([len(set(permutations(term))) ** 0.5 / len(term) for term in _TERMS])


@dataclass(frozen=True)
class Fingerprint:
    """Singular values of the surface's moments up to degree six, at a radius of gyration of 1.

    The moments are integrated exactly, so the triangulation, position, rotation and mirroring play
    no part. Called on a mesh, it returns the `values`, the `radius` of gyration in the mesh's
    units, and the number of `faces`.
    """

    name: ClassVar[str] = "fingerprint"
    version: ClassVar[int] = 2
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    def __call__(self, mesh: Mesh) -> Arrays:
        centre, radius = centre_and_radius(mesh)
        moments = surface_moments((mesh.vertices - centre) / radius, mesh.faces, 6)
        # The mean over the surface of each product of two monomials.
        gram = moments[*(_POWERS[:, None] + _POWERS).T] * np.outer(_SCALES, _SCALES)
        linear, square, cubic = slice(0, 3), slice(3, 9), slice(9, 19)  # the terms by degree
        within = [np.sqrt(svdvals(gram[block, block])) for block in (linear, square, cubic)]
        across = [np.log1p(svdvals(block)) for block in (gram[linear, square], gram[square, cubic])]
        values = np.log1p(np.concatenate(within + across))
        return {"values": values, "radius": np.array(radius), "faces": np.array(len(mesh.faces))}


def are_too_far_apart(
    face_counts: Int[np.ndarray, "2 pairs"], gaps: Float[np.ndarray, " pairs"]
) -> Bool[np.ndarray, " pairs"]:
    """Return which pairs have equal `face_counts`, but `gaps` too wide for copies meshed alike."""
    return np.equal(*face_counts) & (gaps > _REACH_IF_MESHED_ALIKE)
