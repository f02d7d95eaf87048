"""Small RGB pictures of painted shapes, and the camera from which they are seen."""

from typing import Any, get_args

import numpy as np
from jaxtyping import Float, UInt8

from geojax._base.errors import UsageError
from geojax._base.optional import LazyModule
from geojax.api.report.colouring import Painting, Style, paint
from geojax.api.report.markup import data_uri
from geojax.api.report.thumbnails import SIZE, as_webp, ranked_upright_frames
from geojax.geometry.differential import face_normals
from geojax.geometry.rendering.cameras import Axis, around
from geojax.geometry.rendering.raster import visible_faces
from geojax.mesh.loading import Shape
from geojax.mesh.records import Mesh, Points

cv2 = LazyModule("cv2")

# A camera's azimuth and elevation, in degrees.
Angles = tuple[float, float]
RgbImage = UInt8[np.ndarray, "_size _size 3"]

DEFAULT_CAMERA = (-60.0, 25.0)  # that of the thumbnails and of the web app's viewer
PLAIN_COLOUR = (0.55, 0.7, 0.86)  # the colour of a surface without values

_AMBIENT = 0.55  # the share of its colour that a face keeps when it is seen edge-on
_SAMPLES = 2  # a pixel is the mean of this many samples each way, which smooths the edges


def label_picture(
    shape: Shape,
    labels: Any,
    size: int = SIZE,
    camera: Angles = DEFAULT_CAMERA,
    up: Axis | None = None,
) -> RgbImage:
    """Draw a shape with each face in the colour that `label_colours` gives its label.

    Args:
        shape: A path or `(vertices, faces)`, which is not repaired, or a `Mesh`.
        labels: An integer for each face, from 0. A face with −1 is grey.
        size: The width and height of the picture, in pixels.
        camera: The direction from which the shape is seen.
        up: The axis that points up, or None to guess it from the shape.

    Returns:
        RGB pixels on a white background. `png_uri` puts them into a page.

    Example:
        >>> import trimesh
        >>> box = trimesh.creation.box()
        >>> label_picture(box, np.arange(12) // 2, 64).shape
        (64, 64, 3)
    """
    painting = paint(shape, labels, Style("labels", "face"), bound=False)
    return draw_painting(painting, stand_upright(painting.mesh, up), camera, size)


def draw_painting(painting: Painting, vertices: Points, camera: Angles, size: int) -> RgbImage:
    """Rasterise a `painting` whose `vertices` lie in the unit ball, on a white background."""
    matrix, faces = camera_matrix(camera), painting.mesh.faces
    colours = np.vstack([lit_colours(painting, vertices @ matrix.T), np.ones(3)])
    samples = colours[visible_faces(vertices, faces, matrix, _SAMPLES * size)]
    pixels = cv2.resize(samples, (size, size), interpolation=cv2.INTER_AREA)
    return np.rint(255 * pixels).astype(np.uint8)


def picture_uri(painting: Painting, vertices: Points, camera: Angles, size: int) -> str:
    """Draw a `painting` as `draw_painting` does, and return the picture as a data URI."""
    return data_uri("webp", as_webp(draw_painting(painting, vertices, camera, size), size))


def lit_colours(painting: Painting, seen: Points) -> Float[np.ndarray, "faces 3"]:
    """Return each face's colour under a light at the camera, in whose frame `seen` lies."""
    colours = PLAIN_COLOUR if painting.corners is None else painting.corners.mean(axis=1)
    facing = np.abs(face_normals(seen, painting.mesh.faces)[:, 2:])
    return (_AMBIENT + (1 - _AMBIENT) * facing).clip(max=1) * colours


def stand_upright(mesh: Mesh, up: Axis | None) -> Points:
    """Return a mesh's vertices in the unit ball, with its axis `up`, or a guess, along z."""
    if up not in (None, *get_args(Axis)):
        raise UsageError(f"up must be x, y or z, not {up!r}")
    frame = (
        np.roll(np.eye(3), "zxy".index(up), axis=1) if up else ranked_upright_frames(mesh, up)[0]
    )
    return within_unit_ball(mesh.vertices @ frame.T)


def within_unit_ball(vertices: np.ndarray) -> np.ndarray:
    """Centre and scale `vertices` to fill the unit ball. Several sets of them are moved alike."""
    points = vertices.reshape(-1, 3)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return (vertices - centre) / np.linalg.norm(points - centre, axis=1).max()


def camera_matrix(camera: Angles) -> Float[np.ndarray, "3 3"]:
    """Return the matrix of the camera at an azimuth and an elevation around the z axis."""
    if np.shape(camera) != (2,) or not (np.isfinite(camera[0]) and abs(camera[1]) <= 90):
        raise UsageError(f"camera must be (azimuth, elevation from -90 to 90), not {camera!r}")
    return around([camera[0]], camera[1])[0]
