"""How far a dense map can be trusted: as a whole, and at each vertex."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit, softmax

from geojax.geometry.correspondence.deformation import patch_weights
from geojax.geometry.correspondence.dense import DenseMap, distortions, normal_misfits
from geojax.geometry.correspondence.sampled import SampledSurface
from geojax.mesh.records import pair_lengths
from geojax.mesh.topology import Edges, components

# These were chosen on the first 80 bodies of FAUST, whole and cut, and on SHREC 2007.
_NORMALS_WEIGHT = 0.3  # the weight of the misfit of normals in the mismatch, beside distortion
_ROUND_TRIP_WEIGHT = 0.5  # the weight of the distance by which going there and back misses
_MAX_MISMATCH = 0.16  # above this two surfaces do not correspond, and the confidence is a half
_MISMATCH_WIDTH = 0.025  # the odds of the confidence fall by a factor of e with this much more
_SMOOTHING = 0.05  # the geodesic width over which the mismatch is averaged
_RIVAL_WIDTH = 0.03  # a candidate's odds fall by a factor of e as its misfit grows by this share
_MIN_MISFIT = 0.02  # added to the misfits, so that rounding does not decide between perfect fits
_SAME_PLACE = 0.1  # two maps agree at a vertex if they put it within this distance
_MIN_CUT_LENGTH = 0.1  # a shorter boundary is a hole, and not a cut; a wrist is longer
_CUT_REACH = 0.15  # the distance from a cut within which the other surface's excess is measured

PerVertex = Float[np.ndarray, " _vertices"]


class MapQuality(NamedTuple):
    """The quality of a map from one surface to another.

    Attributes:
        distortion: The mean change in geodesic distances.
        corresponds: Whether distances and normals change as little as between like shapes.
        agreement: The share of the area that no other map of nearly the same misfit puts elsewhere.
        confidence: From 0 to 1 at each vertex of the first surface.
    """

    distortion: float
    corresponds: bool
    agreement: float
    confidence: PerVertex


def quality_of(a: SampledSurface, b: SampledSurface, found: DenseMap) -> MapQuality:
    """Judge the map from `a` to `b` that was `found`.

    A vertex's confidence is low if the map distorts the surface around it, if mapping it back does
    not return to it, or if a rival map that fits about as well puts it elsewhere.
    """
    every, areas = np.arange(len(found.there)), a.mesh.vertex_areas
    patches = patch_weights(a, _SMOOTHING)
    blend = patches / patches.sum(axis=1, keepdims=True)  # interpolates from samples to vertices
    stretch, normals = distortions(a, b, found.pairs), normal_misfits(a, b, found.pairs)[every]
    at_samples = stretch + _NORMALS_WEIGHT * ((areas * normals) @ patches) / (areas @ patches)
    overall = float(a.cell_areas() @ at_samples)
    round_trips = a.separations(every, found.back[found.there])
    mismatch = np.maximum(blend @ at_samples + _ROUND_TRIP_WEIGHT * round_trips, overall)
    agreement = blend @ _agreement(a, b, found)
    confidence = (agreement * expit((_MAX_MISMATCH - mismatch) / _MISMATCH_WIDTH)).clip(0, 1)
    distortion = float(a.cell_areas() @ stretch)
    return MapQuality(distortion, overall <= _MAX_MISMATCH, float(areas @ agreement), confidence)


def _agreement(
    a: SampledSurface, b: SampledSurface, found: DenseMap
) -> Float[np.ndarray, " _samples"]:
    """Return for each sample of `a` the weight of the candidates that map it as the best does."""
    misfits = np.array([candidate.misfit for candidate in found.candidates]) + _MIN_MISFIT
    images = [candidate.pairs.partners(a.samples) for candidate in found.candidates]
    agrees = np.array([b.separations(own, images[0]) < _SAME_PLACE for own in images])
    return softmax(-misfits / misfits[0] / _RIVAL_WIDTH) @ agrees


def cut_vertices(surface: SampledSurface) -> np.ndarray:
    """Return the vertices on those boundaries of a `surface` that are too long to be mere holes."""
    vertices, edges = surface.mesh.vertices, Edges.of(surface.mesh.faces)
    ends = edges.ends[edges.is_open]
    loops = components(len(vertices), ends)[ends[:, 0]]
    lengths = np.bincount(loops, pair_lengths(vertices, ends))
    return np.unique(ends[lengths[loops] > _MIN_CUT_LENGTH])


def missing_share(a: SampledSurface, b: SampledSurface, found: DenseMap) -> float:
    """Estimate the share of the area of `b` that lies beyond the cuts of `a`.

    A map has no other place for that area than the rim of the cut, so it is the excess of what is
    mapped there. Cuts that `b` has too do not count.
    """
    cuts = cut_vertices(a)
    if len(cuts) and len(others := cut_vertices(b)):
        to_others = b.distances[others].min(axis=0)[b.distances[found.there[cuts]].argmin(axis=1)]
        cuts = cuts[to_others > _SAME_PLACE]
    if not len(cuts):
        return 0.0
    is_near = (a.distances[cuts].min(axis=0) < _CUT_REACH)[a.distances.argmin(axis=1)]
    return max(float(b.mesh.vertex_areas @ is_near[found.back] - a.mesh.vertex_areas @ is_near), 0)
