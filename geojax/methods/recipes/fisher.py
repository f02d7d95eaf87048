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
    """The method on a Fisher vector for each view.

    Without labels, shapes are compared as sets of views. With labels, a linear SVM with C =
    `penalty` classifies each view. `FisherVectors` describes the settings of the encoding.
    """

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
        """Build the Fisher encoding and, if `supervised`, the SVM on views."""
        return Pipeline(
            Readout((self.descriptor,)),
            (self._encoder(self.pooled),),
            MultiViewSVM(self.penalty) if supervised else None,
            keep_size=self.keep_size,
        )

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """Return one full Fisher vector for each shape, under a mixture fitted to these shapes."""
        encoder = self._encoder(pooled=True)
        mixture = encoder.fit_mixture(cached, run.generator("mixture"))
        return np.vstack([encoder.encode(mixture, arrays) for arrays in cached])

    def _encoder(self, pooled: bool) -> FisherVectors:
        """Build the Fisher encoding: of each view, or of all views together if `pooled`."""
        sizes = self.sift_dimensions, self.components, self.sample, self.view_dimensions
        return FisherVectors(*sizes, pooled)
