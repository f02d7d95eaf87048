"""What every method does. A new method is one file that meets this, and a line in the registry."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float, Int

from geojax.data.measured import Measured
from geojax.descriptors.contract import Descriptor, Rows
from geojax.neighbours.ranking import Embedded, Metric
from geojax.training.run import Run

# All that was learned: nested dictionaries of NumPy arrays, so that it is stored without pickles.
Fitted = dict[str, Any]
# Classes are numbered from 0, and each has a shape.
Targets = Int[np.ndarray, " _shapes"]
Probabilities = Float[np.ndarray, "_shapes _classes"]
# Local features stay on disk, and become rows only under a fitted vocabulary.
Inputs = Rows | Measured


class Method(ABC):
    """A frozen dataclass of settings, whose functions are pure."""

    name: ClassVar[str]
    metric: ClassVar[Metric] = "euclidean"
    descriptor: Descriptor

    @property
    def measurements(self) -> tuple[Descriptor, ...]:
        """What the workers compute and the cache keeps. Methods share those that are equal."""
        return (self.descriptor,)

    @property
    def versions(self) -> dict[str, int | str]:
        return {descriptor.name: descriptor.version for descriptor in self.measurements}

    def prepare(self, measured: Measured) -> Inputs:
        """The inputs of the functions below. Each shape's depend on that shape alone."""
        return measured

    def rows(self, inputs: Any, run: Run) -> Rows:
        """What `describe` writes without a model. Local features need a vocabulary for it."""
        return inputs

    @abstractmethod
    def fit(self, inputs: Any, targets: Targets | None, run: Run) -> Fitted:
        """A classifier if there are targets, and else an embedding learned without labels."""

    @abstractmethod
    def embed(self, fitted: Fitted, inputs: Any) -> Embedded:
        """Vectors to be compared by `metric`."""

    @abstractmethod
    def probabilities(self, fitted: Fitted, inputs: Any) -> Probabilities: ...
