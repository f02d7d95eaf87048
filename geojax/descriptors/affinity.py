"""The spectrum of a Gaussian affinity of geodesic distances (Jain and Zhang 2007)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays
from geojax.geometry.geodesics.distances import graph_distances
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import quadrature
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions, SoupRule


@dataclass(frozen=True)
class SourceDistances(Settings):
    """The geodesic distances between farthest-point samples of a surface, at unit area.

    Called on a mesh, it returns the matrix of `distances`, each sample's share of the area as
    `weights`, and the mesh's `area`.

    Attributes:
        sources: The number of samples.
        soups: Which shapes count as CAD soups, in which paths may cross any narrow gap.
    """

    name: ClassVar[str] = "source-distances"
    version: ClassVar[int] = 1

    sources: Annotated[int, Field(ge=8, le=2048)] = 256
    soups: SoupRule = "collection"

    @property
    def repair_options(self) -> RepairOptions:
        """How a shape is repaired before it is described."""
        return RepairOptions(soups=self.soups)

    def __call__(self, mesh: Mesh) -> Arrays:
        graph = geodesic_graph(mesh)
        rule = quadrature(mesh, graph, self.sources)
        blocks = graph_distances(graph, rule.sources)
        distances = np.hstack([block.unit * block.distances[rule.sources] for block in blocks])
        distances = distances.astype(np.float32)
        return {"distances": distances, "weights": rule.weights, "area": np.array(mesh.area)}


def affinity_eigenvalues(arrays: Arrays, width: float) -> np.ndarray:
    """Return the eigenvalue magnitudes of the operator exp(−d² / 2σ²), largest first.

    The `arrays` are those of `SourceDistances`, and σ is the `width`.
    """
    roots = np.sqrt(arrays["weights"])
    affinity = roots[:, None] * np.exp(-((arrays["distances"] / width) ** 2) / 2) * roots
    return np.sort(np.abs(np.linalg.eigvalsh(affinity)))[::-1]
