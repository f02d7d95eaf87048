"""Which shapes of a collection are one shape, so that none is scored against its own copy.

Here a copy may also be scaled or mirrored, since most methods cannot tell, and may have passed
through a format that rounds coarsely.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from geojax._base.processes.workers import Jobs
from geojax.copies.comparing import Alignments, same_content
from geojax.data.extraction.extract import extract
from geojax.data.extraction.results import CachedArrays
from geojax.data.records import Collection
from geojax.descriptors.fingerprint import LENGTH, Fingerprint
from geojax.geometry.registration.matching import Match
from geojax.mesh.loading import Loading
from geojax.mesh.units import Unit

_SAME, _LOSSY = 1e-7, 3e-3  # what float32 and a lossy format do to a fingerprint
_REACH, _CANDIDATES, _NEIGHBOURS = 0.01, 2, 16
_QUANTISED = 3e-3  # of the radius: what 11 bits a coordinate lose

Fingerprints = Float[np.ndarray, "_shapes _length"]


class CopySets(NamedTuple):
    """For each member: the place of the first of its copies, its fingerprint, and its digest.

    One that cannot be read has NaN, and an empty digest.
    """

    firsts: Int[np.ndarray, " _shapes"]
    fingerprints: Fingerprints
    digests: list[str]


def find_copy_sets(collection: Collection, units: Unit | None, jobs: Jobs) -> CopySets:
    """Find the copies in a `collection`, whose files are in `units` if they declare none.

    A shape that cannot be read is a set of its own, and is not reported here.
    """
    found = extract(collection, [Fingerprint()], Loading(units), jobs, quiet=True)
    places, keys = np.array(found.indices, int), _rows(found.descriptors)
    firsts = np.arange(len(collection.members))
    everyone = np.full((len(firsts), LENGTH), np.nan)
    everyone[places] = keys
    if len(keys) > 1:
        sets, tree, met = same_content(found.digests), KDTree(keys), set[int]()
        for row in (row for row in range(len(keys)) if row not in met):
            for other in tree.query_ball_point(keys[row], _SAME):
                sets.merge(row, other)
                met.add(other)
        Alignments(found, 1.0, jobs).merge(sets, keys, _REACH, _CANDIDATES, _is_copy)
        for rows in map(sorted, sets.subsets()):
            firsts[places[rows]] = places[rows[0]]
    digests = dict(zip(found.indices, found.digests, strict=True))
    return CopySets(firsts, everyone, [digests.get(place, "") for place in range(len(firsts))])


def are_among(fingerprints: Fingerprints, known: Fingerprints) -> Bool[np.ndarray, " shapes"]:
    """Which of the `fingerprints` are those of a `known` shape.

    With nothing to align, a copy is what lies far nearer to a known shape than the others do.
    """
    tree = KDTree(known)
    gaps, nearest = tree.query(np.nan_to_num(fingerprints))
    around = tree.query(known[nearest], _NEIGHBOURS)[0]
    spacing = np.where(around > 10 * _SAME, around, np.inf).min(axis=1)
    return gaps <= np.clip(spacing / 10, 10 * _SAME, _LOSSY)


def _rows(measured: CachedArrays) -> Fingerprints:
    return np.array([arrays["values"] for arrays in measured]).reshape(-1, LENGTH)


def _is_copy(match: Match | None) -> bool:
    return match is not None and (match.same or match.deviation <= _QUANTISED * match.radius)
