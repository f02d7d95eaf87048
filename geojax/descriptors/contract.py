"""What the cache, the workers and the methods ask of a descriptor."""

from collections.abc import Mapping
from typing import ClassVar, Protocol

import numpy as np
from jaxtyping import Float

from geojax.mesh.records import Mesh
from geojax.mesh.repair import Mending

Arrays = Mapping[str, np.ndarray]
Rows = Float[np.ndarray, "_shapes _features"]


class Descriptor(Protocol):
    """A frozen dataclass of settings that can be called on a mesh."""

    name: ClassVar[str]
    # Raise it whenever the numbers change, through reading and repair too: caches and stored
    # models compare it.
    version: ClassVar[int]

    @property
    def mending(self) -> Mending:
        """How a shape is to be repaired first."""

    def __call__(self, mesh: Mesh) -> Arrays:
        """What is costly to measure, and is therefore cached."""
