"""Histograms of the multiscale area projection transform (Giachetti and Lovato 2012)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from jaxtyping import Float
from pydantic import Field

from geojax._base.compiled import kernel
from geojax._base.settings import Positive, Settings
from geojax.descriptors.contract import Arrays
from geojax.geometry.crossings import Crossings
from geojax.geometry.pose import in_unit_ball
from geojax.mesh.records import Mesh, Points, face_areas
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

_LINES = 96  # to the root of the area, which gives about 14,000 points on the surface
_LEAST_SPACING = 1e-3  # in the unit ball: it bounds the work on a long thin wire
_INSIDE = 3000


@dataclass(frozen=True)
class AreaProjection(Settings):
    """For each of several radii, how near to a ball's centre the points inside a shape are.

    Attributes:
        radii: The number of radii. They are multiples of one step, from the second on.
        step: That step, as a share of the cube root of the volume.
        bins: The number of bins of each radius's histogram.
    """

    name: ClassVar[str] = "area-projection"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    radii: Annotated[int, Field(ge=1, le=64)] = 12
    step: Positive = 0.025
    bins: Annotated[int, Field(ge=2, le=256)] = 12

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices = in_unit_ball(mesh, align=True)
        spacing = max(np.sqrt(face_areas(vertices, mesh.faces).sum()) / _LINES, _LEAST_SPACING)
        lattices = [Crossings.of(vertices, mesh.faces, axis, spacing) for axis in range(3)]
        radii = self.step * np.cbrt(lattices[2].volume) * np.arange(2, self.radii + 2)
        values = area_projection(lattices, lattices[2].inside(_INSIDE), radii)
        # A value is shared between the two nearest bins, so that none jumps at a bin's edge.
        offsets = values.clip(max=1)[..., None] * (self.bins - 1) - np.arange(self.bins)
        histograms = (1 - np.abs(offsets)).clip(min=0).sum(axis=0) / _INSIDE
        return {"histograms": histograms, "area": np.array(mesh.area)}


def area_projection(
    lattices: list[Crossings], points: Points, radii: Float[np.ndarray, " radii"]
) -> Float[np.ndarray, "points radii"]:
    """The area that comes within R / 2 of each point when it is moved inwards by R, over 4πR².

    That is 1 at the centre of a ball of radius R, and about a half on the axis of such a tube.

    Args:
        lattices: The surface, as its crossings along each of the three axes.
        points: Where the transform is wanted.
        radii: The values of R.
    """
    rows = np.vstack([np.column_stack([c.points, c.normals, c.areas]) for c in lattices])
    rows = rows[np.argsort(rows[:, 0])]
    areas = _projected_areas(np.ascontiguousarray(rows.T, np.float32), points, radii)
    return areas / (4 * np.pi * radii**2)


@kernel
def _projected_areas(surface: np.ndarray, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The `surface` is sorted by x, so that only a slab of it is visited."""
    x, y, z, areas = surface[0], surface[1], surface[2], surface[6]
    normal_x, normal_y, normal_z = surface[3], surface[4], surface[5]
    found = np.zeros((len(points), len(radii)))
    for point in range(len(points)):
        a, b, c = points[point].astype(np.float32)
        for scale in range(len(radii)):
            radius, total = np.float32(radii[scale]), np.float32(0)
            first = np.uint64(np.searchsorted(x, a - 1.5 * radius))
            for i in range(first, np.uint64(np.searchsorted(x, a + 1.5 * radius))):
                u = x[i] + radius * normal_x[i] - a
                v = y[i] + radius * normal_y[i] - b
                w = z[i] + radius * normal_z[i] - c
                total += areas[i] * np.float32(np.float32(4) * (u * u + v * v + w * w) < radius**2)
            found[point, scale] = total
    return found
