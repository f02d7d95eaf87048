"""The list of a file's parts as a descriptor, so that workers find them and they are cached."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays
from geojax.mesh.parts.records import VERSION
from geojax.mesh.parts.splitting import find_parts
from geojax.mesh.records import Mesh, RawMesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions


@dataclass(frozen=True)
class PartList:
    """The `names` of a shape's distinct parts, and the number of `copies` of each."""

    name: ClassVar[str] = "parts"
    version: ClassVar[str] = f"{VERSION}.2"  # the splitting's version, then this list's
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING
    takes_stored: ClassVar[bool] = True

    def __call__(self, mesh: RawMesh | Mesh) -> Arrays:
        found = find_parts(mesh) if isinstance(mesh, RawMesh) else []
        names, copies = [part.name for part in found], [part.copies for part in found]
        return {"names": np.array(names, str), "copies": np.array(copies, int)}
