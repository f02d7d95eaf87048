"""The cache of descriptors: one entry for each shape's content, descriptor and settings."""

import json
from dataclasses import asdict
from typing import NamedTuple

from geojax._base.cache import Cache
from geojax._base.settings import flatten
from geojax.descriptors.contract import Arrays, Descriptor
from geojax.mesh.loading import Loading
from geojax.mesh.repair.report import Repairs


class DescribedShape(NamedTuple):
    """One described shape: the `digest` of its content, its `arrays`, and its mesh's `repairs`."""

    digest: str
    arrays: Arrays
    repairs: Repairs


class DescriptorCache(Cache):
    """The cached results of one descriptor with one choice of settings."""

    def find(self, digest: str) -> DescribedShape | None:
        """Return the entry of the shape with this `digest`, or None if it is absent or damaged."""
        found = self.get(digest)
        return (
            DescribedShape(digest, found.arrays, Repairs(**found.metadata["repairs"]))
            if found
            else None
        )

    def store(self, entry: DescribedShape) -> None:
        """Write an `entry` atomically, or raise a `StorageError`."""
        self.put(entry.digest, entry.arrays, repairs=asdict(entry.repairs))


def descriptor_cache(descriptor: Descriptor, loading: Loading) -> DescriptorCache:
    """Return the cache for a `descriptor`'s name, version and settings, and those of `loading`."""
    settings = flatten(descriptor) | flatten(loading)
    # The version includes the checksum of the weights, so their path is left out of the key.
    settings.pop("encoder.weights", None)
    # Until a fit has decided it, `collection` repairs as `never` does, so they share their entries.
    undecided = (
        n for n, v in settings.items() if n.split(".")[-1] == "soups" and v == "collection"
    )
    settings |= dict.fromkeys(undecided, "never")
    identity = {"descriptor": descriptor.name, "version": descriptor.version}
    return DescriptorCache(
        "descriptors", identity | {"settings": json.dumps(settings, sort_keys=True)}
    )
