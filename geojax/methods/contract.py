"""What every method is: settings, and a recipe that makes a `Pipeline` of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from geojax._base.settings import Settings, flatten
from geojax.data.extraction.readout import log_sizes, read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Descriptor
from geojax.geometry.rendering.cameras import Axis
from geojax.learning.contract import Rows
from geojax.mesh.loading import Loading
from geojax.mesh.units import Unit
from geojax.methods.pipeline import Pipeline
from geojax.training.run import Run


@dataclass(frozen=True)
class Method(Settings, ABC):
    """A way to describe, classify and rank shapes. It holds settings, and nothing that is fitted.

    `make_method` gives a built-in one, and `compose` your own.

    Attributes:
        name: What results and stored models call it.
        loading: How it takes in a shape: its unit, and whether debris is removed.

    Example:
        >>> import geojax
        >>> method = geojax.make_method("gm", {"moments": 10})
        >>> method.name, method.settings["descriptor.moments"]
        ('gm', 10)
    """

    name: ClassVar[str]

    loading: Loading = Loading()

    @abstractmethod
    def pipeline(self, supervised: bool) -> Pipeline:
        """Its parts: for learning from labels if `supervised`, and else for ranking without."""

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """The descriptor of each `cached` shape as it is defined, before anything is fitted."""
        pipeline = self.pipeline(supervised=False)
        rows = read_rows(pipeline.readout, cached)
        rows = rows if rows.ndim == 2 else rows.reshape(len(rows), -1)
        return np.column_stack([rows, log_sizes(cached)]) if pipeline.keep_size else rows

    @property
    def settings(self) -> dict[str, object]:
        """Every setting under its dotted name."""
        return flatten(self)

    @property
    def descriptors(self) -> tuple[Descriptor, ...]:
        """What workers compute of a shape, and the cache keeps."""
        return self.pipeline(supervised=False).readout.descriptors

    @property
    def versions(self) -> dict[str, int | str]:
        """The version of each descriptor, which must be that of a stored model."""
        return {descriptor.name: descriptor.version for descriptor in self.descriptors}

    @property
    def up(self) -> Axis | None:
        """The axis that the collection stands on, if the settings tell."""
        return None

    @property
    def keeps_size(self) -> bool:
        """Whether a setting lets a shape's size count."""
        return any(
            v for name, v in self.settings.items() if name.endswith(("keep_size", "literal"))
        )

    def in_units(self, units: Unit | None) -> Self:
        """This method for files that declare no unit and are in `units`. None keeps its own."""
        return replace(self, loading=replace(self.loading, units=units)) if units else self
