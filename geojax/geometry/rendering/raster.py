"""Rasterising orthographic depth images without OpenGL. Winding and connectivity play no part."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Float32, Int32

from geojax._base.compiled import kernel
from geojax.geometry.rendering.cameras import ABOUT_FACE, Cameras
from geojax.mesh.records import Faces, Points

Heights = Float32[np.ndarray, "_rows _columns"]
FaceMap = Int32[np.ndarray, "_rows _columns"]
Point = tuple[float, float, float]


def height_maps(vertices: Points, faces: Faces, cameras: Cameras, size: int) -> Iterator[Heights]:
    """Render a height map from each camera.

    Args:
        vertices: The positions. An image spans -1 to 1 both ways.
        faces: The triangles.
        cameras: Orthonormal matrices, whose rows point right, up and towards the camera.
        size: The width and height of an image, in pixels.

    Yields:
        How far towards the camera the surface comes at the centre of each pixel, with the first row
        at the top. A pixel that sees nothing holds minus infinity.
    """
    corners = faces.astype(np.uint32)
    behind, opposite = np.empty((0, 0), np.float32), None
    for camera in cameras:
        if opposite is not None and np.array_equal(camera, opposite):
            yield -behind[:, ::-1]
        else:
            front, behind, _ = _rasterise(_in_pixels(vertices, camera, size), corners, size, False)
            opposite = ABOUT_FACE @ camera
            yield front


def visible_faces(
    vertices: Points, faces: Faces, camera: Float[np.ndarray, "3 3"], size: int
) -> FaceMap:
    """Return the face that one camera of `height_maps` sees at each pixel, or −1 for none."""
    return _rasterise(_in_pixels(vertices, camera, size), faces.astype(np.uint32), size, True)[2]


def _in_pixels(vertices: Points, camera: Float[np.ndarray, "3 3"], size: int) -> Points:
    """Return the column, the row and the height of each vertex in a `camera`'s image."""
    to_pixels = np.array([[size / 2], [-size / 2], [1]])
    return vertices @ (to_pixels * camera).T + np.array([(size - 1) / 2, (size - 1) / 2, 0])


@kernel
def _rasterise(
    points: Points, faces: Faces, size: int, with_faces: bool
) -> tuple[Heights, Heights, FaceMap]:
    """Return the highest and the lowest z of the triangles over each pixel, by scan conversion.

    Every edge is followed from its upper end, so two triangles that share it leave no gap. The
    third result is the highest face over each pixel, and is empty unless `with_faces` is set.
    """
    front = np.full((size, size), -np.inf, np.float32)
    behind = np.full((size, size), np.inf, np.float32)
    highest = np.full((size * with_faces, size), -1, np.int32)
    rows = np.minimum(np.maximum(np.ceil(points[:, 1]), 0), size).astype(np.int32)
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        start, stop = min(rows[i], rows[j], rows[k]), max(rows[i], rows[j], rows[k])
        if start == stop:
            continue
        top, middle, bottom = _sort_by_row(
            (points[i, 0], points[i, 1], points[i, 2]),
            (points[j, 0], points[j, 1], points[j, 2]),
            (points[k, 0], points[k, 1], points[k, 2]),
        )
        for row in range(np.uint32(start), np.uint32(stop)):
            upper, lower = (top, middle) if row < middle[1] else (middle, bottom)
            x, z = _edge_crossing(top, bottom, row)
            other_x, other_z = _edge_crossing(upper, lower, row)
            slope = (other_z - z) / (other_x - x)
            first, last = _pixel_after(min(x, other_x), size), _pixel_after(max(x, other_x), size)
            if with_faces:  # in a loop of its own, so that the next one still vectorises
                for column in range(first, last):
                    if np.float32(z + (column - x) * slope) > front[row, column]:
                        highest[row, column] = face
            for column in range(first, last):
                height = np.float32(z + (column - x) * slope)
                front[row, column] = max(front[row, column], height)
                behind[row, column] = min(behind[row, column], height)
    return front, behind, highest


@kernel
def _sort_by_row(a: Point, b: Point, c: Point) -> tuple[Point, Point, Point]:
    """Sort three corners by their y, which is from the top of the image downwards."""
    a, b = (a, b) if a[1] < b[1] else (b, a)
    a, c = (a, c) if a[1] < c[1] else (c, a)
    b, c = (b, c) if b[1] < c[1] else (c, b)
    return a, b, c


@kernel
def _edge_crossing(upper: Point, lower: Point, row: int) -> tuple[float, float]:
    """Return the x and z at which an edge crosses the scan line `row`."""
    share = (row - upper[1]) / (lower[1] - upper[1])
    return upper[0] + share * (lower[0] - upper[0]), upper[2] + share * (lower[2] - upper[2])


@kernel
def _pixel_after(position: float, size: int) -> np.uint32:
    """Return the first pixel at or after `position`, clamped to the image.

    It is unsigned, so that Numba omits its test for a negative index.
    """
    return np.uint32(min(max(np.ceil(position), 0.0), size))
