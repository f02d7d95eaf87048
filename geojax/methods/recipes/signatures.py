"""Baselines on spectral point signatures, pooled over the surface (Luciano 2018, section 1.6.1)."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.settings import Positive
from geojax.descriptors import signatures
from geojax.descriptors.bands import quantiles
from geojax.descriptors.contract import Arrays
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.learning.contract import Transform
from geojax.learning.whitening import Whitening
from geojax.methods.recipes.baseline import GENTLE_WHITENING, Baseline


@dataclass(frozen=True)
class PooledSignature(Baseline):
    """The base of the methods that summarise each channel of a point signature by quantiles.

    Attributes:
        descriptor: The spectrum.
        quantiles: The number of area-weighted quantiles of each channel.
        whitening: How the rows are whitened.
        min_signature: Smaller values are raised to this. On a long thin shape some channels
            underflow, and whitening takes logarithms.
        signature: The point signature with its scales, which each subclass supplies.
    """

    descriptor: SampledSpectrum = SampledSpectrum()
    quantiles: Annotated[int, Field(ge=1, le=128)] = 8
    whitening: Whitening = GENTLE_WHITENING
    min_signature: Positive = 1e-6
    signature: Any = None

    def row(self, arrays: Arrays) -> np.ndarray:
        """Return the quantiles of each channel, from one shape's cached `arrays`."""
        spectrum = spectrum_in(arrays)
        pooled = quantiles(self.signature(spectrum), spectrum.weights, self.quantiles)
        return pooled.ravel().clip(min=self.min_signature)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The whitening."""
        return (self.whitening,)


@dataclass(frozen=True)
class HKS(PooledSignature):
    """The heat kernel signature (Sun et al. 2009)."""

    name: ClassVar[str] = "hks"

    signature: signatures.HeatKernelSignature = signatures.HeatKernelSignature()


@dataclass(frozen=True)
class SIHKS(PooledSignature):
    """The scale-invariant heat kernel signature (Bronstein and Kokkinos 2010)."""

    name: ClassVar[str] = "sihks"

    signature: signatures.ScaleInvariantSignature = signatures.ScaleInvariantSignature()


@dataclass(frozen=True)
class WKS(PooledSignature):
    """The wave kernel signature (Aubry et al. 2011)."""

    name: ClassVar[str] = "wks"

    signature: signatures.WaveKernelSignature = signatures.WaveKernelSignature()


@dataclass(frozen=True)
class SGWS(PooledSignature):
    """The spectral graph wavelet signature (Li and Ben Hamza 2013)."""

    name: ClassVar[str] = "sgws"

    signature: signatures.GraphWaveletSignature = signatures.GraphWaveletSignature()
