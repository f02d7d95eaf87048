"""Pictures of two aligned shapes, with what was added and removed painted on them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from scipy.spatial import KDTree

from geojax._base.optional import LazyModule
from geojax.copies.difference import Difference
from geojax.geometry.registration.regions import MarkedSurface, Patch, SurfaceComparison
from geojax.geometry.rendering.raster import Heights, height_maps
from geojax.geometry.rendering.shading import shade
from geojax.mesh.records import Faces, Points

cv2 = LazyModule("cv2")

# The colour of added material. Colour-blind readers can tell this blue from the orange below.
# The legend in style.css has the same three colours.
ADDED = (37, 99, 235)
# The colour of removed material.
REMOVED = (234, 88, 12)
# The colour of the surface that a scan does not cover.
NOT_SEEN = (112, 104, 128)
# The number of changes that get a close-up.
MAX_CLOSE_UPS = 8
# The number that get one in a 3D viewer.
_MAX_LISTED = 20

# The states that a pixel can show.
_EMPTY, _UNCHANGED, _ADDED, _REMOVED, _NOT_SEEN = range(5)
# The colour of each of those states, before shading.
_COLOURS = np.array([(215, 215, 215), (215, 215, 215), ADDED, REMOVED, NOT_SEEN]) / 255
# The colour of the numbers and rings that mark the changes.
_INK = (28, 36, 48)
# The width of a finished picture, in pixels.
_SIZE = 400
# The width at which a picture is rendered, before it is shrunk to smooth its edges.
_RENDER_SIZE = 600
# The width at which the candidate cameras are tried.
_TRIAL_SIZE = 160

# The values below affect only the pictures. They were set by judgement, not tuned.
# The spacing, in pixels, of the coarse grid on which changes are tested first.
_STRIDE = 5
# The difference in shade, from 0 to 1, that counts as an edge, where every pixel is tested.
_EDGE_CONTRAST = 0.1
# A close-up is cut open if no camera sees this fraction of its change.
_MIN_VISIBLE = 0.08
# The smallest half-width of a close-up, as a fraction of the shape's radius.
_MIN_HALF_WIDTH = 0.15
# About this many points of a change are tested for visibility.
_VISIBILITY_POINTS = 400

RgbImage = UInt8[np.ndarray, "_rows _columns 3"]
States = UInt8[np.ndarray, "_rows _columns"]


class View(NamedTuple):
    """An orthographic view. Calling it maps points to image coordinates from -1 to 1, and a height.

    Attributes:
        camera: The camera's right, up and backward directions, as rows.
        centre: The point in the middle of the image.
        width: Half of the image's width, in the units of the points.
        is_cut: Whether everything in front of the centre is cut away.
    """

    camera: Float[np.ndarray, "3 3"]
    centre: Float[np.ndarray, "3"]
    width: float
    is_cut: bool = False

    def __call__(self, points: Points) -> Points:
        return (points - self.centre) @ self.camera.T / self.width


class PicturePair(NamedTuple):
    """Pictures of the `first` and the `second` shape from the same view, with a `title`."""

    title: str
    first: RgbImage
    second: RgbImage


class PaintedSurface(NamedTuple):
    """A surface's `vertices` and `faces`, and the RGB `colours` of the faces from 0 to 255."""

    vertices: Points
    faces: Faces
    colours: Points


class PaintedPair(NamedTuple):
    """Two aligned `sides`, the best view of the `whole`, and `close_ups` of the main changes."""

    sides: list[PaintedSurface]
    whole: View
    close_ups: list[View]


class _DrawnShape(NamedTuple):
    """One of the two shapes, ready to be drawn.

    Attributes:
        whole: Its vertices and faces, in the frame that both shapes share.
        divided: The same surface in small faces, which is drawn when a view cuts it open.
        states: A function that returns the state of each pixel, given a view, its height map and
            its shading.
        face_states: The state of each of the small faces.
    """

    whole: tuple[Points, Faces]
    divided: tuple[Points, Faces]
    states: Callable[[View, Heights, Heights], States]
    face_states: np.ndarray


def paint_difference(difference: Difference) -> list[PicturePair]:
    """Draw both shapes from two opposite sides, and then close-ups of the largest changes.

    The changes are numbered in the first two pairs of pictures.
    """
    shapes, cameras = _shapes_and_cameras(difference)
    patches = difference.comparison.patches[:MAX_CLOSE_UPS]
    pairs = []
    for title, view in zip(
        ("The whole", "From the other side"), _whole_views(difference, shapes, cameras), strict=True
    ):
        pictures = (_draw_numbers(_paint(side, view), view, patches) for side in shapes)
        pairs.append(PicturePair(title, *pictures))
    for number, (patch, region) in enumerate(zip(patches, difference.regions, strict=False), 1):
        view = _close_up(shapes, cameras, patch)
        title = f"{number}. {str(region).capitalize()}{', cut open' * view.is_cut}"
        pairs.append(PicturePair(title, *(_paint(side, view) for side in shapes)))
    return pairs


def paint_surfaces(difference: Difference) -> PaintedPair:
    """Return both shapes with a colour for each face, and views of them, for a 3D viewer."""
    shapes, cameras = _shapes_and_cameras(difference)
    to_file = np.linalg.solve(_cameras()[0], cameras[0]).T  # it puts the first file's z axis up

    def upright(view: View) -> View:
        return view._replace(camera=view.camera @ to_file, centre=view.centre @ to_file)

    sides = [
        PaintedSurface(s.divided[0] @ to_file, s.divided[1], 255 * _COLOURS[s.face_states])
        for s in shapes
    ]
    patches = difference.comparison.patches[:_MAX_LISTED]
    close_ups = [upright(_close_up(shapes, cameras, patch)) for patch in patches]
    return PaintedPair(sides, upright(_whole_views(difference, shapes, cameras)[0]), close_ups)


def _whole_views(
    difference: Difference, shapes: list[_DrawnShape], cameras: np.ndarray
) -> tuple[View, View]:
    """Return the view that shows most of the changes, or else of the scan, and the opposite one."""
    points = np.vstack([side.whole[0] for side in shapes])
    whole = [_frame_points(camera, points) for camera in cameras]
    judged, wanted = shapes, difference.comparison.patches[:MAX_CLOSE_UPS]
    if difference.scan and not wanted:
        scan = shapes[difference.scan.which]
        judged = [side for side in shapes if side is not scan]
        wanted = [Patch(False, scan.whole[0], scan.whole[0], 0, 0)]
    best = int(np.argmax([_visible_fractions(judged, view, wanted).sum() for view in whole]))
    return whole[best], whole[int(np.argmin(cameras[:, 2] @ cameras[best, 2]))]


def _shapes_and_cameras(
    difference: Difference,
) -> tuple[list[_DrawnShape], Float[np.ndarray, "cameras 3 3"]]:
    """Return the two shapes of a `difference` ready to be drawn, and the cameras to choose from.

    In every camera, the first file's z axis points up.
    """
    if isinstance(found := difference.comparison, SurfaceComparison):
        shapes = [
            _DrawnShape(
                (side.placement(side.own.vertices), side.own.faces),
                (side.vertices, side.faces),
                partial(_states_by_test, found, side),
                np.where(side.is_changed, np.where(side.is_added, _ADDED, _REMOVED), _UNCHANGED),
            )
            for side in found.sides
        ]
        return shapes, _cameras() @ found.sides[0].own.axes
    is_first = bool(difference.scan and difference.scan.which == 0)
    changes = [_REMOVED, _ADDED] if is_first else [_ADDED, _REMOVED]
    pixel_state = np.array([_UNCHANGED, *changes, _NOT_SEEN], np.uint8)  # by a face's own state
    shapes = []
    for own in (found.reference, found.scan):
        centres = KDTree(own.vertices[own.faces].mean(axis=1))
        states = partial(_states_by_face, centres, pixel_state[own.states])
        shapes.append(_DrawnShape(own[:2], own[:2], states, pixel_state[own.states]))
    return shapes[:: -1 if is_first else 1], _cameras() @ found.axes


def _cameras() -> Float[np.ndarray, "cameras 3 3"]:
    """Return 32 cameras above and below the origin, with z pointing up in their images.

    None of them looks straight at a face of an axis-aligned box.
    """
    degrees = np.meshgrid(np.arange(-60, 300, 45), [35, 62, -35, -62])
    azimuth, elevation = np.radians(degrees).reshape(2, -1)
    flat = np.cos(elevation)
    positions = np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)])
    rights = np.cross([0, 0, 1], positions) / flat[:, None]
    return np.stack([rights, np.cross(positions, rights), positions], axis=1)


def _frame_points(camera: np.ndarray, points: Points, margin: float = 1.06) -> View:
    """Return the view from a `camera` that holds the `points`, widened by the factor `margin`."""
    seen = points @ camera.T
    low, high = seen.min(axis=0), seen.max(axis=0)
    return View(camera, (low + high) / 2 @ camera, margin * (high - low)[:2].max() / 2)


def _close_up(shapes: list[_DrawnShape], cameras: np.ndarray, patch: Patch) -> View:
    """Return the close view that shows the most of one change, cut open if the change is hidden."""
    views = [_frame_points(camera, patch.points, 1.5) for camera in cameras]
    views = [view._replace(width=max(view.width, _MIN_HALF_WIDTH)) for view in views]
    shares = np.array([_visible_fractions(shapes, view, [patch])[0] for view in views])
    if shares.max() < _MIN_VISIBLE:
        areas = [np.ptp(view(patch.points)[:, :2], axis=0).prod() for view in views]
        return views[np.argmax(areas)]._replace(is_cut=True)
    return views[shares.argmax()]


def _visible_fractions(
    shapes: list[_DrawnShape], view: View, patches: list[Patch]
) -> Float[np.ndarray, " patches"]:
    """Return the fraction of each of the `patches` that is visible in a `view`, on either shape."""
    maps = [_height_map(side, view, _TRIAL_SIZE) for side in shapes]
    shares = []
    for patch in patches:
        centres = patch.centres
        seen = view(centres[:: 1 + len(centres) // _VISIBILITY_POINTS])
        columns, rows = _to_pixels(seen, _TRIAL_SIZE).round().astype(int).clip(0, _TRIAL_SIZE - 1).T
        gaps = [np.abs(heights[rows, columns] - seen[:, 2]) for heights in maps]
        # A point is visible if it lies within two pixels' width of the surface that is drawn there.
        shares.append(np.mean(np.min(gaps, axis=0) < 4 / _TRIAL_SIZE))
    return np.array(shares)


def _height_map(side: _DrawnShape, view: View, size: int) -> Heights:
    """Render the height map of a shape in a `view`, at `size` by `size` pixels."""
    vertices, faces = side.divided if view.is_cut else side.whole
    points = view(vertices)
    if view.is_cut:
        faces = faces[points[faces, 2].mean(axis=1) < 0]
    return next(height_maps(points, faces, np.eye(3)[None], size))


def _to_pixels(seen: Points, size: int) -> Float[np.ndarray, "points 2"]:
    """Convert image coordinates from -1 to 1 into the column and row of an image of that `size`."""
    return seen[:, :2] * [size / 2, -size / 2] + (size - 1) / 2


def _paint(side: _DrawnShape, view: View) -> RgbImage:
    """Render a shaded picture of a shape in a `view`, with its changes in colour."""
    heights = _height_map(side, view, _RENDER_SIZE)
    # `shade` treats very low heights as background, and a close-up's surface can lie that low. So
    # the surface is moved forward first.
    light = shade(heights - heights[np.isfinite(heights)].min(initial=0).astype(np.float32))
    states = side.states(view, heights, light)
    lit = _COLOURS[states] * (0.35 + 0.85 * light[..., None])
    image = np.where(states[..., None] == _EMPTY, 1, lit)
    small = cv2.resize(image.clip(0, 1), (_SIZE, _SIZE), interpolation=cv2.INTER_AREA)
    return (255 * small).round().astype(np.uint8)


def _points_at(view: View, heights: Heights, rows: np.ndarray, columns: np.ndarray) -> Points:
    """Return the points of the surface that the pixels at `rows` and `columns` of a `view` show."""
    flat = (np.column_stack([columns, rows]) + 0.5 - _RENDER_SIZE / 2) * [2, -2] / _RENDER_SIZE
    return view.width * np.column_stack([flat, heights[rows, columns]]) @ view.camera + view.centre


def _states_by_face(
    centres: KDTree, face_states: np.ndarray, view: View, heights: Heights, light: Heights
) -> States:
    """Mark each pixel as unchanged, added or removed, like the face whose centre is nearest."""
    states, drawn = np.full(heights.shape, _EMPTY, np.uint8), np.nonzero(np.isfinite(heights))
    states[drawn] = face_states[centres.query(_points_at(view, heights, *drawn))[1]]
    return states


def _states_by_test(
    found: SurfaceComparison, side: MarkedSurface, view: View, heights: Heights, light: Heights
) -> States:
    """Mark each pixel as unchanged, added or removed, by its distance from the other shape.

    To save time, a coarse grid of pixels is tested first. The others are tested only where the
    grid's states vary, or where the picture has an edge.
    """
    states = np.where(np.isfinite(heights), _UNCHANGED, _EMPTY).astype(np.uint8)
    changes = KDTree(np.concatenate([s.centres[s.is_changed] for s in found.sides]))

    def test(wanted: np.ndarray) -> None:
        """Test the `wanted` pixels, and store their states."""
        rows, columns = np.nonzero(wanted & (states != _EMPTY))
        states[rows, columns] = _UNCHANGED
        points = _points_at(view, heights, rows, columns)
        distances, _ = changes.query(points, eps=1, distance_upper_bound=1.5 * found.spacing)
        near = np.flatnonzero(distances < np.inf)
        if len(near):
            near = near[found.is_changed(side, points[near])]
            states[rows[near], columns[near]] = np.where(side.adds(points[near]), _ADDED, _REMOVED)

    grid, window = np.zeros(states.shape, bool), np.ones((_STRIDE + 2,) * 2, np.uint8)
    grid[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE] = True
    test(grid)
    coarse = states[grid].reshape(_RENDER_SIZE // _STRIDE, -1).repeat(_STRIDE, 0).repeat(_STRIDE, 1)
    varies = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, window) > 0
    has_edge = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, window[1:-2, 1:-2]) > _EDGE_CONTRAST
    np.copyto(states, coarse.clip(min=_UNCHANGED), where=states != _EMPTY)
    test(varies | (has_edge & (coarse <= _UNCHANGED)))
    return states


def _draw_numbers(picture: RgbImage, view: View, patches: list[Patch]) -> RgbImage:
    """Draw the number of each change on a `picture`, in place, and return the picture."""
    for number, patch in enumerate(patches, 1):
        pixels = _to_pixels(view(patch.points), _SIZE).astype(np.float32)
        (x, y), radius = cv2.minEnclosingCircle(pixels)
        if radius < _SIZE / 24:  # only a small change needs a ring to be noticed
            ring = round(radius) + 7
            cv2.circle(picture, (round(x), round(y)), ring, _INK, 1, cv2.LINE_AA)
            x, y = x + 0.8 * ring, y - 0.8 * ring
        corner, font = (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(picture, str(number), corner, font, 0.5, _INK, 1, cv2.LINE_AA)
    return picture
