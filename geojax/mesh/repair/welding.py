"""Welding coincident vertices and cracks, and dropping zero-area and repeated faces."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax._base.errors import ShapeError
from geojax.mesh.records import Faces, Points, face_areas, morton_codes, no_pairs, pair_lengths
from geojax.mesh.topology import Edges, Labels, components, drop_unused, unique_faces, unique_rows

# Vertices within this share of the root of the area are welded. It is about the error of float32,
# or of six printed decimals.
_WELD_RADIUS = 1e-6
# A crack may be this share of the length of its boundary edges wide. It is under a half, so that no
# vertex is welded to its neighbour's counterpart.
_CRACK_SHARE_OF_EDGE = 0.3
_MAX_PARTNERS = 12  # the nearest neighbours that are tried for each vertex; set by judgement


class Welded(NamedTuple):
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
    distinct, groups = unique_rows(np.column_stack([morton_codes(vertices), vertices]))
    groups = _cluster_points(vertices[distinct], _WELD_RADIUS * size)[groups]
    positions = _group_centres(vertices, groups)
    has_area, useful = _select_faces(positions, groups[faces])
    kept = faces[useful]
    if len(positions) < len(vertices):
        # Coincident vertices stay separate if the surface is already closed around each of them,
        # and if welding would make none of their edges non-manifold.
        apart, joined = Edges.of(kept), Edges.of(groups[kept])
        must_weld = np.zeros(len(positions), bool)
        must_weld[joined.ends[apart.is_open | (joined.sharing > 2)]] = True
        copies = np.where(must_weld[groups], -1, np.arange(len(vertices)))
        firsts, renumbered = unique_rows(np.column_stack([groups, copies]))
        positions, groups = positions[groups[firsts]], renumbered
    return _make_welded(vertices, faces, positions, groups[kept], has_area)


def close_cracks(vertices: Points, faces: Faces, edges: Edges, width: float) -> Welded | None:
    """Weld boundary vertices that are within `width`, and much closer than their edges are long.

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
    has_area, useful = _select_faces(positions, groups[faces])
    return _make_welded(vertices, faces, positions, groups[faces[useful]], has_area)


def _cluster_points(points: Points, radius: float) -> Labels:
    """Label the points so that those within `radius` of each other share a label."""
    # Close points have close projections on any line. Sorting along two oblique lines therefore
    # rules out most points before a k-d tree is built.
    suspects = np.arange(len(points))
    for line in ((0.53, 0.61, 0.589), (0.81, -0.33, -0.484)):
        along = (points[suspects] - points[0]) @ line
        order = np.argsort(along)
        tight = np.flatnonzero(np.diff(along[order]) <= radius)
        suspects = suspects[np.flatnonzero(np.bincount(np.append(order[tight], order[tight + 1])))]
    close = _near_pairs(points[suspects], np.full(len(suspects), radius))
    return components(len(points), suspects[close])


def _near_pairs(points: Points, reach: Float[np.ndarray, " points"]) -> np.ndarray:
    """Return the index pairs of `points` whose distance is within the `reach` of both.

    Each point is also paired with itself.
    """
    if len(points) < 2:
        return no_pairs()
    gaps, partners = KDTree(points).query(points, _MAX_PARTNERS, distance_upper_bound=reach.max())
    row, column = np.nonzero(gaps <= np.minimum(reach[:, None], np.append(reach, 0)[partners]))
    return np.column_stack([row, partners[row, column]])


def _group_centres(vertices: Points, groups: Labels) -> Points:
    """Return the centre of the bounding box of each group of `vertices`.

    Unlike the mean, it does not depend on the order of the vertices or on repeats among them.
    """
    low, high = np.full((3, groups.max() + 1), np.inf), np.full((3, groups.max() + 1), -np.inf)
    for axis in range(3):
        np.minimum.at(low[axis], groups, vertices[:, axis])
        np.maximum.at(high[axis], groups, vertices[:, axis])
    return np.ascontiguousarray((low + high).T / 2)


def _select_faces(vertices: Points, faces: Faces) -> tuple[Bool[np.ndarray, " faces"], Labels]:
    """Return whether each face has an area, and the indices of the distinct faces among those."""
    spans = np.maximum(pair_lengths(vertices, faces[:, :2]), pair_lengths(vertices, faces[:, 1:]))
    has_area = face_areas(vertices, faces) > 1e-10 * spans**2
    if not has_area.any():
        raise ShapeError("has no area: all its faces are lines or points")
    return has_area, np.flatnonzero(has_area)[unique_faces(faces[has_area])]


def _make_welded(
    vertices: Points, faces: Faces, positions: Points, kept: Faces, has_area: np.ndarray
) -> Welded:
    """Build the result of welding from the new `positions` and the `kept` faces.

    The repairs are counted against the original `vertices` and `faces`, of which `has_area` marks
    those that did not collapse.
    """
    positions, kept = drop_unused(positions, kept)
    # Start each face at its lowest vertex, keeping its winding.
    kept = np.take_along_axis(kept, (kept.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    with_area = int(has_area.sum())
    merged_vertices, zero_area_faces = len(vertices) - len(positions), len(faces) - with_area
    return Welded(positions, kept, merged_vertices, zero_area_faces, with_area - len(kept))
