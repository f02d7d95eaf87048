"""`morpho`: features for statistics, in which near shapes stay near and far ones far."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from geojax import learning
from geojax.data.extraction.readout import log_sizes, read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Arrays, Readout
from geojax.descriptors.harmonics import SphericalHarmonics
from geojax.learning.blocks import WeightedBlocks
from geojax.learning.contract import Rows
from geojax.learning.scaling import UnitMedian, unit_rows
from geojax.methods.pipeline import Pipeline
from geojax.methods.recipes.mvcnn import OnViews
from geojax.training.run import Run

_BLOCKS = WeightedBlocks(
    {"harmonics": UnitMedian(), "views": UnitMedian()}, [{"harmonics": 0.5, "views": 0.5}]
)


@dataclass(frozen=True)
class Morpho(OnViews):
    """Spherical harmonics and pooled views, at equal weights.

    Nothing is whitened or normalised. That would rank better, but would even out the variance that
    a morphospace is to show, and pull outliers in.
    """

    name: ClassVar[str] = "morpho"

    pooling: Literal["both", "mean", "max"] = "mean"
    harmonics: SphericalHarmonics = SphericalHarmonics()

    def pipeline(self, supervised: bool) -> Pipeline:
        readout = Readout((self.view_features, self.harmonics), self._inputs)
        head = learning.SVM() if supervised else None
        return Pipeline(readout, (_BLOCKS,), head, keep_size=self.keep_size)

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """The harmonics, and then the pooled views."""
        blocks = read_rows(self.pipeline(supervised=False).readout, cached).values()
        return np.column_stack([*blocks, *[log_sizes(cached)] * self.keep_size])

    def _inputs(self, views: Arrays, harmonics: Arrays) -> dict[str, np.ndarray]:
        pooled = unit_rows(self._pooled(views).reshape(1, -1))[0]
        return {"harmonics": harmonics["norms"].ravel(), "views": pooled}
