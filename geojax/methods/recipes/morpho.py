"""`morpho`: features for statistics, whose distances keep the sizes of shape differences."""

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

# The two blocks, each scaled to a median distance of 1, at equal weights.
_BLOCKS = WeightedBlocks(
    {"harmonics": UnitMedian(), "views": UnitMedian()}, [{"harmonics": 0.5, "views": 0.5}]
)


@dataclass(frozen=True)
class Morpho(OnViews):
    """The method on spherical harmonics and pooled views, at equal weights.

    Nothing is whitened, and the joined rows are not normalised. That would rank better, but it
    would even out the variance that a morphospace is meant to show, and pull outliers in.
    """

    name: ClassVar[str] = "morpho"

    pooling: Literal["both", "mean", "max"] = "mean"
    harmonics: SphericalHarmonics = SphericalHarmonics()

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the two joined blocks and, if `supervised`, an SVM."""
        readout = Readout((self.view_features, self.harmonics), self._block_inputs)
        head = learning.SVM() if supervised else None
        return Pipeline(readout, (_BLOCKS,), head, keep_size=self.keep_size)

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """Return each shape's harmonics, followed by its pooled views."""
        blocks = read_rows(self.pipeline(supervised=False).readout, cached).values()
        return np.column_stack([*blocks, *[log_sizes(cached)] * self.keep_size])

    def _block_inputs(self, views: Arrays, harmonics: Arrays) -> dict[str, np.ndarray]:
        """Return the input of each block, from one shape's cached `views` and `harmonics`."""
        pooled = unit_rows(self._pool_views(views).reshape(1, -1))[0]
        return {"harmonics": harmonics["norms"].ravel(), "views": pooled}
