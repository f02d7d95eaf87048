"""The result of describing many shapes: their descriptors, repairs and failures."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic, Self, TypeVar, cast

from geojax._base.errors import DataError, StorageError
from geojax.data.extraction.cache import descriptor_cache
from geojax.data.extraction.sources import RotatedShape, Source, source_of
from geojax.data.extraction.tasks import (
    DescriptorStep,
    ExtractionResult,
    ExtractionTask,
    run_task,
    store_results,
)
from geojax.data.records import Collection, Failure
from geojax.descriptors.contract import Arrays, Descriptor, needs_up_axis
from geojax.mesh.loading import Loading
from geojax.mesh.repair.report import Repairs

Form = TypeVar("Form", bound=Any)
OtherForm = TypeVar("OtherForm", bound=Any)


@dataclass(frozen=True, eq=False)
class CachedArrays:
    """One descriptor's arrays for many shapes, which are read from the cache one shape at a time.

    They stay on disk because they may not fit in memory. An entry that has left the cache is
    computed again.

    Attributes:
        descriptor: The descriptor that computed the arrays.
        loading: How the shapes were loaded.
        shapes: The digest and the source of each shape.
        rotated: The shapes that were rotated to stand upright, by their digests. A descriptor
            with an `up` axis has the arrays of these in place of those of the stored shapes.
    """

    descriptor: Descriptor
    loading: Loading
    shapes: tuple[tuple[str, Source], ...]
    # The arrays that `extract` has already read from the cache, for each descriptor by digest.
    kept: tuple[tuple[Descriptor, Mapping[str, Arrays]], ...] = ()
    rotated: Mapping[str, RotatedShape] = field(default_factory=dict)

    @classmethod
    def of_found(
        cls, descriptor: Descriptor, loading: Loading, collection: Collection, found: "Descriptors"
    ) -> Self:
        """Return a `descriptor`'s arrays for those shapes of a `collection` that are in `found`."""
        sources = (source_of(collection.members[index].shape) for index in found.indices)
        return cls(descriptor, loading, tuple(zip(found.digests, sources, strict=True)))

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, indices: Iterable[int]) -> Self:
        return replace(self, shapes=tuple(self.shapes[index] for index in indices))

    def __iter__(self) -> Iterator[Arrays]:
        cache = descriptor_cache(self.descriptor, self.loading)
        kept = next((arrays for own, arrays in self.kept if own == self.descriptor), {})
        rotated = self.rotated if needs_up_axis(self.descriptor) else {}
        for digest, source in self.shapes:
            if digest in rotated:
                digest, source = rotated[digest].digest, rotated[digest]
            if digest in kept:
                yield kept[digest]
                continue
            entry = cache.find(digest)
            if entry is None:  # the cache may be emptied at any time
                task = ExtractionTask(
                    source, self.loading, (DescriptorStep.of(self.descriptor, self.loading),)
                )
                if isinstance(result := run_task(task), ExtractionResult):
                    store_results([result], [self.descriptor])
                entry = cache.find(digest)
            if entry is None:
                raise StorageError(f"{source}: changed while it was in use: run this again")
            yield entry.arrays

    def of(self, descriptor: Descriptor) -> Self:
        """Return the arrays of another `descriptor` for the same shapes."""
        return replace(self, descriptor=descriptor)


@dataclass(frozen=True, eq=False)
class Descriptors(Generic[Form]):
    """A descriptor for each shape that could be described, and the cause for each that could not.

    Attributes:
        paths: The shapes that were described. A shape in memory is named by its index, as in `shape
            0`.
        descriptors: A row for each path.
        indices: The index of each among the shapes that were asked for.
        digests: The digest of each shape's content.
        repairs: What was repaired in each shape.
        notes: Remarks that a reader of the result should know.
        failures: The shapes that were left out, each with its `path` and `cause`.
    """

    paths: tuple[str, ...]
    descriptors: Form
    indices: tuple[int, ...]
    digests: tuple[str, ...]
    repairs: tuple[Repairs, ...]
    notes: tuple[str, ...]
    failures: tuple[Failure, ...]

    def require_some(self) -> None:
        """Raise a `DataError` if no shape could be described."""
        if not self.paths:
            first = "".join(f" ({failure})" for failure in self.failures[:1])
            raise DataError(f"none of the {len(self.failures):,} shapes could be described{first}")

    def as_json(self) -> dict[str, Any]:
        """Return the document that `geojax describe --json` prints, without its key `out`."""
        failures = [failure.as_json() for failure in self.failures]
        return {"kind": getattr(self, "kind", "raw"), "paths": self.paths, "failures": failures}

    def shape_fields(self) -> dict[str, Any]:
        """Return every field except `descriptors`, to build another record of the same shapes."""
        return {
            f.name: getattr(self, f.name) for f in fields(Descriptors) if f.name != "descriptors"
        }

    def with_descriptors(self, descriptors: OtherForm) -> "Descriptors[OtherForm]":
        """Return a copy that holds other `descriptors` of the same shapes, such as a model's."""
        return Descriptors(descriptors=descriptors, **self.shape_fields())

    def with_notes(self, *notes: str) -> Self:
        """Return a copy with these `notes` added."""
        return replace(self, notes=self.notes + notes)

    def select(self, rows: Iterable[int]) -> Self:
        """Return a copy that has only the shapes at these `rows`."""
        rows = list(rows)
        columns = ("paths", "indices", "digests", "repairs")
        kept: dict[str, Any] = {c: tuple(getattr(self, c)[row] for row in rows) for c in columns}
        return replace(self, descriptors=cast(Form, self.descriptors[rows]), **kept)
