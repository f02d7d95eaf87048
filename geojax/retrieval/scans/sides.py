"""A scan as its camera saw it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geojax.geometry.rendering.cameras import ABOUT_FACE, all_around
from geojax.mesh.parts.bodies import joined
from geojax.mesh.records import Mesh, Points, RawMesh, surface_samples
from geojax.mesh.topology import Edges

MOST_POINTS = 8000

_TRIED, _DIRECTIONS = all_around(300)[::2], 2
_TRIAL_POINTS, _POINTS_PER_CELL = 3000, 4
_LEAST_APART = np.cos(np.radians(25))
_LAYER_GAP = 3  # in cells: a point this far behind another of its cell is hidden
_MOST_HIDDEN = 0.2
_OUTLIERS = 0.005


class Side(NamedTuple):
    """The `points` of a scan, even over its image and with z towards the camera.

    The camera is at the height `eye` on the z axis, which is infinite where it is not known.
    """

    points: Points
    eye: float = np.inf


def possible_sides(shape: RawMesh | Mesh, *, is_known: bool) -> list[Side]:
    """The ways in which a `shape` may have been scanned, since it does not say from where.

    Unless it `is_known` to be a scan, there are none if it is closed, or hides much of itself from
    every direction.
    """
    if len(shape.faces):
        if not (is_known or Edges.of(joined(shape.vertices, shape.faces)[1]).is_open.any()):
            return []
        points = surface_samples(shape.vertices, shape.faces, 3 * MOST_POINTS)[0]
    else:
        finite = shape.vertices[np.isfinite(shape.vertices).all(axis=1)]
        points = np.random.default_rng(0).permutation(finite)[: 3 * MOST_POINTS]
    points = points - np.median(points, axis=0)
    lengths = np.linalg.norm(points, axis=1)
    points = points[lengths <= 1.5 * np.quantile(lengths, 1 - _OUTLIERS)]
    trial = points[:_TRIAL_POINTS]
    cell = _cell_size(trial)
    fronts, hidden = np.array([_coverage(trial @ camera.T, cell) for camera in _TRIED]).T
    if not is_known and hidden.min() > _MOST_HIDDEN:
        return []
    sides, scores = [], fronts * (1 - hidden) ** 2
    for _ in range(_DIRECTIONS):
        camera = _TRIED[scores.argmax()]
        scores[np.abs(_TRIED[:, 2] @ camera[2]) > _LEAST_APART] = -1
        for seen in (points @ camera.T, points @ (ABOUT_FACE @ camera).T):
            sides.append(Side(seen[_foremost(seen, _cell_size(points) * 0.7)[0]]))
    return sides


def _cell_size(points: Points) -> float:
    """The width of a square that holds a few of the points."""

    return (
        float(np.median(KDTree(points).query(points[:300], _POINTS_PER_CELL + 1)[0][:, -1])) * 1.8
        or 1.0
    )


def _foremost(points: Points, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The nearest point of each cell of the image, and the number of each point's cell."""
    order = np.argsort(-points[:, 2])
    cells = np.floor(points[order, :2] / cell) @ [1, 2**20]
    _, firsts, places = np.unique(cells, return_index=True, return_inverse=True)
    return order[firsts], places[np.argsort(order)]


def _coverage(points: Points, cell: float) -> tuple[int, float]:
    """How many cells the points cover, and the share of them that lie well behind another."""
    fronts, places = _foremost(points, cell)
    return len(fronts), float(np.mean(points[fronts[places], 2] - points[:, 2] > _LAYER_GAP * cell))
