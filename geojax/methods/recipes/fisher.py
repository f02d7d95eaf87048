"""`fisher`: a Fisher vector of SIFT features for each view (Luciano 2018, section 1.6.3)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from geojax._base.settings import WHEN_FITTING, WITH_LABELS, Count, Positive
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Readout
from geojax.descriptors.depth import SIFT_LENGTH, DepthViews
from geojax.learning.contract import Rows
from geojax.learning.fisher import FisherVectors
from geojax.learning.svm import MultiViewSVM
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.training.run import Run


@dataclass(frozen=True)
class Fisher(Method):
    """Without labels, shapes are compared as sets of views. With them, a linear SVM sees each."""

    name: ClassVar[str] = "fisher"

    descriptor: DepthViews = DepthViews(cameras="rolled")
    sift_dimensions: Annotated[int, Field(ge=1, le=SIFT_LENGTH)] = 80
    components: Annotated[int, Field(ge=1, le=1024)] = 32
    sample: Count = 30_000
    view_dimensions: Annotated[Count, WHEN_FITTING] = 128
    pooled: Annotated[bool, WHEN_FITTING] = False
    penalty: Annotated[Positive, WITH_LABELS] = 1.0
    keep_size: Annotated[bool, WHEN_FITTING] = False

    def pipeline(self, supervised: bool) -> Pipeline:
        return Pipeline(
            Readout((self.descriptor,)),
            (self._encoding(self.pooled),),
            MultiViewSVM(self.penalty) if supervised else None,
            keep_size=self.keep_size,
        )

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """One whole Fisher vector a shape, under a mixture that is learned from these shapes."""
        encoding = self._encoding(pooled=True)
        mixture = encoding.fit_mixture(cached, run.generator("mixture"))
        return np.vstack([encoding.encode(mixture, arrays) for arrays in cached])

    def _encoding(self, pooled: bool) -> FisherVectors:
        sizes = self.sift_dimensions, self.components, self.sample, self.view_dimensions
        return FisherVectors(*sizes, pooled)
