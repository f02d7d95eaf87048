"""A few numbers that a shape shares with its copies, and not with its other poses."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import ClassVar

import numpy as np
from jaxtyping import Float
from scipy.linalg import svdvals
from scipy.special import roots_sh_jacobi, roots_sh_legendre

from geojax.descriptors.contract import Arrays
from geojax.geometry.pose import centre_and_radius
from geojax.mesh.records import Mesh, Points, face_areas
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

LENGTH = 28

_FACES_AT_ONCE = 512
_LINEAR, _SQUARE, _CUBIC = slice(0, 3), slice(3, 9), slice(9, 19)
_TERMS = [term for power in (1, 2, 3) for term in combinations_with_replacement(range(3), power)]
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
        gram = _gram((mesh.vertices - centre) / radius, mesh)
        own = [np.sqrt(svdvals(gram[block, block])) for block in (_LINEAR, _SQUARE, _CUBIC)]
        mixed = [svdvals(gram[_LINEAR, _SQUARE]), svdvals(gram[_SQUARE, _CUBIC])]
        values = np.concatenate([*own, *(np.log1p(values) for values in mixed)])
        return {"values": np.log1p(values), "radius": np.array(radius)}


def _gram(vertices: Points, mesh: Mesh) -> Float[np.ndarray, "19 19"]:
    """The mean over the surface of each product of two terms, by a 4 × 4 Gauss rule."""
    (u, outer), (v, inner) = roots_sh_jacobi(4, 2, 2), roots_sh_legendre(4)
    nodes = np.column_stack(
        [np.repeat(1 - u, 4), np.outer(u, v).ravel(), np.outer(u, 1 - v).ravel()]
    )
    areas, gram = face_areas(vertices, mesh.faces), np.zeros((19, 19))
    for start in range(0, len(areas), _FACES_AT_ONCE):
        chosen = slice(start, start + _FACES_AT_ONCE)
        points = (vertices.T[:, mesh.faces[chosen]] @ nodes.T).reshape(3, -1)
        terms: dict[tuple[int, ...], np.ndarray] = {
            (): np.sqrt(np.outer(areas[chosen], 2 * np.outer(outer, inner))).ravel()
        }
        for term in _TERMS:
            terms[term] = terms[term[:-1]] * points[term[-1]]
        weighted = np.array([terms[term] for term in _TERMS])
        gram += weighted @ weighted.T
    return gram * np.outer(_SCALES, _SCALES) / areas.sum()
