"""Pictures of two shapes, with what was added and removed painted on them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.spatial import KDTree

from geojax.copies.difference import Difference
from geojax.geometry.registration.regions import Comparison, Patch, Side
from geojax.geometry.rendering.raster import Heights, height_maps
from geojax.geometry.rendering.shading import shade
from geojax.mesh.records import Faces, Points

# Blue and orange, which the colour-blind tell apart. The keys in style.css have them too.
ADDED, REMOVED = (37, 99, 235), (234, 88, 12)
NOT_SEEN = (112, 104, 128)
MOST_CLOSE_UPS = 8

_SIZE, _DRAWN_SIZE, _TRIAL_SIZE = 400, 600, 160
_STRIDE, _EDGE_CONTRAST = 5, 0.1
_EMPTY, _UNCHANGED, _ADDED, _REMOVED, _NOT_SEEN = range(5)
_INK, _GREY = (28, 36, 48), (215, 215, 215)
_LEAST_SEEN = 0.08  # the share of a change that a view must show, or else it is cut open
_LEAST_WIDTH = 0.15  # half of a close-up's width, as a share of the radius
_TRIED_POINTS = 400

Picture = UInt8[np.ndarray, "_rows _columns 3"]
States = UInt8[np.ndarray, "_rows _columns"]


class View(NamedTuple):
    """An orthographic `camera` that looks at a `centre`, with half of its image's `width`.

    If it `is_cut`, what lies in front of the centre is left out.
    """

    camera: Float[np.ndarray, "3 3"]
    centre: Float[np.ndarray, "3"]
    width: float
    is_cut: bool = False

    def __call__(self, points: Points) -> Points:
        return (points - self.centre) @ self.camera.T / self.width


class PicturePair(NamedTuple):
    """The `first` shape and the `second` from one side, under a `title`."""

    title: str
    first: Picture
    second: Picture


class _Shown(NamedTuple):
    """One of the two shapes, as it is drawn.

    Attributes:
        whole: Its vertices and faces, in the common frame.
        divided: The same in small faces, so that it can be cut open.
        states: Gives what each pixel shows, from a view, its heights and its light.
    """

    whole: tuple[Points, Faces]
    divided: tuple[Points, Faces]
    states: Callable[[View, Heights, Heights], States]


def paint_difference(difference: Difference) -> list[PicturePair]:
    """Both shapes from two sides with the largest changes numbered, and then each from near by."""
    shown, cameras = _shown(difference)
    patches = difference.comparison.patches[:MOST_CLOSE_UPS]
    points = np.vstack([side.whole[0] for side in shown])
    whole = [_framing(camera, points) for camera in cameras]
    # Without a change to look at, the first picture is of the side that was scanned.
    judged, wanted = shown, patches
    if difference.scan and not patches:
        scan = shown[difference.scan.which]
        judged, wanted = (
            [s for s in shown if s is not scan],
            [Patch(False, scan.whole[0], scan.whole[0], 0, 0)],
        )
    best = int(np.argmax([_seen(judged, view, wanted).sum() for view in whole]))
    opposite = int(np.argmin(cameras[:, 2] @ cameras[best, 2]))
    pairs = []
    for title, view in (("The whole", whole[best]), ("From the other side", whole[opposite])):
        pictures = (_numbered(_painted(side, view), view, patches) for side in shown)
        pairs.append(PicturePair(title, *pictures))
    for number, (patch, region) in enumerate(zip(patches, difference.regions, strict=False), 1):
        view = _close_up(shown, cameras, patch)
        title = f"{number}. {str(region).capitalize()}{', cut open' * view.is_cut}"
        pairs.append(PicturePair(title, *(_painted(side, view) for side in shown)))
    return pairs


def _shown(difference: Difference) -> tuple[list[_Shown], Float[np.ndarray, "cameras 3 3"]]:
    """Return the first shape and the second, and cameras for which the first file's z points up."""
    if isinstance(found := difference.comparison, Comparison):
        shown = [
            _Shown(
                (side.placement(side.own.vertices), side.own.faces),
                (side.vertices, side.faces),
                partial(_tested_states, found, side),
            )
            for side in found.sides
        ]
        return shown, _cameras() @ found.sides[0].own.axes
    is_first = bool(difference.scan and difference.scan.which == 0)
    changes = [_REMOVED, _ADDED] if is_first else [_ADDED, _REMOVED]
    colours = np.array([_UNCHANGED, *changes, _NOT_SEEN], np.uint8)  # by the scan's own states
    shown = [
        _Shown(
            own[:2],
            own[:2],
            partial(
                _marked_states, KDTree(own.vertices[own.faces].mean(axis=1)), colours[own.states]
            ),
        )
        for own in (found.reference, found.scan)
    ]
    return shown[:: -1 if is_first else 1], _cameras() @ found.axes


def _cameras() -> Float[np.ndarray, "cameras 3 3"]:
    """Return cameras above and below, askew to all faces of a box, for which z points up."""
    turns, heights = np.meshgrid(
        np.radians(np.arange(-60, 300, 45)), np.radians([35, 62, -35, -62])
    )
    flat = np.cos(heights)
    positions = np.stack([flat * np.cos(turns), flat * np.sin(turns), np.sin(heights)], -1).reshape(
        -1, 3
    )
    rights = np.cross([0, 0, 1], positions) / flat.reshape(-1, 1)
    return np.stack([rights, np.cross(positions, rights), positions], axis=1)


def _framing(camera: np.ndarray, points: Points, margin: float = 1.06) -> View:
    seen = points @ camera.T
    low, high = seen.min(axis=0), seen.max(axis=0)
    return View(camera, (low + high) / 2 @ camera, margin * (high - low)[:2].max() / 2)


def _close_up(shown: list[_Shown], cameras: np.ndarray, patch: Patch) -> View:
    views = [_framing(camera, patch.points, 1.5) for camera in cameras]
    views = [view._replace(width=max(view.width, _LEAST_WIDTH)) for view in views]
    shares = np.array([_seen(shown, view, [patch])[0] for view in views])
    if shares.max() < _LEAST_SEEN:
        return max(
            views, key=lambda view: np.ptp(view(patch.points)[:, :2], axis=0).prod()
        )._replace(is_cut=True)
    return views[shares.argmax()]


def _seen(shown: list[_Shown], view: View, patches: list[Patch]) -> Float[np.ndarray, " patches"]:
    """The share of each change that the view shows, on either shape."""
    maps = [_heights(side, view, _TRIAL_SIZE) for side in shown]
    shares = []
    for patch in patches:
        centres = patch.centres
        seen = view(centres[:: 1 + len(centres) // _TRIED_POINTS])
        columns, rows = _pixels(seen, _TRIAL_SIZE).round().astype(int).clip(0, _TRIAL_SIZE - 1).T
        gaps = [np.abs(heights[rows, columns] - seen[:, 2]) for heights in maps]
        shares.append(np.mean(np.min(gaps, axis=0) < 4 / _TRIAL_SIZE))
    return np.array(shares)


def _heights(side: _Shown, view: View, size: int) -> Heights:
    vertices, faces = side.divided if view.is_cut else side.whole
    points = view(vertices)
    if view.is_cut:
        faces = faces[points[faces, 2].mean(axis=1) < 0]
    return next(height_maps(points, faces, np.eye(3)[None], size))


def _pixels(seen: Points, size: int) -> Float[np.ndarray, "points 2"]:
    return seen[:, :2] * [size / 2, -size / 2] + (size - 1) / 2


def _painted(side: _Shown, view: View) -> Picture:
    heights = _heights(side, view, _DRAWN_SIZE)
    # The shading takes the background for far behind, which a close-up's surface may be too.
    light = shade(heights - heights[np.isfinite(heights)].min(initial=0).astype(np.float32))
    states = side.states(view, heights, light)
    colours = np.array([_GREY, _GREY, ADDED, REMOVED, NOT_SEEN])[states] / 255
    image = np.where(states[..., None] == _EMPTY, 1, colours * (0.35 + 0.85 * light[..., None]))
    small = cv2.resize(image.clip(0, 1), (_SIZE, _SIZE), interpolation=cv2.INTER_AREA)
    return (255 * small).round().astype(np.uint8)


def _points_at(view: View, heights: Heights, rows: np.ndarray, columns: np.ndarray) -> Points:
    """Return the points of the surface at some `rows` and `columns` of a `view`."""
    flat = (np.column_stack([columns, rows]) + 0.5 - _DRAWN_SIZE / 2) * [2, -2] / _DRAWN_SIZE
    return view.width * np.column_stack([flat, heights[rows, columns]]) @ view.camera + view.centre


def _marked_states(
    centres: KDTree, marks: np.ndarray, view: View, heights: Heights, light: Heights
) -> States:
    """Return what each pixel shows: that one of the `marks` whose face's centre is nearest."""
    states, drawn = np.full(heights.shape, _EMPTY, np.uint8), np.nonzero(np.isfinite(heights))
    states[drawn] = marks[centres.query(_points_at(view, heights, *drawn))[1]]
    return states


def _tested_states(
    found: Comparison, side: Side, view: View, heights: Heights, light: Heights
) -> States:
    """What each pixel shows. A coarse grid is tested, and then each pixel where that varies."""
    states = np.where(np.isfinite(heights), _UNCHANGED, _EMPTY).astype(np.uint8)
    changes = KDTree(np.concatenate([s.centres[s.is_changed] for s in found.sides]))

    def test(wanted: np.ndarray) -> None:
        rows, columns = np.nonzero(wanted & (states != _EMPTY))
        states[rows, columns] = _UNCHANGED
        points = _points_at(view, heights, rows, columns)
        near = np.flatnonzero(changes.query(points, 1, 1, 2, 1.5 * found.spacing)[0] < np.inf)
        if len(near):
            near = near[found.is_changed(side, points[near])]
            states[rows[near], columns[near]] = np.where(side.adds(points[near]), _ADDED, _REMOVED)

    grid, window = np.zeros(states.shape, bool), np.ones((_STRIDE + 2,) * 2, np.uint8)
    grid[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE] = True
    test(grid)
    coarse = states[grid].reshape(_DRAWN_SIZE // _STRIDE, -1).repeat(_STRIDE, 0).repeat(_STRIDE, 1)
    varies = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, window) > 0
    has_edge = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, window[1:-2, 1:-2]) > _EDGE_CONTRAST
    np.copyto(states, coarse.clip(min=_UNCHANGED), where=states != _EMPTY)
    test(varies | (has_edge & (coarse <= _UNCHANGED)))
    return states


def _numbered(picture: Picture, view: View, patches: list[Patch]) -> Picture:
    for number, patch in enumerate(patches, 1):
        (x, y), radius = cv2.minEnclosingCircle(
            _pixels(view(patch.points), _SIZE).astype(np.float32)
        )
        if radius < _SIZE / 24:  # a large change needs no pointing at
            ring = round(radius) + 7
            cv2.circle(picture, (round(x), round(y)), ring, _INK, 1, cv2.LINE_AA)
            x, y = x + 0.8 * ring, y - 0.8 * ring
        cv2.putText(
            picture,
            str(number),
            (round(x), round(y)),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.5,
            _INK,
            1,
            cv2.LINE_AA,
        )
    return picture
