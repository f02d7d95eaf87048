"""Choosing the pairs that `duplicates` aligns: all that may be copies, and a few related ones."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from geojax.copies.alignments import Alignments, CopyTest, IndexPair
from geojax.copies.bounds import SizeBounds
from geojax.descriptors.fingerprint import are_too_far_apart
from geojax.learning.contract import Rows

# These were set by judgement while the test was developed, on the FreeCAD library and on printed
# parts. A key is a shape's fingerprint, followed by the logarithm of its radius.
REACH_AT_ONE_SIZE = 0.02  # how far apart the keys of two copies, or of two revisions, may be
_REACH = 0.05  # how far apart the fingerprints of two related shapes of any size may be
_NEIGHBOURS_AT_ONE_SIZE = 8  # the most shapes of its own size among which relatives are sought
_NEIGHBOURS = 3  # the most shapes of any size
_VARIANTS_EACH = 4  # a pair of variants is listed if either shape has fewer than this many so far

# The number of shapes whose neighbours are held in memory at once.
_BATCH_SIZE = 256


def merge_copies(
    sets: DisjointSet,
    keys: Rows,
    alignments: Alignments,
    is_copy: CopyTest,
    bound: Callable[[list[int]], SizeBounds],
    size_ratio: float,
    tolerance: float,
) -> None:
    """Merge all the `sets` that are copies of each other, however many similar shapes there are.

    Each round aligns every set with the nearest that it may be a copy of. Sets that have merged
    count as one, so many copies of one shape take few alignments.

    Args:
        sets: The shapes that are known to be copies so far.
        keys: Each shape's fingerprint, and the logarithm of its radius.
        alignments: What aligns two shapes.
        is_copy: Decides whether a match shows the same shape.
        bound: Returns the bounds on the sizes, given the shapes for which they are needed.
        size_ratio: The factor by which the sizes of two copies may differ.
        tolerance: A factor on every distance that is allowed.
    """
    reach = max(tolerance, 1) * REACH_AT_ONE_SIZE
    # Sizes are compressed, so that all those that are allowed lie within the reach.
    keys = np.column_stack([keys[:, :-1], keys[:, -1] / (1 + 2 * np.log(size_ratio) / reach)])
    firsts = np.sort([min(members) for members in sets.subsets()])
    pairs, bounds = _possible_copies(firsts, keys, max(tolerance, 1), bound, size_ratio)
    looseness = bounds.looseness
    while len(pairs):
        # A new member must match all those of a set, so the one that rules out most may decide.
        first_of, strictest_of = np.zeros((2, len(keys)), int)
        for members in map(sorted, sets.subsets()):
            first_of[members] = members[0]
            strictest_of[members] = members[looseness[members].argmin()]
        pairs = pairs[first_of[pairs[:, 0]] != first_of[pairs[:, 1]]]
        pairs = pairs[bounds.admits(strictest_of[pairs], size_ratio)]
        ends = np.sort(first_of[pairs], axis=1)
        nearest = ends[np.unique(ends, return_index=True)[1] // 2]
        chosen = sorted(set(map(tuple, nearest.tolist())))
        alignments.align(chosen)
        for pair in chosen:
            if is_copy(alignments.matches[pair]):
                sets.merge(*pair)
        pairs = pairs[~np.isin(ends @ [len(keys), 1], nearest @ [len(keys), 1])]


def choose_related(
    groups: Sequence[Sequence[int]], keys: Rows, alignments: Alignments, tolerance: float
) -> list[IndexPair]:
    """Return one pair of shapes for every two `groups` that are worth listing as related.

    Those are the pairs with the same surface, and about four variants of each group. Neighbours by
    their `keys` are aligned nearest first, and only while one of the two still lacks variants.
    """
    first_of = {index: group[0] for group in groups for index in group}

    def groups_of(pair: IndexPair) -> IndexPair:
        first, second = sorted(first_of[index] for index in pair)
        return first, second

    aligned = {groups_of(pair): pair for pair in sorted(alignments.matches, reverse=True)}
    same = {groups_of(p): p for p, m in sorted(alignments.matches.items())[::-1] if m and m.same}
    neighbours = _neighbours([group[0] for group in groups], keys, max(tolerance, 1))
    candidates = [same.get(pair) or aligned.get(pair, pair) for pair in neighbours]
    while True:
        listed, chosen = Counter[int](), []
        for pair in candidates:
            is_tried, match = pair in alignments.matches, alignments.matches.get(pair)
            is_wanted = any(listed[first_of[index]] < _VARIANTS_EACH for index in pair)
            if (match and match.same) or (is_wanted and (match or not is_tried)):
                chosen.append(pair)
                listed.update(() if match and match.same else groups_of(pair))
        if alignments.matches.keys() >= set(chosen):
            return sorted({*chosen, *(pair for (a, b), pair in same.items() if a != b)})
        alignments.align(chosen)


def _possible_copies(
    rows: Int[np.ndarray, " shapes"],
    keys: Rows,
    widening: float,
    bound: Callable[[list[int]], SizeBounds],
    size_ratio: float,
) -> tuple[Int[np.ndarray, "pairs 2"], SizeBounds]:
    """Return the pairs among some `rows` that may be copies, the nearest first, and the bounds.

    Those are all the pairs within reach that the bounds admit. The reach is shorter for two meshes
    with the same number of faces. A shape's few nearest are sought farther out too, since an export
    that fuses bodies drops the faces between them.
    """
    tree = KDTree(keys[rows])
    gaps, nearest = tree.query(tree.data, _NEIGHBOURS + 1, distance_upper_bound=widening * _REACH)
    own, ranks = np.nonzero(np.isfinite(gaps))
    crowded = rows[np.isfinite(gaps[:, 1])]
    bounds = bound(crowded.tolist())

    def admitted(pairs: np.ndarray) -> np.ndarray:
        return pairs[(pairs[:, 0] < pairs[:, 1]) & bounds.admits(pairs, size_ratio)]

    found = [admitted(np.sort(rows[np.column_stack([own, nearest[own, ranks]])]))]
    for start in range(0, len(crowded), _BATCH_SIZE):
        batch, reach = crowded[start : start + _BATCH_SIZE], widening * REACH_AT_ONE_SIZE
        near = KDTree(keys[batch]).sparse_distance_matrix(tree, reach, output_type="ndarray")
        pairs = np.column_stack([batch[near["i"]], rows[near["j"]]])
        is_far = are_too_far_apart(bounds.face_counts[pairs.T], near["v"] / widening)
        found.append(admitted(pairs[~is_far]))
    gaps = np.concatenate([np.linalg.norm(keys[p[:, 0]] - keys[p[:, 1]], axis=1) for p in found])
    return np.concatenate(found)[np.argsort(gaps, kind="stable")], bounds


def _neighbours(firsts: Sequence[int], keys: Rows, widening: float) -> list[IndexPair]:
    """Return the pairs of near neighbours among the shapes `firsts`, by rank and then by distance.

    A fingerprint ignores size, so a shape's other sizes could crowd out its revisions. Neighbours
    are therefore sought both with the size and without it. `widening` multiplies both reaches.
    """
    found = []
    for own, reach, count in (
        (keys[firsts], REACH_AT_ONE_SIZE, _NEIGHBOURS_AT_ONE_SIZE),
        (keys[firsts, :-1], _REACH, _NEIGHBOURS),
    ):
        gaps, near = KDTree(own).query(own, count + 1, distance_upper_bound=widening * reach)
        for row, rank in np.argwhere(np.isfinite(gaps) & (near != np.arange(len(own))[:, None])):
            first, second = sorted((firsts[row], firsts[near[row, rank]]))
            found.append((rank, gaps[row, rank], (first, second)))
    return list(dict.fromkeys(pair for *_, pair in sorted(found)))
