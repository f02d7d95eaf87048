"""What a worker does with one shape: parse it, repair it, and compute its missing descriptors."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from geojax.descriptors.contract import Arrays, Descriptor, TwoStage
from geojax.descriptors.function import FunctionDescriptor
from geojax.errors import ShapeError, one_line
from geojax.extraction.cache import Cache, Entry, descriptor_cache
from geojax.extraction.sources import Source, read_source
from geojax.extraction.workers import WORKER_DIED
from geojax.mesh.io.reading import ShapeFile
from geojax.mesh.loading import Loading
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.report import Repairs

_PASSING_ERRORS = (MemoryError, ImportError, OSError)  # they say nothing of the shape


class Step(NamedTuple):
    """One descriptor, as a worker needs it.

    Attributes:
        compute: Gives the arrays of a mesh.
        options: How the mesh is repaired first, or None to take the shape as it is stored.
        cache: Where the arrays belong.
        stores: Whether the worker puts them there. If not, it sends them back.
        fallback: The arrays of a shape on which it fails, if that is no failure of the shape.
    """

    compute: Callable[[Any], Arrays]
    options: RepairOptions | None
    cache: Cache
    stores: bool
    fallback: Arrays | None

    @classmethod
    def of(cls, descriptor: Descriptor, loading: Loading, *, remote: bool = False) -> "Step":
        """The step for a `descriptor`. A `remote` worker cannot reach the cache."""
        compute: Callable[[Any], Arrays] = descriptor
        if isinstance(descriptor, TwoStage):
            compute = descriptor.first_stage
        elif isinstance(descriptor, FunctionDescriptor):
            compute = descriptor.packed
        stores = not (remote or isinstance(descriptor, TwoStage))
        fallback = getattr(descriptor, "fallback", None)
        takes_stored = getattr(descriptor, "takes_stored", False)
        options = None if takes_stored else loading.completed(descriptor.repair_options)
        return cls(compute, options, descriptor_cache(descriptor, loading), stores, fallback)


class Task(NamedTuple):
    """A shape, and the steps to take on it.

    `follow_ups` are further steps to take while it is in memory: those under True if the first
    step's one value is true, and else those under False.
    """

    source: Source | ShapeFile
    loading: Loading
    steps: tuple[Step, ...]
    follow_ups: Mapping[bool, tuple[Step, ...]] | None = None


class Result(NamedTuple):
    """The shape's digest, the repairs for the first step, and what the worker did not store."""

    digest: str
    repairs: Repairs
    unstored: tuple[tuple[Cache, Entry], ...]


def run_task(task: Task) -> Result | str:
    """Compute and store a `task`'s descriptors. Text is the cause of a failure."""
    try:
        computed = _compute(task)
    except ShapeError as error:
        return str(error)
    except Exception as error:  # one odd shape must not end the batch
        return f"could not be described ({type(error).__name__}: {one_line(error)})"
    for step, entry in computed:
        if step.stores:
            step.cache.store(entry)
    first = computed[0][1]
    unstored = tuple((step.cache, entry) for step, entry in computed if not step.stores)
    return Result(first.digest, first.repairs, unstored)


def is_passing(cause: str) -> bool:
    """Whether a failure with this `cause` may not happen again, though the shape is the same."""
    errors = ("MemoryError", "ImportError", "ModuleNotFoundError", "OSError", "PermissionError")
    return cause == WORKER_DIED or any(f"{error}: " in cause for error in errors)


def store_results(results: Sequence[Result], descriptors: Sequence[Descriptor]) -> None:
    """Store what workers sent back, after the last step of those `descriptors` that have two."""
    for descriptor in {d.name: d for d in descriptors}.values():
        unstored = (pair for result in results for pair in result.unstored)
        own = [pair for pair in unstored if pair[0].identity["descriptor"] == descriptor.name]
        arrays = [entry.arrays for _, entry in own]
        if own and isinstance(descriptor, TwoStage):
            arrays = descriptor.finish(arrays)
        for (cache, entry), finished in zip(own, arrays, strict=True):
            cache.store(entry._replace(arrays=finished))


def _compute(task: Task) -> list[tuple[Step, Entry]]:
    digest, stored = read_source(task.source)
    repaired = task.loading.repairer(stored)

    def take(step: Step) -> tuple[Step, Entry]:
        try:
            if step.options is None:
                return step, Entry(digest, step.compute(stored), Repairs())
            surface = repaired(step.options)
            return step, Entry(digest, step.compute(surface.mesh), surface.repairs)
        except Exception as error:
            if step.fallback is None or isinstance(error, _PASSING_ERRORS):
                raise
            return step, Entry(digest, step.fallback, Repairs())

    computed = list(map(take, task.steps))
    if task.follow_ups:
        (verdict,) = computed[0][1].arrays.values()
        computed += map(take, task.follow_ups[bool(verdict)])
    return computed
