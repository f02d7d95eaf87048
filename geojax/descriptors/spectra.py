"""The Laplace-Beltrami spectrum, in the compact form that all spectral methods share."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.settings import Settings
from geojax.descriptors.contract import Arrays
from geojax.geometry.geodesics.graph import geodesic_graph
from geojax.geometry.geodesics.quadrature import quadrature
from geojax.geometry.spectral.laplacian import Spectrum, laplace_spectrum
from geojax.geometry.spectral.matrices import Mass
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions


@dataclass(frozen=True)
class SampledSpectrum(Settings):
    """The lowest Laplace-Beltrami eigenpairs, with the functions kept at farthest-point samples.

    Called on a mesh, it returns the `values`, the `functions`, each sample's share of the area as
    `weights`, and the mesh's `area`.

    Attributes:
        eigenpairs: The number of eigenpairs, without the constant one.
        points: The number of samples at which the eigenfunctions are kept.
        mass: The mass matrix: `lumped`, `consistent`, or the `mean` of the two.
    """

    name: ClassVar[str] = "spectrum"
    version: ClassVar[int] = 1
    # Links across a soup's narrow gaps are left out. Finer triangles would give more of them, and
    # so change the spectrum.
    repair_options: ClassVar[RepairOptions] = RepairOptions(soups="never")

    eigenpairs: Annotated[int, Field(ge=2, le=500)] = 64
    points: Annotated[int, Field(ge=8, le=8192)] = 512
    mass: Mass = "mean"

    def __call__(self, mesh: Mesh) -> Arrays:
        whole = laplace_spectrum(mesh, self.eigenpairs, self.mass)
        rule = quadrature(mesh, geodesic_graph(mesh), self.points)
        return {
            "values": whole.values,
            "functions": whole.functions[rule.sources].astype(np.float32),
            "weights": rule.weights,
            "area": np.array(mesh.area),
        }


def spectrum_in(arrays: Arrays) -> Spectrum:
    """Return the `Spectrum` that the cached `arrays` of a `SampledSpectrum` hold."""
    return Spectrum(arrays["values"], arrays["functions"].astype(float), arrays["weights"])
