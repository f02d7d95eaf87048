"""A library's groups of duplicate files, and the suggestion of which files to keep."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

import geojax
from geojax._base.files import digest_of
from geojax._base.processes.workers import Jobs
from geojax.app.library.catalogue import shape_id
from geojax.app.library.dependencies import canonical_path, is_linked, needed_files, scripted_files
from geojax.app.library.quality import FileQuality
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.listing import list_shapes
from geojax.mesh.io.archives import on_disk
from geojax.mesh.io.reading import content_of
from geojax.mesh.units import Unit

# The reasons that are shown for files that are never moved, and never replace another.
LINKED = "it is reached through a link"
ARCHIVED = "it is in an archive"

# Words in a path that suggest a copy and not the original, such as `(2)` or `backup`.
_COPY_MARKER = re.compile(
    r"\(\d+\)|(?<![a-z])(copy|copies|kopie|copie|old|backup|bak|te?mp|downloads?)(?![a-z])",
    re.IGNORECASE,
)


class GroupMember(NamedTuple):
    """One file in a group of duplicates.

    Attributes:
        name: Its path in the library.
        content: Its digest when it was compared.
        remark: How it differs from the group's first file, in words.
        fixed: Why it must never be moved, or None if it may be.
        quality: What it holds besides the surface, and how good its mesh is.
        script: The name of a script in the library that mentions it, if any does.
    """

    name: str
    content: str
    remark: str
    fixed: str | None
    quality: FileQuality = FileQuality()
    script: str | None = None

    @property
    def id(self) -> str:
        """The id of its entry in the catalogue."""
        return shape_id(self.name)

    @property
    def can_replace_others(self) -> bool:
        """Whether its copies may be removed in its favour: it is neither linked nor archived."""
        return self.fixed not in (LINKED, ARCHIVED)

    @property
    def reason_to_keep(self) -> str | None:
        """The reason to keep it whatever the other files hold, or None."""
        return self.fixed or (self.script and f"{self.script} names it")


class DuplicateGroup(NamedTuple):
    """Files that hold the same surface."""

    members: tuple[GroupMember, ...]

    @property
    def id(self) -> str:
        """An identifier that changes if any member's name or content does."""
        return digest_of(f"{m.id}{m.content}".encode() for m in self.members)[:16]

    @property
    def contents(self) -> dict[str, str]:
        """The digest of each member, by its name."""
        return {member.name: member.content for member in self.members}

    @property
    def suggestion(self) -> dict[str, str]:
        """The names of the files to keep, the best first, each with the reason.

        A file is left out only if a kept one has everything that it has, and is neither a link nor
        in an archive.
        """
        ranked = sorted(self.members, key=_rank)
        kept: list[GroupMember] = []
        for member in ranked:
            replacements = [other.quality for other in kept if other.can_replace_others]
            if member.reason_to_keep or all(map(member.quality.advantages_over, replacements)):
                kept.append(member)
        return {member.name: _reason_to_keep(member, ranked, kept) for member in kept}


class RelatedPair(NamedTuple):
    """Two files that are related but are not copies: their `names`, `relation` and a `text`."""

    names: list[str]
    relation: str
    text: str

    @property
    def id(self) -> str:
        """An identifier that changes if either name does."""
        return shape_id(*self.names)


class GroupFindings(NamedTuple):
    """A library's `groups` of copies, its `related` pairs, and `notes` on the files left out."""

    groups: tuple[DuplicateGroup, ...]
    related: tuple[RelatedPair, ...]
    notes: tuple[str, ...]

    def among(self, names: set[str]) -> Self:
        """Return the findings for only the files with these `names`.

        A related pair that loses a file takes one of that file's remaining copies in its place.
        """
        groups, successors = [], {name: name for name in names}
        for group in self.groups:
            left = tuple(member for member in group.members if member.name in names)
            groups += [DuplicateGroup(left)] * (len(left) > 1)
            successors |= {m.name: left[0].name for m in group.members if left and m not in left}
        related = (
            pair._replace(names=[successors[name] for name in pair.names])
            for pair in self.related
            if all(name in successors for name in pair.names)
        )
        return type(self)(tuple(groups), tuple(related), self.notes)


def find_groups(root: Path, names: Sequence[str], units: Unit | None, jobs: Jobs) -> GroupFindings:
    """Find the duplicates among the files with these `names` under `root`.

    A file that changes during the comparison is left out of its group.
    """
    before = {name: current_digest(root / name) for name in names}
    name_of = {str(root / name): name for name in names}
    found = geojax.duplicates([root / name for name in names], units=units, jobs=jobs)
    listing, sidecars = list_shapes(root), defaultdict(list)
    needed, scripted = needed_files(root, listing), scripted_files(root, listing)
    for other in listing.others:
        sidecars[other.with_suffix("")].append(other)

    def member(file: str, remark: str) -> GroupMember:
        path, name = Path(file), name_of[file]
        fixed, script = reason_not_to_move(root, name, needed), scripted.get(canonical_path(path))
        quality = FileQuality.of(path, sidecars[path.with_suffix("")] + sidecars[path])
        return GroupMember(name, before[name], remark, fixed, quality, script)

    groups = []
    for first, *others in found.groups:
        members = [member(first.path, ""), *(member(copy.path, str(copy)) for copy in others)]
        unchanged = [m for m in members if m.content and m.content == current_digest(root / m.name)]
        groups += [DuplicateGroup(tuple(unchanged))] * (len(unchanged) > 1)
    related = (
        RelatedPair([name_of[f] for f in p.paths], p.relation, str(p)) for p in found.related
    )
    return GroupFindings(tuple(groups), tuple(related), tuple(map(str, found.failures)))


def current_digest(path: Path) -> str:
    """Read the file at `path` and return its content's digest, or an empty text if that fails."""
    return content_of(digest_if_readable(path) or "")


def reason_not_to_move(root: Path, name: str, needed: Mapping[str, str]) -> str | None:
    """Return why the file of this `name` under `root` must not be moved, or None if it may be.

    `needed` is the result of `needed_files`.
    """
    if is_linked(root, name):
        return LINKED
    if on_disk(path := root / name) != path:
        return ARCHIVED
    user = needed.get(canonical_path(path))
    return user and f"{user} needs it"


def _rank(member: GroupMember) -> tuple[object, ...]:
    """Return a sort key that puts each file after all those that could replace it."""
    extras, defects, faces, rounding = member.quality
    coarseness = rounding and round(math.log2(rounding))
    merit = -len(extras), defects, -faces, coarseness, *_tie_breakers(member).values()
    return not member.can_replace_others, not member.reason_to_keep, *merit


def _reason_to_keep(member: GroupMember, ranked: list[GroupMember], kept: list[GroupMember]) -> str:
    """Return a phrase that tells the user why this `member` of a group of duplicates is kept.

    `ranked` is the whole group, the best file first, and `kept` lists the files that stay.
    """
    if member.reason_to_keep:
        return member.reason_to_keep
    others = [other for other in ranked if other is not member]
    replacements = [other for other in others if other.can_replace_others]
    for other in sorted(replacements, key=lambda other: other not in kept):
        if advantages := member.quality.advantages_over(other.quality):
            return f"it has {' and '.join(advantages[:2])}"
    own, theirs = _tie_breakers(member), _tie_breakers((replacements or others)[0])
    return next(reason for reason in own if own[reason] != theirs[reason])


def _tie_breakers(member: GroupMember) -> dict[str, int | str]:
    """Return the criteria that rank files of equal quality, the weightiest first.

    A lower value is better. Each key is the reason to give for keeping the file that wins on it.
    """
    path = PurePosixPath(name := member.name)
    return {
        "it is no link": member.fixed == LINKED,
        "it is not in an archive": member.fixed == ARCHIVED,
        "the other names look like those of copies": len(_COPY_MARKER.findall(name)),
        "it lies in the fewest folders": len(path.parts),
        "its name is the shortest": len(path.name),
        "it comes first by name": name,
    }
