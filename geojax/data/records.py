"""What is known about a collection before any shape is read."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from geojax._base.errors import DataError, some_of
from geojax.mesh.loading import Shape, file_of

_SPLIT_WORDS = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val",
}  # fmt: skip


def split_named(word: str) -> str | None:
    """`train`, `test` or `val` for any of their usual spellings."""
    return _SPLIT_WORDS.get(re.sub(r"[ _-]?(set|data)$", "", word.casefold()))


@dataclass(frozen=True)
class Failure:
    """A shape that was asked for and could not be done.

    Attributes:
        path: The shape.
        cause: What went wrong, in one line.
        digest: That of the content which is at fault. It is None if nothing could be read, or if
            the error was transient, such as a lack of memory.
    """

    path: str
    cause: str
    digest: str | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"

    def as_json(self) -> dict[str, str]:
        """Return its entry in what `--json` prints."""
        return {"path": self.path, "cause": self.cause}


def log_failures(failures: Iterable[Failure]) -> None:
    """Log the `failures` as errors, so that a program which never looks at them shows them."""
    for failure in failures:
        logging.getLogger("geojax").error("%s", failure)


@dataclass(frozen=True)
class Member:
    """A shape with its class, its side of a given split, and a group that no split divides.

    `subclass` grades SHREC 2016's NDCG. `line` is its line in a label table, if there is one.
    """

    shape: Shape
    label: str | None = None
    split: str | None = None
    group: str | None = None
    subclass: str | None = None
    line: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Collection:
    """Shapes with their labels, as `open_collection` finds them.

    Attributes:
        members: Each has its `shape`, `label`, `split` and `group`.
        parents: The parent of each class, where a class file gives a hierarchy.
        notes: What was passed over.
        failures: What was named and could not be found.
        digests: The digests of the files that this run has read already, by their paths.
    """

    members: tuple[Member, ...]
    parents: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    digests: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def names(self) -> list[str]:
        """Each member's path or, for a shape in memory, its place."""
        return [
            str(member.shape) if file_of(member.shape) else f"shape {index}"
            for index, member in enumerate(self.members)
        ]

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels, sorted."""
        return tuple(sorted({m.label for m in self.members if m.label is not None}))

    @property
    def has_own_split(self) -> bool:
        """Whether it has members marked `train`, and members marked `test`."""
        return {"train", "test"} <= {member.split for member in self.members}

    def select(self, indices: Sequence[int]) -> Self:
        """The members at these `indices`."""
        return replace(self, members=tuple(self.members[index] for index in indices))

    def part(self, split: str) -> Self:
        """The members of one `split`: `train`, `val` or `test`."""
        if not (kept := tuple(member for member in self.members if member.split == split)):
            raise DataError(f"the collection has no {split} part")
        return replace(self, members=kept)

    def labelled(self, least: int = 2) -> Self:
        """The members that have a class. There must be `least` classes."""
        if len(self.classes) < least:
            found = f"only the class {self.classes[0]!r}" if self.classes else "no labels"
            raise DataError(f"the collection has {found}: use class folders or a label file")
        kept = replace(self, members=tuple(m for m in self.members if m.label is not None))
        named = zip(self.names, self.members, strict=True)
        unlabelled = [name for name, member in named if member.label is None]
        if not unlabelled:
            return kept
        return kept.with_notes(f"left out what has no label: {some_of(unlabelled)}")

    def unlabelled(self) -> Self:
        """The same members without their labels."""
        return replace(self, members=tuple(replace(m, label=None) for m in self.members))

    def knowing(self, digests: Mapping[str, str]) -> Self:
        """A copy that knows further `digests`."""
        return replace(self, digests={**self.digests, **digests})

    def with_notes(self, *notes: str) -> Self:
        """A copy with further `notes`."""
        return replace(self, notes=self.notes + notes)
