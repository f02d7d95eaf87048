"""Finding the copies in a collection, so that no shape is scored against its own copy.

Here a copy may also be scaled or mirrored, since most methods cannot tell, and may have passed
through a format that rounds coarsely.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from geojax._base.processes.workers import Jobs
from geojax.copies.alignments import Alignments, sets_by_digest
from geojax.data.extraction.extract import extract
from geojax.data.records import Collection
from geojax.descriptors.fingerprint import LENGTH, Fingerprint, are_too_far_apart
from geojax.geometry.registration.matching import Match
from geojax.mesh.loading import Loading
from geojax.mesh.units import Unit

# These were set by judgement, from the errors that they allow for.
_FLOAT32_ERROR = 1e-7  # how far rounding to float32 moves a fingerprint
_LOSSY_ERROR = 3e-3  # how far a format that rounds coarsely moves one
_VERTEX_ERROR = 3e-3  # how far rounding to 11 bits moves a vertex, as a share of the radius
_REACH = 0.01  # two shapes are aligned only if their fingerprints are within this distance
_CANDIDATES = 2  # the most shapes that each is aligned with
_NEIGHBOURS = 16  # the number of a known shape's neighbours among which a different one is sought

Fingerprints = Float[np.ndarray, "_shapes _length"]


class CopySets(NamedTuple):
    """Which members of a collection are copies of each other.

    Attributes:
        firsts: For each member, the index of the first of its copies, which may be its own.
        fingerprints: Each one's fingerprint, or NaN if it cannot be read.
        digests: The digest of each one's content, or an empty string if it cannot be read.
    """

    firsts: Int[np.ndarray, " _shapes"]
    fingerprints: Fingerprints
    digests: list[str]


def find_copy_sets(collection: Collection, units: Unit | None, jobs: Jobs) -> CopySets:
    """Find the copies in a `collection`, whose files are in `units` if they declare none.

    A shape that cannot be read is a set of its own, and is not reported here.
    """
    found = extract(collection, [Fingerprint()], Loading(units), jobs, quiet=True)
    keys = np.array([arrays["values"] for arrays in found.descriptors]).reshape(-1, LENGTH)
    indices, firsts = np.array(found.indices, int), np.arange(len(collection.members))
    fingerprints = np.full((len(firsts), LENGTH), np.nan)
    fingerprints[indices] = keys
    if len(keys) > 1:
        sets, tree, met = sets_by_digest(found.digests), KDTree(keys), set[int]()
        for row in (row for row in range(len(keys)) if row not in met):
            for other in tree.query_ball_point(keys[row], _FLOAT32_ERROR):
                sets.merge(row, other)
                met.add(other)
        face_counts = np.array([arrays["faces"] for arrays in found.descriptors])
        _merge_nearest(sets, keys, face_counts, Alignments(found, 1.0, jobs))
        for rows in map(sorted, sets.subsets()):
            firsts[indices[rows]] = indices[rows[0]]
    digests = dict(zip(found.indices, found.digests, strict=True))
    return CopySets(firsts, fingerprints, [digests.get(index, "") for index in range(len(firsts))])


def has_known_copy(fingerprints: Fingerprints, known: Fingerprints) -> Bool[np.ndarray, " shapes"]:
    """Return which of the `fingerprints` belong to a copy of a `known` shape.

    There are no surfaces to align, so a copy is what lies far nearer to a known shape than any
    different known shape does.
    """
    tree = KDTree(known)
    gaps, nearest = tree.query(np.nan_to_num(fingerprints))
    around = tree.query(known[nearest], _NEIGHBOURS)[0]
    spacing = np.where(around > 10 * _FLOAT32_ERROR, around, np.inf).min(axis=1)
    return gaps <= np.clip(spacing / 10, 10 * _FLOAT32_ERROR, _LOSSY_ERROR)


def _merge_nearest(
    sets: DisjointSet, keys: Fingerprints, face_counts: np.ndarray, alignments: Alignments
) -> None:
    """Align the first member of each of the `sets` with its nearest few, and merge the copies.

    Sets that have merged count as one, so that many copies of one shape do not crowd out its other
    neighbours.
    """
    count = 1
    while count <= _CANDIDATES:
        firsts = np.sort([min(members) for members in sets.subsets()])
        tree = KDTree(keys[firsts])
        gaps, near = tree.query(tree.data, count + 1, distance_upper_bound=_REACH)
        rows, ranks = np.nonzero(np.isfinite(gaps))
        ends = np.sort([firsts[rows], firsts[near[rows, ranks]]], axis=0)
        is_far = are_too_far_apart(face_counts[ends], gaps[rows, ranks])
        pairs = [(a, b) for a, b in ends.T[~is_far].tolist() if a != b]
        alignments.align(pairs)
        merged = [sets.merge(*pair) for pair in pairs if _is_copy(alignments.matches[pair])]
        count += not any(merged)


def _is_copy(match: Match | None) -> bool:
    """Return whether a `match` shows the same surface, up to coarse rounding."""
    return match is not None and (match.same or match.deviation <= _VERTEX_ERROR * match.radius)
