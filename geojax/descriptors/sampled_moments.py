"""The geodesic moment signatures M, sampled at enough points to represent the surface."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays
from geojax.descriptors.moments import GeodesicMoments, check_range, unit_area_signatures
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import quadrature
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions, SoupRule


@dataclass(frozen=True)
class SampledMoments(Settings):
    """The moment signatures at unit area, kept only at farthest-point samples of the surface.

    Called on a mesh, it returns the `signatures`, each sample's share of the area as `weights`, and
    the mesh's `area`.

    Attributes:
        moments: p, the number of orders.
        sources: The number of vertices from which distances are computed.
        points: The number of samples that are kept.
        soups: Which shapes count as CAD soups, in which paths may cross any narrow gap.
    """

    name: ClassVar[str] = "sampled-moments"
    version: ClassVar[int] = 1

    moments: Annotated[int, Field(ge=5, le=64)] = 29
    sources: Annotated[int, Field(ge=8)] = 128
    points: Annotated[int, Field(ge=8, le=8192)] = 512
    soups: SoupRule = "collection"

    @property
    def repair_options(self) -> RepairOptions:
        """How a shape is repaired before it is described."""
        return RepairOptions(soups=self.soups)

    def __call__(self, mesh: Mesh) -> Arrays:
        graph = geodesic_graph(mesh)
        signatures = unit_area_signatures(mesh, graph, GeodesicMoments(self.moments, self.sources))
        rule = quadrature(mesh, graph, self.points)
        kept = check_range(signatures[rule.sources])
        return {"signatures": kept, "weights": rule.weights, "area": np.array(mesh.area)}
