"""The geodesic moment matrix M itself, at enough points to stand for the surface."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays
from geojax.descriptors.moments import GeodesicMoments, unit_signatures, within_range
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import quadrature
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions, SoupRule


@dataclass(frozen=True)
class SampledMoments(Settings):
    """M at unit area, kept at `points` well-spread vertices with their shares of the area."""

    name: ClassVar[str] = "sampled-moments"
    version: ClassVar[int] = 1

    moments: Annotated[int, Field(ge=5, le=64)] = 29
    sources: Annotated[int, Field(ge=8)] = 128
    points: Annotated[int, Field(ge=8, le=8192)] = 512
    soups: SoupRule = "collection"

    @property
    def repair_options(self) -> RepairOptions:
        return RepairOptions(soups=self.soups)

    def __call__(self, mesh: Mesh) -> Arrays:
        graph = geodesic_graph(mesh)
        signatures = unit_signatures(mesh, graph, GeodesicMoments(self.moments, self.sources))
        rule = quadrature(mesh, graph, self.points)
        return {
            "signatures": within_range(signatures[rule.sources]),
            "weights": rule.weights,
            "area": np.array(mesh.area),
        }
