"""Estimating how far a mesh's flat triangles lie from the curved surface that they approximate.

A chord of width w that turns by θ at its ends lies up to wθ/8 from its arc. That is its sag
(sagitta, or chordal deviation). Widths are those of facets, the connected regions of coplanar
faces, so that dividing a triangle changes nothing.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from geojax._base.compiled import kernel
from geojax.geometry.registration.closest import Lengths
from geojax.mesh.records import Faces, Points, face_areas, pair_lengths
from geojax.mesh.topology import Edges, Labels, components, group_sums, unique_rows

# Faces that meet at this angle or more form a designed crease, and not a step of a curve. CAD
# programs step by up to half a radian (28.6°), and a polygon of 12 sides (30°) is meant as one.
CREASE_ANGLE = np.radians(29.5)

# These were set by judgement while the test for duplicates was developed, on the FreeCAD library
# and on the printed parts of the Original Prusa i3.
_MIN_COPLANAR_ANGLE = np.radians(0.05)  # below this, faces are coplanar whatever the rounding
_MAX_COPLANAR_ANGLE = np.radians(1)  # above this, rounding never makes faces count as coplanar
_MAX_STEP_RATIO = 3  # the factor by which the steps along one curve may differ, in width and in sag
_TRIMMED_WIDTH_RATIO = 1.1  # a facet below this times its neighbour's width may be trimmed
_PLANE_COUNT = 12  # the number of largest facets whose normals are kept for alignment


class Borders(NamedTuple):
    """The edges at which facets meet below `CREASE_ANGLE`, as the steps of a curve do.

    Attributes:
        ends: The positions of each edge's two ends.
        normals: The mean of its two facets' normals.
        angles: The angle between those normals, in radians.
        facet_sags: The larger of the two facets' sags.
        sags: The sag along the edge itself: zero on a straight line of the surface.
        knots: Indices into the flattened `ends` at which the border between two facets stops. A
            tessellator puts those vertices on the curved surface.
    """

    ends: Float[np.ndarray, "_edges 2 3"]
    normals: Points
    angles: Lengths
    facet_sags: Lengths
    sags: Lengths
    knots: Labels


class Tessellation(NamedTuple):
    """What a mesh's triangles show of the curved surface that they approximate.

    Attributes:
        normals: The unit normal of each face.
        heights: The least height of each face, which is small for a sliver.
        sags: The sag of each face's facet.
        borders: The edges at which facets meet at a small angle.
        planes: The normals of the largest facets, the largest first.
    """

    normals: Points
    heights: Lengths
    sags: Lengths
    borders: Borders
    planes: Points

    @classmethod
    def of(cls, vertices: Points, faces: Faces, rounding: float) -> Self:
        """Analyse a mesh whose vertices may have been moved by up to `rounding`."""
        edges, areas = Edges.of(faces), face_areas(vertices, faces)
        first, second, third = vertices[faces.T]
        normals = np.cross(second - first, third - first) / (2 * areas[:, None])
        heights = 2 * areas / pair_lengths(vertices, edges.ends).reshape(-1, 3).max(axis=1)

        sides = edges.twin_pairs()
        pairs, ends = sides // 3, edges.ends[sides[:, 0]]
        # The winding may be inconsistent. Two faces agree if they run along their edge in opposite
        # directions.
        agree = np.where(ends[:, :1] == edges.ends[sides[:, 1], :1], -1, 1)
        own, other = normals[pairs[:, 0]], agree * normals[pairs[:, 1]]
        angles = 2 * np.arcsin((np.linalg.norm(own - other, axis=1) / 2).clip(max=1))
        tilt_by_rounding = rounding / 5 / heights[pairs].min(axis=1)
        flat = angles < tilt_by_rounding.clip(_MIN_COPLANAR_ANGLE, _MAX_COPLANAR_ANGLE)
        facets = components(len(faces), pairs[flat])

        gentle = (angles < CREASE_ANGLE) & (facets[pairs[:, 0]] != facets[pairs[:, 1]])
        pairs, ends, angles = pairs[gentle], ends[gentle], angles[gentle]
        sags, lengthwise = _estimate_sags(vertices, faces, normals, facets, pairs, ends, angles)
        means = (own + other)[gentle] / (2 * np.cos(angles / 2))[:, None]
        deepest, knots = sags[facets[pairs]].max(axis=1), _find_knots(ends, facets[pairs])
        borders = Borders(vertices[ends], means, angles, deepest, lengthwise, knots)

        largest = np.argsort(-np.bincount(facets, areas), kind="stable")[:_PLANE_COUNT]
        planes = normals[[np.argmax(areas * (facets == facet)) for facet in largest]]
        return cls(normals, heights, sags[facets], borders, planes)


def _estimate_sags(
    vertices: Points,
    faces: Faces,
    normals: Points,
    facets: Labels,
    pairs: Int[np.ndarray, "edges 2"],
    ends: Int[np.ndarray, "edges 2"],
    angles: Lengths,
) -> tuple[Lengths, Lengths]:
    """Estimate the sag of each facet, and the sag along each border edge.

    `facets` labels the faces. `pairs`, `ends` and `angles` give each border edge's two faces, its
    two vertices and its dihedral angle.
    """
    areas, covariances = _facet_moments(vertices, faces, facets)
    beside, lengths = facets[pairs], pair_lengths(vertices, ends)[:, None]
    along = np.repeat(np.diff(vertices[ends], axis=1) / lengths[:, None], 2, axis=1)
    across = np.cross(normals[pairs], along)

    quadratic_form = partial(_quadratic_forms, beside)
    summed_tensors = partial(_summed_tensors, len(areas), beside)

    # A facet's width across a border follows from its covariance. That overstates the width of a
    # ring, so it is capped by the area over the length of the borders that are parallel.
    parallel = quadratic_form(summed_tensors(np.repeat(lengths, 2, axis=1), along), along)
    spreads = np.sqrt(12 * quadratic_form(covariances, across))
    widths = np.minimum(spreads, 3 * areas[beside] / parallel)
    # A fillet does not bend the large flat face beside it.
    narrower = widths.min(axis=1, keepdims=True)
    bends = angles[:, None] * (_MAX_STEP_RATIO * narrower / widths).clip(max=1) ** 2
    fronts = np.zeros((len(areas), 3))
    fronts[facets] = normals
    centroids = sum(vertices.take(corner, axis=0) for corner in faces.T) / 3
    towards = np.take(centroids, pairs[:, ::-1], axis=0) - vertices[ends[:, :1]]
    concave = np.einsum("esx,esx->es", fronts.take(beside, axis=0), towards) > 0
    bends *= _curve_confidence(2 * beside + concave, narrower[:, 0] * angles)[:, None]

    # A strip of a cylinder has two such borders and one sag. On a sphere, the borders add up.
    curvatures, deepest = bends * lengths / (2 * areas[beside]), np.zeros(len(areas))
    np.maximum.at(deepest, beside, widths * bends / 8)
    added = np.bincount(beside.ravel(), (curvatures * widths**2 / 8).ravel(), len(areas))
    sags = np.clip(added, deepest, 3 * deepest)
    # A facet that another face cut short lies as deep under the curve as its whole neighbour.
    narrowed = widths < _TRIMMED_WIDTH_RATIO * widths[:, ::-1]
    np.maximum.at(sags, beside[narrowed], sags[beside[:, ::-1][narrowed]])

    border = unique_rows(np.sort(beside, axis=1))[1]
    chords = np.bincount(border, lengths[:, 0])[border, None]
    lengthwise = quadratic_form(summed_tensors(curvatures, across), along) * chords**2 / 8
    return sags, np.minimum(lengthwise, sags[beside]).max(axis=1)


def _facet_moments(
    vertices: Points, faces: Faces, facets: Labels
) -> tuple[Lengths, Float[np.ndarray, "facets 3 3"]]:
    """Return each facet's area and covariance, which the sides' midpoints give exactly."""
    weights, corners = face_areas(vertices, faces), vertices.take(faces, axis=0)
    areas = np.bincount(facets, weights)
    shares = weights / areas[facets]
    centroids = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3
    centres = group_sums(facets, shares[:, None] * centroids)
    midpoints = (corners + corners.take([1, 2, 0], axis=1)) / 2 - centres[facets, None]
    labels, thirds = facets[:, None].repeat(3, axis=1), shares[:, None].repeat(3, axis=1) / 3
    return areas, _summed_tensors(len(areas), labels, thirds, midpoints)


@kernel
def _summed_tensors(
    count: int, facets: np.ndarray, weights: np.ndarray, directions: np.ndarray
) -> Float[np.ndarray, "facets 3 3"]:
    """Return for each of `count` facets the weighted sum of ddᵀ over its `directions`."""
    tensors = np.zeros((count, 3, 3))
    for row, side in np.ndindex(facets.shape):
        for i in range(3):
            for j in range(3):
                product = directions[row, side, i] * directions[row, side, j]
                tensors[facets[row, side], i, j] += weights[row, side] * product
    return tensors


@kernel
def _quadratic_forms(facets: np.ndarray, tensors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return |dᵀTd| for each of the `directions`, with the tensor T of its facet."""
    forms = np.zeros(facets.shape)
    for row, side in np.ndindex(facets.shape):
        for i in range(3):
            for j in range(3):
                product = directions[row, side, i] * directions[row, side, j]
                forms[row, side] += tensors[facets[row, side], i, j] * product
    return np.abs(forms)


def _curve_confidence(bends: Int[np.ndarray, "edges 2"], steps: Lengths) -> Lengths:
    """Return for each border edge how surely it is a step of a curve, from 0 to 1.

    A curve has at least three turns in a row that bend the same way and are of similar size. A
    single ridge or ramp is meant as it is, however gently it turns.

    Args:
        bends: For each side of each edge, twice the facet's label, plus 1 if it is concave there.
        steps: The size of each edge's turn: its angle times the narrower facet's width.
    """
    firsts = unique_rows(np.sort(bends, axis=1))[0]
    facets, sizes = bends[firsts].ravel(), np.repeat(steps[firsts], 2)
    order = np.lexsort((-sizes, facets))
    leads = np.zeros(len(order), bool)
    leads[order] = np.diff(facets[order], prepend=-1) > 0
    largest, second, in_a_row = np.zeros((3, facets.max(initial=0) + 1))
    largest[facets[leads]] = sizes[leads]
    np.maximum.at(second, facets[~leads], sizes[~leads])
    on_both_sides = np.where(leads, second[facets], largest[facets]).reshape(-1, 2).min(axis=1)
    np.maximum.at(in_a_row, facets, np.minimum(np.repeat(on_both_sides, 2), sizes))
    return (_MAX_STEP_RATIO * in_a_row[bends].max(axis=1) / steps.clip(min=1e-300)).clip(max=1)


def _find_knots(ends: Int[np.ndarray, "edges 2"], beside: Int[np.ndarray, "edges 2"]) -> Labels:
    """Return the corners of the flat facets, where borders end, as indices into `ends.ravel()`.

    `beside` holds each edge's two facets. A vertex in the middle of a border came from dividing
    flat faces, and is no knot.
    """
    rows = np.column_stack([ends.ravel(), np.repeat(np.sort(beside, axis=1), 2, axis=0)])
    firsts, indices = unique_rows(rows)
    return firsts[np.bincount(indices, minlength=len(firsts)) == 1]
