"""Add the parts of files to a collection, as shapes of their own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from geojax._base.processes.workers import Jobs
from geojax.data.extraction.extract import extract, with_digests
from geojax.data.records import Collection, Member
from geojax.descriptors.contract import Descriptor
from geojax.descriptors.part_list import PartList
from geojax.mesh.loading import Loading, is_path
from geojax.mesh.parts.records import FilePart

# A query with more parts than this is taken for an assembly, and is searched for only as a whole.
# Set by judgement, not tuned.
FEW_PARTS = 16


class WithParts(NamedTuple):
    """A collection in which each file is followed by its parts.

    Attributes:
        collection: The files and their parts.
        owners: For each member, the index of its file in the collection that was given.
    """

    collection: Collection
    owners: list[int]

    @classmethod
    def none(cls, collection: Collection) -> "WithParts":
        """Return the `collection` with no parts added."""
        return cls(collection, list(range(len(collection.members))))

    def part_name(self, index: int) -> str | None:
        """Return the name of the member at that `index` if it is a part, and otherwise None."""
        shape = self.collection.members[index].shape
        is_added = index > 0 and self.owners[index - 1] == self.owners[index]
        return shape.name if is_added else None


def with_parts(
    collection: Collection,
    descriptors: Sequence[Descriptor],
    loading: Loading,
    jobs: Jobs,
    max_parts: int | None = None,
) -> WithParts:
    """Find the parts of each file, and add them to the collection.

    Args:
        collection: The shapes. Those in memory have no parts.
        descriptors: What the caller will need next. It is computed while each file is in memory.
        loading: How shapes are read and repaired.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        max_parts: A file with more parts than this stays whole.

    Returns:
        The shapes with their parts. Those that failed have moved to the collection's `failures`.
    """
    found = extract(collection, [PartList()], loading, jobs, quiet=True, prefetch=descriptors)
    members, owners, digests = [], [], dict[str, str]()
    for index, digest, part_list in zip(
        found.indices, found.digests, found.descriptors, strict=True
    ):
        member, parts = collection.members[index], []
        if is_path(member.shape) and (max_parts is None or len(part_list["names"]) <= max_parts):
            named = zip(part_list["names"].tolist(), part_list["copies"].tolist(), strict=True)
            parts = [FilePart(Path(member.shape), name, copies, digest) for name, copies in named]
        members += [member, *map(Member, parts)]
        owners += [index] * (1 + len(parts))
        digests |= {str(part): part.digest for part in parts}
    known = with_digests(collection, found).knowing(digests)
    return WithParts(replace(known, members=tuple(members), failures=found.failures), owners)
