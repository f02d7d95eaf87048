"""The recipe that most baselines share: one row a shape, and with labels an SVM."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from geojax import learning
from geojax.descriptors.contract import Arrays, Readout
from geojax.learning.contract import Transform
from geojax.learning.neighbours.ranker import RankingSettings
from geojax.learning.neighbours.ranking import Metric
from geojax.learning.scaling import UnitVariance
from geojax.learning.whitening import Whitening
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline

# These floors are high, and only keep a few directions from ruling.
GENTLE_WHITENING = Whitening(floor=0.2, retrieval_floor=0.3)


@dataclass(frozen=True)
class Baseline(Method):
    """A subclass names its `descriptor`, and says what a shape's row is and how it is scaled."""

    metric: ClassVar[Metric] = "euclidean"

    descriptor: Any = None
    keep_size: bool = False

    @abstractmethod
    def row(self, arrays: Arrays) -> np.ndarray:
        """The descriptor as it is defined, from one shape's cached `arrays`."""

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """What makes the rows fit for the `metric`."""
        return ()

    def pipeline(self, supervised: bool) -> Pipeline:
        return Pipeline(
            Readout((self.descriptor,), self.row),
            (*self.scaling, UnitVariance()),
            learning.SVM() if supervised else None,
            RankingSettings(self.metric),
            keep_size=self.keep_size,
        )
