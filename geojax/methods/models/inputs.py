"""From shapes to what a method's pipeline is given."""

from collections.abc import Sequence

import numpy as np

from geojax._base.errors import UsageError
from geojax._base.processes.workers import Jobs
from geojax.data.extraction.extract import extract
from geojax.data.extraction.feature_table import FeatureTable
from geojax.data.extraction.parts import WithParts, with_parts
from geojax.data.extraction.readout import log_sizes, rows_of
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.records import Collection
from geojax.data.tables.descriptor_files import DescriptorFile
from geojax.descriptors.contract import Descriptor
from geojax.descriptors.fingerprint import Fingerprint
from geojax.methods.contract import Method
from geojax.methods.pipeline import Inputs


def extract_for(
    method: Method,
    collection: Collection,
    jobs: Jobs,
    *,
    fingerprints: bool = False,
    further: Sequence[Descriptor] = (),
) -> Descriptors[CachedArrays]:
    """Bring the `method`'s descriptors into the cache, with `fingerprints` and `further` ones."""
    if isinstance(getattr(method, "descriptor", None), DescriptorFile):
        raise UsageError("pass ready features to the function that is given their shapes")
    found = extract(collection, descriptors_of(method, fingerprints, further), method.loading, jobs)
    return found.with_notes(*method.loading.size_notes(found.paths) if method.keeps_size else ())


def descriptors_of(
    method: Method, fingerprints: bool, further: Sequence[Descriptor] = ()
) -> list[Descriptor]:
    """What is computed of a shape for a `method`, with `fingerprints` and `further` ones."""
    descriptors = [*method.descriptors, *(d for d in further if d not in method.descriptors)]
    is_wanted = fingerprints or method.pipeline(supervised=False).ranking.copies_first
    return descriptors + [Fingerprint()] * (is_wanted and Fingerprint() not in descriptors)


def parts_for(
    method: Method,
    collection: Collection,
    jobs: Jobs,
    most: int | None = None,
    further: Sequence[Descriptor] = (),
) -> WithParts:
    """A `collection` with the parts of those files that have at `most` so many.

    Ready features are of whole files, so a `method` of those gets no parts. Its descriptors
    and any `further` ones are computed at the same reading.
    """
    if has_ready_features(method):
        return WithParts.none(collection)
    return with_parts(collection, descriptors_of(method, True, further), method.loading, jobs, most)


def feature_table(method: Method) -> FeatureTable | None:
    """The ready features that a `method` has in place of a descriptor, if it has any."""
    descriptor = getattr(method, "descriptor", None)
    return descriptor if isinstance(descriptor, FeatureTable) else None


def has_ready_features(method: Method) -> bool:
    """Whether a `method` has ready features in place of a descriptor, matched to shapes or not."""
    return isinstance(getattr(method, "descriptor", None), FeatureTable | DescriptorFile)


def extract_inputs(
    method: Method,
    collection: Collection,
    jobs: Jobs,
    *,
    supervised: bool,
    fingerprints: bool = False,
    further: Sequence[Descriptor] = (),
) -> Descriptors[Inputs]:
    """Describe shapes for a method.

    Args:
        method: The method.
        collection: The shapes.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        supervised: Whether the inputs are for its pipeline with labels.
        fingerprints: Whether to add each shape's fingerprint and radius, at the same reading.
        further: Other descriptors to bring into the cache at that reading.

    Returns:
        The inputs of those shapes that could be described.
    """
    pipeline, table = method.pipeline(supervised), feature_table(method)
    found = extract_for(method, collection, jobs, fingerprints=fingerprints, further=further)
    cached, values = found.descriptors, None
    if table:
        rows = table.look_up(found)
        cached = cached[np.flatnonzero(np.isin(found.indices, rows.indices))]
        values = rows.descriptors
        found = rows.with_descriptors(cached)
    if not found.paths:
        return found.with_descriptors(Inputs(np.empty((0, 0))))
    values = rows_of(pipeline.readout, cached) if values is None else values
    sizes, marks, radii = log_sizes(cached) if pipeline.keep_size else None, None, None
    if fingerprints or pipeline.ranking.copies_first:
        pairs = [(arrays["values"], arrays["radius"]) for arrays in cached.of(Fingerprint())]
        marks, radii = map(np.array, zip(*pairs, strict=True))
    return found.with_descriptors(Inputs(values, sizes, marks, radii))
