"""A small picture of each shape. Workers draw them, and the cache keeps them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.processes.workers import Jobs
from geojax.data.extraction.extract import extract
from geojax.data.extraction.sources import digest_if_readable
from geojax.data.records import Collection, Member
from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import seen_from
from geojax.geometry.frames import likely_top, natural_frame, upright_frames
from geojax.geometry.pose import in_unit_ball
from geojax.geometry.rendering.cameras import Axis, Cameras, around
from geojax.learning.neighbours.ranking import Ranking
from geojax.mesh.io.archives import status_of
from geojax.mesh.loading import Loading, Shape, file_of
from geojax.mesh.parts.records import FilePart
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions
from geojax.pretrained.pictures import Picture, is_picture, read_picture, squared

SIZE = 224

_QUALITY = 75
_LIGHTEST = 222  # of a shape's shades; from there to white, a pixel is partly background
_TINT = np.column_stack(
    [
        np.interp(range(256), [20, 130, _LIGHTEST], ramp)
        for ramp in ((74, 172, 240), (42, 132, 212), (22, 88, 182))
    ]
).astype(np.uint8)  # blue, green and red for each shade
_CAMERA = around([-60], 25)[0]

Shown = tuple[str, str | None]  # a shape's name in a result, and that of its part if it is one


@dataclass(frozen=True)
class Thumbnail:
    """A shape's picture as a descriptor, so that workers draw it and the cache keeps it.

    It stands on `up`, or as its form suggests. With `every_top`, five more stand in the other ways.
    """

    name: ClassVar[str] = "thumbnail"
    version: ClassVar[int] = 5
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    up: Axis | None = None
    every_top: bool = False

    def __call__(self, mesh: Mesh) -> Arrays:
        frames = standing_frames(mesh, self.up)[: None if self.every_top else 1]
        return {"images": draw_standing(mesh, frames), "tops": frames[:, 2]}


def standing_frames(mesh: Mesh, up: Axis | None) -> Cameras:
    """The six ways in which a `mesh` can stand. The first is on `up`, or else the likeliest."""
    vertices = in_unit_ball(mesh, align=False)
    frames = upright_frames(np.eye(3) if up else natural_frame(vertices, mesh.faces))
    likely = 2 * "xyz".index(up) if up else likely_top(vertices, mesh.faces, frames)
    return np.roll(frames, -likely, axis=0)


def draw_standing(mesh: Mesh, frames: Cameras) -> np.ndarray:
    """A grey thumbnail of a `mesh` in each of the `frames`."""
    return seen_from(in_unit_ball(mesh, align=False), mesh.faces, _CAMERA @ frames, SIZE)


def thumbnails(
    shown: Iterable[Shown],
    in_memory: Mapping[str, Shape],
    up: Axis | None,
    jobs: Jobs,
    rankings: Iterable[Ranking] = (),
) -> dict[Shown, np.ndarray]:
    """A grey image of each shape that is `shown`, or a picture in colour, unless its file is gone.

    A name is a path, or that of a shape `in_memory`. Shapes stand on `up`, or else as one of the
    `rankings` knows them to.
    """
    tops = {
        (path, part): top
        for ranking in rankings
        for path, part, top in zip(ranking.paths, ranking.parts, ranking.tops, strict=False)
    }
    digest_of_file = cache(digest_if_readable)
    shapes, pictures = dict[Shown, Shape](), dict[Shown, np.ndarray]()
    for name, part in shown:
        shape = in_memory.get(name, name)
        if is_picture(shape):
            with suppress(ShapeError):
                pictures[name, part] = _small(read_picture(shape))
        elif (file := file_of(shape)) is None or status_of(file):
            shapes[name, part] = (
                FilePart(Path(shape), part, 1, digest_of_file(shape) or "") if part else shape
            )
    keys, collection = list(shapes), Collection(tuple(map(Member, shapes.values())))
    found = extract(collection, [Thumbnail(up, bool(tops))], Loading(remove_debris=False), jobs)
    for place, drawn in zip(found.indices, found.descriptors, strict=True):
        top = tops.get(keys[place], (0, 0, 0))  # with none, the first and likeliest is taken
        pictures[keys[place]] = drawn["images"][(drawn["tops"] @ top).argmax()]
    return pictures


def as_webp(image: np.ndarray, size: int = SIZE) -> bytes:
    """A thumbnail as a file of that `size`. A shape is tinted, and its background is clear."""
    image = np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
    if image.ndim == 2:
        opacity = np.interp(image, [_LIGHTEST, 255], [255, 0]).astype(np.uint8)
        pixels = np.dstack([_TINT[image], opacity])
    else:
        pixels = image[..., ::-1]
    return cv2.imencode(".webp", pixels, [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1].tobytes()


def _small(picture: Picture) -> np.ndarray:
    pixels = picture.pixels
    if picture.kind == "depth":
        near, far = np.quantile(pixels[pixels > 0], [0.01, 0.99])
        grey = np.where(pixels > 0, np.interp(pixels, [near, far], [220, 40]), 255)
        pixels = np.repeat(grey[..., None], 3, axis=2).astype(np.uint8)
    return squared(pixels, SIZE)
