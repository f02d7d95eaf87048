"""The options of repair. Each descriptor states those that it needs."""

from dataclasses import dataclass
from typing import Literal

from geojax._base.settings import Settings

# `collection` is decided when a model is fitted, and is `never` until then. `auto` goes by shape.
SoupRule = Literal["collection", "always", "never", "auto"]


@dataclass(frozen=True)
class RepairOptions(Settings):
    """How a shape is repaired before a descriptor sees it.

    Attributes:
        refine: Whether long edges are divided.
        soups: Which shapes count as CAD soups, in which paths may cross any narrow space.
        opaque: For rendering: a point cloud's triangles may overlap, but leave no holes.
        remove_debris: Whether small pieces far from the rest are dropped.
        coarse: Whether the surface is simplified to a bounded size, and refined less.
    """

    refine: bool = True
    soups: SoupRule = "never"
    opaque: bool = False
    remove_debris: bool = False
    coarse: bool = False


FOR_RENDERING = RepairOptions(refine=False, opaque=True)
