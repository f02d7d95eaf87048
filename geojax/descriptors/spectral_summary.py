"""What `fused` takes of a shape's spectrum, from a simplified mesh, so that its cost is bounded."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.descriptors.bands import quantiles
from geojax.descriptors.contract import Arrays, Fallback
from geojax.descriptors.signatures import heat_kernel_signature, wave_kernel_signature
from geojax.geometry.spectral.laplacian import laplace_spectrum
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions

_EIGENPAIRS, _EIGENVALUES, _QUANTILES = 39, 30, 8
_LENGTHS = {"hks": 16 * _QUANTILES, "wks": 16 * _QUANTILES, "shapedna": _EIGENVALUES}
_LEAST_VALUE = 1e-6  # on a long thin shape some channels underflow, and logarithms are taken


@dataclass(frozen=True)
class SpectralSummary:
    """The rows of `hks`, `wks` and `shapedna`. They are NaN for a shape that has no spectrum."""

    name: ClassVar[str] = "spectral-summary"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = RepairOptions(coarse=True)

    @property
    def fallback(self) -> Fallback:
        """What a shape without a spectrum gets, so that it is still found by its views."""
        arrays = {name: np.full(length, np.nan) for name, length in _LENGTHS.items()}
        return Fallback(arrays, "have no spectrum that can be computed, so only their views count")

    def __call__(self, mesh: Mesh) -> Arrays:
        spectrum = laplace_spectrum(mesh, _EIGENPAIRS, rough=True)
        signatures = {"hks": heat_kernel_signature, "wks": wave_kernel_signature}
        return {
            name: quantiles(at(spectrum), spectrum.weights, _QUANTILES).ravel().clip(_LEAST_VALUE)
            for name, at in signatures.items()
        } | {"shapedna": spectrum.values[:_EIGENVALUES]}
