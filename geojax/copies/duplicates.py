"""Groups of interchangeable files: candidates by fingerprint, verdicts by alignment."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from geojax._base.errors import ShapeError, UsageError, check_size_factor, some_of
from geojax._base.files import digest_of, real_path
from geojax._base.processes.workers import Jobs
from geojax.copies.comparing import Alignments, Places, same_content
from geojax.copies.contained import find_contained
from geojax.copies.results import Copy, Duplicates, Related
from geojax.data.extraction.extract import extract
from geojax.data.extraction.parts import with_parts
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.records import Collection
from geojax.descriptors.fingerprint import Fingerprint
from geojax.geometry.registration.matching import IDENTICAL, Match
from geojax.learning.contract import Rows
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.io.companions import companions_digest
from geojax.mesh.loading import Loading, is_path

# How far apart fingerprints may be, and how many of the nearest are aligned.
_REACH_AT_ONE_SIZE, _CANDIDATES_AT_ONE_SIZE = 0.02, 48
_REACH, _CANDIDATES = 0.05, 3
_VARIANTS_EACH = 4

Joins = Callable[[Match | None], bool]


def find_duplicates(
    collection: Collection,
    loading: Loading,
    mirrored: bool,
    size_within: float | None,
    tolerance: float,
    jobs: Jobs,
) -> Duplicates:
    """The groups and the related pairs of a collection; see `geojax.duplicates`."""
    if not 0 < tolerance <= 10:
        raise UsageError(f"--tolerance is a factor above 0 and up to 10, not {tolerance}")
    check_size_factor(size_within, example=1.01)
    shapes = with_parts(_each_file_once(collection), [Fingerprint()], loading, jobs)
    everything = extract(shapes.collection, [Fingerprint()], loading, jobs)
    is_part = np.array([shapes.part_name(place) is not None for place in everything.indices], bool)
    wholes, parts = np.flatnonzero(~is_part), np.flatnonzero(is_part)
    found = everything.select(wholes)
    found.require_some()

    def joins(match: Match | None) -> bool:
        if match is None or not match.same or (match.mirrored and not mirrored):
            return False
        return max(match.scale, 1 / match.scale) <= (size_within or 1)

    every_key = _keys(everything)
    keys = every_key[wholes]
    alignments, sets = Alignments(found, tolerance, jobs), same_content(found.digests)
    wider = max(tolerance, 1)
    alignments.merge(sets, keys, wider * _REACH_AT_ONE_SIZE, _CANDIDATES_AT_ONE_SIZE, joins)
    alignments.merge(sets, keys[:, :-1], wider * _REACH, _CANDIDATES, joins)
    groups = _mutual_groups([sorted(members) for members in sets.subsets()], alignments, joins)

    # With the parts first, pairs come in the order of the files that must be split for them.
    order = np.append(parts, wholes)
    both, places = everything.select(order), [everything.indices[row] for row in order]
    file_at = {shapes.owners[place]: row for row, place in enumerate(places)}
    within = Alignments(both, tolerance, jobs)
    contained = find_contained(
        [shapes.collection.members[place].shape for place in places[: len(parts)]],
        [file_at[shapes.owners[place]] for place in places[: len(parts)]],
        [len(parts) + group[0] for group in groups],
        both.paths,
        every_key[order],
        wider * _REACH_AT_ONE_SIZE,
        within,
        joins,
    )
    related = _related(groups, found.paths, alignments)
    return Duplicates(
        tuple(_copies(group, found, alignments) for group in groups if len(group) > 1),
        contained + related,
        len(found.paths),
        found.notes + loading.size_notes(found.paths),
        found.failures + tuple(alignments.failures + within.failures),
    )


def _keys(found: Descriptors[CachedArrays]) -> Rows:
    """A fingerprint knows no size, so a shape's other sizes could crowd out its true copy."""
    return np.array([[*own["values"], np.log(own["radius"])] for own in found.descriptors])


def _each_file_once(collection: Collection) -> Collection:
    """A link is no copy: whoever deleted the other of the two would be left with nothing."""
    paths = {n: Path(m.shape) for n, m in enumerate(collection.members) if is_path(m.shape)}
    links = {n: sum(step.is_symlink() for step in (p, *p.parents)) for n, p in paths.items()}
    direct: dict[Path, int] = {}
    for place in sorted(paths, key=links.__getitem__):
        direct.setdefault(real_path(paths[place]), place)
    if not (others := paths.keys() - direct.values()):
        return collection
    kept = collection.select([n for n in range(len(collection.members)) if n not in others])
    names = some_of([paths[place] for place in sorted(others)])
    return kept.with_notes(f"passed over further names of one file: {names}")


def _mutual_groups(sets: list[list[int]], alignments: Alignments, joins: Joins) -> list[list[int]]:
    """Split each set until all its members match each other.

    A coarse mesh can match two fine ones that differ. Exact copies need not meet again, so each
    round compares one more meshing of a group with the members that are still in question.
    """
    groups: list[list[int]] = []
    while sets:
        members = [[first] for first, *_ in sets]
        waiting = [
            (group, first, rest) for group, (first, *rest) in zip(members, sets, strict=True)
        ]
        while waiting:
            alignments.align((first, other) for _, first, rest in waiting for other in rest)
            asked, waiting = waiting, []
            for group, first, rest in asked:
                matches = ((other, alignments.matches[first, other]) for other in rest)
                is_exact = {other: m.exact for other, m in matches if m and joins(m)}
                group += [other for other, exact in is_exact.items() if exact]
                if undecided := [other for other, exact in is_exact.items() if not exact]:
                    group.append(undecided[0])
                    waiting.append((group, undecided[0], undecided[1:]))
        groups += map(sorted, members)
        left = (sorted(set(whole) - set(group)) for whole, group in zip(sets, members, strict=True))
        sets = list(filter(None, left))
    return sorted(groups)


def _copies(
    group: Sequence[int], found: Descriptors[CachedArrays], alignments: Alignments
) -> tuple[Copy, ...]:
    copies, first_of = [], dict[object, str]()
    digests = Counter(found.digests[place] for place in group)
    for place in group:
        match = alignments.matches.get((group[0], place)) or IDENTICAL
        path, twin = found.paths[place], None
        if is_path(found.descriptors.shapes[place][1]) and digests[found.digests[place]] > 1:
            twin = first_of.setdefault(_identity(Path(path)), path)
        measured = match.scale, match.residual, match.mirrored, match.deviation
        copies.append(Copy(path, *measured, None if twin == path else twin))
    return tuple(copies)


def _identity(path: Path) -> object:
    """Return what is equal for files of the same bytes, with the same materials and textures.

    A shape's own digest would not do: a file shares it with its gzipped form.
    """
    try:
        return digest_of([read_bytes(path)]), companions_digest(path)
    except ShapeError:
        return path


def _related(
    groups: Sequence[Sequence[int]],
    paths: Sequence[str],
    alignments: Alignments,
) -> tuple[Related, ...]:
    """Return a pair for each two `groups` that are alike, with the nearest few variants last.

    Only the variants that are listed are measured.
    """
    first_of = {place: group[0] for group in groups for place in group}
    pairs: dict[frozenset[int], tuple[Places, Match]] = {}
    for places, match in sorted(alignments.matches.items()):
        if match and len(firsts := frozenset(first_of[place] for place in places)) == 2:
            pairs.setdefault(firsts, (places, match))
    listed, kept = Counter[int](), []
    for firsts, (places, match) in sorted(pairs.items(), key=lambda item: item[1][1].residual):
        if match.same or any(listed[first] < _VARIANTS_EACH for first in firsts):
            listed.update(() if match.same else firsts)
            kept.append((places, match))
    alignments.measure(places for places, match in kept if not match.same)
    related = (
        Related.of(paths[a], paths[b], alignments.matches[a, b] or match)
        for (a, b), match in sorted(kept)
    )
    return tuple(sorted(related, key=lambda pair: pair.relation == "variant"))
