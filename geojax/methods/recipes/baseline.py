"""The recipe that most baselines share: one row for each shape and, with labels, an SVM."""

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

# A whitening with high floors, which only keeps the few strongest directions from dominating. No
# tuning of the floors is on record.
GENTLE_WHITENING = Whitening(floor=0.2, retrieval_floor=0.3)


@dataclass(frozen=True)
class Baseline(Method):
    """The base of the baselines. A subclass supplies the `descriptor`, the `row` and its `scaling`.

    With `keep_size`, the logarithm of a shape's size is a further feature.
    """

    metric: ClassVar[Metric] = "euclidean"

    descriptor: Any = None
    keep_size: bool = False

    @abstractmethod
    def row(self, arrays: Arrays) -> np.ndarray:
        """Return the descriptor as it is defined, from one shape's cached `arrays`."""

    @property
    def scaling(self) -> tuple[Transform, ...]:
        """The transforms that prepare the rows for comparison by the `metric`."""
        return ()

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the `scaling`, a scaling to unit variance and, if `supervised`, an SVM."""
        return Pipeline(
            Readout((self.descriptor,), self.row),
            (*self.scaling, UnitVariance()),
            learning.SVM() if supervised else None,
            RankingSettings(self.metric),
            keep_size=self.keep_size,
        )
