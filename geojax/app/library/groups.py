"""A library's duplicates as they are reviewed: which files could go, and which to keep."""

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
from geojax.app.library.references import is_linked, key_of, needed_files, scripted_files
from geojax.app.library.worth import Worth
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.listing import list_shapes
from geojax.mesh.io.archives import on_disk
from geojax.mesh.io.reading import content_of
from geojax.mesh.units import Unit

LINKED, ARCHIVED = "it is reached through a link", "it is in an archive"

_COPY_LIKE = re.compile(
    r"\(\d+\)|(?<![a-z])(copy|copies|kopie|copie|old|backup|bak|te?mp|downloads?)(?![a-z])",
    re.IGNORECASE,
)


class Member(NamedTuple):
    """A file of a group.

    Attributes:
        name: Its path in the library.
        content: Its digest when it was compared.
        remark: How it compares with the group's first.
        fixed: Why it is never moved, if it is not.
        worth: What it holds besides the surface.
        script: A script in the library that names it, if any does.
    """

    name: str
    content: str
    remark: str
    fixed: str | None
    worth: Worth = Worth()
    script: str | None = None

    @property
    def can_stand_in(self) -> bool:
        """Whether another file may go for it, as none may for a link or a file in an archive."""
        return self.fixed not in (LINKED, ARCHIVED)

    @property
    def why_it_stays(self) -> str | None:
        """Why it is kept whatever the other files hold, if it is."""
        return self.fixed or (self.script and f"{self.script} names it")


class Group(NamedTuple):
    """Files that can stand in for each other."""

    members: tuple[Member, ...]

    @property
    def id(self) -> str:
        """It changes with any of the members."""
        return digest_of(f"{shape_id(m.name)}{m.content}".encode() for m in self.members)[:16]

    @property
    def contents(self) -> dict[str, str]:
        """The digest of each member, by its name."""
        return {member.name: member.content for member in self.members}

    @property
    def suggestion(self) -> dict[str, str]:
        """The names of the members to keep, the best first, each with the reason.

        A file may go only if one that stays has all that it has, and is neither a link nor in an
        archive.
        """
        ranked = sorted(self.members, key=_rank)
        kept: list[Member] = []
        for member in ranked:
            stand_ins = [own for own in kept if own.can_stand_in]
            if member.why_it_stays or all(member.worth.beyond(own.worth) for own in stand_ins):
                kept.append(member)
        return {m.name: _reason(m, [own for own in ranked if own is not m], kept) for m in kept}


class Pair(NamedTuple):
    """Two files that are related, and how."""

    first: str
    second: str
    relation: str
    text: str


class Findings(NamedTuple):
    """The `groups` and the `related` pairs of a library, and `notes` on what was left out."""

    groups: tuple[Group, ...]
    related: tuple[Pair, ...]
    notes: tuple[str, ...]

    def among(self, names: set[str]) -> Self:
        """What is left of them for the files with these `names`."""
        groups, stand_ins = [], {name: name for name in names}
        for group in self.groups:
            left = tuple(member for member in group.members if member.name in names)
            groups += [Group(left)] * (len(left) > 1)
            stand_ins |= {m.name: left[0].name for m in group.members if left and m not in left}
        related = (
            pair._replace(first=stand_ins[pair.first], second=stand_ins[pair.second])
            for pair in self.related
            if pair.first in stand_ins and pair.second in stand_ins
        )
        return type(self)(tuple(groups), tuple(related), self.notes)


def find_groups(root: Path, names: Sequence[str], units: Unit | None, jobs: Jobs) -> Findings:
    """Compare the files with these `names` under `root`. One that changes meanwhile is left out."""
    before, name_of = {n: content_now(root / n) for n in names}, {str(root / n): n for n in names}
    found = geojax.duplicates([root / name for name in names], units=units, jobs=jobs)
    listing, sidecars = list_shapes(root), defaultdict(list)
    needed, scripted = needed_files(root, listing), scripted_files(root, listing)
    for other in listing.others:
        sidecars[other.with_suffix("")].append(other)

    def member(name: str, remark: str) -> Member:
        path, fixed = root / name, why_fixed(root, name, needed)
        worth = Worth.of(path, sidecars[path.with_suffix("")] + sidecars[path])
        return Member(name, before[name], remark, fixed, worth, scripted.get(key_of(path)))

    groups = []
    for first, *others in found.groups:
        members = [
            member(name_of[first.path], ""),
            *(member(name_of[c.path], str(c)) for c in others),
        ]
        steady = tuple(m for m in members if m.content and m.content == content_now(root / m.name))
        groups += [Group(steady)] * (len(steady) > 1)
    related = (
        Pair(name_of[p.paths[0]], name_of[p.paths[1]], p.relation, str(p)) for p in found.related
    )
    return Findings(tuple(groups), tuple(related), tuple(map(str, found.failures)))


def content_now(path: Path) -> str:
    """The digest of what the file at `path` holds, or nothing if it cannot be read."""
    return content_of(digest_if_readable(path) or "")


def why_fixed(root: Path, name: str, needed: Mapping[str, str]) -> str | None:
    """Why the file of that `name` under `root` must stay, given the `needed_files`, if it must."""
    if is_linked(root, name):
        return LINKED
    if on_disk(path := root / name) != path:
        return ARCHIVED
    user = needed.get(key_of(path))
    return user and f"{user} needs it"


def _rank(member: Member) -> tuple[object, ...]:
    """Order files so that each comes after those that can take its place."""
    extras, defects, faces, rounding = member.worth
    coarseness = rounding and round(math.log2(rounding))
    held = -len(extras), defects, -faces, coarseness
    return not member.can_stand_in, not member.why_it_stays, *held, *_faults(member).values()


def _reason(member: Member, others: Sequence[Member], kept: Sequence[Member]) -> str:
    """Say why a `member` is among the `kept`, against the `others` of its group, the best first."""
    if member.why_it_stays:
        return member.why_it_stays
    rivals = [own for own in others if own.can_stand_in]
    for rival in sorted(rivals, key=lambda own: own not in kept):
        if beyond := member.worth.beyond(rival.worth):
            return f"it has {' and '.join(beyond[:2])}"
    own, other = _faults(member), _faults((rivals or others)[0])
    return next(reason for reason in own if own[reason] != other[reason])


def _faults(member: Member) -> dict[str, int | str]:
    """Return what counts against a file among equal ones, the gravest first.

    Each key is the reason to give for keeping a file that has less of that fault.
    """
    path = PurePosixPath(name := member.name)
    return {
        "it is no link": member.fixed == LINKED,
        "it is not in an archive": member.fixed == ARCHIVED,
        "the other names look like those of copies": len(_COPY_LIKE.findall(name)),
        "it lies in the fewest folders": len(path.parts),
        "its name is the shortest": len(path.name),
        "it comes first by name": name,
    }
