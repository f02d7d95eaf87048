"""`gm`: the shallow baseline on geodesic moments (Luciano 2018, section 2.4)."""

import os
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from geojax.descriptors.contract import Arrays, Descriptor, Rows
from geojax.descriptors.moments import GeodesicMoments, biharmonic_descriptor
from geojax.descriptors.spectra import SampledSpectrum, spectrum_in
from geojax.errors import UsageError
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted, Method
from geojax.methods.device_moments import DeviceMoments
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
        backend = os.environ.get("GEOJAX_BACKEND") or "numba"
        if backend not in ("numba", "jax"):
            raise UsageError(f"GEOJAX_BACKEND must be numba or jax, not {backend!r}")
        if self.descriptor.distance == "biharmonic":
            return (SampledSpectrum(),)
        if (
            backend == "jax"
            and self.descriptor.distance == "graph"
            and self.descriptor.sources != "all"
        ):
            return (DeviceMoments(**vars(self.descriptor)),)
        return (self.descriptor,)

    def prepare(self, measured: Measured) -> Rows:
        return np.array([self._scatter(arrays).ravel() for arrays in measured])

    def features(self, fitted: Fitted, inputs: Rows) -> Rows:
        return whiten(fitted["whitening"], inputs)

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
