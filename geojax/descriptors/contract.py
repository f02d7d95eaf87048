"""The interfaces of a descriptor, which the cache, the workers and the methods rely on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import RepairOptions

Arrays = Mapping[str, np.ndarray]


class Fallback(NamedTuple):
    """The stand-in result for a shape on which a descriptor is not defined.

    Attributes:
        arrays: The arrays that such a shape gets.
        meaning: The end of the note that tells users, after the number of such shapes.
    """

    arrays: Arrays
    meaning: str


class Descriptor(Protocol):
    """A costly function of a shape, whose results are cached.

    A descriptor is a frozen dataclass of settings that can be called on a mesh. Three further
    attributes are optional. With a `fallback`, a shape that raises a `ShapeError` gets those
    arrays, is counted in a note, and is tried again in the next run. With `takes_stored` true, the
    descriptor is called on the shape as its file stores it, without repair. With `maps_vertices`
    true, it is called on a `LoadedMesh`, which knows the vertices of its file.
    """

    name: ClassVar[str]

    @property
    def version(self) -> int | str:
        """The version of the definition, which must change whenever the results do.

        Caches and stored models compare it with the one that they recorded.
        """

    @property
    def repair_options(self) -> RepairOptions:
        """How a shape is repaired before it is described."""

    def __call__(self, mesh: Mesh) -> Arrays:
        """Return the named arrays that describe one `mesh`. This runs in a worker process."""


def needs_up_axis(descriptor: Descriptor) -> bool:
    """Return whether a `descriptor` takes shapes to stand along an axis, which is its `up`."""
    return bool(getattr(descriptor, "up", None))


@runtime_checkable
class TwoStage(Protocol):
    """A descriptor whose second stage runs in the main process, which owns the JAX devices.

    If its optional attribute `runs_on_cluster` is true, the workers of a Dask cluster run both
    stages, by calling it on a mesh.
    """

    def batch_size(self) -> int:
        """Return the number of shapes that keep the devices busy. Calling it may start JAX."""

    @property
    def first_stage(self) -> Callable[[Mesh], Arrays]:
        """The function that workers run on each mesh."""

    def finish(self, shapes: Sequence[Arrays]) -> list[Arrays]:
        """Return the descriptors of one or more `shapes`, from their first-stage arrays.

        A shape's result depends on the other shapes only by rounding.
        """


class Readout(NamedTuple):
    """A method's descriptors, with the cheap function that turns their arrays into its input.

    Attributes:
        descriptors: The descriptors to compute and cache. Equal ones share their cache entries.
        function: Takes one shape's arrays of each descriptor, and returns an array or a dictionary
            of arrays. With None, the first descriptor's arrays stay on disk and are read one shape
            at a time.
        uneven: Whether an array may differ in length between shapes.
    """

    descriptors: tuple[Descriptor, ...]
    function: Callable[..., Any] | None = None
    uneven: bool = False
