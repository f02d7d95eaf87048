"""The dense map between two surfaces: every candidate is refined, and the best fit is kept."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from geojax.geometry.correspondence.coarse import candidate_maps
from geojax.geometry.correspondence.deformation import bend, joint_embeddings
from geojax.geometry.correspondence.functional_maps import nearest_both_ways, zoom_out
from geojax.geometry.correspondence.sampled import Indices, SampledSurface, VertexPairs


class _Schedule(NamedTuple):
    """The steps of a refinement.

    Attributes:
        vertices: The number of vertices of each surface that are matched.
        sizes: The sizes of the functional maps of ZoomOut.
        widths: The width of the rigid patches in each step of bending.
    """

    vertices: int
    sizes: tuple[int, ...]
    widths: tuple[float, ...]


# These were chosen on the first 80 bodies of FAUST and the first 51 of SCAPE.
_JUDGING = _Schedule(800, (30, 45), (0.1, 0.07, 0.05))  # for each candidate
_FINISHING = _Schedule(2000, (50, 64), (0.1, 0.07, 0.07))  # for the best
_LAST_WIDTHS = (0.05,)  # the steps of bending that follow, in which every vertex is matched
PATCH_WIDTH = 0.05  # the width of the patches with which a map is judged
_DISTORTION_WEIGHT = 0.5  # the weight of distances in the misfit, beside normals
_LANDMARK_COPIES = 10  # a given landmark counts as this many pairs


class Candidate(NamedTuple):
    """A refined map between evenly spread vertices.

    Attributes:
        pairs: The vertices that correspond.
        bending: The mean change in their normals, once the surfaces are bent alike. A map that
            turns a body back to front puts heels on toes and knees on their hollows. That changes
            distances little, so it is this that tells it from the right map.
        distortion: The mean change in geodesic distances.
    """

    pairs: VertexPairs
    bending: float
    distortion: float

    @classmethod
    def of(cls, a: SampledSurface, b: SampledSurface, pairs: VertexPairs) -> Self:
        """Measure how well some `pairs` fit."""
        both = normal_misfits(a, b, pairs).mean(), normal_misfits(b, a, pairs.swapped()).mean()
        return cls(pairs, float(np.mean(both)), float(a.areas @ distortions(a, b, pairs)))

    @property
    def misfit(self) -> float:
        """The number by which candidates are ranked."""
        return self.bending + _DISTORTION_WEIGHT * self.distortion


class DenseMap(NamedTuple):
    """A map between all the vertices of two surfaces, in both directions.

    Attributes:
        there: The vertex of the second surface for each vertex of the first.
        back: The vertex of the first surface for each vertex of the second.
        candidates: The maps that were tried, the best first. That is the one that was finished.
    """

    there: Indices
    back: Indices
    candidates: list[Candidate]

    @property
    def pairs(self) -> VertexPairs:
        """The pairs of `there`, followed by those of `back`."""
        forwards = VertexPairs(np.arange(len(self.there)), self.there)
        return forwards.joined(VertexPairs(self.back, np.arange(len(self.back))))

    def swapped(self) -> "DenseMap":
        """Return the same map, with the second surface as the first."""
        candidates = [own._replace(pairs=own.pairs.swapped()) for own in self.candidates]
        return DenseMap(self.back, self.there, candidates)


def dense_map(a: SampledSurface, b: SampledSurface, landmarks: int = 0) -> DenseMap:
    """Match two surfaces, whose first `landmarks` samples are known to correspond in order."""
    known = VertexPairs(*(np.tile(s.order[:landmarks], _LANDMARK_COPIES) for s in (a, b)))
    refined = (_refine(a, b, pairs, _JUDGING, known) for pairs in candidate_maps(a, b, landmarks))
    judged = (Candidate.of(a, b, pairs) for pairs in refined)
    candidates = sorted(judged, key=lambda candidate: candidate.misfit)
    pairs = _refine(a, b, candidates[0].pairs, _FINISHING, known)
    every = np.arange(len(a.normals)), np.arange(len(b.normals))
    for width in _LAST_WIDTHS:
        pairs = nearest_both_ways(*joint_embeddings(a, b, pairs.joined(known), width), *every)
    there, back = pairs.second[: len(a.normals)], pairs.first[len(a.normals) :]
    there[known.first], back[known.second] = known.second, known.first
    return DenseMap(there, back, candidates)


def distortions(
    a: SampledSurface, b: SampledSurface, pairs: VertexPairs
) -> Float[np.ndarray, " _samples"]:
    """Return the mean change in the geodesic distances from each sample of `a`, under a map.

    The `pairs` must hold every sample of both surfaces.
    """
    there, back = pairs.partners(a.samples), pairs.swapped().partners(b.samples)
    return np.abs(a.distances[back].T - b.distances[there]) @ b.areas


def normal_misfits(
    a: SampledSurface, b: SampledSurface, pairs: VertexPairs
) -> Float[np.ndarray, " _pairs"]:
    """Return the difference between the unit normals of each pair, once `a` is bent onto `b`."""
    normals = bend(a, b, pairs, PATCH_WIDTH).normals
    return np.linalg.norm(normals[pairs.first] - b.normals[pairs.second], axis=1)


def _refine(
    a: SampledSurface, b: SampledSurface, pairs: VertexPairs, steps: _Schedule, known: VertexPairs
) -> VertexPairs:
    """Refine some `pairs` by ZoomOut and then by bending, with the `known` pairs held."""
    pairs = zoom_out(a, b, pairs, steps.sizes, steps.vertices, known)
    for width in steps.widths:
        embeddings = joint_embeddings(a, b, pairs.joined(known), width)
        pairs = nearest_both_ways(*embeddings, a.order, b.order, steps.vertices)
    return pairs
