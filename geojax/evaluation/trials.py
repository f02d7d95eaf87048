"""A method's inputs for a collection, with the label and the subject of each shape."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from geojax.data.extraction.results import Descriptors
from geojax.data.records import Collection, Member
from geojax.data.splits import Subjects, subject_ids
from geojax.evaluation.queries import Indices
from geojax.methods.pipeline import Inputs


@dataclass(frozen=True, eq=False)
class LabelledInputs:
    """A method's inputs for labelled shapes.

    Attributes:
        found: The inputs, with the paths of their shapes.
        members: Each shape's label, split and group, with its name in place of the shape.
        copies: An id for each shape, which is the same for copies of one shape.
    """

    found: Descriptors[Inputs]
    members: tuple[Member, ...]
    copies: Indices

    @classmethod
    def of(cls, collection: Collection, found: Descriptors[Inputs], copies: Indices) -> Self:
        """Join the inputs that were `found` for a `collection` to their labels and copy ids."""
        kept = collection.select(found.indices).members
        named = tuple(replace(m, shape=path) for m, path in zip(kept, found.paths, strict=True))
        return cls(found, named, copies)

    @property
    def labels(self) -> list[str]:
        """The label of each shape."""
        return [str(member.label) for member in self.members]

    @cached_property
    def subjects(self) -> Subjects:
        """An id from 0 for each shape, the same for shapes that share a group or are copies."""
        return subject_ids(self.members, self.copies.tolist())

    def with_inputs(self, other: Self) -> Self:
        """Return these shapes and failures with the inputs that an `other` method has for them."""
        failures = tuple(dict.fromkeys(other.found.failures + self.found.failures))
        return replace(self, found=replace(other.found, failures=failures))

    def select(self, rows: Indices) -> Self:
        """Return the shapes at these `rows`."""
        members = tuple(self.members[row] for row in rows)
        return type(self)(self.found.select(rows), members, self.copies[rows])
