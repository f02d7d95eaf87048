"""What a mesh's flat triangles say of the curved surface that they stand for.

A chord of width w that turns by θ at its ends lies up to wθ/8 from its arc. That is its sag.
Widths are those of facets, the flat regions, so that dividing a triangle changes nothing.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from geojax.geometry.closest import Lengths
from geojax.mesh.records import Faces, Points, face_areas, pair_lengths
from geojax.mesh.topology import Edges, Labels, components, unique_rows

# CAD programs step by up to half a radian along a curve. A polygon of 12 sides is meant as one.
CREASE = np.radians(29.5)

_FLAT, _NOISY = np.radians(0.05), np.radians(1)
_UNEVEN = 3  # how far the steps along one curve may differ, in width and in sag
_PLANES = 12


class Knots(NamedTuple):
    """The ends of the borders at which facets turn gently. A tessellator puts these on the surface.

    Each has the mean of the two facets' normals, the angle between them, and their sag.
    """

    points: Points
    normals: Points
    turns: Lengths
    sags: Lengths


class Tessellation(NamedTuple):
    """Each face's normal, least height and sag; the knots; the normals of the largest facets."""

    normals: Points
    heights: Lengths
    sags: Lengths
    knots: Knots
    planes: Points

    @classmethod
    def of(cls, vertices: Points, faces: Faces, rounding: float) -> Self:
        """`rounding` is how far the precision of the coordinates may have moved a vertex."""
        edges, areas = Edges.of(faces), face_areas(vertices, faces)
        first, second, third = vertices[faces.T]
        normals = np.cross(second - first, third - first) / (2 * areas[:, None])
        heights = 2 * areas / pair_lengths(vertices, edges.ends).reshape(-1, 3).max(axis=1)

        sides = edges.twin_pairs()
        pairs, ends = sides // 3, edges.ends[sides[:, 0]]
        # Winding is not to be trusted: neighbours agree if they run their edge opposite ways.
        agree = np.where(ends[:, :1] == edges.ends[sides[:, 1], :1], -1, 1)
        own, other = normals[pairs[:, 0]], agree * normals[pairs[:, 1]]
        turns = 2 * np.arcsin((np.linalg.norm(own - other, axis=1) / 2).clip(max=1))
        flat = turns < (rounding / 5 / heights[pairs].min(axis=1)).clip(_FLAT, _NOISY)
        facets = components(len(faces), pairs[flat])

        gentle = (turns < CREASE) & (facets[pairs[:, 0]] != facets[pairs[:, 1]])
        pairs, ends, turns = pairs[gentle], ends[gentle], turns[gentle]
        sags = _facet_sags(vertices, faces, normals, facets, pairs, ends, turns)[facets]
        means = (own + other)[gentle] / (2 * np.cos(turns / 2))[:, None]
        knots = _knots(vertices, ends, facets[pairs], means, turns, sags[pairs].max(axis=1))

        largest = np.argsort(-np.bincount(facets, areas), kind="stable")[:_PLANES]
        planes = normals[[np.argmax(areas * (facets == facet)) for facet in largest]]
        return cls(normals, heights, sags, knots, planes)


def _facet_sags(
    vertices: Points,
    faces: Faces,
    normals: Points,
    facets: Labels,
    pairs: Int[np.ndarray, "edges 2"],
    ends: Int[np.ndarray, "edges 2"],
    turns: Lengths,
) -> Lengths:
    """From the gentle edges between facets: the `pairs` of faces, the `ends` and the turns."""
    areas, spreads = _facet_moments(vertices, faces, facets)
    beside, lengths = facets[pairs], pair_lengths(vertices, ends)
    along = (vertices[ends[:, 1]] - vertices[ends[:, 0]]) / lengths[:, None]
    across = np.cross(normals[pairs], along[:, None])
    widths = np.sqrt(12 * np.abs(np.einsum("esi,esij,esj->es", across, spreads[beside], across)))
    # A fillet does not bend the large flat face beside it.
    narrower = widths.min(axis=1, keepdims=True)
    chords = np.minimum(widths, _UNEVEN * narrower)
    drops = chords**2 / widths * turns[:, None] / 8
    drops *= _continued(beside, narrower[:, 0] * turns, len(areas))[:, None]
    # A strip of a cylinder has two such borders and one sag. On a sphere, the borders add up.
    added = np.bincount(beside.ravel(), (drops * lengths[:, None] * widths / 2).ravel(), len(areas))
    sags = added / areas
    np.maximum.at(sags, beside.ravel(), drops.ravel())
    return sags


def _facet_moments(
    vertices: Points, faces: Faces, facets: Labels
) -> tuple[Lengths, Float[np.ndarray, "facets 3 3"]]:
    """Each facet's area and covariance, which the midpoints of the sides give exactly."""
    weights, corners = face_areas(vertices, faces), vertices[faces]
    areas = np.bincount(facets, weights)
    shares = weights / areas[facets]
    centres, spreads = np.zeros((len(areas), 3)), np.zeros((len(areas), 3, 3))
    np.add.at(centres, facets, shares[:, None] * corners.mean(axis=1))
    midpoints = (corners + corners[:, [1, 2, 0]]) / 2 - centres[facets, None]
    np.add.at(spreads, facets, shares[:, None, None] / 3 * (midpoints.mT @ midpoints))
    return areas, spreads


def _continued(beside: Int[np.ndarray, "edges 2"], steps: Lengths, count: int) -> Lengths:
    """From 0 to 1: how far each turn goes on at another border. A lone ridge is no curve."""
    firsts, border = unique_rows(np.sort(beside, axis=1))
    facets, sizes = beside[firsts].ravel(), np.repeat(steps[firsts], 2)
    order = np.lexsort((-sizes, facets))
    leads = np.zeros(len(order), bool)
    leads[order] = np.diff(facets[order], prepend=-1) > 0
    largest, second = np.zeros((2, count))
    largest[facets[leads]] = sizes[leads]
    np.maximum.at(second, facets[~leads], sizes[~leads])
    others = np.where(leads, second[facets], largest[facets]).reshape(-1, 2).max(axis=1)
    return (_UNEVEN * others[border] / steps.clip(min=1e-300)).clip(max=1)


def _knots(
    vertices: Points,
    ends: Int[np.ndarray, "edges 2"],
    beside: Int[np.ndarray, "edges 2"],
    normals: Points,
    turns: Lengths,
    sags: Lengths,
) -> Knots:
    """A vertex in the middle of a border came from dividing flat triangles, and is no knot."""
    rows = np.column_stack([ends.ravel(), np.repeat(np.sort(beside, axis=1), 2, axis=0)])
    firsts, places = unique_rows(rows)
    tips = firsts[np.bincount(places, minlength=len(firsts)) == 1]
    return Knots(vertices[rows[tips, 0]], normals[tips // 2], turns[tips // 2], sags[tips // 2])
