"""Baselines on how a surface lies in space: `lfd`, `shd` and `hapt`."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax import learning
from geojax._base.arrays import ArrayT, namespace
from geojax._base.settings import WITH_LABELS
from geojax.descriptors.area_projection import AreaProjection
from geojax.descriptors.contract import Arrays, Readout
from geojax.descriptors.harmonics import SphericalHarmonics
from geojax.descriptors.light_field import LightFields
from geojax.learning.chain import Apply
from geojax.learning.contract import Transform
from geojax.learning.neighbours.ranker import RankingSettings
from geojax.learning.neighbours.ranking import Metric
from geojax.learning.scaling import Standardise, UnitVariance
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.methods.recipes.baseline import Baseline

Quantiles = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], Field(min_length=1)]


@dataclass(frozen=True)
class LFD(Method):
    """The light field descriptor (Chen et al. 2003), under its own distance.

    With labels, an SVM takes the `view_quantiles` of each feature over the views.
    """

    name: ClassVar[str] = "lfd"

    descriptor: LightFields = LightFields()
    keep_size: bool = False
    view_quantiles: Annotated[Quantiles, WITH_LABELS] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build an SVM on the pooled views if `supervised`, and else the light field ranking."""
        readout = Readout((self.descriptor,), lambda arrays: arrays["features"])
        if supervised:
            steps = Apply(self._pool_views), Standardise(), UnitVariance()
            return Pipeline(readout, steps, learning.SVM(), keep_size=self.keep_size)
        return Pipeline(readout, ranking=RankingSettings("light-field"), keep_size=self.keep_size)

    def _pool_views(self, views: ArrayT) -> ArrayT:
        """Return a row for each shape, of the roots of each feature's quantiles over its views."""
        xp = namespace(views)
        return xp.hstack(list(xp.sqrt(xp.quantile(views, xp.asarray(self.view_quantiles), axis=1))))


@dataclass(frozen=True)
class SHD(Baseline):
    """The norms of spherical harmonics on concentric spheres (Kazhdan et al. 2003)."""

    name: ClassVar[str] = "shd"
    metric: ClassVar[Metric] = "cityblock"

    descriptor: SphericalHarmonics = SphericalHarmonics()

    def row(self, arrays: Arrays) -> np.ndarray:
        """Return the norm of each degree on each sphere."""
        return arrays["norms"].ravel()


@dataclass(frozen=True)
class HAPT(Baseline):
    """Histograms of the area projection transform (Giachetti and Lovato 2012), by their roots."""

    name: ClassVar[str] = "hapt"
    metric: ClassVar[Metric] = "cityblock"

    descriptor: AreaProjection = AreaProjection()

    def row(self, arrays: Arrays) -> np.ndarray:
        """Return the histograms, concatenated."""
        return arrays["histograms"].ravel()

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The square root."""
        return (Apply(np.sqrt),)
