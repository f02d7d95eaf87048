"""Where two aligned surfaces lie apart, and whether their meshing there explains it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree

from geojax.geometry.registration.alignment import Similarity
from geojax.geometry.registration.closest import BoxTree, Lengths
from geojax.geometry.registration.surface import Spots, Surface
from geojax.geometry.registration.tessellation import CREASE
from geojax.mesh.records import Points

_SAG_MARGIN = 1.5  # the sag is an estimate
_TILT = CREASE + np.radians(10)
_SAME_TURN = 0.05
_STRAY_SHARE, _STRAY_KNOTS = 0.002, 3  # a sliver gives one a false normal; a feature has more
_CLIMBS, _STEPS_TRIED = 10, 12
_KNOT_SLACK = 0.25  # of the sag, for the error of the alignment


class Deviation(NamedTuple):
    """Points of one surface, how far each lies from the other, and which of them differ from it."""

    points: Points
    distances: Lengths
    unexplained: Bool[np.ndarray, " _points"]


def deviation(
    own: Surface, other: Surface, fit: Similarity, tolerance: float, count: int | None = None
) -> Deviation:
    """Test `own`, placed by `fit`: at about `count` points, or else at every vertex and face.

    A point differs if it is farther from the other surface than the rounding and the sag of the
    faces around it. It also differs if no face that near runs its way, so the walls of an
    engraving count even where it is shallower than the sag. `tolerance` multiplies the distances.
    """
    spots = own.spots(count or len(own.centres.points) + len(own.samples.points))
    rims = own.rims[:0] if count else fit.inverse()(other.rims)
    others = np.concatenate(
        [own.vertices[: 0 if count else None], rims + own.tree.nearest(rims)[0]]
    )
    points = np.concatenate([spots.points, others])
    offsets, met = other.tree.nearest(fit(points))
    distances = np.linalg.norm(offsets, axis=1)
    rounding = tolerance * (own.rounding + other.rounding)

    tilted = _tilted(own, other, fit, spots, met, rounding)
    doubtful = np.union1d(tilted, np.flatnonzero(distances > rounding))
    allowed = np.full(len(points), rounding)
    # A hole's sag also explains the rim of the flat face around it, so nearby faces count.
    reach = distances[doubtful] + rounding
    sags = (
        surface.tree.widest_margin(at, reach, surface.tessellation.sags)
        for surface, at in ((own, points[doubtful]), (other, fit(points[doubtful])))
    )
    allowed[doubtful] += tolerance * _SAG_MARGIN * np.maximum(*sags)
    unexplained = distances > allowed
    normals = fit.turn(own.tessellation.normals[spots.faces[tilted]])
    unexplained[tilted] |= ~other.tree.has_parallel(
        fit(points[tilted]), allowed[tilted], normals, _TILT
    )
    return Deviation(points, distances, unexplained)


def knots_agree(own: Surface, other: Surface, fit: Similarity, tolerance: float) -> bool:
    """Whether each of `own`'s knots can lie on the curved surface that `other` stands for.

    Sag explains nothing at a mesh's own knots, nor along a straight border of the other. So this
    sees a wider hole, a groove or a taper that is shallower than the sag.
    """
    ours, theirs = own.tessellation.borders, other.tessellation.borders
    if not (len(ours.knots) and len(theirs.knots)):
        return True
    edges, knots = ours.knots // 2, ours.ends.reshape(-1, 3)[ours.knots]
    normals, turns, sags = fit.turn(ours.normals[edges]), ours.turns[edges], ours.facet_sags[edges]
    slack = own.rounding + other.rounding + _KNOT_SLACK * sags
    # Where another face cuts a border short, its knot lies under the curve by the border's sag,
    # and along it by that face's. So the border is tested a little way in.
    reach = slack + _SAG_MARGIN * ours.sags[edges]
    inwards = ours.ends[edges].mean(axis=1) - knots
    depths = 2 * _SAG_MARGIN * own.tree.widest_margin(knots, slack, own.tessellation.sags)
    shares = (depths / np.linalg.norm(inwards, axis=1)).clip(max=1)
    knots, points = fit(knots), fit(knots + shares[:, None] * inwards)

    def lifted(offsets: Points, met: np.ndarray, allowed: Lengths) -> Bool[np.ndarray, " knots"]:
        """The knots that lie too far above or below a nearby point of a border that faces alike."""
        steepest = np.maximum(turns, theirs.turns[met])
        facing = np.abs((normals * theirs.normals[met]).sum(axis=1)) > np.cos(steepest)
        rises = np.abs((offsets * normals).sum(axis=1))
        aside = np.linalg.norm(np.cross(offsets, normals), axis=1)
        near = rises < 4 * np.maximum(sags, theirs.facet_sags[met])
        # A curve leaves its tangent by a quarter of a turn, and a knot's normal errs by a half.
        slopes = _SAG_MARGIN * (theirs.turns[met] / 4 + turns / 2)
        return facing & near & (rises > tolerance * (allowed + slopes * aside))

    # The rim of a wider hole still lies on the other's flat face, so only parallel faces count.
    around = slack + sags + other.tree.distances(points)
    margins = _SAG_MARGIN * other.tree.widest_margin(points, around, other.tessellation.sags)
    off = ~other.tree.has_parallel(points, tolerance * (reach + margins), normals, _TILT)

    corners = theirs.ends.reshape(-1, 3)
    segments = np.arange(len(corners)).reshape(-1, 2)[:, [0, 1, 1]]
    offsets, met = BoxTree.of(corners, segments).nearest(points)
    doubt = _SAG_MARGIN * theirs.sags[met] + _KNOT_SLACK * theirs.facet_sags[met]
    off |= lifted(offsets, met, reach + doubt)

    # Where both are cut alike, their knots coincide.
    gaps, nearest = KDTree(corners[theirs.knots]).query(knots)
    twins = theirs.knots[nearest]
    alike = np.isclose(turns, theirs.turns[twins // 2], rtol=_SAME_TURN) & (gaps < 4 * sags)
    off |= alike & lifted(corners[twins] - knots, twins // 2, slack)
    return bool(off.sum() <= min(_STRAY_SHARE * len(off), _STRAY_KNOTS))


def largest_distance(own: Surface, other: Surface, fit: Similarity, starts: Points) -> float:
    """How far `own` lies from `other` at most, by climbing from points on or near it."""
    rng = np.random.default_rng(0)
    for step in np.geomspace(0.03, 1e-4, _CLIMBS):
        tried = starts[:, None] + step * rng.normal(size=(len(starts), _STEPS_TRIED, 3))
        tried[:, 0] = starts
        tried = tried.reshape(-1, 3) + own.tree.nearest(tried.reshape(-1, 3))[0]
        distances = other.tree.distances(fit(tried)).reshape(len(starts), -1)
        starts = tried[distances.argmax(axis=1) + _STEPS_TRIED * np.arange(len(starts))]
    return float(distances.max())


def _tilted(
    own: Surface, other: Surface, fit: Similarity, spots: Spots, met: np.ndarray, rounding: float
) -> np.ndarray:
    """Which spots meet a face that runs another way. A sliver's own normal is noise."""
    normals = fit.turn(own.tessellation.normals[spots.faces])
    cosines = np.abs((normals * other.tessellation.normals[met[: len(normals)]]).sum(axis=1))
    solid = own.tessellation.heights[spots.faces] > 2 * rounding
    return np.flatnonzero(solid & (cosines < np.cos(_TILT)))
