"""Sampling a surface and its inside evenly, where a lattice of parallel lines crosses it.

The samples depend on neither the triangulation nor the winding.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from geojax._base.compiled import kernel
from geojax.mesh.records import Faces, Points

# The offset of the lattice, in cells. The numbers are arbitrary, and keep the lines off the edges
# of designed parts.
_OFFSETS = np.array([0.4142, 0.5773, 0.2361])


class Crossings(NamedTuple):
    """The crossings of the lines along one axis, in their order along each line.

    Lines with an odd number have passed through a hole, and are left out.

    Attributes:
        points: Where they are. Each even one enters the solid, and the next leaves it.
        normals: The unit normals there, pointing inwards.
        axis: The lines' direction.
        spacing: The distance between neighbouring lines.
    """

    points: Points
    normals: Points
    axis: int
    spacing: float

    @classmethod
    def of(cls, vertices: Points, faces: Faces, axis: int, spacing: float) -> Self:
        """Cross a surface with lines along an `axis`, `spacing` apart."""
        corners = np.roll(vertices / spacing - _OFFSETS, 2 - axis, axis=1)[faces]
        found = _lattice_crossings(np.ascontiguousarray(corners))
        found = found[np.lexsort(found.T[2::-1])]
        lines = np.cumsum(np.diff(found[:, :2], axis=0, prepend=np.inf).any(axis=1))
        found = found[np.bincount(lines, minlength=1)[lines] % 2 == 0]
        a, b, c = vertices[faces[found[:, 3].astype(int)].T]
        normals = np.cross(b - a, c - a)
        inwards = np.sign(normals[:, axis]) * np.resize([1, -1], len(found))
        normals *= (inwards / np.linalg.norm(normals, axis=1))[:, None]
        points = (np.roll(found[:, :3], axis - 2, axis=1) + _OFFSETS) * spacing
        return cls(points, normals, axis, spacing)

    @property
    def areas(self) -> Float[np.ndarray, " points"]:
        """The area that each point stands for, among the crossings along all three axes."""
        return self.spacing**2 / np.abs(self.normals).sum(axis=1)

    @property
    def volume(self) -> float:
        """The volume that the surface encloses."""
        return float(self._lengths.sum() * self.spacing**2)

    def inside(self, count: int) -> Points:
        """Return `count` points spread evenly through the solid, or none if it has no volume."""
        ends = np.cumsum(self._lengths)
        positions = (np.arange(count if self.volume else 0) + 0.5) / count * ends[-1:].sum()
        spans = np.searchsorted(ends, positions)
        points = self.points[1::2][spans]
        points[:, self.axis] -= ends[spans] - positions
        return points

    @property
    def _lengths(self) -> Float[np.ndarray, " spans"]:
        """The length of each stretch of a line that is inside the solid."""
        return self.points[1::2, self.axis] - self.points[::2, self.axis]


@kernel
def _lattice_crossings(corners: np.ndarray) -> np.ndarray:
    """Intersect triangles with the lines parallel to z that pass through integer x and y.

    Return a row (x, y, z, face index) for each intersection.
    """
    found = [(0.0, 0.0, 0.0, 0.0)]  # Numba makes no array of an empty list
    for face in range(len(corners)):
        (ax, ay, az), (bx, by, bz), (cx, cy, cz) = corners[face]
        for x in range(int(np.ceil(min(ax, bx, cx))), int(np.floor(max(ax, bx, cx))) + 1):
            for y in range(int(np.ceil(min(ay, by, cy))), int(np.floor(max(ay, by, cy))) + 1):
                u = (bx - x) * (cy - y) - (by - y) * (cx - x)
                v = (cx - x) * (ay - y) - (cy - y) * (ax - x)
                w = (ax - x) * (by - y) - (ay - y) * (bx - x)
                if min(u, v, w) > 0 or max(u, v, w) < 0:
                    z = (u * az + v * bz + w * cz) / (u + v + w)
                    found.append((float(x), float(y), z, float(face)))
    return np.array(found)[1:]
