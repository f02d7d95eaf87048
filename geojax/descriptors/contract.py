"""What the cache, the workers and the methods ask of a descriptor."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions

Arrays = Mapping[str, np.ndarray]
Rows = Float[np.ndarray, "_shapes _features"]


class Descriptor(Protocol):
    """A frozen dataclass of settings that can be called on a mesh."""

    name: ClassVar[str]

    @property
    def version(self) -> int | str:
        """It changes whenever the numbers do, through repair too.

        Caches and stored models compare it.
        """

    @property
    def repair_options(self) -> RepairOptions:
        """How a shape is to be repaired first."""

    def __call__(self, mesh: Mesh) -> Arrays:
        """What is costly to measure, and is therefore cached."""


@runtime_checkable
class TwoStage(Protocol):
    """A descriptor whose workers leave a last step to the main process, which has the devices."""

    batch: ClassVar[int]  # how many shapes it would like at once

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays | str]:
        """Each shape's whole arrays, or the cause of its failure."""
