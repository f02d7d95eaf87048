"""A shape's length, width and height, however it is turned in its file."""

from dataclasses import dataclass
from typing import ClassVar

from geojax.descriptors.contract import Arrays
from geojax.geometry.frames import box_sides
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions


@dataclass(frozen=True)
class Dimensions:
    """The `dimensions` of a shape in millimetres: the sides of its box, the longest first."""

    name: ClassVar[str] = "dimensions"
    version: ClassVar[int] = 2
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"dimensions": box_sides(mesh.vertices, mesh.faces)}
