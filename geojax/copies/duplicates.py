"""Finding groups of interchangeable files. Fingerprints propose pairs, and alignment decides."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from geojax._base.errors import ShapeError, UsageError, abbreviate, check_size_factor
from geojax._base.files import digest_of, real_path
from geojax._base.processes.workers import Jobs
from geojax.copies.alignments import Alignments, CopyTest, IndexPair, sets_by_digest
from geojax.copies.bounds import SizeBounds
from geojax.copies.candidates import REACH_AT_ONE_SIZE, choose_related, merge_copies
from geojax.copies.contained import find_contained
from geojax.copies.results import Copy, Duplicates, Related
from geojax.data.extraction.extract import extract
from geojax.data.extraction.parts import with_parts
from geojax.data.extraction.results import CachedArrays, Descriptors
from geojax.data.records import Collection
from geojax.descriptors.fingerprint import Fingerprint
from geojax.geometry.registration.matching import IDENTICAL, Match
from geojax.mesh.io.archives import read_bytes
from geojax.mesh.io.companions import companions_digest
from geojax.mesh.loading import Loading, is_path


def find_duplicates(
    collection: Collection,
    loading: Loading,
    mirrored: bool,
    size_within: float | None,
    tolerance: float,
    jobs: Jobs,
) -> Duplicates:
    """Find a collection's groups of duplicates and its related pairs; see `geojax.duplicates`."""
    if not 0 < tolerance <= 10:
        raise UsageError(f"--tolerance is a factor above 0 and up to 10, not {tolerance}")
    check_size_factor(size_within, example=1.01)
    shapes = with_parts(_drop_links(collection), [Fingerprint()], loading, jobs)
    everything = extract(shapes.collection, [Fingerprint()], loading, jobs)
    is_part = np.array([shapes.part_name(index) is not None for index in everything.indices], bool)
    wholes, parts = np.flatnonzero(~is_part), np.flatnonzero(is_part)
    found = everything.select(wholes)
    found.require_some()

    def is_copy(match: Match | None) -> bool:
        if match is None or not match.same or (match.mirrored and not mirrored):
            return False
        return max(match.scale, 1 / match.scale) <= (size_within or 1)

    every_key = np.array([[*d["values"], np.log(d["radius"])] for d in everything.descriptors])
    keys = every_key[wholes]
    alignments, sets = Alignments(found, tolerance, jobs), sets_by_digest(found.digests)
    bound = partial(SizeBounds.of, found.descriptors, tolerance=tolerance, jobs=jobs)
    merge_copies(sets, keys, alignments, is_copy, bound, size_within or 1, tolerance)
    groups = _split_groups([sorted(members) for members in sets.subsets()], alignments, is_copy)

    # With the parts first, the pairs are sorted by the file that must be split to align them.
    order = np.append(parts, wholes)
    both, indices = everything.select(order), [everything.indices[row] for row in order]
    file_at = {shapes.owners[index]: row for row, index in enumerate(indices)}
    within = Alignments(both, tolerance, jobs)
    contained = find_contained(
        [shapes.collection.members[index].shape for index in indices[: len(parts)]],
        [file_at[shapes.owners[index]] for index in indices[: len(parts)]],
        [len(parts) + group[0] for group in groups],
        both.paths,
        every_key[order],
        max(tolerance, 1) * REACH_AT_ONE_SIZE,
        within,
        is_copy,
    )
    pairs = choose_related(groups, keys, alignments, tolerance)
    related = _related_pairs(pairs, found.paths, alignments)
    return Duplicates(
        tuple(_describe_group(group, found, alignments) for group in groups if len(group) > 1),
        contained + related,
        len(found.paths),
        found.notes + loading.size_notes(found.paths),
        found.failures + tuple(alignments.failures + within.failures),
    )


def _drop_links(collection: Collection) -> Collection:
    """Return the `collection` with only one path to each file, the one with the fewest symlinks.

    A symbolic link must not count as a duplicate. A user who kept the link and deleted its target
    would lose the file.
    """
    paths = {n: Path(m.shape) for n, m in enumerate(collection.members) if is_path(m.shape)}
    links = {n: sum(step.is_symlink() for step in (p, *p.parents)) for n, p in paths.items()}
    direct: dict[Path, int] = {}
    for index in sorted(paths, key=links.__getitem__):
        direct.setdefault(real_path(paths[index]), index)
    if not (others := paths.keys() - direct.values()):
        return collection
    kept = collection.select([n for n in range(len(collection.members)) if n not in others])
    names = abbreviate([paths[index] for index in sorted(others)])
    return kept.with_notes(f"passed over further names of one file: {names}")


def _split_groups(
    sets: list[list[int]], alignments: Alignments, is_copy: CopyTest
) -> list[list[int]]:
    """Split the `sets` into groups in which every two members are copies of each other.

    A coarse mesh can match two fine ones that differ. Exact copies need no further test, so each
    round compares one more meshing of a group with the members that are still undecided.
    """
    groups: list[list[int]] = []
    while sets:
        members = [[first] for first, *_ in sets]
        waiting = [(group, whole[0], whole[1:]) for group, whole in zip(members, sets, strict=True)]
        while waiting:
            alignments.align((first, other) for _, first, rest in waiting for other in rest)
            asked, waiting = waiting, []
            for group, first, rest in asked:
                matches = ((other, alignments.matches[first, other]) for other in rest)
                is_exact = {other: m.exact for other, m in matches if m and is_copy(m)}
                group += [other for other, exact in is_exact.items() if exact]
                if undecided := [other for other, exact in is_exact.items() if not exact]:
                    group.append(undecided[0])
                    waiting.append((group, undecided[0], undecided[1:]))
        groups += map(sorted, members)
        left = (sorted(set(whole) - set(group)) for whole, group in zip(sets, members, strict=True))
        sets = list(filter(None, left))
    return sorted(groups)


def _describe_group(
    group: Sequence[int], found: Descriptors[CachedArrays], alignments: Alignments
) -> tuple[Copy, ...]:
    """Return a `Copy` for each member of a `group`, measured against the group's first."""
    copies, first_of = [], dict[object, str]()
    digests = Counter(found.digests[index] for index in group)
    for index in group:
        match = alignments.matches.get((group[0], index)) or IDENTICAL
        path, twin = found.paths[index], None
        if is_path(found.descriptors.shapes[index][1]) and digests[found.digests[index]] > 1:
            twin = first_of.setdefault(_content_key(Path(path)), path)
        measured = match.scale, match.residual, match.mirrored, match.deviation
        copies.append(Copy(path, *measured, None if twin == path else twin))
    return tuple(copies)


def _content_key(path: Path) -> object:
    """Return a key that is equal for files with the same bytes, materials and textures.

    A shape's own digest would not do: a file shares it with its gzipped form.
    """
    try:
        return digest_of([read_bytes(path)]), companions_digest(path)
    except ShapeError:
        return path


def _related_pairs(
    pairs: Sequence[IndexPair], paths: Sequence[str], alignments: Alignments
) -> tuple[Related, ...]:
    """Measure the variants among these aligned `pairs`, and describe all, with variants last."""
    alignments.measure(pair for pair in pairs if (m := alignments.matches[pair]) and not m.same)
    matches = ((a, b, alignments.matches[a, b]) for a, b in pairs)
    related = (Related.of(paths[a], paths[b], match) for a, b, match in matches if match)
    return tuple(sorted(related, key=lambda pair: pair.relation == "variant"))
