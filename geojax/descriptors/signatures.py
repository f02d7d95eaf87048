"""Spectral point signatures (Luciano 2018, section 1.6.1): a row for each point of a `Spectrum`.

Times and energies are fixed at unit area, where λ_i is near 4πi on any shape, so that a column
means the same on all shapes. They suit 64 eigenpairs or more.
"""

import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from geojax.geometry.spectral.laplacian import Spectrum

Signatures = Float[np.ndarray, "_points _channels"]

_CHANNELS = 16
_TIMES = np.geomspace(0.012, 1, _CHANNELS)
_OCTAVES = np.arange(-8, 5.1, 1 / 4)
_FREQUENCIES = 6
_ENERGIES = np.linspace(np.log(4), np.log(400), _CHANNELS)
_SCALES = np.geomspace(0.012, 0.5, _CHANNELS - 1)
_LOW_PASS = 12


def global_point_signature(spectrum: Spectrum) -> Signatures:
    """φ_i(x) / √λ_i (Rustamov 2007). Each column's sign is arbitrary."""
    return spectrum.functions / np.sqrt(spectrum.values)


def heat_kernel_signature(spectrum: Spectrum) -> Signatures:
    """Σ exp(−λ_i t) φ_i(x)² with the constant term, at 16 times (Sun et al. 2009)."""
    return _heat(spectrum, _TIMES)


def scale_invariant_signature(spectrum: Spectrum) -> Signatures:
    """The six lowest Fourier magnitudes of d log HKS / d log t (Bronstein and Kokkinos 2010)."""
    slopes = np.diff(np.log(_heat(spectrum, 2**_OCTAVES)), axis=1)
    return np.abs(np.fft.rfft(slopes, axis=1)[:, :_FREQUENCIES])


def wave_kernel_signature(spectrum: Spectrum) -> Signatures:
    """The mean of φ_i(x)² under a Gaussian in log λ_i, at 16 energies (Aubry et al. 2011)."""
    offsets = (np.log(spectrum.values)[:, None] - _ENERGIES) / (_ENERGIES[1] - _ENERGIES[0])
    return spectrum.functions**2 @ softmax(-(offsets**2) / 2, axis=0)


def graph_wavelet_signature(spectrum: Spectrum) -> Signatures:
    """Σ g(tλ_i) φ_i(x)² with g(u) = u e^(−u) at 15 scales, then a low-pass sum.

    These are the spectral graph wavelet and scaling coefficients of Li and Ben Hamza 2013.
    """
    scaled, squares = np.outer(spectrum.values, _SCALES), spectrum.functions**2
    low = (1 + squares @ np.exp(-((spectrum.values / _LOW_PASS) ** 4))) / np.e
    return np.column_stack([squares @ (scaled * np.exp(-scaled)), low])


def _heat(spectrum: Spectrum, times: Float[np.ndarray, " times"]) -> Signatures:
    return 1 + spectrum.functions**2 @ np.exp(-np.outer(spectrum.values, times))
