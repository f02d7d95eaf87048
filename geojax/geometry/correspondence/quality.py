"""How far a dense map can be trusted: as a whole, and at each vertex."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from geojax.geometry.correspondence.deformation import patch_weights
from geojax.geometry.correspondence.dense import DenseMap, distortions, normal_misfits
from geojax.geometry.correspondence.sampled import Indices, SampledSurface
from geojax.geometry.correspondence.symmetry import symmetric_shifts
from geojax.mesh.topology import Edges, components, group_means, group_sums

# These were chosen on the first 80 bodies of FAUST, whole and cut, and on SHREC 2007.
_NORMALS_WEIGHT = 0.3  # the weight of the misfit of normals in the mismatch, beside distortion
_ROUND_TRIP_WEIGHT = 0.5  # the weight of the distance by which going there and back misses
_MAX_MISMATCH = 0.16  # above this two surfaces do not correspond, and the confidence is a half
_MISMATCH_WIDTH = 0.025  # the odds of the confidence fall by a factor of e with this much more
_SMOOTHING = 0.05  # the geodesic width over which the mismatch is averaged
_RIVAL_ODDS = 3  # the odds of a rival that fits equally well, which stands for others not found
_RIVAL_WIDTH = 0.012  # they fall as a Gaussian, this wide, of its excess misfit
_OTHER_WEIGHT = 2  # a rival also counts if it is as good with this weight on the distortion
_MIN_MISFIT = 0.06  # smaller misfits come from the meshing alone, so they count as equal
_SAME_PLACE = 0.1  # two maps agree at a vertex if they put it within this distance
_MIN_CUT_AREA = 0.001  # a boundary that spans less is a hole, and not a cut; a wrist spans more
_MIN_UNMATCHED_SHARE = 0.25  # cuts count as shared if less of their rims is away from the other's
_CUT_REACH = 0.3  # the confidence falls to zero over this distance towards an unmatched cut

PerVertex = Float[np.ndarray, " _vertices"]


class MapQuality(NamedTuple):
    """The quality of a map from one surface to another.

    Attributes:
        distortion: The mean change in geodesic distances.
        corresponds: Whether distances and normals change as little as between like shapes.
        agreement: The mean probability of this map, against rivals of nearly the same misfit.
        is_cut: For each surface, whether it ends at a boundary where the other goes on.
        confidence: From 0 to 1 at each vertex of the first surface.
    """

    distortion: float
    corresponds: bool
    agreement: float
    is_cut: tuple[bool, bool]
    confidence: PerVertex

    def with_better_rival(self) -> "MapQuality":
        """Return the quality of this map, given a rival that fits better and differs everywhere."""
        share = 1 / (1 + _RIVAL_ODDS)
        return self._replace(agreement=share * self.agreement, confidence=share * self.confidence)


def quality_of(
    a: SampledSurface,
    b: SampledSurface,
    found: DenseMap,
    has_rims: tuple[bool, bool],
    landmarks: int,
) -> MapQuality:
    """Judge the map from `a` to `b` that was `found`.

    A vertex's confidence is low if the map distorts the surface around it, if mapping it back does
    not return to it, if a rival map that fits about as well puts it elsewhere, or if one surface is
    cut off nearby. `has_rims` says for each surface whether its boundaries may be such cuts.
    The first `landmarks` samples are known to correspond.
    """
    every, areas = np.arange(len(found.there)), a.mesh.vertex_areas
    patches = patch_weights(a, _SMOOTHING)
    blend = patches / patches.sum(axis=1, keepdims=True)  # interpolates from samples to vertices
    stretch, normals = distortions(a, b, found.pairs), normal_misfits(a, b, found.pairs)[every]
    at_samples = stretch + _NORMALS_WEIGHT * ((areas * normals) @ patches) / (areas @ patches)
    overall = float(a.areas @ at_samples)
    round_trips = a.separations(every, found.back[found.there])
    mismatch = np.maximum(blend @ at_samples + _ROUND_TRIP_WEIGHT * round_trips, overall)
    agreement = blend @ _agreement(a, b, found, landmarks)
    confidence = (agreement * expit((_MAX_MISMATCH - mismatch) / _MISMATCH_WIDTH)).clip(0, 1)
    rims = unmatched_cuts(a, b, found.there), unmatched_cuts(b, a, found.back)
    cuts = [own if is_real else own[:0] for own, is_real in zip(rims, has_rims, strict=True)]
    to_cut = np.minimum(_distances_to(a, cuts[0]), _distances_to(b, cuts[1])[found.there])
    confidence *= (to_cut / _CUT_REACH).clip(max=1)
    is_cut = len(cuts[0]) > 0, len(cuts[1]) > 0
    distortion = float(a.areas @ stretch)
    corresponds = overall <= _MAX_MISMATCH
    return MapQuality(distortion, corresponds, float(areas @ agreement), is_cut, confidence)


def _agreement(
    a: SampledSurface, b: SampledSurface, found: DenseMap, landmarks: int
) -> Float[np.ndarray, " _samples"]:
    """Return for each sample of `a` the probability of the best map against rivals there.

    The rivals are the other candidates, and the best map after a symmetry of either surface.
    """
    misfits = np.array(
        [[own.misfit, own.bending + _OTHER_WEIGHT * own.distortion] for own in found.candidates]
    ).clip(min=_MIN_MISFIT)
    excess = (misfits - misfits[0]).min(axis=1).clip(min=0)
    images = [candidate.pairs.partners(a.samples) for candidate in found.candidates]
    differs = np.array([b.separations(own, images[0]) > _SAME_PLACE for own in images])
    odds = _RIVAL_ODDS * np.exp(-((excess / _RIVAL_WIDTH) ** 2))
    nearest_samples = b.distances[images[0]].argmin(axis=1)
    shifts = symmetric_shifts(a, landmarks), symmetric_shifts(b, landmarks)[nearest_samples]
    return 1 / (1 + odds @ differs + _RIVAL_ODDS * (np.maximum(*shifts) > _SAME_PLACE))


def cut_vertices(surface: SampledSurface) -> Indices:
    """Return the vertices on those boundaries of a `surface` that are too wide to be mere holes.

    A boundary's width is the area that it spans, which a jagged rim or a slit does not add to.
    """
    vertices, edges = surface.mesh.vertices, Edges.of(surface.mesh.faces)
    ends = edges.ends[edges.is_open]
    if not len(ends):
        return ends[:, 0]
    loops = components(len(vertices), ends)[ends[:, 0]]
    loops = np.unique(loops, return_inverse=True)[1]
    spokes = vertices[ends.T] - group_means(loops, vertices[ends].mean(axis=1))[loops]
    spanned = group_sums(loops, np.cross(*spokes) / 2, loops.max() + 1)
    return np.unique(ends[np.linalg.norm(spanned, axis=1)[loops] > _MIN_CUT_AREA])


def unmatched_cuts(a: SampledSurface, b: SampledSurface, there: Indices) -> Indices:
    """Return the vertices on the cuts of `a`, unless the map `there` puts them on cuts of `b`."""
    cuts, others = cut_vertices(a), cut_vertices(b)
    if not (len(cuts) and len(others)):
        return cuts
    is_unmatched = _distances_to(b, others)[there[cuts]] > _SAME_PLACE
    return cuts[is_unmatched & (is_unmatched.mean() > _MIN_UNMATCHED_SHARE)]


def _distances_to(surface: SampledSurface, vertices: Indices) -> PerVertex:
    """Return each vertex's distance to the nearest of some `vertices`, as its sample has it."""
    distances = surface.distances
    return distances[vertices].min(axis=0, initial=np.inf)[distances.argmin(axis=1)]
