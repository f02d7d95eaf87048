"""What every method does. A new method is one file that meets this, and a line in the registry."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from jaxtyping import Float, Int

from geojax.descriptors.contract import Arrays, Descriptor, Rows
from geojax.extraction.tasks import Measured
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.loading import Loading
from geojax.mesh.units import Unit
from geojax.neighbours.ranker import RankingSettings
from geojax.neighbours.ranking import Embedded, Metric
from geojax.settings import Settings, flatten
from geojax.training.run import Run

# All that was learned: nested dictionaries of NumPy arrays, so that it is stored without pickles.
Fitted = dict[str, Any]
# Classes are numbered from 0, and each has a shape.
Targets = Int[np.ndarray, " _shapes"]
Probabilities = Float[np.ndarray, "_shapes _classes"]


@dataclass(frozen=True, eq=False)
class Parts:
    """Several arrays, each with a row for each shape."""

    arrays: Arrays

    @classmethod
    def of(cls, shapes: Iterable[Arrays], count: int) -> Self:
        arrays: dict[str, np.ndarray] = {}
        for index, parts in enumerate(shapes):
            arrays = arrays or {n: np.empty((count, *a.shape), a.dtype) for n, a in parts.items()}
            for name, part in parts.items():
                arrays[name][index] = part
        return cls(arrays)

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, rows: Any) -> Self:
        return type(self)({name: array[rows] for name, array in self.arrays.items()})


# Local features stay on disk, and become rows only under a fitted vocabulary.
Inputs = Rows | Parts | Measured


@dataclass(frozen=True)
class Method(Settings, ABC):
    """A frozen dataclass of settings, whose functions are pure."""

    name: ClassVar[str]
    metric: ClassVar[Metric] = "euclidean"
    # Whether `fit` sets a temperature on held-out shapes by itself.
    calibrates: ClassVar[bool] = True

    loading: Loading = Loading()

    if TYPE_CHECKING:  # each method has it as a setting of its own type

        @property
        def descriptor(self) -> Descriptor: ...

    @property
    def measurements(self) -> tuple[Descriptor, ...]:
        """What the workers compute and the cache keeps. Methods share those that are equal."""
        return (self.descriptor,)

    @property
    def versions(self) -> dict[str, int | str]:
        return {descriptor.name: descriptor.version for descriptor in self.measurements}

    @property
    def up(self) -> Axis | None:
        """The axis that the collection stands on, if the settings tell."""
        return None

    @property
    def keeps_size(self) -> bool:
        """Whether a shape's size changes its descriptor."""
        values = flatten(self).items()
        return any(value for name, value in values if name.endswith(("keep_size", "literal")))

    def in_units(self, units: Unit | None) -> Self:
        """This method for files that declare no unit and are in `units`. None keeps its own."""
        return replace(self, loading=replace(self.loading, units=units)) if units else self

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
        """Vectors to be compared by the `rules`."""

    def rules(self, fitted: Fitted) -> RankingSettings:
        return RankingSettings(self.metric)

    def features(self, fitted: Fitted, inputs: Any) -> Rows:
        """What shapes look like before any label bends them towards the known classes."""
        return self.embed(fitted, inputs)

    @abstractmethod
    def probabilities(self, fitted: Fitted, inputs: Any) -> Probabilities: ...
