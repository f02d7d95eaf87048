"""`gm`: the shallow baseline on geodesic moments (Luciano 2018, section 2.4)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.data.measured import Measured
from geojax.descriptors.contract import Arrays, Descriptor, Rows
from geojax.descriptors.moments import GeodesicMoments, biharmonic_descriptor
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.methods.contract import Fitted, Method
from geojax.methods.shallow import Shallow
from geojax.methods.whitening import Whitening, whiten
from geojax.neighbours.ranking import Metric
from geojax.training.run import Run


@dataclass(frozen=True)
class OnMoments(Method):
    """A method whose inputs are the p² entries of the moment descriptor."""

    metric: ClassVar[Metric] = "cityblock"

    descriptor: GeodesicMoments = GeodesicMoments()
    whitening: Whitening = Whitening()

    @property
    def measurements(self) -> tuple[Descriptor, ...]:
        return (SampledSpectrum() if self.descriptor.distance == "biharmonic" else self.descriptor,)

    def prepare(self, measured: Measured) -> Rows:
        return np.array([self._scatter(arrays).ravel() for arrays in measured])

    def _scatter(self, arrays: Arrays) -> Rows:
        if self.descriptor.distance == "biharmonic":
            area = float(arrays["area"])
            return biharmonic_descriptor(spectrum_in(arrays), area, self.descriptor)
        return arrays["scatter"]


@dataclass(frozen=True)
class GM(OnMoments, Shallow):
    name: ClassVar[str] = "gm"

    def fit_features(self, inputs: Rows, supervised: bool, run: Run) -> tuple[Fitted, Rows]:
        whitening = self.whitening.fit(inputs, supervised=supervised)
        return {"whitening": whitening}, whiten(whitening, inputs)

    def features(self, fitted: Fitted, inputs: Rows) -> Rows:
        return whiten(fitted["whitening"], inputs)
