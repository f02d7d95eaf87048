"""The records that describe a collection before any shape is read."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from geojax._base.errors import DataError, abbreviate
from geojax.mesh.loading import Shape, file_of

# The split that each usual name of a folder, or word in a table, stands for.
_SPLIT_WORDS = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val",
}  # fmt: skip


def split_named(word: str) -> str | None:
    """Return `train`, `test` or `val` if `word` is a usual spelling of one, and otherwise None."""
    return _SPLIT_WORDS.get(re.sub(r"[ _-]?(set|data)$", "", word.casefold()))


def subject_key(name: str) -> str:
    """Return the form in which names of subjects are compared: without case or outer spaces."""
    return name.strip().casefold()


def merge_spellings(subjects: Sequence[str | None]) -> tuple[list[str | None], tuple[str, ...]]:
    """Give each subject or group one spelling, so that no split can take it for two.

    Returns:
        The names, and a note if any differed only in case or in surrounding spaces.

    >>> merge_spellings(["p1", "P1", None, "p2"])[0]
    ['P1', 'P1', None, 'p2']
    """
    spellings = defaultdict(list)
    for name in sorted(set(filter(None, subjects))):
        spellings[subject_key(name)].append(name)
    merged = [" = ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]
    note = f"merged subjects or groups that differ only in case or spaces: {abbreviate(merged)}"
    names = [spellings[subject_key(name)][0] if name else None for name in subjects]
    return names, (note,) if merged else ()


@dataclass(frozen=True)
class Failure:
    """A shape that could not be processed, with the reason.

    Attributes:
        path: The shape.
        cause: What went wrong, in one line.
        digest: The digest of the faulty content. It is None if nothing could be read, or if the
            error was transient, such as a lack of memory.
    """

    path: str
    cause: str
    digest: str | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"

    def as_json(self) -> dict[str, str]:
        """Return this failure's entry in what `--json` prints."""
        return {"path": self.path, "cause": self.cause}


def log_failures(failures: Iterable[Failure]) -> None:
    """Log the `failures` as errors, so that they show even if the caller never inspects them."""
    for failure in failures:
        logging.getLogger("geojax").error("%s", failure)


@dataclass(frozen=True)
class Member:
    """One shape of a collection, with its labels.

    Attributes:
        shape: A path, or a shape in memory.
        label: Its class, or its number as text.
        split: `train`, `val` or `test`, if the collection has a split of its own.
        group: Its subject or group. No split separates the shapes of one group.
        subclass: A finer class, which grades relevance in SHREC 2016's NDCG.
        line: Its line in the label table, or 0 if there is none.
        face_labels: For segmentation, the file or the array that gives the part of each face.
    """

    shape: Shape
    label: str | None = None
    split: str | None = None
    group: str | None = None
    subclass: str | None = None
    line: int = field(default=0, compare=False)
    face_labels: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Collection:
    """Shapes with their labels, as `open_collection` finds them.

    Attributes:
        members: One record for each shape, with its `shape`, `label`, `split` and `group`.
        parents: The parent of each class, where a class file gives a hierarchy.
        notes: Remarks for the user on what was passed over or assumed.
        failures: The shapes that were named but could not be found.
        digests: The digests of the files that this run has read already, by their paths.
    """

    members: tuple[Member, ...]
    parents: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    digests: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def names(self) -> list[str]:
        """The path of each member or, for a shape in memory, `shape` and its index."""
        return [
            str(member.shape) if file_of(member.shape) else f"shape {index}"
            for index, member in enumerate(self.members)
        ]

    @property
    def classes(self) -> tuple[str, ...]:
        """The distinct labels, sorted."""
        return tuple(sorted({m.label for m in self.members if m.label is not None}))

    @property
    def has_own_split(self) -> bool:
        """Whether some members are marked `train` and others `test`."""
        return {"train", "test"} <= {member.split for member in self.members}

    def select(self, indices: Sequence[int]) -> Self:
        """Return a collection of the members at these `indices`."""
        return replace(self, members=tuple(self.members[index] for index in indices))

    def part(self, split: str) -> Self:
        """Return a collection of the members of one `split`: `train`, `val` or `test`."""
        if not (kept := tuple(member for member in self.members if member.split == split)):
            raise DataError(f"the collection has no {split} part")
        return replace(self, members=kept)

    def labelled(self, least: int = 2) -> Self:
        """Return a collection of the labelled members, which must have `least` classes or more."""
        if len(self.classes) < least:
            found = f"only the class {self.classes[0]!r}" if self.classes else "no labels"
            raise DataError(f"the collection has {found}: use class folders or a label file")
        kept = replace(self, members=tuple(m for m in self.members if m.label is not None))
        omitted = [n for n, m in zip(self.names, self.members, strict=True) if m.label is None]
        note = f"left out what has no label: {abbreviate(omitted)}"
        return kept.with_notes(note) if omitted else kept

    def unlabelled(self) -> Self:
        """Return a copy whose members have no labels."""
        return replace(self, members=tuple(replace(m, label=None) for m in self.members))

    def knowing(self, digests: Mapping[str, str]) -> Self:
        """Return a copy that also records these `digests`, so that no file is hashed twice."""
        return replace(self, digests={**self.digests, **digests})

    def with_notes(self, *notes: str) -> Self:
        """Return a copy with these `notes` appended."""
        return replace(self, notes=self.notes + notes)
