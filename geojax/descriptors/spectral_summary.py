"""The spectral features of `fused`, computed on a simplified mesh so that their cost is bounded."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from geojax.descriptors.bands import quantiles
from geojax.descriptors.contract import Arrays, Fallback
from geojax.descriptors.signatures import HeatKernelSignature, WaveKernelSignature
from geojax.geometry.spectral.laplacian import laplace_spectrum
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.pipeline import resample

# These constants define the summary, so a change to any of them needs a new `version`. To vary
# them, use the methods `hks`, `wks` and `shapedna`, in which they are settings.

# The number of eigenpairs that are computed. It is below the usual 64, to save time.
_EIGENPAIRS = 39
# The number of eigenvalues that are kept, as in `shapedna`.
_EIGENVALUES = 30
# The number of quantiles of each channel, as in `hks` and `wks`.
_QUANTILES = 8
# A floor on the quantiles. On a long thin shape some underflow, and their logarithms are needed.
_MIN_VALUE = 1e-6
# The most faces on which a `FineSpectralSummary` is computed.
_MAX_FINE_FACES = 80_000
# The point signatures that are pooled, by name.
_SIGNATURES: dict[str, Any] = {"hks": HeatKernelSignature(), "wks": WaveKernelSignature()}


@dataclass(frozen=True)
class SpectralSummary:
    """A shape's rows for `hks`, `wks` and `shapedna`, from one approximate spectrum."""

    name: ClassVar[str] = "coarse-spectral-summary"
    version: ClassVar[int] = 1
    repair_options: ClassVar[RepairOptions] = RepairOptions(coarse=True)

    @property
    def fallback(self) -> Fallback:
        """Rows of NaN for a shape that has no spectrum, so that its views can still find it."""
        arrays = {name: np.full(s.channels * _QUANTILES, np.nan) for name, s in _SIGNATURES.items()}
        arrays["shapedna"] = np.full(_EIGENVALUES, np.nan)
        return Fallback(arrays, "have no spectrum that can be computed, so only their views count")

    def __call__(self, mesh: Mesh) -> Arrays:
        spectrum = laplace_spectrum(mesh, _EIGENPAIRS, rough=True)
        weights = spectrum.weights
        rows = {
            name: quantiles(signature(spectrum), weights, _QUANTILES).ravel().clip(_MIN_VALUE)
            for name, signature in _SIGNATURES.items()
        }
        return rows | {"shapedna": spectrum.values[:_EIGENVALUES]}


@dataclass(frozen=True)
class FastSimplifiedSummary(SpectralSummary):
    """The same rows from a mesh that fast-simplification made, as models of format 3 hold them."""

    name: ClassVar[str] = "spectral-summary"
    repair_options: ClassVar[RepairOptions] = RepairOptions(
        coarse=True, simplifier="fast-simplification"
    )


@dataclass(frozen=True)
class FineSpectralSummary(SpectralSummary):
    """The same rows from the mesh itself, which is simplified only if it is very large.

    Simplifying to a coarse mesh changes a spectrum about as much as two people's spectra differ.
    """

    name: ClassVar[str] = "fine-spectral-summary"
    repair_options: ClassVar[RepairOptions] = RepairOptions()

    def __call__(self, mesh: Mesh) -> Arrays:
        is_large = len(mesh.faces) > _MAX_FINE_FACES
        return super().__call__(resample(mesh, _MAX_FINE_FACES) if is_large else mesh)
