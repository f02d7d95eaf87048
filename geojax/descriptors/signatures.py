"""Spectral point signatures (Luciano 2018, section 1.6.1): a row for each point of a `Spectrum`.

Times and energies are in the units of a surface of unit area, where λ_i is near 4πi on any shape.
So a channel means the same on all shapes. The defaults span what 64 eigenpairs resolve, and no
tuning of them is on record.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from jaxtyping import Float
from pydantic import Field

from geojax._base.errors import UsageError
from geojax._base.settings import Positive, Settings
from geojax.geometry.spectral.kernel_signatures import (
    CHANNELS,
    HEAT_TIMES,
    WAVE_ENERGIES,
    heat_weights,
    wave_weights,
)
from geojax.geometry.spectral.laplacian import Spectrum

Signatures = Float[np.ndarray, "_points _channels"]
Channels = Annotated[int, Field(ge=2, le=256)]


def global_point_signature(spectrum: Spectrum) -> Signatures:
    """Return φ_i(x) / √λ_i at each point x (Rustamov 2007). Each column's sign is arbitrary."""
    return spectrum.functions / np.sqrt(spectrum.values)


@dataclass(frozen=True)
class HeatKernelSignature(Settings):
    """The heat kernel signature 1 + Σ exp(−λ_i t) φ_i(x)² (Sun et al. 2009).

    Attributes:
        times: The first and the last time t.
        channels: The number of times, evenly spaced in log t.
    """

    times: tuple[Positive, Positive] = HEAT_TIMES
    channels: Channels = CHANNELS

    def __call__(self, spectrum: Spectrum) -> Signatures:
        return 1 + spectrum.functions**2 @ heat_weights(spectrum.values, self.times, self.channels)


@dataclass(frozen=True)
class ScaleInvariantSignature(Settings):
    """The lowest Fourier magnitudes of d log HKS / d log t (Bronstein and Kokkinos 2010).

    Attributes:
        times: The first and the last time t at which the heat kernel signature is sampled.
        samples: The number of those times. The default gives four to an octave.
        channels: The most frequencies that are kept.
    """

    times: tuple[Positive, Positive] = (2.0**-8, 2.0**5)
    samples: Channels = 53
    channels: Channels = 6

    def __call__(self, spectrum: Spectrum) -> Signatures:
        slopes = np.diff(np.log(HeatKernelSignature(self.times, self.samples)(spectrum)), axis=1)
        return np.abs(np.fft.rfft(slopes, axis=1)[:, : self.channels])


@dataclass(frozen=True)
class WaveKernelSignature(Settings):
    """The mean of φ_i(x)² under a Gaussian in log λ_i, at several energies (Aubry et al. 2011).

    Attributes:
        energies: The eigenvalues on which the first and the last Gaussian are centred.
        channels: The number of Gaussians. Each is as wide as the step between them in log λ.
    """

    energies: tuple[Positive, Positive] = WAVE_ENERGIES
    channels: Channels = CHANNELS

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.energies[0] == self.energies[1]:
            raise UsageError("the first and the last of the energies must differ")

    def __call__(self, spectrum: Spectrum) -> Signatures:
        return spectrum.functions**2 @ wave_weights(spectrum.values, self.energies, self.channels)


@dataclass(frozen=True)
class GraphWaveletSignature(Settings):
    """Spectral graph wavelets Σ g(tλ_i) φ_i(x)², with g(u) = u e^(−u) (Li and Ben Hamza 2013).

    Attributes:
        scales: The first and the last scale t.
        channels: The number of scales plus one. The last channel is the low-pass scaling function.
        low_pass: The eigenvalue at which the scaling function falls off.
    """

    scales: tuple[Positive, Positive] = (0.012, 0.5)
    channels: Channels = 16
    low_pass: Positive = 12.0

    def __call__(self, spectrum: Spectrum) -> Signatures:
        scaled = np.outer(spectrum.values, np.geomspace(*self.scales, self.channels - 1))
        squares = spectrum.functions**2
        low = (1 + squares @ np.exp(-((spectrum.values / self.low_pass) ** 4))) / np.e
        return np.column_stack([squares @ (scaled * np.exp(-scaled)), low])
