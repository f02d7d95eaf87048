"""A few numbers that a shape shares with its copies, and not with its other poses."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import ClassVar

import numpy as np
from numpy.linalg import svdvals

from geojax.descriptors.contract import Arrays
from geojax.geometry.integrals import surface_moments
from geojax.geometry.pose import centre_and_radius
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

LENGTH = 28

_LINEAR, _SQUARE, _CUBIC = slice(0, 3), slice(3, 9), slice(9, 19)
_TERMS = [term for power in (1, 2, 3) for term in combinations_with_replacement(range(3), power)]
_POWERS = np.array([np.bincount(term, minlength=3) for term in _TERMS])
# With the first factor a rotation mixes the terms orthogonally; the second evens out the degrees.
_SCALES = np.array([len(set(permutations(term))) ** 0.5 / len(term) for term in _TERMS])


@dataclass(frozen=True)
class Fingerprint:
    """Singular values of the surface's moments up to degree six, at a radius of gyration of 1.

    They are integrated exactly, so triangles, position, rotation and mirroring play no part.
    `radius` is that radius in the file's units.
    """

    name: ClassVar[str] = "fingerprint"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    def __call__(self, mesh: Mesh) -> Arrays:
        centre, radius = centre_and_radius(mesh)
        moments = surface_moments((mesh.vertices - centre) / radius, mesh.faces, 6)
        # The mean of each product of two terms.
        gram = moments[*(_POWERS[:, None] + _POWERS).T] * np.outer(_SCALES, _SCALES)
        own = [np.sqrt(svdvals(gram[block, block])) for block in (_LINEAR, _SQUARE, _CUBIC)]
        mixed = [svdvals(gram[_LINEAR, _SQUARE]), svdvals(gram[_SQUARE, _CUBIC])]
        values = np.concatenate([*own, *(np.log1p(values) for values in mixed)])
        return {"values": np.log1p(values), "radius": np.array(radius)}
