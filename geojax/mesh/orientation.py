"""Winding a mesh's faces so that their normals point outwards, however its file wound them."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from geojax.mesh.records import Faces, Pairs, Points
from geojax.mesh.solids import MAX_LEAK, consistently_wound, volumes
from geojax.mesh.topology import Edges, unique_rows

# An open surface is turned over if its normals point at its centroid by this much on balance, on a
# scale from 0 to 1. A flatter one has no clear inside, and keeps its winding. Set by judgement.
_MIN_INWARD_BALANCE = 0.2
# Where more than two faces meet, two continue each other if the cosine between their normals is
# above this. Set by judgement.
_MIN_CONTINUING_COSINE = 0.7
# Each face at such an edge is tried with this many of the others, which bounds the work.
_MAX_PARTNERS = 3


def wound_outwards(vertices: Points, faces: Faces) -> Faces:
    """Return the `faces`, wound consistently and so that their normals point outwards.

    Each closed patch is judged by the sign of its own volume. The open patches are judged together,
    by whether their normals point away from their centroid.
    """
    edges = Edges.of(faces)
    rewound = consistently_wound(faces, edges, _smoothest_tree(vertices, faces, edges))
    # Where a scan's thin sheets touch, the tree may pass the wrong winding to a whole sheet.
    if _conflicts(edges, (rewound != faces).any(axis=1)) <= _conflicts(edges, np.zeros(len(faces))):
        faces = rewound
    patches = edges.patches()
    enclosed, leaks = volumes(vertices, faces, patches)
    is_open, must_flip = (leaks >= MAX_LEAK)[patches], (enclosed < 0)[patches]
    if is_open.any():
        a, b, c = vertices[faces[is_open].T]
        normals, centres = np.cross(b - a, c - a), (a + b + c) / 3
        areas = np.linalg.norm(normals, axis=1)
        offsets = centres - areas @ centres / areas.sum().clip(min=1e-300)
        scale = areas @ np.linalg.norm(offsets, axis=1)
        must_flip[is_open] = np.vdot(normals, offsets) < -_MIN_INWARD_BALANCE * scale
    return np.where(must_flip[:, None], faces[:, ::-1], faces)


def _conflicts(edges: Edges, is_flipped: np.ndarray) -> int:
    """Count the edges whose two faces are wound differently, once those marked are flipped."""
    pairs = edges.twin_pairs()
    same_way = edges.ends[pairs[:, 0], 0] == edges.ends[pairs[:, 1], 0]
    return int(np.sum(same_way != np.not_equal(*is_flipped[pairs.T // 3])))


def _smoothest_tree(vertices: Points, faces: Faces, edges: Edges) -> Pairs:
    """Return the pairs of half-edges across which to pass the winding from face to face.

    One fold in a scan makes a whole surface non-orientable. So the pairs are a spanning forest that
    prefers flat edges, as in Hoppe et al. (1992), and the disagreement stays at the fold.
    """
    pairs, junctions = edges.twin_pairs(), _junction_pairs(edges)
    is_junction = np.arange(len(pairs) + len(junctions)) >= len(pairs)
    pairs = np.concatenate([pairs, junctions])
    same_way = edges.ends[pairs[:, 0], 0] == edges.ends[pairs[:, 1], 0]
    if not same_way.any():
        return pairs
    a, b, c = vertices[faces.T]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-300)
    cosines = np.vecdot(*normals[pairs.T // 3]) * np.where(same_way, -1, 1)

    # The costs are ranks, so that each edge of the tree tells which pair it is.
    ranked = np.flatnonzero(~is_junction | (cosines > _MIN_CONTINUING_COSINE))
    ranked = ranked[np.argsort(-cosines[ranked], kind="stable")]
    ranked = ranked[np.sort(unique_rows(np.sort(pairs[ranked] // 3, axis=1))[0])]
    graph = coo_array(
        (1.0 + np.arange(len(ranked)), tuple(pairs[ranked].T // 3)), (len(faces),) * 2
    )
    return pairs[ranked[minimum_spanning_tree(graph).data.astype(np.int64) - 1]]


def _junction_pairs(edges: Edges) -> Pairs:
    """Return pairs of half-edges that lie on one edge with more than two faces."""
    sides = np.flatnonzero(edges.sharing > 2)
    if not len(sides):
        return np.zeros((0, 2), np.int64)
    numbers = unique_rows(np.sort(edges.ends[sides], axis=1))[1]
    sides, numbers = sides[np.argsort(numbers, kind="stable")], np.sort(numbers)
    return np.concatenate(
        [
            np.column_stack([sides[:-step], sides[step:]])[numbers[:-step] == numbers[step:]]
            for step in range(1, _MAX_PARTNERS + 1)
        ]
    )
