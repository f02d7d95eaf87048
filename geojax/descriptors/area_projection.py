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

# The closest that sampling lines may be, in the unit ball. It bounds the work on a long thin wire.
_MIN_SPACING = 1e-3


@dataclass(frozen=True)
class AreaProjection(Settings):
    """Histograms of the area projection transform inside a shape, one for each radius.

    The transform is high at the centre of a ball or a tube of that radius, so it changes little
    when limbs bend. Called on a mesh, this returns the `histograms` and the mesh's `area`.

    Attributes:
        radii: The number of radii. They are 2, 3, … times the step.
        step: The step between radii, as a fraction of the cube root of the volume.
        bins: The number of bins in each histogram.
        resolution: The square root of the area, over the spacing of the parallel lines that sample
            the surface. 96 gives about 14,000 points on the surface.
        samples: The number of points inside the shape at which the transform is evaluated.
    """

    name: ClassVar[str] = "area-projection"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    radii: Annotated[int, Field(ge=1, le=64)] = 12
    step: Positive = 0.025
    bins: Annotated[int, Field(ge=2, le=256)] = 12
    resolution: Annotated[int, Field(ge=8, le=1024)] = 96
    samples: Annotated[int, Field(ge=1, le=100_000)] = 3000

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices = in_unit_ball(mesh, align=True)
        area = face_areas(vertices, mesh.faces).sum()
        spacing = max(np.sqrt(area) / self.resolution, _MIN_SPACING)
        lattices = [Crossings.of(vertices, mesh.faces, axis, spacing) for axis in range(3)]
        radii = self.step * np.cbrt(lattices[2].volume) * np.arange(2, self.radii + 2)
        values = area_projection(lattices, lattices[2].inside(self.samples), radii)
        # Each value is split between its two nearest bins, so the histogram changes continuously.
        offsets = values.clip(max=1)[..., None] * (self.bins - 1) - np.arange(self.bins)
        histograms = (1 - np.abs(offsets)).clip(min=0).sum(axis=0) / self.samples
        return {"histograms": histograms, "area": np.array(mesh.area)}


def area_projection(
    lattices: list[Crossings], points: Points, radii: Float[np.ndarray, " radii"]
) -> Float[np.ndarray, "points radii"]:
    """Return the area projection transform at each point, for each radius R.

    The surface is moved inwards by R. The transform is the area that lands within R / 2 of the
    point, divided by 4πR².

    It is 1 at the centre of a ball of radius R, and about a half on the axis of such a tube.

    Args:
        lattices: The surface, as its crossings along each of the three axes.
        points: Where to evaluate the transform.
        radii: The values of R.
    """
    rows = np.vstack([np.column_stack([c.points, c.normals, c.areas]) for c in lattices])
    rows = rows[np.argsort(rows[:, 0])]
    areas = _projected_areas(np.ascontiguousarray(rows.T, np.float32), points, radii)
    return areas / (4 * np.pi * radii**2)


@kernel
def _projected_areas(surface: np.ndarray, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the area that lands within R / 2 of each point when moved inwards by each radius R.

    The `surface` has a column for each sample, holding its position, inward normal and area. The
    columns are sorted by x, so that only those within 1.5 R in x need to be visited.
    """
    x, y, z, areas = surface[0], surface[1], surface[2], surface[6]
    normal_x, normal_y, normal_z = surface[3], surface[4], surface[5]
    projected = np.zeros((len(points), len(radii)))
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
            projected[point, scale] = total
    return projected
