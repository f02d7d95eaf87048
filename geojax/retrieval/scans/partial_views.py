"""Partial views: the points of a scan as its camera saw them, and guesses at where that stood."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geojax.geometry.registration.transforms import best_distinct
from geojax.geometry.rendering.cameras import all_around, with_opposites
from geojax.mesh.parts.bodies import merge_equal_vertices
from geojax.mesh.records import Mesh, Points, RawMesh, surface_samples
from geojax.mesh.topology import Edges

# These were set by judgement, and no tuning is on record.
MAX_POINTS = 8000  # the number of points that are drawn from a depth image
_CAMERAS = all_around(300)[::2]  # the viewing directions that are tried, over half of the sphere
_DIRECTIONS = 2  # the number of those that are kept, each from both of its ends
_SAME_DIRECTION = np.cos(np.radians(25))  # two directions with a larger cosine count as one
_TRIAL_POINTS = 3000  # the number of points on which the directions are scored
_POINTS_PER_CELL = 4  # about this many points of a surface fall in one cell of the image
_LAYER_GAP = 3  # a point is hidden if it is this many cells' widths behind another of its cell
_MAX_HIDDEN_SHARE = 0.2  # a shape that hides more of itself from every direction is no scan
_OUTLIER_SHARE = 0.005  # at most this share of the points are dropped for lying far from the rest


class PartialView(NamedTuple):
    """The points of a scan, as its camera saw them.

    Attributes:
        points: They are spread evenly over the image, and z points towards the camera.
        eye: The camera's position on the z axis, or infinity if that is not known.
    """

    points: Points
    eye: float = np.inf


def candidate_views(shape: RawMesh | Mesh, *, is_known: bool) -> list[PartialView]:
    """Return the likeliest views from which a `shape` was scanned, since its file does not say.

    Unless it `is_known` to be a scan, there are none if it is closed, or if it hides much of itself
    from every direction.
    """
    if len(shape.faces):
        if not (
            is_known or Edges.of(merge_equal_vertices(shape.vertices, shape.faces)[1]).is_open.any()
        ):
            return []
        points = surface_samples(shape.vertices, shape.faces, 3 * MAX_POINTS)[0]
    else:
        finite = shape.vertices[np.isfinite(shape.vertices).all(axis=1)]
        points = np.random.default_rng(0).permutation(finite)[: 3 * MAX_POINTS]
    points = points - np.median(points, axis=0)
    lengths = np.linalg.norm(points, axis=1)
    points = points[lengths <= 1.5 * np.quantile(lengths, 1 - _OUTLIER_SHARE)]
    trial = points[:_TRIAL_POINTS]
    cell = _cell_size(trial)
    fronts, hidden = np.array([_coverage(trial @ camera.T, cell) for camera in _CAMERAS]).T
    if not is_known and hidden.min() > _MAX_HIDDEN_SHARE:
        return []
    costs, axes, cell = -fronts * (1 - hidden) ** 2, _CAMERAS[:, 2], _cell_size(points) * 0.7
    best = best_distinct(costs, _DIRECTIONS, lambda row: np.abs(axes @ axes[row]) > _SAME_DIRECTION)
    views = (points @ camera.T for camera in with_opposites(_CAMERAS[best]))
    return [PartialView(seen[_front_points(seen, cell)[0]]) for seen in views]


def _cell_size(points: Points) -> float:
    """Return the width of a square that holds about `_POINTS_PER_CELL` of the `points`."""
    radii = KDTree(points).query(points[:300], _POINTS_PER_CELL + 1)[0][:, -1]
    return 1.8 * float(np.median(radii)) or 1.0  # about √π, which makes a disc a square


def _front_points(points: Points, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """Bin `points` by x and y into square cells of width `cell`, and find the frontmost of each.

    Return the index of each occupied cell's frontmost point, and the cell of each point.
    """
    order = np.argsort(-points[:, 2])
    cells = np.floor(points[order, :2] / cell) @ [1, 2**20]
    _, firsts, cell_of = np.unique(cells, return_index=True, return_inverse=True)
    return order[firsts], cell_of[np.argsort(order)]


def _coverage(points: Points, cell: float) -> tuple[int, float]:
    """Return how many cells the `points` cover, and the share of them that another point hides."""
    fronts, cell_of = _front_points(points, cell)
    is_hidden = points[fronts[cell_of], 2] - points[:, 2] > _LAYER_GAP * cell
    return len(fronts), float(is_hidden.mean())
