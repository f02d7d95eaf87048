"""Baselines on eigenvalues (Luciano 2018, section 2.4; Liu et al. 2014, section 3.2)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import jn_zeros

from geojax.descriptors.affinity import SourceDistances, affinity_eigenvalues
from geojax.descriptors.contract import Arrays, Rows
from geojax.descriptors.spectra import SampledSpectrum
from geojax.errors import UsageError
from geojax.methods.contract import Fitted
from geojax.methods.rows import OnRows, OnWhitenedRows, Row
from geojax.settings import Count, Positive

_WEAKEST_AFFINITY = 1e-6


@dataclass(frozen=True)
class OnEigenvalues(OnRows):
    """The first `eigenvalues` of the Laplace-Beltrami operator at unit area, without the zero."""

    descriptor: SampledSpectrum = SampledSpectrum()
    eigenvalues: Annotated[int, Field(ge=2)] = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eigenvalues > self.descriptor.eigenpairs:
            raise UsageError(f"{self.eigenvalues} eigenvalues need as many eigenpairs: set both")

    def overridden(self) -> Mapping[str, str]:
        return {"descriptor.points": "a method on eigenvalues alone"}

    def values(self, arrays: Arrays) -> Row:
        return arrays["values"][: self.eigenvalues]

    @property
    def weyl(self) -> Row:
        """4πi, the line that the eigenvalues of every surface approach."""
        return 4 * np.pi * np.arange(1, self.eigenvalues + 1)


@dataclass(frozen=True)
class ShapeDNA(OnEigenvalues):
    """λ_i (Reuter et al. 2006), compared as λ_i / i so that the high ones do not rule."""

    name: ClassVar[str] = "shapedna"

    def row(self, arrays: Arrays) -> Row:
        return self.values(arrays)

    def conditioned(self, fitted: Fitted, rows: Rows) -> Rows:
        return rows / self.weyl


@dataclass(frozen=True)
class CompactShapeDNA(OnEigenvalues):
    """The lowest Fourier magnitudes of λ_i − 4πi (Gao et al. 2014)."""

    name: ClassVar[str] = "cshapedna"

    eigenvalues: Annotated[int, Field(ge=2)] = 64
    coefficients: Count = 33

    def row(self, arrays: Arrays) -> Row:
        return np.abs(np.fft.rfft(self.values(arrays) - self.weyl))[: self.coefficients]


@dataclass(frozen=True)
class GPS(OnEigenvalues):
    """λ_i^(−1/2), the spread of the GPS embedding along each axis, compared times √i."""

    name: ClassVar[str] = "gps"

    def row(self, arrays: Arrays) -> Row:
        return self.values(arrays) ** -0.5

    def conditioned(self, fitted: Fitted, rows: Rows) -> Rows:
        return rows * np.sqrt(self.weyl)


@dataclass(frozen=True)
class F1(OnEigenvalues, OnWhitenedRows):
    """λ_1 / λ_i (Khabou et al. 2007). All share λ_1, which whitening keeps from ruling."""

    name: ClassVar[str] = "f1"

    def row(self, arrays: Arrays) -> Row:
        values = self.values(arrays)
        return values[0] / values[1:]


@dataclass(frozen=True)
class F2(OnEigenvalues):
    """λ_(i−1) / λ_i (Khabou et al. 2007), compared by its logarithm."""

    name: ClassVar[str] = "f2"

    def row(self, arrays: Arrays) -> Row:
        values = self.values(arrays)
        return values[:-1] / values[1:]

    def conditioned(self, fitted: Fitted, rows: Rows) -> Rows:
        return np.log(rows)


@dataclass(frozen=True)
class F3(F1):
    """`f1` less the same for a disc with a fixed rim. That constant changes no score."""

    name: ClassVar[str] = "f3"

    def row(self, arrays: Arrays) -> Row:
        return super().row(arrays) - disc_ratios(self.eigenvalues)

    def fit_conditioning(self, rows: Rows, supervised: bool) -> Fitted:
        return super().fit_conditioning(rows + disc_ratios(self.eigenvalues), supervised)

    def conditioned(self, fitted: Fitted, rows: Rows) -> Rows:
        return super().conditioned(fitted, rows + disc_ratios(self.eigenvalues))


@dataclass(frozen=True)
class EVD(OnRows):
    """Eigenvalues of a Gaussian affinity of geodesic distances, compared by their logarithms."""

    name: ClassVar[str] = "evd"

    descriptor: SourceDistances = SourceDistances()
    eigenvalues: Count = 30
    width: Positive = 0.15

    def row(self, arrays: Arrays) -> Row:
        values = affinity_eigenvalues(arrays, self.width)[: self.eigenvalues]
        return np.pad(values, (0, self.eigenvalues - len(values)))

    def conditioned(self, fitted: Fitted, rows: Rows) -> Rows:
        return np.log(rows + _WEAKEST_AFFINITY)


@cache
def disc_ratios(count: int) -> Row:
    """λ_1 / λ_i for i from 2 to `count`. A disc's λ are the squared zeros of Bessel functions.

    >>> disc_ratios(4).round(4).tolist()
    [0.3939, 0.3939, 0.2193]
    """
    reach = int(2 * np.sqrt(count)) + 3
    zeros = np.sort([jn_zeros(abs(order), reach) for order in range(-reach, reach + 1)], axis=None)
    return (zeros[0] / zeros[1:count]) ** 2
