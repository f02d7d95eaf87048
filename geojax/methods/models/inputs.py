"""Turn shapes into the inputs of a method's pipeline."""

from collections.abc import Sequence

import numpy as np

from geojax._base.errors import UsageError
from geojax._base.processes.workers import Jobs
from geojax.data.extraction.feature_table import FeatureTable
from geojax.data.extraction.parts import WithParts, with_parts
from geojax.data.extraction.readout import log_sizes, rows_of
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.extraction.standing import extract_upright, first_pass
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
    """Compute a `method`'s descriptors into the cache, and any `further` ones with them."""
    if isinstance(getattr(method, "descriptor", None), DescriptorFile):
        raise UsageError("pass ready features to the function that is given their shapes")
    descriptors = descriptors_of(method, fingerprints, further)
    found = extract_upright(collection, descriptors, method.upright_examples, method.loading, jobs)
    return found.with_notes(*method.loading.size_notes(found.paths) if method.keeps_size else ())


def descriptors_of(
    method: Method, fingerprints: bool, further: Sequence[Descriptor] = ()
) -> list[Descriptor]:
    """Return the descriptors to compute for a `method`, each once.

    They include the `further` ones, and the fingerprint if `fingerprints` is set or the ranking
    needs it.
    """
    descriptors = [*method.descriptors, *(d for d in further if d not in method.descriptors)]
    is_wanted = fingerprints or method.pipeline(supervised=False).ranking.copies_first
    return descriptors + [Fingerprint()] * (is_wanted and Fingerprint() not in descriptors)


def parts_for(
    method: Method,
    collection: Collection,
    jobs: Jobs,
    max_parts: int | None = None,
    further: Sequence[Descriptor] = (),
) -> WithParts:
    """Add the parts of a `collection`'s files to it, for files with at most `max_parts`.

    The `method`'s descriptors and any `further` ones are computed while each file is in memory. A
    method with precomputed features gets no parts, because its rows are of whole files.
    """
    if has_ready_features(method):
        return WithParts.none(collection)
    descriptors = descriptors_of(method, True, further)
    if method.upright_examples:
        descriptors = first_pass(collection, descriptors)
    return with_parts(collection, descriptors, method.loading, jobs, max_parts)


def feature_table(method: Method) -> FeatureTable | None:
    """Return the precomputed features that a `method` has in place of a descriptor, or None."""
    descriptor = getattr(method, "descriptor", None)
    return descriptor if isinstance(descriptor, FeatureTable) else None


def has_ready_features(method: Method) -> bool:
    """Return whether a `method` has precomputed features, matched to shapes or not yet."""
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
    """Describe shapes for a method: `extract_for`, and then `read_inputs`.

    Args:
        method: The method.
        collection: The shapes.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        supervised: Whether the inputs are for its pipeline with labels.
        fingerprints: Whether to add each shape's fingerprint and radius.
        further: Other descriptors to compute into the cache while each shape is in memory.

    Returns:
        The inputs of those shapes that could be described.
    """
    found = extract_for(method, collection, jobs, fingerprints=fingerprints, further=further)
    return read_inputs(method, found, supervised=supervised, fingerprints=fingerprints)


def read_inputs(
    method: Method, found: Descriptors[CachedArrays], *, supervised: bool, fingerprints: bool
) -> Descriptors[Inputs]:
    """Stack the arrays that `extract_for` has `found` into the inputs of a `method`'s pipeline.

    With precomputed features, a shape that has no row in them becomes a failure.
    """
    pipeline, cached, values = method.pipeline(supervised), found.descriptors, None
    if table := feature_table(method):
        rows = table.look_up(found)
        cached = cached[np.flatnonzero(np.isin(found.indices, rows.indices))]
        found, values = rows.with_descriptors(cached), rows.descriptors
    if not found.paths:
        return found.with_descriptors(Inputs(np.empty((0, 0))))
    values = rows_of(pipeline.readout, cached) if values is None else values
    sizes, prints, radii = log_sizes(cached) if pipeline.keep_size else None, None, None
    if fingerprints or pipeline.ranking.copies_first:
        pairs = [(arrays["values"], arrays["radius"]) for arrays in cached.of(Fingerprint())]
        prints, radii = map(np.array, zip(*pairs, strict=True))
    return found.with_descriptors(Inputs(values, sizes, prints, radii))
