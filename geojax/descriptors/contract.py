"""What the cache, the workers and the methods ask of a descriptor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions

Arrays = Mapping[str, np.ndarray]


class Fallback(NamedTuple):
    """The `arrays` of a shape on which a descriptor is not defined, and the `meaning` for users."""

    arrays: Arrays
    meaning: str


class Descriptor(Protocol):
    """What is costly to compute of a shape, and is therefore cached.

    It is a frozen dataclass of settings that can be called on a mesh. If it has a `fallback`, a
    shape on which it raises a `ShapeError` gets that, is counted, and is tried again in the next
    run. If it `takes_stored`, it is called on the shape as that is stored, with no repair.
    """

    name: ClassVar[str]

    @property
    def version(self) -> int | str:
        """It changes whenever the numbers do. Caches and stored models compare it."""

    @property
    def repair_options(self) -> RepairOptions:
        """How a shape is to be repaired first."""

    def __call__(self, mesh: Mesh) -> Arrays:
        """The arrays of one `mesh`, by name. Workers run this."""


@runtime_checkable
class TwoStage(Protocol):
    """A descriptor whose last step runs in the main process, which has the devices."""

    batch_size: ClassVar[int]

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """The part that workers run."""

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays]:
        """The descriptors of up to `batch_size` `shapes`, from the arrays of their first stage."""


class Readout(NamedTuple):
    """Descriptors, and the cheap step from one shape's cached arrays to a method's input.

    Attributes:
        descriptors: What is cached. Methods share those that are equal.
        function: Takes the arrays of each descriptor, and gives an array or a dictionary of them.
            None leaves the first descriptor's arrays on disk, to be read a shape at a time.
    """

    descriptors: tuple[Descriptor, ...]
    function: Callable[..., Any] | None = None
