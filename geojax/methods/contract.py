"""What every method does. A new method is one file that meets this, and a line in the registry."""

from typing import Any, ClassVar, Protocol

import numpy as np
from jaxtyping import Float, Int

from geojax.descriptors.contract import Descriptor, Rows
from geojax.neighbours.ranking import Metric
from geojax.training.run import Run

# All that was learned: nested dictionaries of NumPy arrays, so that it is stored without pickles.
Fitted = dict[str, Any]
# Classes are numbered from 0, and each has a shape.
Targets = Int[np.ndarray, " _shapes"]


class Method(Protocol):
    """A frozen dataclass of settings, whose functions are pure."""

    name: ClassVar[str]
    metric: ClassVar[Metric]

    @property
    def descriptor(self) -> Descriptor: ...

    def fit(self, descriptors: Rows, targets: Targets | None, run: Run) -> Fitted:
        """A classifier if there are targets, and else an embedding learned without labels."""

    def embed(self, fitted: Fitted, descriptors: Rows) -> Rows:
        """Vectors to be compared by `metric`."""

    def probabilities(
        self, fitted: Fitted, descriptors: Rows
    ) -> Float[np.ndarray, "_ classes"]: ...
