"""Baselines on spectral point signatures, pooled over the surface (Luciano 2018, section 1.6.1)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from geojax.descriptors import signatures
from geojax.descriptors.bands import quantiles
from geojax.descriptors.contract import Arrays
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.methods.rows import OnWhitenedRows, Row

# On a long thin shape some channels underflow, and whitening takes logarithms.
_FAINTEST = 1e-6


@dataclass(frozen=True)
class Pooled(OnWhitenedRows):
    """Each channel's distribution over the area, as `quantiles` numbers."""

    descriptor: SampledSpectrum = SampledSpectrum()
    quantiles: Annotated[int, Field(ge=1, le=128)] = 8

    @staticmethod
    @abstractmethod
    def signature(spectrum: Spectrum) -> signatures.Signatures: ...

    def row(self, arrays: Arrays) -> Row:
        spectrum = spectrum_in(arrays)
        pooled = quantiles(self.signature(spectrum), spectrum.weights, self.quantiles)
        return pooled.ravel().clip(min=_FAINTEST)


@dataclass(frozen=True)
class HKS(Pooled):
    name: ClassVar[str] = "hks"
    signature = staticmethod(signatures.heat_kernel_signature)


@dataclass(frozen=True)
class SIHKS(Pooled):
    name: ClassVar[str] = "sihks"
    signature = staticmethod(signatures.scale_invariant_signature)


@dataclass(frozen=True)
class WKS(Pooled):
    name: ClassVar[str] = "wks"
    signature = staticmethod(signatures.wave_kernel_signature)


@dataclass(frozen=True)
class SGWS(Pooled):
    name: ClassVar[str] = "sgws"
    signature = staticmethod(signatures.graph_wavelet_signature)
