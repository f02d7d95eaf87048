"""Baselines on eigenvalues (Luciano 2018, section 2.4; Liu et al. 2014, section 3.2)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.arrays import namespace
from geojax._base.errors import UsageError
from geojax._base.settings import WHEN_FITTING, Count, Positive
from geojax.descriptors.affinity import SourceDistances, affinity_eigenvalues
from geojax.descriptors.biharmonic import biharmonic_signature
from geojax.descriptors.contract import Arrays
from geojax.descriptors.eigenvalues import Values, compact_shape_dna, disc_ratios, weyl_line
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.learning.chain import Apply
from geojax.learning.contract import Transform
from geojax.learning.whitening import Whitening
from geojax.methods.recipes.baseline import GENTLE_WHITENING, Baseline


@dataclass(frozen=True)
class OnEigenvalues(Baseline):
    """The base of the methods on the first nonzero Laplace-Beltrami `eigenvalues`, at unit area."""

    descriptor: SampledSpectrum = SampledSpectrum()
    eigenvalues: Annotated[int, Field(ge=2)] = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_count(self.eigenvalues, self.descriptor)

    def overridden(self) -> Mapping[str, str]:
        """Return the descriptor's `points`, which only eigenfunctions need."""
        return {"descriptor.points": "a method on eigenvalues alone"}

    def values(self, arrays: Arrays) -> Values:
        """Return λ_1, λ_2, … from one shape's cached `arrays`."""
        return arrays["values"][: self.eigenvalues]


@dataclass(frozen=True)
class ShapeDNA(OnEigenvalues):
    """Shape-DNA (Reuter et al. 2006): λ_i, compared as λ_i / i so that high ones do not
    dominate.
    """

    name: ClassVar[str] = "shapedna"

    def row(self, arrays: Arrays) -> Values:
        """Return the eigenvalues."""
        return self.values(arrays)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """A division by the eigenvalues' growth under Weyl's law."""
        return (Apply(lambda rows: rows / weyl_line(self.eigenvalues)),)


@dataclass(frozen=True)
class CompactShapeDNA(OnEigenvalues):
    """Compact Shape-DNA (Gao et al. 2014): the lowest Fourier magnitudes of λ_i − 4πi."""

    name: ClassVar[str] = "cshapedna"

    eigenvalues: Annotated[int, Field(ge=2)] = 64
    coefficients: Count = 33

    def row(self, arrays: Arrays) -> Values:
        """Return the magnitudes of the first `coefficients`."""
        return compact_shape_dna(self.values(arrays), self.coefficients)


@dataclass(frozen=True)
class GPS(OnEigenvalues):
    """The spread of the global point signature on each axis, λ_i^(−1/2), compared times √i."""

    name: ClassVar[str] = "gps"

    def row(self, arrays: Arrays) -> Values:
        """Return the inverse square roots of the eigenvalues."""
        return self.values(arrays) ** -0.5

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """A multiplication that undoes the rows' decay under Weyl's law."""
        return (Apply(lambda rows: rows * np.sqrt(weyl_line(self.eigenvalues))),)


@dataclass(frozen=True)
class F1(OnEigenvalues):
    """The ratios λ_1 / λ_i (Khabou et al. 2007), whitened so that λ_1 does not dominate."""

    name: ClassVar[str] = "f1"

    whitening: Whitening = GENTLE_WHITENING

    def row(self, arrays: Arrays) -> Values:
        """Return the first eigenvalue divided by each later one."""
        values = self.values(arrays)
        return values[0] / values[1:]

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The whitening."""
        return (self.whitening,)


@dataclass(frozen=True)
class F2(OnEigenvalues):
    """The ratios λ_(i−1) / λ_i (Khabou et al. 2007), compared by their logarithms."""

    name: ClassVar[str] = "f2"

    def row(self, arrays: Arrays) -> Values:
        """Return each eigenvalue divided by the next."""
        values = self.values(arrays)
        return values[:-1] / values[1:]

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The logarithm."""
        return (Apply(np.log),)


@dataclass(frozen=True)
class F3(F1):
    """The ratios of `f1`, less the same ratios of a disc. That constant changes no score."""

    name: ClassVar[str] = "f3"

    def row(self, arrays: Arrays) -> Values:
        """Return the ratios of `f1`, less a disc's."""
        return super().row(arrays) - disc_ratios(self.eigenvalues)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The whitening, after the disc's ratios are added back to make the rows positive."""
        return Apply(lambda rows: rows + disc_ratios(self.eigenvalues)), self.whitening


@dataclass(frozen=True)
class RBiHDM(Baseline):
    """Ratios of the eigenvalues of the reduced biharmonic distance matrix (Ye et al. 2013).

    They are raised to `min_ratio`, and compared by their logarithms.
    """

    name: ClassVar[str] = "rbihdm"

    descriptor: SampledSpectrum = SampledSpectrum()
    eigenvalues: Count = 30
    min_ratio: Annotated[Positive, WHEN_FITTING] = 1e-12

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_count(self.eigenvalues, self.descriptor)

    def row(self, arrays: Arrays) -> Values:
        """Return the largest negative eigenvalues, each relative to the positive one."""
        return biharmonic_signature(spectrum_in(arrays), self.eigenvalues)

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The logarithm, with a floor that keeps it finite."""
        return (Apply(lambda rows: namespace(rows).log(rows.clip(min=self.min_ratio))),)


@dataclass(frozen=True)
class EVD(Baseline):
    """The eigenvalues of a Gaussian affinity of geodesic distances, with the deviation `width`.

    They are compared by their logarithms, which adding `log_offset` keeps finite.
    """

    name: ClassVar[str] = "evd"

    descriptor: SourceDistances = SourceDistances()
    eigenvalues: Count = 30
    width: Positive = 0.15
    log_offset: Annotated[Positive, WHEN_FITTING] = 1e-6

    def row(self, arrays: Arrays) -> Values:
        """Return the largest eigenvalues, padded with zeros if the shape has too few."""
        values = affinity_eigenvalues(arrays, self.width)[: self.eigenvalues]
        return np.pad(values, (0, self.eigenvalues - len(values)))

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The logarithm, after the offset is added."""
        return (Apply(lambda rows: namespace(rows).log(rows + self.log_offset)),)


def _check_count(eigenvalues: int, spectrum: SampledSpectrum) -> None:
    """Raise `UsageError` if more `eigenvalues` are asked for than the `spectrum` computes."""
    if eigenvalues > spectrum.eigenpairs:
        raise UsageError(f"{eigenvalues} eigenvalues need as many eigenpairs: set both")
