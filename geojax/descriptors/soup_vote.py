"""The test for a CAD soup as a descriptor, so that its result is cached."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.pipeline import looks_like_soup


@dataclass(frozen=True)
class IsSoup:
    """Whether a shape looks like a CAD soup: flat panels and shells that form no single surface."""

    name: ClassVar[str] = "is-soup"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = RepairOptions(refine=False)

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"is_soup": np.array(looks_like_soup(mesh))}
