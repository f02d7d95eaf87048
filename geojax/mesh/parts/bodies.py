"""Finding the separate objects in a mesh that does not declare them, such as a plate in one STL.

A piece is a connected set of faces, and a body is a set of pieces that touch.
"""

from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax.mesh import topology
from geojax.mesh.records import Faces, Pairs, Points, face_areas, no_pairs
from geojax.mesh.repair.contacts import touching_faces
from geojax.mesh.solids import consistently_wound, is_inside, volumes
from geojax.mesh.topology import Edges, Labels, components, vertex_components

MAX_BODIES = 20_000  # a file with more separate bodies is not split, which bounds the work

# The thresholds were set by judgement. The tests check them on generated print plates, and check
# that at most 3 of 200 ModelNet10 models, which are single objects, are split.
# Lengths are shares of a body's size, which is the square root of its area.
_CONTACT = 3e-4  # pieces that are closer than this touch
_SOLID_MARGIN = 0.003  # how far the bounding box of a closed solid is grown, to find its neighbours
_PANEL_MARGIN = 0.02  # the same for a board, an open surface or a body of several pieces
_FLOOR_TOLERANCE = 1e-3  # bodies whose lowest points differ by less stand on the same plate
_MAX_LEAK = 0.02  # a body is closed if its leak, as `volumes` defines it, is smaller
# A body's thickness is its smallest principal width over its largest.
_SHEET_THICKNESS = 0.02  # an open body that is thinner is a sheet
_BOARD_THICKNESS = 0.2  # a plain box that is thinner is a board
_MIN_AREA_SHARE = 0.05  # a part must have this share of the area of the larger body beside it
_MIN_SOLID_AREA_SHARE = 1e-3  # the share that is enough for a closed, designed solid
_MIN_FACETED_SHARE = 0.1  # a body is faceted if this share of its area has a coplanar neighbour

PerBody = Bool[np.ndarray, " _bodies"]


class Bodies(NamedTuple):
    """Measurements of groups of faces, with one entry for each group.

    Attributes:
        areas: The area of each.
        low: The lower corner of its bounding box.
        high: The upper corner.
        is_closed: Whether it encloses a volume.
        is_sheet: Whether it is open and flat.
        is_board: Whether it is a plain box that is thin or long.
        is_faceted: Whether it has flat faces, as designed things have and scanned ones do not.
    """

    areas: Float[np.ndarray, " _bodies"]
    low: Points
    high: Points
    is_closed: PerBody
    is_sheet: PerBody
    is_board: PerBody
    is_faceted: PerBody

    @classmethod
    def of(cls, vertices: Points, faces: Faces, labels: Labels) -> Self:
        """Measure the groups that `labels` puts the `faces` in. No two may share a vertex."""
        edges = Edges.of(faces)
        corners = vertices[faces := consistently_wound(faces, edges)]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
        weights = np.linalg.norm(normals, axis=1)
        normals /= weights[:, None].clip(min=1e-300)
        areas, count = np.bincount(labels, weights).clip(min=1e-300), labels.max() + 1

        def mean(values: np.ndarray) -> np.ndarray:
            """Return the area-weighted mean of per-face `values` over each group."""
            sums = topology.group_sums(labels, weights[:, None] * values.reshape(len(values), -1))
            return (sums / areas[:, None]).reshape(count, *values.shape[1:])

        order = np.argsort(labels, kind="stable")
        starts = 3 * np.searchsorted(labels[order], np.arange(count))
        points = corners[order].reshape(-1, 3)
        low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
        local = corners - mean(corners.mean(axis=1))[labels, None]
        widths = np.sqrt(np.linalg.eigvalsh(mean(local.mT @ local)).clip(min=1e-300))
        thickness = widths[:, 0] / widths[:, 2]
        is_closed = volumes(vertices, faces, labels)[1] < _MAX_LEAK

        # A plain box has at most 12 triangles, all parallel or perpendicular to its first one.
        cosines = np.abs((normals * normals[order[starts // 3]][labels]).sum(axis=1))
        is_square = mean(np.minimum(cosines, 1 - cosines) < 1e-3) > 0.99
        is_board = is_square & (np.bincount(labels) <= 12) & (thickness < _BOARD_THICKNESS)
        pairs = edges.twin_pairs() // 3
        is_flat = np.abs((normals[pairs[:, 0]] * normals[pairs[:, 1]]).sum(axis=1)) > 1 - 1e-7
        is_faceted = mean(np.isin(np.arange(len(faces)), pairs[is_flat])) > _MIN_FACETED_SHARE
        is_sheet = ~is_closed & (thickness < _SHEET_THICKNESS)
        return cls(areas, low, high, is_closed, is_sheet, is_board, is_faceted)


def merge_equal_vertices(
    vertices: Points, faces: Faces, groups: Labels | None = None
) -> tuple[Points, Faces]:
    """Return the vertices and faces with exactly equal vertices merged, and unused ones dropped.

    If `groups` labels the faces, vertices are merged only within a group, and groups share none.
    """
    offsets = 0 if groups is None else groups.repeat(3) * len(vertices)
    keys, inverse = np.unique(offsets + faces.ravel().astype(np.int64), return_inverse=True)
    points = vertices[keys % len(vertices)]
    firsts, merged = topology.unique_rows(np.column_stack([keys // len(vertices), points]))
    return points[firsts], merged[inverse].reshape(-1, 3)


def separate_objects(vertices: Points, faces: Faces) -> list[Labels]:
    """Return the face indices of each separate object, or an empty list if the mesh is one object.

    Pieces that touch form one body. Bodies whose bounding boxes nearly overlap form one object,
    because the pieces of a model are seldom joined exactly. Solids that stand on the same plate
    remain separate even then, unless one is a cavity inside the other. Flat sheets and small debris
    are not returned.
    """
    vertices, faces = merge_equal_vertices(vertices, faces)
    piece = vertex_components(len(vertices), faces)[faces[:, 0]]
    if not piece.any():
        return []
    # Repeated faces are ignored, or an open two-sided surface would seem closed.
    kept = np.sort(topology.unique_faces(faces))
    faces, every_piece, piece = faces[kept], piece, piece[kept]
    areas = np.bincount(piece, face_areas(vertices, faces))
    typical_size = np.sqrt(areas @ areas / areas.sum())
    touching = piece[touching_faces(vertices, faces, piece, _CONTACT * typical_size)]
    body_of = components(len(areas), touching)
    if not 0 < body_of.max() < MAX_BODIES:
        return []
    bodies = Bodies.of(vertices, faces, body_of[piece])
    is_one_piece = np.bincount(body_of) == 1
    together = _same_object_pairs(bodies, is_one_piece, vertices[faces], body_of[piece])
    object_of = components(len(bodies.areas), together)[body_of]
    if not object_of.any():
        return []
    objects = Bodies.of(vertices, faces, object_of[piece])

    shares = objects.areas / objects.areas.max()
    is_designed = objects.is_closed & objects.is_faceted & (shares >= _MIN_SOLID_AREA_SHARE)
    is_part = ((shares >= _MIN_AREA_SHARE) | is_designed) & ~objects.is_sheet
    if is_part.sum() < 2 or objects.is_board[is_part].all():
        return []
    return list(compress(_indices_by_label(object_of[every_piece]), is_part))


def _indices_by_label(labels: Labels) -> list[Labels]:
    """Return, for each label from 0 upwards, the indices at which `labels` has it."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def _same_object_pairs(
    bodies: Bodies, is_one_piece: PerBody, triangles: Float[np.ndarray, "faces 3 3"], labels: Labels
) -> Pairs:
    """Return the pairs of `bodies` that belong to the same object.

    Those are the pairs whose slightly grown bounding boxes overlap, except for two solids that
    stand on the same plate with neither inside the other. `labels` gives the body of each of the
    `triangles`.
    """
    sizes = np.sqrt(bodies.areas)
    is_loose = ~(is_one_piece & bodies.is_closed) | bodies.is_board
    margin = (sizes * np.where(is_loose, _PANEL_MARGIN, _SOLID_MARGIN))[:, None]
    pairs = _overlapping_boxes(bodies.low - margin, bodies.high + margin)
    swapped = bodies.areas[pairs[:, 0]] < bodies.areas[pairs[:, 1]]
    large, small = np.where(swapped[:, None], pairs[:, ::-1], pairs).T
    below, above = bodies.low[small] - bodies.low[large], bodies.high[large] - bodies.high[small]
    slack = _FLOOR_TOLERANCE * sizes[large, None]
    is_within = np.all((below > -slack) & (above > -slack), axis=1)
    # A small part may be laid out within the box of a large one, but then both stand on the plate.
    share = bodies.areas[small] / bodies.areas[large]
    is_solid = bodies.is_closed & ~bodies.is_board
    is_laid_out = (np.abs(below[:, 2]) < slack[:, 0]) & is_solid[large] & is_solid[small]
    either_is_loose = is_loose[large] | is_loose[small]
    is_laid_out &= share >= np.where(either_is_loose, _MIN_AREA_SHARE, _MIN_SOLID_AREA_SHARE)
    belongs = ~is_laid_out
    groups, doubtful = _indices_by_label(labels), np.flatnonzero(is_within & ~belongs)
    for host in np.unique(large[doubtful]):
        candidates = doubtful[large[doubtful] == host]
        points = triangles[[groups[body][0] for body in small[candidates]], 0]
        belongs[candidates] = is_inside(points, triangles[groups[host]])
    return pairs[belongs]


def _overlapping_boxes(low: Points, high: Points) -> Pairs:
    """Return the index pairs of the boxes, with corners `low` and `high`, that overlap.

    Each box searches only as far as a box of its own size could lie, so the larger one finds a
    pair.
    """
    centres, halves = (low + high) / 2, (high - low) / 2
    near = KDTree(centres).query_ball_point(centres, 2 * halves.max(axis=1), p=np.inf)
    found = [no_pairs()]
    for box, others in enumerate(map(np.array, near)):
        meets = np.all((low[others] <= high[box]) & (high[others] >= low[box]), axis=1)
        found.append(np.column_stack([np.full(meets.sum(), box), others[meets]]))
    pairs = np.concatenate(found)
    return pairs[pairs[:, 0] != pairs[:, 1]]
