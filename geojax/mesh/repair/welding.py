"""Merging vertices that are one point of the surface, and dropping faces that add nothing to it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax._base.errors import ShapeError
from geojax.mesh.records import Faces, Points, face_areas, no_pairs, pair_lengths
from geojax.mesh.topology import (
    Edges,
    Labels,
    components,
    drop_unused,
    unique_faces,
    unique_rows,
    z_order_keys,
)

_WELD_RADIUS = 1e-6  # of √area: about what float32 and six decimals lose
_CRACK_SHARE_OF_EDGE = 0.3  # under a half, so that no vertex reaches its own neighbours' partners
_MAX_PARTNERS = 12  # the nearest neighbours that are tried for each vertex


@dataclass(frozen=True, eq=False)
class Welded:
    """A mesh after welding, with the numbers of vertices merged and of faces dropped."""

    vertices: Points
    faces: Faces
    merged_vertices: int
    zero_area_faces: int
    repeated_faces: int


def weld_coincident(vertices: Points, faces: Faces, size: float) -> Welded:
    """Weld vertices that are equal up to rounding, and sort the result by position.

    Sorting makes all that follows independent of the order in the file, and keeps neighbours close
    in memory. Closed surfaces that only touch keep a vertex each.

    Args:
        vertices: The positions.
        faces: The triangles.
        size: The square root of the area, which scales the tolerance.

    Returns:
        The welded mesh, without zero-area or repeated faces.
    """
    distinct, groups = unique_rows(np.column_stack([z_order_keys(vertices), vertices]))
    groups = _within_rounding(vertices[distinct], _WELD_RADIUS * size)[groups]
    positions = _group_centres(vertices, groups)
    has_area, useful = _useful_faces(positions, groups[faces])
    kept = faces[useful]
    if len(positions) < len(vertices):
        # Copies with a closed surface around each, and no edge in common, only touch.
        apart, joined = Edges.of(kept), Edges.of(groups[kept])
        must_weld = np.zeros(len(positions), bool)
        must_weld[joined.ends[apart.is_open | (joined.sharing > 2)]] = True
        copies = np.where(must_weld[groups], -1, np.arange(len(vertices)))
        firsts, renumbered = unique_rows(np.column_stack([groups, copies]))
        positions, groups = positions[groups[firsts]], renumbered
    return _result(vertices, faces, positions, groups[kept], has_area)


def close_cracks(vertices: Points, faces: Faces, edges: Edges, width: float) -> Welded | None:
    """Weld boundary vertices that are within `width`, and much closer than their neighbours.

    Returns:
        The welded mesh, or None if there is no such crack.
    """
    open_edges = edges.ends[edges.is_open]
    reach = np.full(len(vertices), width)
    limits = _CRACK_SHARE_OF_EDGE * pair_lengths(vertices, open_edges)
    np.minimum.at(reach, open_edges.ravel(), np.repeat(limits, 2))
    boundary = np.unique(open_edges)
    close = _near_pairs(vertices[boundary], reach[boundary])
    if np.all(close[:, 0] == close[:, 1]):
        return None
    groups = components(len(vertices), boundary[close])
    positions = _group_centres(vertices, groups)
    has_area, useful = _useful_faces(positions, groups[faces])
    return _result(vertices, faces, positions, groups[faces[useful]], has_area)


def _within_rounding(points: Points, radius: float) -> Labels:
    """Label the points so that those within `radius` of each other share a label."""
    # Close points are close along any line, which rules most out without a tree.
    suspects = np.arange(len(points))
    for line in ((0.53, 0.61, 0.589), (0.81, -0.33, -0.484)):
        along = (points[suspects] - points[0]) @ line
        order = np.argsort(along)
        tight = np.flatnonzero(np.diff(along[order]) <= radius)
        suspects = suspects[np.flatnonzero(np.bincount(np.append(order[tight], order[tight + 1])))]
    close = _near_pairs(points[suspects], np.full(len(suspects), radius))
    return components(len(points), suspects[close])


def _near_pairs(points: Points, reach: Float[np.ndarray, " points"]) -> np.ndarray:
    """Pairs of points that are each within the other's reach."""
    if len(points) < 2:
        return no_pairs()
    gaps, partners = KDTree(points).query(points, _MAX_PARTNERS, distance_upper_bound=reach.max())
    own, column = np.nonzero(gaps <= np.minimum(reach[:, None], np.append(reach, 0)[partners]))
    return np.column_stack([own, partners[own, column]])


def _group_centres(vertices: Points, groups: Labels) -> Points:
    """The middle of each group's box, which no order or repetition of its members changes."""
    low, high = np.full((3, groups.max() + 1), np.inf), np.full((3, groups.max() + 1), -np.inf)
    for axis in range(3):
        np.minimum.at(low[axis], groups, vertices[:, axis])
        np.maximum.at(high[axis], groups, vertices[:, axis])
    return np.ascontiguousarray((low + high).T / 2)


def _useful_faces(vertices: Points, faces: Faces) -> tuple[Bool[np.ndarray, " faces"], Labels]:
    """Which faces have an area, and the first of each distinct one among those, sorted."""
    spans = np.maximum(pair_lengths(vertices, faces[:, :2]), pair_lengths(vertices, faces[:, 1:]))
    has_area = face_areas(vertices, faces) > 1e-10 * spans**2
    if not has_area.any():
        raise ShapeError("has no area: all its faces are lines or points")
    return has_area, np.flatnonzero(has_area)[unique_faces(faces[has_area])]


def _result(
    vertices: Points, faces: Faces, positions: Points, kept: Faces, has_area: np.ndarray
) -> Welded:
    positions, kept = drop_unused(positions, kept)
    # Start each face at its lowest vertex, keeping its winding.
    kept = np.take_along_axis(kept, (kept.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    with_area = int(has_area.sum())
    return Welded(
        positions,
        kept,
        merged_vertices=len(vertices) - len(positions),
        zero_area_faces=len(faces) - with_area,
        repeated_faces=with_area - len(kept),
    )
