"""Where two aligned surfaces lie apart, and whether their tessellation there explains it.

A face's sag (sagitta, or chordal deviation) is how far it may lie from the curved surface that it
approximates. A border is a line along which two flat regions meet at a small angle, and knots are
the vertices where borders end: those lie on the curved surface itself.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geojax.geometry.registration.closest import BoxTree, Lengths, PointMask
from geojax.geometry.registration.surface import Surface, SurfacePoints
from geojax.geometry.registration.tessellation import CREASE_ANGLE, Borders
from geojax.geometry.registration.transforms import Similarity, unit_vectors
from geojax.mesh.records import Points
from geojax.mesh.topology import Labels

# These were set by judgement while the test for duplicates was developed, on the FreeCAD library
# and on the printed parts of the Original Prusa i3.
SAG_MARGIN = 1.5  # a safety factor on the sag, which is only an estimate
_MAX_TILT = CREASE_ANGLE + np.radians(10)  # the largest angle between faces that count as parallel
_ANGLE_TOLERANCE = 0.05  # the relative difference between the angles of borders that correspond
_KNOT_SLACK = 0.25  # the share of the sag that is allowed at a knot, for the error of the alignment
# A few knots may disagree, since a sliver gives one a false normal. A real feature has more.
_MAX_OUTLIER_SHARE = 0.002  # the largest share of the knots that may disagree
_MAX_OUTLIER_KNOTS = 3  # the largest number of them
_CLIMBING_STARTS = 16  # the points of each surface from which the Hausdorff distance is sought
_CLIMBING_STEPS = np.geomspace(0.03, 1e-4, 10)  # the length of the random steps in each round
_STEPS_PER_ROUND = 12  # the number of random steps that are tried from each point in a round


class Deviation(NamedTuple):
    """How far points of one surface lie from another.

    Attributes:
        points: The points that were tested, in their own surface's frame.
        distances: The distance from each to the other surface.
        unexplained: Whether each differs by more than rounding and tessellation explain.
    """

    points: Points
    distances: Lengths
    unexplained: PointMask


def measure_deviation(
    own: Surface, other: Surface, fit: Similarity, tolerance: float, count: int | None = None
) -> Deviation:
    """Measure how far `own` lies from `other`, and mark the points that truly differ.

    A point differs if it is farther from the other surface than the rounding and the sag of the
    faces around it. It also differs if no face that near is parallel to its own, so the walls of an
    engraving count even where it is shallower than the sag.

    Args:
        own: The surface whose points are tested.
        other: The surface that they are measured against.
        fit: The transform that puts `own` on `other`.
        tolerance: A factor on every distance that is allowed.
        count: Test this many points by area and as many by face. None tests every vertex and face.

    Returns:
        The points, their distances, and which of them differ.
    """
    probes = own.probe_points(count or len(own.centres.points) + len(own.samples.points))
    if count:
        return deviation_at(own, other, fit, tolerance, probes)
    outside = fit.inverse()(other.beyond_boundary)
    others = np.concatenate([own.vertices, outside + own.tree.nearest(outside)[0]])
    return deviation_at(own, other, fit, tolerance, probes, others)


def deviation_at(
    own: Surface,
    other: Surface,
    fit: Similarity,
    tolerance: float,
    probes: SurfacePoints,
    others: Points | None = None,
) -> Deviation:
    """Measure as `measure_deviation` does, but at the given points of `own`.

    Each of the `probes` belongs to a face, whose normal is tested too. The `others` belong to no
    one face, and only their distances are tested.
    """
    points = probes.points if others is None else np.concatenate([probes.points, others])
    offsets, closest = other.tree.nearest(fit(points))
    distances = np.linalg.norm(offsets, axis=1)
    rounding = tolerance * (own.rounding + other.rounding)

    normals = fit.rotate(own.tessellation.normals[probes.faces])
    cosines = np.abs(np.vecdot(normals, other.tessellation.normals[closest[: len(normals)]]))
    is_sliver = own.tessellation.heights[probes.faces] <= 2 * rounding  # its normal is unreliable
    tilted = np.flatnonzero(~is_sliver & (cosines < np.cos(_MAX_TILT)))
    doubtful = np.union1d(tilted, np.flatnonzero(distances > rounding))
    allowed = np.full(len(points), rounding)
    # A hole's sag also explains the edge of the flat face around it, so nearby faces count.
    at, reach = points[doubtful], distances[doubtful] + rounding
    sags = np.maximum(own.sag_near(at, reach), other.sag_near(fit(at), reach))
    allowed[doubtful] += tolerance * SAG_MARGIN * sags
    unexplained = distances > allowed
    at, reach = fit(points[tilted]), allowed[tilted]
    unexplained[tilted] |= ~other.tree.has_parallel(at, reach, normals[tilted], _MAX_TILT)
    return Deviation(points, distances, unexplained)


def knots_agree(own: Surface, other: Surface, fit: Similarity, tolerance: float) -> bool:
    """Return whether the knots of `own` can lie on the curved surface that `other` approximates.

    Sag explains nothing at a mesh's own knots, nor along a straight border of the other. So this
    sees a wider hole, a groove or a taper that is shallower than the sag.
    """
    ours, theirs = own.tessellation.borders, other.tessellation.borders
    if not (len(ours.knots) and len(theirs.knots)):
        return True
    edges, knots = ours.knots // 2, ours.ends.reshape(-1, 3)[ours.knots]
    normals = fit.rotate(ours.normals[edges])
    angles, sags = ours.angles[edges], ours.facet_sags[edges]
    slack = own.rounding + other.rounding + _KNOT_SLACK * sags
    # Where another face cuts a border short, its knot may lie under the curve by the border's sag,
    # and be shifted along the border by that face's sag. So each is tested a little way in.
    reach = slack + SAG_MARGIN * ours.sags[edges]
    inwards = ours.ends[edges].mean(axis=1) - knots
    depths = 2 * SAG_MARGIN * own.sag_near(knots, slack)
    shares = (depths / np.linalg.norm(inwards, axis=1)).clip(max=1)
    knots, points = fit(knots), fit(knots + shares[:, None] * inwards)

    def off_border(offsets: Points, closest: np.ndarray, allowed: Lengths) -> PointMask:
        """Return which knots lie too far above or below a nearby border of about their normal."""
        steepest = np.maximum(angles, theirs.angles[closest])
        facing = np.abs((normals * theirs.normals[closest]).sum(axis=1)) > np.cos(steepest)
        rises = np.abs((offsets * normals).sum(axis=1))
        aside = np.linalg.norm(np.cross(offsets, normals), axis=1)
        near = rises < 4 * np.maximum(sags, theirs.facet_sags[closest])
        # A curve leaves its tangent by a quarter of the angle; a knot's normal errs by half.
        slopes = SAG_MARGIN * (theirs.angles[closest] / 4 + angles / 2)
        return facing & near & (rises > tolerance * (allowed + slopes * aside))

    # The edge of a wider hole still lies on the other's flat face, so only parallel faces count.
    margins = SAG_MARGIN * other.sag_near(points, slack + sags + other.tree.distances(points))
    off = ~other.tree.has_parallel(points, tolerance * (reach + margins), normals, _MAX_TILT)

    corners = theirs.ends.reshape(-1, 3)
    segments = np.arange(len(corners)).reshape(-1, 2)[:, [0, 1, 1]]
    offsets, closest = BoxTree.of(corners, segments).nearest(points)
    doubt = SAG_MARGIN * theirs.sags[closest] + _KNOT_SLACK * theirs.facet_sags[closest]
    off |= off_border(offsets, closest, reach + doubt)
    allowed = tolerance * (slack + _KNOT_SLACK * sags)
    off |= _gaps_between_polygons(ours, edges, normals, theirs, closest, offsets) > allowed

    # Where both are tessellated alike, their knots must coincide.
    gaps, nearest = KDTree(corners[theirs.knots]).query(knots)
    twins = theirs.knots[nearest]
    alike = np.isclose(angles, theirs.angles[twins // 2], rtol=_ANGLE_TOLERANCE) & (gaps < 4 * sags)
    off |= alike & off_border(corners[twins] - knots, twins // 2, slack)
    return bool(off.sum() <= min(_MAX_OUTLIER_SHARE * len(off), _MAX_OUTLIER_KNOTS))


def _gaps_between_polygons(
    ours: Borders, edges: Labels, normals: Points, theirs: Borders, closest: Labels, offsets: Points
) -> Lengths:
    """Return how far the radii differ where two meshes cut a cylinder into equal steps, or else 0.

    A round part can be turned until its corners face the other's facets, whose sag then hides a
    change of radius. But a chord of a circle is perpendicular to the mean of the normals at its
    ends, however the corners are turned, and equal steps give those normals exactly.

    Args:
        ours: The borders of one mesh.
        edges: The edge among those of each point that is tested.
        normals: The normal at each point, in the other mesh's frame.
        theirs: The borders of the other mesh.
        closest: The edge among those that is closest to each point.
        offsets: The vector from each point to that edge.
    """
    angles, sags = ours.angles[edges], ours.facet_sags[edges]
    cosines = np.vecdot(normals, theirs.normals[closest])
    means = unit_vectors(normals + np.copysign(1, cosines)[:, None] * theirs.normals[closest])
    gaps = np.abs(np.vecdot(offsets, means))
    is_equal = np.isclose(angles, theirs.angles[closest], rtol=_ANGLE_TOLERANCE)
    is_equal &= np.isclose(sags, theirs.facet_sags[closest], rtol=2 * _ANGLE_TOLERANCE, atol=0)
    is_straight = ours.sags[edges] + theirs.sags[closest] < _ANGLE_TOLERANCE * sags
    return gaps * (is_equal & is_straight & (np.abs(cosines) > np.cos(angles)) & (gaps < 4 * sags))


def hausdorff_distance(fixed: Surface, moved: Surface, fit: Similarity) -> float:
    """Estimate the largest distance between two surfaces, once a `fit` puts `moved` on `fixed`.

    The farthest point is seldom a vertex, so hill climbing starts from the farthest of many points.
    """
    starts = []
    for own, other, onto in (moved, fixed, fit), (fixed, moved, fit.inverse()):
        points = np.vstack([own.vertices, own.centres.points, own.samples.points])
        starts.append(points[np.argsort(other.tree.distances(onto(points)))[-_CLIMBING_STARTS:]])
    there, back = one_sided_distances(fixed, moved, fit, *starts)
    return max(there, back * fit.factor)


def one_sided_distances(
    fixed: Surface, moved: Surface, fit: Similarity, on_moved: Points, on_fixed: Points
) -> tuple[float, float]:
    """Estimate the Hausdorff distances from `moved` to `fixed` and back, each in its target's unit.

    Both searches start from the points of both surfaces, `on_moved` and `on_fixed`, since the
    middle of a hole in one surface is a point of the other alone.
    """
    back = fit.inverse()
    there = _climb_to_farthest(moved, fixed, fit, np.vstack([on_moved, back(on_fixed)]))
    return there, _climb_to_farthest(fixed, moved, back, np.vstack([on_fixed, fit(on_moved)]))


def _climb_to_farthest(own: Surface, other: Surface, fit: Similarity, origins: Points) -> float:
    """Estimate the largest distance from `own`, placed by `fit`, to `other`.

    It is found by random hill climbing from `origins`, which are points on or near `own`.
    """
    rng = np.random.default_rng(0)
    for step in _CLIMBING_STEPS:
        tried = origins[:, None] + step * rng.normal(size=(len(origins), _STEPS_PER_ROUND, 3))
        tried[:, 0] = origins
        tried = (tried + own.tree.nearest(tried)[0]).reshape(-1, 3)
        distances = other.tree.distances(fit(tried)).reshape(len(origins), -1)
        origins = tried[distances.argmax(axis=1) + _STEPS_PER_ROUND * np.arange(len(origins))]
    return float(distances.max())
