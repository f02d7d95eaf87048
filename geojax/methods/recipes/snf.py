"""The methods on similarity network fusion: `snf` and `deepsnf` (Luciano 2018, chapter 4)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from geojax import learning
from geojax._base.errors import UsageError
from geojax._base.settings import WHEN_FITTING, WITH_LABELS, Count, Layers, NonNegative
from geojax.descriptors.contract import Arrays, Readout
from geojax.descriptors.profiles import PROFILES, profiles
from geojax.descriptors.sampled_moments import SampledMoments
from geojax.learning.graph_network import GraphNetwork
from geojax.learning.network_fusion import Fusion
from geojax.learning.scaling import UnitVariance
from geojax.learning.whitening import Whitening
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.training.schedule import Schedule


@dataclass(frozen=True)
class SNF(Method):
    """The method on a shape's fused p × p network, which is whitened. With labels it has an SVM."""

    name: ClassVar[str] = "snf"

    descriptor: SampledMoments = SampledMoments()
    fusion: Fusion = Fusion()
    whitening: Whitening = Whitening(floor=0.1, retrieval_floor=0.3)
    keep_size: bool = False

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the fusion, the whitening and, if `supervised`, an SVM."""
        return Pipeline(
            Readout((self.descriptor,), lambda arrays: self.fusion(arrays).ravel()),
            (self.whitening, UnitVariance()),
            learning.SVM() if supervised else None,
            keep_size=self.keep_size,
        )


@dataclass(frozen=True)
class DeepSNF(SNF):
    """A GraphCNN whose nodes are the p² entries of the fused network.

    `profiles` adds, as further channels, three images of the moments that were fused.
    `GraphNetwork` describes the other settings.
    """

    name: ClassVar[str] = "deepsnf"

    profiles: bool = True
    whitening: Whitening = Whitening(floor=0.05, retrieval_floor=0.3)
    graph: Annotated[Literal["grid", "correlation"], WHEN_FITTING] = "grid"
    walk: Annotated[int, Field(ge=1, le=100), WHEN_FITTING] = 1
    field: Annotated[Count, WHEN_FITTING] = 9
    filters: Annotated[Layers, WHEN_FITTING] = (8, 16)
    units: Annotated[Count, WHEN_FITTING] = 100
    dropout: Annotated[float, Field(ge=0, lt=1), WHEN_FITTING] = 0.3
    balance: Annotated[bool, WITH_LABELS] = False
    weight_decay: Annotated[NonNegative, WHEN_FITTING] = 3e-3
    training: Annotated[Schedule, WHEN_FITTING] = Schedule(
        steps=1000, epochs=25, batch_size=32, learning_rate=0.003
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.graph == "grid" and self.descriptor.moments < 2 ** len(self.filters):
            raise UsageError(f"{len(self.filters)} layers of pooling need more moments")

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the graph network, which classifies or reconstructs as it has labels or not."""
        network = GraphNetwork(
            side=self.descriptor.moments,
            channels=1 + len(PROFILES) * self.profiles,
            whitening=self.whitening,
            graph=self.graph,
            walk=self.walk,
            field=self.field,
            filters=self.filters,
            units=self.units,
            dropout=self.dropout,
            balance=self.balance,
            weight_decay=self.weight_decay,
            schedule=self.training,
        )
        readout = Readout((self.descriptor,), self._images)
        return Pipeline(readout, head=network, keep_size=self.keep_size)

    def _images(self, arrays: Arrays) -> np.ndarray:
        """Return one shape's fused network and, with `profiles`, its other images, as one row."""
        unfused = np.exp(profiles(arrays["signatures"], arrays["weights"])) if self.profiles else []
        return np.concatenate([self.fusion(arrays), unfused], axis=None)
