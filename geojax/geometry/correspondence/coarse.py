"""Candidate maps between the samples of two surfaces, from geodesic distances and their directions.

A point is described by the distance and the direction in which it sees each anchor, where the
anchors are the pairs that are matched so far. Two points match if one view is the other turned in
the tangent plane. No turn makes a view into its mirror image, so a map cannot swap left and right.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Complex, Float, Int
from scipy.spatial.distance import cdist

from geojax.geometry.correspondence.sampled import SampledSurface, VertexPairs
from geojax.geometry.registration.transforms import best_distinct

# These were chosen on the first 80 bodies of FAUST and the first 51 of SCAPE.
_ANCHORS = 4  # the number of the first surface's extremities that a start assigns
_PARTNERS = 24  # the number of the second surface's first samples that they may be assigned to
_BEAM_WIDTH = 500  # the number of partial assignments that the search for starts keeps
_START_SIGNATURE_WEIGHT = 0.02  # the weight of the signatures in that search
_STARTS = 24  # the number of starts
_ROUGH_SAMPLES = 128  # the number of samples on which every start is refined
_ROUGH_SCALES = (0.5, 0.5, 0.25, 0.25, 0.25)  # how far a point sees in each step of that
_FINE_SCALES = (0.25, 0.25)  # the same for the best maps, which are refined on all samples
_SIGNATURE_WEIGHT = 0.002  # the weight of the signatures in the cost of a pair
_LANDMARK_SHARE = 0.2  # the weight of all the given landmarks among the anchors, beside 2
_SAME_START = 0.12  # two starts are one if each anchor's partners are nearer than this
_SAME_MAP = 0.1  # two maps are one if they differ by less than this on average
_MAX_CANDIDATES = 4  # the most maps that are returned
_MAX_COST_RATIO = 1.6  # a map that costs this many times the best is not returned
_MIN_COST = 0.005  # smaller costs come from the sampling alone, so they do not rule a map out
_MIRROR_STARTS = 3  # the number of starts with which the mirror image is tried
_MIRROR_COST_RATIO = 0.85  # it is worth matching in full if it then costs less than this share

Costs = Float[np.ndarray, "_first _second"]


class _Views(NamedTuple):
    """How each sample, in the rows, sees each sample, in the columns.

    Attributes:
        nearness: exp(−distance / scale).
        directions: The direction as a complex number, whose length falls with the nearness.
    """

    nearness: Float[np.ndarray, "_samples _samples"]
    directions: Complex[np.ndarray, "_samples _samples"]

    @classmethod
    def of(cls, surface: SampledSurface, count: int, scale: float) -> Self:
        """Return the views among the first `count` samples of a `surface`."""
        nearness = np.exp(-surface.distances[surface.samples[:count], :count] / scale)
        return cls(nearness, surface.gradients[:count, :count] * nearness * scale**0.5)


class _Problem(NamedTuple):
    """The matching of the first samples of two surfaces.

    Attributes:
        views: Those of both surfaces, for each scale.
        areas: The area around each sample, of the first surface and then of the second.
        unlike: The cost of each pair's difference in signature.
        landmarks: The number of first samples that are known to correspond in order.
    """

    views: dict[float, tuple[_Views, _Views]]
    areas: Float[np.ndarray, " _both"]
    unlike: Costs
    landmarks: int

    @classmethod
    def of(cls, a: SampledSurface, b: SampledSurface, count: int, landmarks: int) -> Self:
        """Set up the problem on `count` samples of each surface."""
        views = {s: (_Views.of(a, count, s), _Views.of(b, count, s)) for s in set(_ROUGH_SCALES)}
        areas = np.concatenate([a.cell_areas(count), b.cell_areas(count)])
        unlike = cdist(a.signatures[:count], b.signatures[:count], "sqeuclidean")
        return cls(views, areas, (_SIGNATURE_WEIGHT * unlike).astype("f4"), landmarks)

    def refine(self, pairs: VertexPairs, scales: tuple[float, ...]) -> tuple[VertexPairs, float]:
        """Match every sample both ways from the anchors `pairs`, again for each of the `scales`.

        Return the last pairs, which hold the numbers of samples, and their mean cost.
        """
        everything, known = np.arange(len(self.unlike)), np.arange(self.landmarks)
        weights, costs = np.ones(len(pairs.first), "f4"), self.unlike
        for scale in scales:
            costs = self.unlike + _view_costs(*self.views[scale], pairs, weights)
            there, back = costs.argmin(axis=1), costs.argmin(axis=0)
            there[known] = back[known] = known
            pairs = VertexPairs(everything, there).joined(VertexPairs(back, everything))
            weights = self.areas.copy()
            weights[known] += _LANDMARK_SHARE / max(self.landmarks, 1)
        return pairs, float(costs[pairs] @ weights)


def candidate_maps(a: SampledSurface, b: SampledSurface, landmarks: int) -> list[VertexPairs]:
    """Return a few different maps between the samples of two surfaces, the least distorted first.

    Distances alone cannot tell a body from the same body turned back to front, so both are among
    the candidates. The first `landmarks` samples of the two surfaces are known to correspond.
    """
    count = min(len(a.samples), len(b.samples))
    rough = _Problem.of(a, b, min(max(_ROUGH_SAMPLES, 2 * landmarks), count), landmarks)
    found = [
        rough.refine(VertexPairs(np.arange(len(partners)), partners), _ROUGH_SCALES)
        for partners in _starts(a, b, landmarks)
    ]
    fine = _Problem.of(a, b, count, landmarks)
    found = [fine.refine(pairs, _FINE_SCALES) for pairs, _ in _best_maps(found, b)]
    return [VertexPairs(a.samples[p.first], b.samples[p.second]) for p, _ in _best_maps(found, b)]


def mirror_is_likely(a: SampledSurface, b: SampledSurface, landmarks: int) -> bool:
    """Return whether `a` seems to fit the mirror image of `b` better than `b`, by a quick trial."""
    count = min(max(_ROUGH_SAMPLES, 2 * landmarks), len(a.samples), len(b.samples))
    starts, costs = _starts(a, b, landmarks)[:_MIRROR_STARTS], []
    for other in (b, b.mirrored()):
        problem = _Problem.of(a, other, count, landmarks)
        anchors = (VertexPairs(np.arange(len(partners)), partners) for partners in starts)
        costs.append(min(problem.refine(pairs, _ROUGH_SCALES)[1] for pairs in anchors))
    return costs[1] < _MIRROR_COST_RATIO * costs[0]


def _starts(a: SampledSurface, b: SampledSurface, landmarks: int) -> Int[np.ndarray, "_starts _"]:
    """Assign the first samples of `a` to samples of `b` at like distances, by a beam search.

    Each row is one assignment. The first `landmarks` samples are assigned to their own partners.
    """
    own, others = a.distances[a.samples], b.distances[b.samples]
    partners, costs = np.arange(landmarks)[None], np.zeros(1)
    for anchor in range(landmarks, max(_ANCHORS, landmarks)):
        unlike = ((b.signatures[:_PARTNERS] - a.signatures[anchor]) ** 2).sum(axis=1)
        stretch = ((others[partners, :_PARTNERS] - own[anchor, :anchor, None]) ** 2).sum(axis=1)
        extended = costs[:, None] + _START_SIGNATURE_WEIGHT * unlike + stretch
        np.put_along_axis(extended, partners, np.inf, axis=1)
        kept = np.argsort(extended, axis=None, kind="stable")[:_BEAM_WIDTH]
        rows, added = np.unravel_index(kept, extended.shape)
        partners, costs = np.column_stack([partners[rows], added]), extended[rows, added]

    def is_similar(row: int) -> np.ndarray:
        return others[partners, partners[row]].max(axis=1) < _SAME_START

    return partners[best_distinct(costs, _STARTS, is_similar)]


def _view_costs(a: _Views, b: _Views, anchors: VertexPairs, weights: np.ndarray) -> Costs:
    """Return the squared difference of each two samples' views of the weighted `anchors`.

    The directions are compared under the turn that suits that pair best: over all angles θ, the
    least of Σ |u − e^(iθ) v|² is Σ |u|² + Σ |v|² − 2 |Σ u v̄|.
    """
    roots = np.sqrt(weights / weights.sum())
    near_a, towards_a = (part.take(anchors.first, axis=1) * roots for part in a)
    near_b, towards_b = (part.take(anchors.second, axis=1) * roots for part in b)
    squares_a = np.vecdot(near_a, near_a) + np.vecdot(towards_a, towards_a).real
    squares_b = np.vecdot(near_b, near_b) + np.vecdot(towards_b, towards_b).real
    products = near_a @ near_b.T + np.abs(towards_a @ towards_b.conj().T)
    return squares_a[:, None] + squares_b - 2 * products


def _best_maps(
    found: list[tuple[VertexPairs, float]], b: SampledSurface
) -> list[tuple[VertexPairs, float]]:
    """Return the cheapest of the maps onto `b` that were `found`, with each distinct map once."""
    images = np.array([pairs.second[: len(pairs.second) // 2] for pairs, _ in found])
    costs, distances = np.array([cost for _, cost in found]).clip(min=0), b.distances[b.samples]

    def is_similar(row: int) -> np.ndarray:
        return distances[images, images[row]].mean(axis=1) < _SAME_MAP

    affordable = np.where(costs <= _MAX_COST_RATIO * max(costs.min(), _MIN_COST), costs, np.inf)
    return [found[row] for row in best_distinct(affordable, _MAX_CANDIDATES, is_similar)]
