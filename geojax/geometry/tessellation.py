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
_CUT_SHORT = 1.1
_PLANES = 12


class Knots(NamedTuple):
    """The ends of the borders at which facets turn gently. A tessellator puts these on the surface.

    Each has the mean of the two facets' normals, the angle between them, their sag, and the
    number of its `patch`: the region that no crease divides.
    """

    points: Points
    normals: Points
    turns: Lengths
    sags: Lengths
    patches: Labels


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

        patches = components(len(faces), pairs[turns < CREASE])
        gentle = (turns < CREASE) & (facets[pairs[:, 0]] != facets[pairs[:, 1]])
        pairs, ends, turns = pairs[gentle], ends[gentle], turns[gentle]
        sags = _facet_sags(vertices, faces, normals, facets, pairs, ends, turns)[facets]
        means = (own + other)[gentle] / (2 * np.cos(turns / 2))[:, None]
        tips, edge = _border_ends(ends, facets[pairs])
        deepest, patch = sags[pairs[edge]].max(axis=1), patches[pairs[edge, 0]]
        knots = Knots(vertices[tips], means[edge], turns[edge], deepest, patch)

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
    # A ring spreads far and is narrow, which its long borders show.
    borders = np.zeros((len(areas), 3, 3))
    np.add.at(
        borders, beside, (lengths[:, None, None] * along[:, :, None] * along[:, None])[:, None]
    )
    parallel = np.einsum("ei,esij,ej->es", along, borders[beside], along)
    widths = np.minimum(widths, 3 * areas[beside] / parallel)
    # A fillet does not bend the large flat face beside it.
    narrower = widths.min(axis=1, keepdims=True)
    chords = np.minimum(widths, _UNEVEN * narrower)
    drops = chords**2 / widths * turns[:, None] / 8
    fronts = np.zeros((len(areas), 3))
    fronts[facets] = normals
    towards = vertices[faces[pairs[:, ::-1]]].mean(axis=2) - vertices[ends[:, :1]]
    hollow = (fronts[beside] * towards).sum(axis=2) > 0
    drops *= _continued(2 * beside + hollow, narrower[:, 0] * turns)[:, None]
    # A strip of a cylinder has two such borders and one sag. On a sphere, the borders add up.
    added = np.bincount(beside.ravel(), (drops * lengths[:, None] * widths / 2).ravel(), len(areas))
    deepest = np.zeros(len(areas))
    np.maximum.at(deepest, beside.ravel(), drops.ravel())
    sags = np.clip(added / areas, deepest, 3 * deepest)
    # A facet that another face cut short lies as deep under the curve as its whole neighbour.
    narrowed = widths < _CUT_SHORT * widths[:, ::-1]
    np.maximum.at(sags, beside[narrowed], sags[beside[:, ::-1][narrowed]])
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


def _continued(bends: Int[np.ndarray, "edges 2"], steps: Lengths) -> Lengths:
    """From 0 to 1: how far each turn is one of three in a row that go the same way.

    `bends` numbers the facets at each edge, apart for the two ways in which they can bend there.
    A ridge or a ramp is meant as it is, however gently it turns.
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
    return (_UNEVEN * in_a_row[bends].max(axis=1) / steps.clip(min=1e-300)).clip(max=1)


def _border_ends(
    ends: Int[np.ndarray, "edges 2"], beside: Int[np.ndarray, "edges 2"]
) -> tuple[Labels, Labels]:
    """The vertex at each end of a border, and its edge. Those between came from dividing faces."""
    rows = np.column_stack([ends.ravel(), np.repeat(np.sort(beside, axis=1), 2, axis=0)])
    firsts, places = unique_rows(rows)
    tips = firsts[np.bincount(places, minlength=len(firsts)) == 1]
    return rows[tips, 0], tips // 2
