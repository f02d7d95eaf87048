"""Whether a shape looks like a CAD soup, as a descriptor, so that the verdict is cached."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.pipeline import looks_like_soup


@dataclass(frozen=True)
class IsSoup:
    """A CAD soup is a model of flat panels and shells that no one surface runs through."""

    name: ClassVar[str] = "is-soup"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = RepairOptions(refine=False)

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"is_soup": np.array(looks_like_soup(mesh))}
