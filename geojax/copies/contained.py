"""Finding the files whose shape is also a part of another file."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from geojax.copies.alignments import Alignments, CopyTest, IndexPair
from geojax.copies.results import Related
from geojax.data.extraction.parts import FEW_PARTS
from geojax.geometry.registration.matching import Match
from geojax.learning.contract import Rows
from geojax.mesh.parts.records import FilePart

_MAX_CANDIDATES = 4  # the most parts of one file that a shape is aligned with; set by judgement
_EQUAL_KEYS = 1e-5  # the keys of exact copies differ by less than this

ShapeInFile = tuple[int, int]  # the index of a shape, and that of a file in which it is sought


def find_contained(
    parts: Sequence[FilePart],
    owners: Sequence[int],
    files: Sequence[int],
    paths: Sequence[str],
    keys: Rows,
    reach: float,
    alignments: Alignments,
    is_copy: CopyTest,
) -> tuple[Related, ...]:
    """Return a pair for each file that is found among the parts of another.

    A file of a few parts is also found if the other has every one of them, at least as often.

    Args:
        parts: The parts of all files. They have the first indices, and whole files follow.
        owners: The index of each part's file.
        files: The indices of the files to look for and in: one of each group of duplicates.
        paths: The name of the shape at each index.
        keys: Each shape's fingerprint and size.
        reach: How far apart the keys of two copies may be.
        alignments: What aligns the shapes at those indices.
        is_copy: Decides whether a match shows the same shape.
    """
    if not parts:
        return ()
    tree, searched, held = KDTree(keys[: len(parts)]), set(files), defaultdict(list)
    for index, owner in enumerate(owners):
        held[owner].append(index)

    def candidates(index: int) -> dict[int, list[int]]:
        """Return the parts that the shape at an index may be, by file, the nearest first."""
        found, by_file = np.array(tree.query_ball_point(keys[index], reach), int), defaultdict(list)
        for other in found[np.argsort(np.linalg.norm(keys[found] - keys[index], axis=1))].tolist():
            has_enough = index >= len(parts) or parts[other].copies >= parts[index].copies
            if owners[other] in searched and has_enough:
                by_file[owners[other]].append(other)
        return by_file

    waiting: dict[ShapeInFile, list[int]] = {}
    cases: list[tuple[int, int, list[int]]] = []
    for file in files:
        for shapes in ([file], held[file] if len(held[file]) <= FEW_PARTS else []):
            nearby = list(map(candidates, shapes))
            for holder in sorted(set.intersection(*map(set, nearby)) - {file}) if shapes else ():
                cases.append((file, holder, shapes))
                for shape, by_file in zip(shapes, nearby, strict=True):
                    waiting[shape, holder] = by_file[holder][:_MAX_CANDIDATES]
    stand_ins = _exact_copies(waiting, keys, alignments)
    found = _first_matches(waiting, stand_ins, alignments, is_copy)

    related: dict[frozenset[int], Related] = {}
    for file, holder, shapes in cases:
        if all((shape, holder) in found for shape in shapes):
            indices, matches = zip(*(found[shape, holder] for shape in shapes), strict=True)
            names = " + ".join(dict.fromkeys(parts[index].name for index in indices))
            deviation = max(match.deviation for match in matches)
            pair = Related.within(paths[file], paths[holder], names, deviation)
            related.setdefault(frozenset((file, holder)), pair)
    return tuple(related.values())


def _exact_copies(
    waiting: dict[ShapeInFile, list[int]], keys: Rows, alignments: Alignments
) -> list[int]:
    """Return for each shape the last of its exact copies, among the `waiting` candidates.

    A part usually recurs unchanged in several assemblies. One of those can be aligned for all, and
    the last is a whole file if there is one.
    """
    pairs = {_ordered(shape, other) for (shape, _), rest in waiting.items() for other in rest}
    equal = [(a, b) for a, b in pairs if np.linalg.norm(keys[a] - keys[b]) < _EQUAL_KEYS]
    alignments.align(equal)
    sets = DisjointSet(range(len(keys)))
    for pair in equal:
        match = alignments.matches[pair]
        if match and match.exact and not match.mirrored and match.scale == 1:
            sets.merge(*pair)
    last_of = {sets[max(members)]: max(members) for members in sets.subsets()}
    return [last_of[sets[index]] for index in range(len(keys))]


def _ordered(first: int, second: int) -> IndexPair:
    """Return two indices with the lower first, as `Alignments` takes them."""
    return min(first, second), max(first, second)


def _first_matches(
    waiting: dict[ShapeInFile, list[int]],
    stand_ins: Sequence[int],
    alignments: Alignments,
    is_copy: CopyTest,
) -> dict[ShapeInFile, tuple[int, Match]]:
    """For each shape and file, find the first of the file's parts that is a copy of the shape.

    `waiting` lists the candidates for each pair of a shape and a file. They are aligned in order,
    and the search for a pair stops at the first copy. Pairs without a copy are left out. Each shape
    is replaced by its exact copy in `stand_ins`, unless the two have the same one.
    """

    def pair_for(shape: int, part: int) -> IndexPair:
        is_same = stand_ins[shape] == stand_ins[part]
        return _ordered(shape, part) if is_same else _ordered(stand_ins[shape], stand_ins[part])

    found = {}
    while waiting:
        pairs = {key: pair_for(key[0], rest[0]) for key, rest in waiting.items()}
        alignments.align(pairs.values())
        for key, pair in pairs.items():
            if (match := alignments.matches[pair]) and is_copy(match):
                found[key] = waiting[key][0], match
        waiting = {key: rest[1:] for key, rest in waiting.items() if key not in found and rest[1:]}
    return found
