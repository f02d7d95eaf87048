"""The options of repair. Each descriptor states those that it needs."""

from dataclasses import dataclass
from typing import Literal

from geojax._base.settings import Settings

# Which shapes are treated as polygon soups. `auto` decides for each shape. `collection` is replaced
# by `always` or `never` when a model is fitted, and acts as `never` until then.
SoupRule = Literal["collection", "always", "never", "auto"]

# What simplifies a coarse surface. Models of format 3 were fitted with the library's.
Simplifier = Literal["built-in", "fast-simplification"]


@dataclass(frozen=True)
class RepairOptions(Settings):
    """How a shape is repaired before a descriptor sees it.

    Attributes:
        refine: Whether long edges are divided.
        soups: Which shapes count as CAD soups, in which paths may cross any narrow space.
        opaque: Whether a point cloud gets extra, overlapping triangles, so that no holes show.
        remove_debris: Whether small pieces far from the rest are dropped.
        coarse: Whether the surface is simplified to a bounded size, and refined less.
        simplifier: What simplifies it then.
    """

    refine: bool = True
    soups: SoupRule = "never"
    opaque: bool = False
    remove_debris: bool = False
    coarse: bool = False
    simplifier: Simplifier = "built-in"


# Rendering needs no short edges, and must not see through the surface of a point cloud.
FOR_RENDERING = RepairOptions(refine=False, opaque=True)
