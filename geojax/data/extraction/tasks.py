"""What a worker does with one shape: parse it, repair it, and compute its missing descriptors."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np

from geojax._base.errors import ShapeError, StorageError, as_shape_error, is_transient
from geojax.data.extraction.cache import DescribedShape, DescriptorCache, descriptor_cache
from geojax.data.extraction.sources import Source, read_content, read_source
from geojax.descriptors.contract import Arrays, Descriptor, Fallback, TwoStage
from geojax.descriptors.function import FunctionDescriptor
from geojax.mesh.io.reading import ShapeFile
from geojax.mesh.loaded import LoadedMesh
from geojax.mesh.loading import Loading
from geojax.mesh.records import RawMesh
from geojax.mesh.repair.options import RepairOptions
from geojax.mesh.repair.report import Repairs

# The end of the note on the shapes whose second stage a cluster's worker left to the command.
_LACKS_WEIGHTS = "went through the image network here, since their workers lack its weights"


class DescriptorStep(NamedTuple):
    """One descriptor to compute, in the form that a worker needs.

    Attributes:
        compute: Gives the arrays of a mesh.
        options: How the mesh is repaired first, or None to take the shape as it is stored.
        cache: Where the arrays belong.
        stores: Whether the worker puts them there. If not, it sends them back.
        fallback: What a shape gets if the descriptor is not defined on it, or None to leave it out.
        maps_vertices: Whether `compute` needs a `LoadedMesh`, which knows its file's vertices.
        whole: A two-stage descriptor, of which `compute` is the first stage, if the worker should
            run its second stage too.
    """

    compute: Callable[[Any], Arrays]
    options: RepairOptions | None
    cache: DescriptorCache
    stores: bool
    fallback: Fallback | None
    maps_vertices: bool = False
    whole: Descriptor | None = None

    @classmethod
    def of(
        cls, descriptor: Descriptor, loading: Loading, *, remote: bool = False
    ) -> "DescriptorStep":
        """Return the step for a `descriptor`. A `remote` worker cannot reach the cache."""
        compute: Callable[[Any], Arrays] = descriptor
        if isinstance(descriptor, TwoStage):
            compute = descriptor.first_stage
        elif isinstance(descriptor, FunctionDescriptor):
            compute = descriptor.packed
        stores = not (remote or isinstance(descriptor, TwoStage))
        fallback = getattr(descriptor, "fallback", None)
        takes_stored = getattr(descriptor, "takes_stored", False)
        options = None if takes_stored else loading.completed(descriptor.repair_options)
        cache, maps = descriptor_cache(descriptor, loading), getattr(descriptor, "maps_vertices", 0)
        whole = descriptor if remote and getattr(descriptor, "runs_on_cluster", False) else None
        return cls(compute, options, cache, stores, fallback, bool(maps), whole)

    def in_this_worker(self) -> "DescriptorStep":
        """Return the step with both stages in `compute`, or without `whole` if that cannot be.

        The worker must have the very weights of the command, for which the cache is named.
        """
        if (
            self.whole
            and _version_here(cast(Hashable, self.whole)) == self.cache.identity["version"]
        ):
            return self._replace(compute=self.whole)
        return self._replace(whole=None)

    def fell_back(self, entry: DescribedShape) -> bool:
        """Return whether an `entry` of this step holds the fallback, in place of a result."""
        return self.fallback is not None and all(
            np.array_equal(entry.arrays[name], array, equal_nan=True)
            for name, array in self.fallback.arrays.items()
        )


class ExtractionTask(NamedTuple):
    """One shape for a worker, and the descriptors to compute of it.

    Attributes:
        source: The shape.
        loading: How it is read and repaired.
        steps: What to compute.
        follow_ups: Further steps to take while the shape is in memory. The first step must then
            give one truth value, which selects them.
    """

    source: Source | ShapeFile
    loading: Loading
    steps: tuple[DescriptorStep, ...]
    follow_ups: Mapping[bool, tuple[DescriptorStep, ...]] | None = None


class ExtractionResult(NamedTuple):
    """What a worker returns for a task that succeeded.

    Attributes:
        digest: The shape's digest.
        repairs: The repairs for the first step.
        unstored: The entries that the worker did not store, each with its cache. Those of
            two-stage descriptors still lack their second stage.
        fallbacks: A phrase for the user about each fallback that was taken.
        finished: Further entries to store, of which the worker ran both stages.
    """

    digest: str
    repairs: Repairs
    unstored: tuple[tuple[DescriptorCache, DescribedShape], ...]
    fallbacks: tuple[str, ...]
    finished: tuple[tuple[DescriptorCache, DescribedShape], ...] = ()


class ExtractionFailure(NamedTuple):
    """The cause of a task's failure, and the shape's `digest` if its content is at fault."""

    cause: str
    digest: str | None = None


def run_task(task: ExtractionTask) -> ExtractionResult | ExtractionFailure:
    """Compute and store a `task`'s descriptors, or return why that failed."""
    digest = None
    try:
        digest, content = read_content(task.source)
        computed = _compute_entries(task._replace(source=content))
    except Exception as raised:  # one odd shape must not end the batch
        error = as_shape_error(raised, "described")
        return ExtractionFailure(str(error), None if is_transient(error) else digest)
    for step, entry in computed:
        if step.stores:
            step.cache.store(entry)
    first = computed[0][1]
    unstored = tuple((s.cache, entry) for s, entry in computed if not (s.stores or s.whole))
    finished = tuple((s.cache, entry) for s, entry in computed if s.whole)
    fallbacks = [s.fallback.meaning for s, entry in computed if s.fallback and s.fell_back(entry)]
    if any(step.whole and not step.in_this_worker().whole for step in task.steps):
        fallbacks.append(_LACKS_WEIGHTS)
    return ExtractionResult(first.digest, first.repairs, unstored, tuple(fallbacks), finished)


def store_results(results: Sequence[ExtractionResult], descriptors: Sequence[Descriptor]) -> None:
    """Store the entries that workers sent back, after any second stage of their `descriptors`."""
    for cache, entry in (pair for result in results for pair in result.finished):
        cache.store(entry)
    for descriptor in {d.name: d for d in descriptors}.values():
        unstored = (pair for result in results for pair in result.unstored)
        own = [pair for pair in unstored if pair[0].identity["descriptor"] == descriptor.name]
        arrays = [entry.arrays for _, entry in own]
        if own and isinstance(descriptor, TwoStage):
            arrays = descriptor.finish(arrays)
        for (cache, entry), finished in zip(own, arrays, strict=True):
            cache.store(entry._replace(arrays=finished))


@lru_cache(maxsize=8)  # a download that fails is not tried again for every shape
def _version_here(descriptor: Any) -> int | str | None:
    """Return a `descriptor`'s version with this machine's weights, or None if it has none."""
    try:
        return descriptor.version
    except StorageError:
        return None


def _compute_entries(task: ExtractionTask) -> list[tuple[DescriptorStep, DescribedShape]]:
    """Parse and repair a `task`'s shape, and return each step with its new cache entry."""
    digest, stored = read_source(task.source)
    repaired = task.loading.repairer(stored)

    def compute_entry(step: DescriptorStep) -> tuple[DescriptorStep, DescribedShape]:
        step = step.in_this_worker()
        try:
            if step.options is None:
                return step, DescribedShape(digest, step.compute(stored), Repairs())
            mesh, repairs = repaired(step.options)
            if step.maps_vertices and isinstance(stored, RawMesh):
                mesh = LoadedMesh.of(mesh, task.loading.in_millimetres(stored))
            return step, DescribedShape(digest, step.compute(mesh), repairs)
        except ShapeError as error:
            if step.fallback is None or is_transient(error):
                raise
            return step, DescribedShape(digest, step.fallback.arrays, Repairs())

    computed = list(map(compute_entry, task.steps))
    if task.follow_ups:
        (vote,) = computed[0][1].arrays.values()
        computed += map(compute_entry, task.follow_ups[bool(vote)])
    return computed
