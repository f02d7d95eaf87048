"""Files whose shape is also a part of another file."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from geojax.copies.comparing import Alignments
from geojax.copies.results import Related
from geojax.data.extraction.parts import FEW_PARTS
from geojax.geometry.registration.matching import Match
from geojax.learning.contract import Rows
from geojax.mesh.parts.records import FilePart

_CANDIDATES = 4  # of one file's parts, for one shape

Asked = tuple[int, int]  # the place of a shape, and that of a file in which it is looked for


def find_contained(
    parts: Sequence[FilePart],
    owners: Sequence[int],
    files: Sequence[int],
    paths: Sequence[str],
    keys: Rows,
    reach: float,
    alignments: Alignments,
    joins: Callable[[Match | None], bool],
) -> tuple[Related, ...]:
    """Look for each file among the parts of the others. One of a few parts needs them all there.

    Args:
        parts: The parts, which have the first places.
        owners: The place of each one's file.
        files: The places of the files to look for and in: one of each group of duplicates.
        paths: The name of the shape at each place.
        keys: Each one's fingerprint and size.
        reach: How far apart the keys of one shape may be.
        alignments: What aligns the shapes at those places.
        joins: Whether a match shows one shape.
    """
    if not parts:
        return ()
    tree, searched, held = KDTree(keys[: len(parts)]), set(files), defaultdict(list)
    for place, owner in enumerate(owners):
        held[owner].append(place)

    def near(place: int) -> dict[int, list[int]]:
        found, by_file = np.array(tree.query_ball_point(keys[place], reach), int), defaultdict(list)
        for other in found[np.argsort(np.linalg.norm(keys[found] - keys[place], axis=1))].tolist():
            if owners[other] in searched and (
                place >= len(parts) or parts[other].copies >= parts[place].copies
            ):
                by_file[owners[other]].append(other)
        return by_file

    waiting: dict[Asked, list[int]] = {}
    cases: list[tuple[int, int, list[int]]] = []
    for file in files:
        for shapes in ([file], held[file] if len(held[file]) <= FEW_PARTS else []):
            nearby = list(map(near, shapes))
            for holder in sorted(set.intersection(*map(set, nearby)) - {file}) if shapes else ():
                cases.append((file, holder, shapes))
                waiting |= {
                    (s, holder): n[holder][:_CANDIDATES]
                    for s, n in zip(shapes, nearby, strict=True)
                }
    found = _first_matches(waiting, alignments, joins)

    related: dict[frozenset[int], Related] = {}
    for file, holder, shapes in cases:
        if all((shape, holder) in found for shape in shapes):
            places, matches = zip(*(found[shape, holder] for shape in shapes), strict=True)
            names = " + ".join(dict.fromkeys(parts[place].name for place in places))
            pair = Related.within(
                paths[file], paths[holder], names, max(m.deviation for m in matches)
            )
            related.setdefault(frozenset((file, holder)), pair)
    return tuple(related.values())


def _first_matches(
    waiting: dict[Asked, list[int]], alignments: Alignments, joins: Callable[[Match | None], bool]
) -> dict[Asked, tuple[int, Match]]:
    """For each question, the first of its candidates that is the shape. No later one is aligned."""
    found = {}
    while waiting:
        pairs = {
            asked: (min(asked[0], rest[0]), max(asked[0], rest[0]))
            for asked, rest in waiting.items()
        }
        alignments.align(pairs.values())
        for asked, pair in pairs.items():
            if (match := alignments.matches[pair]) and joins(match):
                found[asked] = waiting[asked][0], match
        waiting = {
            asked: rest[1:] for asked, rest in waiting.items() if asked not in found and rest[1:]
        }
    return found
