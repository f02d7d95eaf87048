"""Where two aligned surfaces lie apart, and whether their tessellation there explains it.

A face's sag (sagitta, or chordal deviation) is how far it may lie from the curved surface that it
approximates. A border is a line along which two flat regions meet at a small angle, and knots are
the vertices where borders end: those lie on the curved surface itself.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree

from geojax.geometry.registration.alignment import Similarity
from geojax.geometry.registration.closest import BoxTree, Lengths
from geojax.geometry.registration.surface import Surface, SurfacePoints
from geojax.geometry.registration.tessellation import CREASE_ANGLE
from geojax.mesh.records import Points

_SAG_MARGIN = 1.5  # a safety factor, since the sag is an estimate
_MAX_TILT = CREASE_ANGLE + np.radians(10)  # between faces that count as parallel
_ANGLE_TOLERANCE = 0.05  # relative, between the dihedral angles of borders that correspond
# A few knots may disagree, since a sliver gives one a false normal. A real feature has more.
_MAX_OUTLIER_SHARE = 0.002
_MAX_OUTLIER_KNOTS = 3
_CLIMBERS, _CLIMBING_ROUNDS = 16, 10
_STEPS_PER_ROUND = 12
_KNOT_SLACK = 0.25  # of the sag, for the error of the alignment


class Deviation(NamedTuple):
    """How far points of one surface lie from another.

    Attributes:
        points: The points that were tested, in their own surface's frame.
        distances: The distance from each to the other surface.
        unexplained: Whether each differs by more than rounding and tessellation explain.
    """

    points: Points
    distances: Lengths
    unexplained: Bool[np.ndarray, " _points"]


def deviation(
    own: Surface, other: Surface, fit: Similarity, tolerance: float, count: int | None = None
) -> Deviation:
    """Measure how far `own` lies from `other`, and mark the points that truly differ.

    A point differs if it is farther from the other surface than the rounding and the sag of the
    faces around it. It also differs if no face that near is parallel to its own, so the walls of an
    engraving count even where it is shallower than the sag.

    Args:
        own: The surface whose points are tested.
        other: The surface that they are measured against.
        fit: The transform that lays `own` on `other`.
        tolerance: A factor on every distance that is allowed.
        count: Test this many points by area and as many by face. None tests every vertex and face.

    Returns:
        The points, their distances, and which of them differ.
    """
    probes = own.probe_points(count or len(own.centres.points) + len(own.samples.points))
    beyond_boundary = own.beyond_boundary[:0] if count else fit.inverse()(other.beyond_boundary)
    others = np.concatenate(
        [
            own.vertices[: 0 if count else None],
            beyond_boundary + own.tree.nearest(beyond_boundary)[0],
        ]
    )
    return deviation_at(own, other, fit, tolerance, probes, others)


def deviation_at(
    own: Surface,
    other: Surface,
    fit: Similarity,
    tolerance: float,
    probes: SurfacePoints,
    others: Points | None = None,
) -> Deviation:
    """As `deviation`, at these `probes`, and at `others` that belong to no one face."""
    points = probes.points if others is None else np.concatenate([probes.points, others])
    offsets, closest = other.tree.nearest(fit(points))
    distances = np.linalg.norm(offsets, axis=1)
    rounding = tolerance * (own.rounding + other.rounding)

    tilted = _tilted(own, other, fit, probes, closest, rounding)
    doubtful = np.union1d(tilted, np.flatnonzero(distances > rounding))
    allowed = np.full(len(points), rounding)
    # A hole's sag also explains the edge of the flat face around it, so nearby faces count.
    reach = distances[doubtful] + rounding
    sags = (
        surface.tree.widest_margin(at, reach, surface.tessellation.sags)
        for surface, at in ((own, points[doubtful]), (other, fit(points[doubtful])))
    )
    allowed[doubtful] += tolerance * _SAG_MARGIN * np.maximum(*sags)
    unexplained = distances > allowed
    normals = fit.rotate(own.tessellation.normals[probes.faces[tilted]])
    unexplained[tilted] |= ~other.tree.has_parallel(
        fit(points[tilted]), allowed[tilted], normals, _MAX_TILT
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
    normals = fit.rotate(ours.normals[edges])
    angles = ours.angles[edges]
    sags = ours.facet_sags[edges]
    slack = own.rounding + other.rounding + _KNOT_SLACK * sags
    # Where another face cuts a border short, its knot lies under the curve by the border's sag,
    # and along it by that face's. So the border is tested a little way in.
    reach = slack + _SAG_MARGIN * ours.sags[edges]
    inwards = ours.ends[edges].mean(axis=1) - knots
    depths = 2 * _SAG_MARGIN * own.tree.widest_margin(knots, slack, own.tessellation.sags)
    shares = (depths / np.linalg.norm(inwards, axis=1)).clip(max=1)
    knots, points = fit(knots), fit(knots + shares[:, None] * inwards)

    def lifted(
        offsets: Points, closest: np.ndarray, allowed: Lengths
    ) -> Bool[np.ndarray, " knots"]:
        """The knots that lie too far above or below a nearby point of a border that faces alike."""
        steepest = np.maximum(angles, theirs.angles[closest])
        facing = np.abs((normals * theirs.normals[closest]).sum(axis=1)) > np.cos(steepest)
        rises = np.abs((offsets * normals).sum(axis=1))
        aside = np.linalg.norm(np.cross(offsets, normals), axis=1)
        near = rises < 4 * np.maximum(sags, theirs.facet_sags[closest])
        # A curve leaves its tangent by a quarter of the angle; a knot's normal errs by half.
        slopes = _SAG_MARGIN * (theirs.angles[closest] / 4 + angles / 2)
        return facing & near & (rises > tolerance * (allowed + slopes * aside))

    # The edge of a wider hole still lies on the other's flat face, so only parallel faces count.
    around = slack + sags + other.tree.distances(points)
    margins = _SAG_MARGIN * other.tree.widest_margin(points, around, other.tessellation.sags)
    off = ~other.tree.has_parallel(points, tolerance * (reach + margins), normals, _MAX_TILT)

    corners = theirs.ends.reshape(-1, 3)
    segments = np.arange(len(corners)).reshape(-1, 2)[:, [0, 1, 1]]
    offsets, closest = BoxTree.of(corners, segments).nearest(points)
    doubt = _SAG_MARGIN * theirs.sags[closest] + _KNOT_SLACK * theirs.facet_sags[closest]
    off |= lifted(offsets, closest, reach + doubt)

    # Where both are cut alike, their knots coincide.
    gaps, nearest = KDTree(corners[theirs.knots]).query(knots)
    twins = theirs.knots[nearest]
    alike = np.isclose(angles, theirs.angles[twins // 2], rtol=_ANGLE_TOLERANCE) & (gaps < 4 * sags)
    off |= alike & lifted(corners[twins] - knots, twins // 2, slack)
    return bool(off.sum() <= min(_MAX_OUTLIER_SHARE * len(off), _MAX_OUTLIER_KNOTS))


def hausdorff_distance(fixed: Surface, moved: Surface, fit: Similarity) -> float:
    """Return the largest distance between two surfaces, once a `fit` lays `moved` on `fixed`.

    The farthest point is seldom a vertex, so it is climbed to from the farthest of many points.
    """
    ways = (moved, fixed, fit), (fixed, moved, fit.inverse())
    starts = []
    for own, other, onto in ways:
        points = np.vstack([own.vertices, own.centres.points, own.samples.points])
        starts.append(points[np.argsort(other.tree.distances(onto(points)))[-_CLIMBERS:]])
    # The middle of a hole is no point of its own surface, but lies on the other.
    there = largest_distance(*ways[0], np.vstack([starts[0], fit.inverse()(starts[1])]))
    back = largest_distance(*ways[1], np.vstack([starts[1], fit(starts[0])]))
    return max(there, back * fit.factor)


def largest_distance(own: Surface, other: Surface, fit: Similarity, origins: Points) -> float:
    """The one-sided Hausdorff distance from `own`, placed by `fit`, to `other`.

    It is estimated by random hill climbing from `origins`, which are points on or near `own`.
    """
    rng = np.random.default_rng(0)
    for step in np.geomspace(0.03, 1e-4, _CLIMBING_ROUNDS):
        tried = origins[:, None] + step * rng.normal(size=(len(origins), _STEPS_PER_ROUND, 3))
        tried[:, 0] = origins
        tried = tried.reshape(-1, 3) + own.tree.nearest(tried.reshape(-1, 3))[0]
        distances = other.tree.distances(fit(tried)).reshape(len(origins), -1)
        origins = tried[distances.argmax(axis=1) + _STEPS_PER_ROUND * np.arange(len(origins))]
    return float(distances.max())


def _tilted(
    own: Surface,
    other: Surface,
    fit: Similarity,
    probes: SurfacePoints,
    closest: np.ndarray,
    rounding: float,
) -> np.ndarray:
    """The probes whose closest face is not parallel to their own. Slivers' normals are ignored."""
    normals = fit.rotate(own.tessellation.normals[probes.faces])
    cosines = np.abs((normals * other.tessellation.normals[closest[: len(normals)]]).sum(axis=1))
    solid = own.tessellation.heights[probes.faces] > 2 * rounding
    return np.flatnonzero(solid & (cosines < np.cos(_MAX_TILT)))
