"""Thumbnails: small pictures of shapes, which workers draw and the cache keeps."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.optional import LazyModule
from geojax._base.processes.workers import Jobs
from geojax.data.extraction.extract import extract
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection, Member
from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import seen_from
from geojax.geometry.frames import guess_upright_frame, natural_frame, upright_frames
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import Axis, Cameras, around
from geojax.learning.neighbours.ranking import Ranking
from geojax.mesh.io.archives import status_of
from geojax.mesh.loading import Loading, Shape, file_of
from geojax.mesh.parts.records import FilePart
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions
from geojax.pretrained.pictures import is_picture, read_picture, squared

cv2 = LazyModule("cv2")

# The width and the height of a thumbnail, in pixels.
SIZE = 224

# The quality of the WebP compression, out of 100.
_QUALITY = 75
# The lightest grey that a shape has. A pixel between this and white is partly background.
_LIGHTEST = 222
# For blue, green and red in turn: the tint of a dark, a middle and the lightest grey.
_TINT_STOPS = ((74, 172, 240), (42, 132, 212), (22, 88, 182))
# The tint of each of the 256 greys.
_TINT = np.transpose([np.interp(range(256), [20, 130, _LIGHTEST], c) for c in _TINT_STOPS])
# The camera, at an azimuth of -60° and an elevation of 25°.
_CAMERA = around([-60], 25)[0]

# A shape's name in a result, and the name of a part of it or None.
ShapeKey = tuple[str, str | None]


@dataclass(frozen=True)
class Thumbnail:
    """A shape's picture as a descriptor, so that workers draw it and the cache keeps it.

    Its arrays are the `images`, and in `tops` the direction that points up in each image.

    Attributes:
        up: The shape's up axis, or None to guess it from the shape.
        every_top: Whether to draw all six upright orientations, and not only the likeliest.
    """

    name: ClassVar[str] = "thumbnail"
    version: ClassVar[int] = 5
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    up: Axis | None = None
    every_top: bool = False

    def __call__(self, mesh: Mesh) -> Arrays:
        frames = ranked_upright_frames(mesh, self.up)[: None if self.every_top else 1]
        return {"images": draw_upright(mesh, frames), "tops": frames[:, 2]}


def axis_for_top(up: Axis | None, top: Sequence[float] | None) -> Axis | None:
    """Return the `up` for `ranked_upright_frames` with which one frame has a shape's known `top`.

    A shape that lies tilted in its file has its top along none of the file's axes.
    """
    return up if top is None or np.abs(top).max() == 1 else None


def ranked_upright_frames(mesh: Mesh, up: Axis | None) -> Cameras:
    """Return the six upright orientations of a `mesh`, with the likeliest first.

    If `up` is given, the first one has that axis pointing up.
    """
    vertices = in_unit_ball(mesh, align=False)
    frames = upright_frames(np.eye(3) if up else natural_frame(vertices, mesh.faces))
    likely = 2 * "xyz".index(up) if up else guess_upright_frame(vertices, mesh.faces, frames)
    return np.roll(frames, -likely, axis=0)


def draw_upright(mesh: Mesh, frames: Cameras) -> np.ndarray:
    """Draw a grey thumbnail of a `mesh` in each of the orientations `frames`."""
    return seen_from(in_unit_ball(mesh, align=False), mesh.faces, _CAMERA @ frames, SIZE)


def thumbnails(
    shown: Iterable[ShapeKey],
    in_memory: Mapping[str, Shape],
    up: Axis | None,
    jobs: Jobs,
    rankings: Iterable[Ranking] = (),
) -> dict[ShapeKey, np.ndarray]:
    """Return a thumbnail of each shape or picture in `shown` whose file still exists.

    Args:
        shown: The shapes to draw, each named by a path or by a key of `in_memory`.
        in_memory: The shapes that have no file, by name.
        up: The up axis of all the shapes, or None to guess it for each.
        jobs: The number of worker processes, or the address of a Dask scheduler.
        rankings: Search results that may know the up direction of some shapes.

    Returns:
        A grey image for each shape, and a colour image for each picture.
    """
    up_axes = {
        (path, part): up_axis
        for ranking in rankings
        for path, part, up_axis in zip(ranking.paths, ranking.parts, ranking.tops, strict=False)
    }
    digest_of_file = cache(digest_if_readable)
    shapes, pictures = dict[ShapeKey, Shape](), dict[ShapeKey, np.ndarray]()
    for name, part in shown:
        shape = in_memory.get(name, name)
        if is_picture(shape):
            with suppress(ShapeError):
                pictures[name, part] = _picture_thumbnail(shape)
        elif (file := file_of(shape)) is None or status_of(file):
            if part:
                shape = FilePart(Path(shape), part, 1, digest_of_file(shape) or "")
            shapes[name, part] = shape
    axes = {key: axis_for_top(up, up_axes.get(key)) for key in shapes}
    for axis in dict.fromkeys(axes.values()):
        keys, loading = [key for key in shapes if axes[key] == axis], Loading(remove_debris=False)
        collection = Collection(tuple(Member(shapes[key]) for key in keys))
        found = extract(collection, [Thumbnail(axis, bool(up_axes))], loading, jobs)
        for index, drawn in zip(found.indices, found.descriptors, strict=True):
            top = up_axes.get(keys[index], (0, 0, 0))  # zeros select the first, likeliest image
            pictures[keys[index]] = drawn["images"][(drawn["tops"] @ top).argmax()]
    return pictures


def as_webp(image: np.ndarray, size: int = SIZE) -> bytes:
    """Encode a thumbnail as a WebP file that is `size` pixels wide.

    A grey image is tinted blue, and its white background becomes transparent.
    """
    image = np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
    if image.ndim == 2:
        opacity = np.interp(image, [_LIGHTEST, 255], [255, 0])
        pixels = np.dstack([_TINT.astype(np.uint8)[image], opacity.astype(np.uint8)])
    else:
        pixels = image[..., ::-1]
    return cv2.imencode(".webp", pixels, [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1].tobytes()


def _picture_thumbnail(source: Shape) -> np.ndarray:
    """Return a square thumbnail of a picture as given. In a depth image, nearer is lighter."""
    picture = read_picture(source)
    pixels = read_picture(source, "photo").pixels if picture.kind == "sketch" else picture.pixels
    if picture.kind == "depth":
        near, far = np.quantile(pixels[pixels > 0], [0.01, 0.99])
        grey = np.where(pixels > 0, np.interp(pixels, [near, far], [220, 40]), 255)
        pixels = np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)
    return squared(pixels, SIZE)
