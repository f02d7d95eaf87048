"""The arrays that an index keeps of each shape beside its vector, for further kinds of query."""

from collections.abc import Mapping

import numpy as np

from geojax._base.errors import StorageError
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Descriptor
from geojax.descriptors.dimensions import Dimensions
from geojax.descriptors.scan_template import ScanTemplate
from geojax.methods.contract import Method
from geojax.methods.models.word_views import word_descriptor
from geojax.pretrained.upright import UprightViews
from geojax.pretrained.zero_shot import background_logits
from geojax.retrieval.scope import Scope

# The keys are also the names of the stored files. For words and pictures, `views` has the features
# of each view, `rivals` their background logits and `top` the up axis. For scans, `codes`, `poses`
# and `points` are the arrays of `ScanTemplate`. Every index has the `dimensions`, and one of
# `fused` the rows `looks` and `figure` of its aspects.
QueryFeatures = Mapping[str, np.ndarray]


def query_descriptors(method: Method, scope: Scope) -> list[Descriptor]:
    """Return the descriptors that the queries of an index with this `method` and `scope` need."""
    for_words: list[Descriptor] = [word_descriptor(method)] if scope.text else []
    return for_words + ([ScanTemplate()] if scope.scans else [])


def check_version(stored: Mapping[str, int | str], descriptor: Descriptor) -> None:
    """Refuse a `descriptor` whose version differs from the one that an index has `stored`."""
    if stored.get(descriptor.name) != descriptor.version:
        raise StorageError(
            f"the index has version {stored.get(descriptor.name)} of {descriptor.name}, and this "
            f"is version {descriptor.version}: run `geojax index` again"
        )


def query_features(cached: CachedArrays) -> QueryFeatures:
    """Stack the `cached` arrays of `Dimensions` or one of the `query_descriptors`, for an index."""
    shapes = list(cached)

    def stack(name: str) -> np.ndarray:
        return np.array([arrays[name] for arrays in shapes])

    if isinstance(descriptor := cached.descriptor, Dimensions):
        return {"dimensions": stack("dimensions")}
    if not isinstance(descriptor, UprightViews):
        return {name: stack(name) for name in ("codes", "poses", "points")}
    views = stack("features")
    background = background_logits(descriptor.encoder, views).astype(np.float32)
    return {"views": views, "rivals": background, "top": stack("top")}
