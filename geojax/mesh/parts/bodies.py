"""The separate objects in a mesh that does not say which they are, such as a plate in one STL."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from geojax.mesh.records import Faces, Pairs, Points, face_areas, no_pairs
from geojax.mesh.repair.contacts import touching_faces
from geojax.mesh.solids import consistently_wound, is_inside, volumes
from geojax.mesh.topology import Edges, Labels, components, pieces, unique_faces, unique_rows

MAX_BODIES = 20_000

# Lengths are shares of a body's size, which is the square root of its area.
_CONTACT = 3e-4
_REACH, _PANEL_REACH = 0.003, 0.02
_FLOOR = 1e-3
_MAX_LEAK = 0.02
_SHEET_THICKNESS, _BOARD_THICKNESS = 0.02, 0.2  # the least width over the greatest
_SMALL, _TINY = 0.05, 1e-3  # of a larger body's area
_MIN_FACETED_SHARE = 0.1

PerBody = Bool[np.ndarray, " _bodies"]


class Bodies(NamedTuple):
    """Groups of faces, and what kind of thing each is.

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
            columns = values.reshape(len(values), -1).T
            sums = np.column_stack([np.bincount(labels, weights * column) for column in columns])
            return (sums / areas[:, None]).reshape(count, *values.shape[1:])

        order = np.argsort(labels, kind="stable")
        starts = 3 * np.searchsorted(labels[order], np.arange(count))
        low, high = (
            f.reduceat(corners[order].reshape(-1, 3), starts) for f in (np.minimum, np.maximum)
        )
        local = corners - mean(corners.mean(axis=1))[labels, None]
        widths = np.sqrt(np.linalg.eigvalsh(mean(local.mT @ local)).clip(min=1e-300))
        thickness = widths[:, 0] / widths[:, 2]
        is_closed = volumes(vertices, faces, labels)[1] < _MAX_LEAK

        # All faces of a box are parallel or square to any one of them.
        cosines = np.abs((normals * normals[order[starts // 3]][labels]).sum(axis=1))
        is_square = mean(np.minimum(cosines, 1 - cosines) < 1e-3) > 0.99
        is_plain = is_square & (np.bincount(labels) <= 12)
        pairs = edges.twin_pairs() // 3
        is_flat = np.abs((normals[pairs[:, 0]] * normals[pairs[:, 1]]).sum(axis=1)) > 1 - 1e-7
        is_faceted = mean(np.isin(np.arange(len(faces)), pairs[is_flat])) > _MIN_FACETED_SHARE
        is_sheet = ~is_closed & (thickness < _SHEET_THICKNESS)
        return cls(
            areas,
            low,
            high,
            is_closed,
            is_sheet,
            is_plain & (thickness < _BOARD_THICKNESS),
            is_faceted,
        )


def joined(vertices: Points, faces: Faces, groups: Labels | None = None) -> tuple[Points, Faces]:
    """The same faces, with equal vertices as one. With `groups` of faces, only within a group."""
    used = np.column_stack(
        [faces.ravel(), np.zeros(faces.size, int) if groups is None else groups.repeat(3)]
    )
    keys, places = np.unique(used[:, 1] * len(vertices) + used[:, 0], return_inverse=True)
    points = vertices[keys % len(vertices)]
    firsts, merged = unique_rows(np.column_stack([keys // len(vertices), points]))
    return points[firsts], merged[places].reshape(-1, 3)


def separate_objects(vertices: Points, faces: Faces) -> list[Labels]:
    """The faces of each object that stands by itself. It is empty if the mesh is one thing.

    Pieces that touch are one body. Bodies whose boxes meet are one object, since models are seldom
    joined exactly, and those of panels least. Solids that stand on one plate stay apart all the
    same, unless one is a cavity of the other.
    """
    vertices, faces = joined(vertices, faces)
    piece = pieces(len(vertices), faces)[faces[:, 0]]
    if not piece.any():
        return []
    # The back of a two-sided face would hide that its surface is open.
    kept = np.sort(unique_faces(faces))
    faces, every_piece, piece = faces[kept], piece, piece[kept]
    areas = np.bincount(piece, face_areas(vertices, faces))
    usual_size = np.sqrt(areas @ areas / areas.sum())
    touching = piece[touching_faces(vertices, faces, piece, _CONTACT * usual_size)]
    body_of = components(len(areas), touching)
    if not 0 < body_of.max() < MAX_BODIES:
        return []
    bodies = Bodies.of(vertices, faces, body_of[piece])
    is_one_piece = np.bincount(body_of) == 1
    together = _belonging_together(bodies, is_one_piece, vertices[faces], body_of[piece])
    object_of = components(len(bodies.areas), together)[body_of]
    objects = Bodies.of(vertices, faces, object_of[piece])

    shares = objects.areas / objects.areas.max()
    is_designed = objects.is_closed & objects.is_faceted & (shares >= _TINY)
    counts = ((shares >= _SMALL) | is_designed) & ~objects.is_sheet
    if counts.sum() < 2 or objects.is_board[counts].all():
        return []
    return [
        group
        for group, wanted in zip(by_label(object_of[every_piece]), counts, strict=True)
        if wanted
    ]


def by_label(labels: Labels) -> list[Labels]:
    """The places that have each label, from 0 up."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def _belonging_together(
    bodies: Bodies, is_one_piece: PerBody, triangles: Float[np.ndarray, "faces 3 3"], labels: Labels
) -> Pairs:
    sizes = np.sqrt(bodies.areas)
    is_loose = ~(is_one_piece & bodies.is_closed) | bodies.is_board
    reach = (sizes * np.where(is_loose, _PANEL_REACH, _REACH))[:, None]
    pairs = _overlapping(bodies.low - reach, bodies.high + reach)
    swapped = bodies.areas[pairs[:, 0]] < bodies.areas[pairs[:, 1]]
    large, small = np.where(swapped[:, None], pairs[:, ::-1], pairs).T
    below, above = bodies.low[small] - bodies.low[large], bodies.high[large] - bodies.high[small]
    slack = _FLOOR * sizes[large, None]
    is_within = np.all((below > -slack) & (above > -slack), axis=1)
    # A small part may be laid out in the bay of a large one, but then both stand on the plate.
    share = bodies.areas[small] / bodies.areas[large]
    is_solid = bodies.is_closed & ~bodies.is_board
    is_laid_out = (np.abs(below[:, 2]) < slack[:, 0]) & is_solid[large] & is_solid[small]
    is_laid_out &= share >= np.where(is_loose[large] | is_loose[small], _SMALL, _TINY)
    belongs = ~is_laid_out
    groups, doubtful = by_label(labels), np.flatnonzero(is_within & ~belongs)
    for host in np.unique(large[doubtful]):
        asked = doubtful[large[doubtful] == host]
        points = triangles[[groups[body][0] for body in small[asked]], 0]
        belongs[asked] = is_inside(points, triangles[groups[host]])
    return pairs[belongs]


def _overlapping(low: Points, high: Points) -> Pairs:
    """The pairs of boxes that overlap. Each looks only as far as one of its size could lie."""
    centres, halves = (low + high) / 2, (high - low) / 2
    near = KDTree(centres).query_ball_point(centres, 2 * halves.max(axis=1), p=np.inf)
    found = [no_pairs()]
    for box, others in enumerate(map(np.array, near)):
        meets = np.all((low[others] <= high[box]) & (high[others] >= low[box]), axis=1)
        found.append(np.column_stack([np.full(meets.sum(), box), others[meets]]))
    pairs = np.concatenate(found)
    return pairs[pairs[:, 0] != pairs[:, 1]]
