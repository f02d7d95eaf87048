"""Baselines on eigenvalues (Luciano 2018, section 2.4; Liu et al. 2014, section 3.2)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.errors import UsageError
from geojax._base.settings import Count, Positive
from geojax.descriptors.affinity import SourceDistances, affinity_eigenvalues
from geojax.descriptors.biharmonic import biharmonic_signature
from geojax.descriptors.contract import Arrays
from geojax.descriptors.eigenvalues import Values, compact_shape_dna, disc_ratios, weyl_line
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.learning.chain import Apply
from geojax.learning.contract import Transform
from geojax.learning.whitening import Whitening
from geojax.methods.recipes.baseline import GENTLE_WHITENING, Baseline

_LEAST_AFFINITY = 1e-6  # keeps the logarithm of an eigenvalue finite
_LEAST_RATIO = 1e-12


@dataclass(frozen=True)
class OnEigenvalues(Baseline):
    """Uses the first `eigenvalues` of the Laplace-Beltrami operator at unit area, without the 0."""

    descriptor: SampledSpectrum = SampledSpectrum()
    eigenvalues: Annotated[int, Field(ge=2)] = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_count(self.eigenvalues, self.descriptor)

    def overridden(self) -> Mapping[str, str]:
        return {"descriptor.points": "a method on eigenvalues alone"}

    def values(self, arrays: Arrays) -> Values:
        """λ_1, λ_2, … from one shape's cached `arrays`."""
        return arrays["values"][: self.eigenvalues]


@dataclass(frozen=True)
class ShapeDNA(OnEigenvalues):
    """λ_i (Reuter et al. 2006), compared as λ_i / i so that the high ones do not rule."""

    name: ClassVar[str] = "shapedna"

    def row(self, arrays: Arrays) -> Values:
        return self.values(arrays)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return (Apply(lambda rows: rows / weyl_line(self.eigenvalues)),)


@dataclass(frozen=True)
class CompactShapeDNA(OnEigenvalues):
    """The lowest Fourier magnitudes of λ_i − 4πi (Gao et al. 2014)."""

    name: ClassVar[str] = "cshapedna"

    eigenvalues: Annotated[int, Field(ge=2)] = 64
    coefficients: Count = 33

    def row(self, arrays: Arrays) -> Values:
        return compact_shape_dna(self.values(arrays), self.coefficients)


@dataclass(frozen=True)
class GPS(OnEigenvalues):
    """λ_i^(−1/2), the spread of the global point signature on each axis, compared times √i."""

    name: ClassVar[str] = "gps"

    def row(self, arrays: Arrays) -> Values:
        return self.values(arrays) ** -0.5

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return (Apply(lambda rows: rows * np.sqrt(weyl_line(self.eigenvalues))),)


@dataclass(frozen=True)
class F1(OnEigenvalues):
    """λ_1 / λ_i (Khabou et al. 2007). All share λ_1, which whitening keeps from ruling."""

    name: ClassVar[str] = "f1"

    whitening: Whitening = GENTLE_WHITENING

    def row(self, arrays: Arrays) -> Values:
        values = self.values(arrays)
        return values[0] / values[1:]

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return (self.whitening,)


@dataclass(frozen=True)
class F2(OnEigenvalues):
    """λ_(i−1) / λ_i (Khabou et al. 2007), compared by its logarithm."""

    name: ClassVar[str] = "f2"

    def row(self, arrays: Arrays) -> Values:
        values = self.values(arrays)
        return values[:-1] / values[1:]

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return (Apply(np.log),)


@dataclass(frozen=True)
class F3(F1):
    """`f1` less the same ratios of a disc. That constant changes no score."""

    name: ClassVar[str] = "f3"

    def row(self, arrays: Arrays) -> Values:
        return super().row(arrays) - disc_ratios(self.eigenvalues)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return Apply(lambda rows: rows + disc_ratios(self.eigenvalues)), self.whitening


@dataclass(frozen=True)
class RBiHDM(Baseline):
    """Eigenvalues of the reduced biharmonic distance matrix (Ye et al. 2013), by their ratios."""

    name: ClassVar[str] = "rbihdm"

    descriptor: SampledSpectrum = SampledSpectrum()
    eigenvalues: Count = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_count(self.eigenvalues, self.descriptor)

    def row(self, arrays: Arrays) -> Values:
        return biharmonic_signature(spectrum_in(arrays), self.eigenvalues)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return (Apply(lambda rows: np.log(rows.clip(min=_LEAST_RATIO))),)


@dataclass(frozen=True)
class EVD(Baseline):
    """Eigenvalues of a Gaussian affinity of geodesic distances, compared by their logarithms."""

    name: ClassVar[str] = "evd"

    descriptor: SourceDistances = SourceDistances()
    eigenvalues: Count = 30
    width: Positive = 0.15

    def row(self, arrays: Arrays) -> Values:
        values = affinity_eigenvalues(arrays, self.width)[: self.eigenvalues]
        return np.pad(values, (0, self.eigenvalues - len(values)))

    @property
    def scaling(self) -> tuple[Transform, ...]:
        return (Apply(lambda rows: np.log(rows + _LEAST_AFFINITY)),)


def _check_count(eigenvalues: int, spectrum: SampledSpectrum) -> None:
    if eigenvalues > spectrum.eigenpairs:
        raise UsageError(f"{eigenvalues} eigenvalues need as many eigenpairs: set both")
