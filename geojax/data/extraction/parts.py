"""Adding the parts of files to a collection, as shapes of their own."""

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

# A file with more is an assembly, which is not looked for by all its parts at once.
FEW_PARTS = 16


class WithParts(NamedTuple):
    """A `collection` in which each file is followed by its parts.

    `owners` has, for each member, the place of its file among those that were given.
    """

    collection: Collection
    owners: list[int]

    @classmethod
    def none(cls, collection: Collection) -> "WithParts":
        """The `collection` as it is."""
        return cls(collection, list(range(len(collection.members))))

    def part_name(self, place: int) -> str | None:
        """The name of the member at that `place`, if it is a part."""
        shape = self.collection.members[place].shape
        is_added = place > 0 and self.owners[place - 1] == self.owners[place]
        return shape.name if is_added else None


def with_parts(
    collection: Collection,
    descriptors: Sequence[Descriptor],
    loading: Loading,
    jobs: Jobs,
    most: int | None = None,
) -> WithParts:
    """Find the parts of each file.

    Args:
        collection: The shapes. Those in memory have no parts.
        descriptors: What will be asked of the files next. It is computed at the same reading.
        loading: How shapes are taken in.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        most: A file with more parts than this stays whole.

    Returns:
        The shapes with their parts. Those that failed have moved to the collection's `failures`.
    """
    found = extract(collection, [*descriptors, PartList()], loading, jobs, quiet=True)
    members, owners, digests = [], [], dict[str, str]()
    lists = found.descriptors.of(PartList())
    for place, digest, listed in zip(found.indices, found.digests, lists, strict=True):
        member, parts = collection.members[place], []
        if is_path(member.shape) and (most is None or len(listed["names"]) <= most):
            named = zip(listed["names"].tolist(), listed["copies"].tolist(), strict=True)
            parts = [FilePart(Path(member.shape), name, copies, digest) for name, copies in named]
        members += [member, *map(Member, parts)]
        owners += [place] * (1 + len(parts))
        digests |= {str(part): part.digest for part in parts}
    known = with_digests(collection, found).knowing(digests)
    return WithParts(replace(known, members=tuple(members), failures=found.failures), owners)
