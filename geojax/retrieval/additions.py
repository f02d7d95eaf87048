"""What an index keeps of each shape besides its vector, for queries of other kinds."""

from collections.abc import Mapping

import numpy as np

from geojax._base.errors import StorageError
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Descriptor
from geojax.descriptors.scan_template import ScanTemplate
from geojax.methods.contract import Method
from geojax.methods.models.naming import word_descriptor
from geojax.pretrained.fits import rival_logits
from geojax.pretrained.upright import UprightViews
from geojax.retrieval.scope import Scope

FOR_WORDS, FOR_SCANS = ("views", "rivals", "top"), ("codes", "poses", "points")

Additions = Mapping[str, np.ndarray]


def further_descriptors(method: Method, scope: Scope) -> list[Descriptor]:
    """What must be computed of each shape for an index of this `method` and `scope`."""
    for_words: list[Descriptor] = [word_descriptor(method)] if scope.text else []
    return for_words + ([ScanTemplate()] if scope.scans else [])


def versions_of(descriptors: list[Descriptor]) -> dict[str, int | str]:
    """What an index records of its further `descriptors`."""
    return {descriptor.name: descriptor.version for descriptor in descriptors}


def check_version(stored: Mapping[str, int | str], descriptor: Descriptor) -> None:
    """Refuse a `descriptor` that is not of the version which an index has `stored`."""
    if stored.get(descriptor.name) != descriptor.version:
        raise StorageError(
            f"the index has version {stored.get(descriptor.name)} of {descriptor.name}, and this "
            f"is version {descriptor.version}: run `geojax index` again"
        )


def additions_of(cached: CachedArrays) -> Additions:
    """The arrays that are kept of one further descriptor, for the `cached` shapes."""
    each = list(cached)
    if not isinstance(descriptor := cached.descriptor, UprightViews):
        return {name: np.array([arrays[name] for arrays in each]) for name in FOR_SCANS}
    views, tops = (np.array([arrays[name] for arrays in each]) for name in ("features", "top"))
    rivals = rival_logits(descriptor.encoder, views).astype(np.float32)
    return dict(zip(FOR_WORDS, (views, rivals, tops), strict=True))
