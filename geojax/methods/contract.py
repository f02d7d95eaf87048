"""The base class of methods, which hold settings and build a `Pipeline` from them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from geojax._base.settings import Settings, flatten
from geojax.data.extraction.readout import log_sizes, read_rows
from geojax.data.extraction.results import CachedArrays
from geojax.data.extraction.standing import UprightExamples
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
        loading: How it loads a shape: the unit, and whether debris is removed.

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
        """Build its parts: for learning from labels if `supervised`, and else for ranking."""

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """Return the descriptor of each `cached` shape as it is defined, before any transform.

        `run` gives the seed to the methods that must learn a vocabulary for this.
        """
        pipeline = self.pipeline(supervised=False)
        rows = read_rows(pipeline.readout, cached)
        rows = rows if rows.ndim == 2 else rows.reshape(len(rows), -1)
        return np.column_stack([rows, log_sizes(cached)]) if pipeline.keep_size else rows

    @property
    def settings(self) -> dict[str, object]:
        """Every setting, by its dotted name."""
        return flatten(self)

    @property
    def descriptors(self) -> tuple[Descriptor, ...]:
        """The descriptors that workers compute for a shape, and that the cache keeps."""
        return self.pipeline(supervised=False).readout.descriptors

    @property
    def versions(self) -> dict[str, int | str]:
        """The version of each descriptor. A stored model is refused if its own differ."""
        return {descriptor.name: descriptor.version for descriptor in self.descriptors}

    @property
    def up(self) -> Axis | None:
        """The up axis of the collection's shapes, if the settings name one."""
        return None

    @property
    def upright_examples(self) -> UprightExamples | None:
        """The shapes by which others are stood up, if a collection's up axis was found."""
        return None

    @property
    def keeps_size(self) -> bool:
        """Whether a setting lets a shape's size count."""
        return any(v for k, v in self.settings.items() if k.endswith(("keep_size", "literal")))

    def in_units(self, units: Unit | None) -> Self:
        """Return this method for files in `units` that declare no unit. None changes nothing."""
        return replace(self, loading=replace(self.loading, units=units)) if units else self
