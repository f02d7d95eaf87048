"""Baselines on spectral point signatures, pooled over the surface (Luciano 2018, section 1.6.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax.descriptors import signatures
from geojax.descriptors.bands import quantiles
from geojax.descriptors.contract import Arrays
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.geometry.spectral.laplacian import Spectrum
from geojax.learning.contract import Transform
from geojax.learning.whitening import Whitening
from geojax.methods.recipes.baseline import GENTLE_WHITENING, Baseline

# On a long thin shape some channels underflow, and whitening takes logarithms.
_LEAST_VALUE = 1e-6


@dataclass(frozen=True)
class PooledSignature(Baseline):
    """Each channel's distribution over the area, as `quantiles` numbers, whitened."""

    signature: ClassVar[Callable[[Spectrum], signatures.Signatures]]

    descriptor: SampledSpectrum = SampledSpectrum()
    quantiles: Annotated[int, Field(ge=1, le=128)] = 8
    whitening: Whitening = GENTLE_WHITENING

    def row(self, arrays: Arrays) -> np.ndarray:
        spectrum = spectrum_in(arrays)
        pooled = quantiles(type(self).signature(spectrum), spectrum.weights, self.quantiles)
        return pooled.ravel().clip(min=_LEAST_VALUE)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return (self.whitening,)


class HKS(PooledSignature):
    """The heat kernel signature (Sun et al. 2009)."""

    name, signature = "hks", signatures.heat_kernel_signature


class SIHKS(PooledSignature):
    """The scale-invariant heat kernel signature (Bronstein and Kokkinos 2010)."""

    name, signature = "sihks", signatures.scale_invariant_signature


class WKS(PooledSignature):
    """The wave kernel signature (Aubry et al. 2011)."""

    name, signature = "wks", signatures.wave_kernel_signature


class SGWS(PooledSignature):
    """The spectral graph wavelet signature (Li and Ben Hamza 2013)."""

    name, signature = "sgws", signatures.graph_wavelet_signature
