"""A shape's size by each of the measures that scans are commonly normalised by."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays
from geojax.geometry.pose import centre_and_radius
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions
from geojax.mesh.solids import consistently_wound, volumes
from geojax.mesh.topology import Edges

# The name of each of the lengths. The largest radius is taken about four centres: the mean vertex,
# the surface's centroid, the middle of the bounding box, and the origin.
MEASURES = (
    "area", "volume", "radius of gyration", "centroid size",
    "spread of the vertices", "mean distance from the centre",
    *["largest radius"] * 4,
    "longest side", "diagonal", "extent along x", "extent along y", "extent along z",
)  # fmt: skip


@dataclass(frozen=True)
class Sizes:
    """A shape's `lengths`, one for each of the `MEASURES`.

    The area is given by its square root, and the volume by its cube root.
    """

    name: ClassVar[str] = "sizes"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    def __call__(self, mesh: Mesh) -> Arrays:
        vertices, (centroid, radius) = mesh.vertices, centre_and_radius(mesh)
        faces = consistently_wound(mesh.faces, Edges.of(mesh.faces))
        (volume,), _ = volumes(vertices, faces, np.zeros(len(faces), int))
        low, high, mean = vertices.min(axis=0), vertices.max(axis=0), vertices.mean(axis=0)
        centres = mean, centroid, (low + high) / 2, np.zeros(3)
        distances = [np.linalg.norm(vertices - centre, axis=1) for centre in centres]
        centroid_size = np.linalg.norm(distances[0])
        lengths = [
            np.sqrt(mesh.area),
            np.cbrt(abs(volume)),
            radius,
            centroid_size,
            centroid_size / np.sqrt(len(vertices)),
            distances[0].mean(),
            *(own.max() for own in distances),
            (high - low).max(),
            np.linalg.norm(high - low),
            *(high - low),
        ]
        return {"lengths": np.array(lengths)}
