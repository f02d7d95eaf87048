"""Where two aligned surfaces lie apart, and whether their meshing there explains it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree

from geojax.geometry.alignment import Similarity
from geojax.geometry.closest import Lengths
from geojax.geometry.surface import Spots, Surface
from geojax.geometry.tessellation import CREASE
from geojax.mesh.records import Points

_SAG_MARGIN = 1.5  # the sag is an estimate
_TILT = CREASE + np.radians(10)
_SAME_TURN = 0.05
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
    """Whether `own`'s knots can lie on the curved surface that `other` stands for.

    A mesh's sag explains nothing at its own knots. So this tells a hole from one that is wider by
    less than the sag. Most knots of a patch must agree, since one at a cut lies under the curve.
    """
    ours, theirs = own.tessellation.knots, other.tessellation.knots
    if not (len(ours.points) and len(theirs.points)):
        return True
    points, normals = fit(ours.points), fit.turn(ours.normals)
    slack = own.rounding + other.rounding + _KNOT_SLACK * ours.sags
    sags = other.tree.widest_margin(points, slack + ours.sags, other.tessellation.sags)
    # The rim of a wider hole still lies on the other's flat face, so only parallel faces count.
    off = ~other.tree.has_parallel(points, tolerance * (slack + _SAG_MARGIN * sags), normals, _TILT)

    # Where both are the same polygon, the other's sag explains nothing either.
    gaps, nearest = KDTree(theirs.points).query(points)
    facing = np.abs((normals * theirs.normals[nearest]).sum(axis=1)) > np.cos(ours.turns)
    alike = np.isclose(ours.turns, theirs.turns[nearest], rtol=_SAME_TURN) & (gaps < 4 * ours.sags)
    rises = np.abs(((points - theirs.points[nearest]) * normals).sum(axis=1))
    aside = np.sqrt((gaps**2 - rises**2).clip(min=0))
    lifted = facing & alike & (rises > tolerance * (slack + np.sin(2 * ours.turns) * aside))
    return not (
        lifted.any() or np.any(2 * np.bincount(ours.patches, off) > np.bincount(ours.patches))
    )


def _tilted(
    own: Surface, other: Surface, fit: Similarity, spots: Spots, met: np.ndarray, rounding: float
) -> np.ndarray:
    """Which spots meet a face that runs another way. A sliver's own normal is noise."""
    normals = fit.turn(own.tessellation.normals[spots.faces])
    cosines = np.abs((normals * other.tessellation.normals[met[: len(normals)]]).sum(axis=1))
    solid = own.tessellation.heights[spots.faces] > 2 * rounding
    return np.flatnonzero(solid & (cosines < np.cos(_TILT)))
