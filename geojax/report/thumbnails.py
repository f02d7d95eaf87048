"""A small picture of each shape. Workers draw them, and the cache keeps them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np

from geojax.datasets.records import Collection, Member
from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import portrait
from geojax.extraction.extract import extract
from geojax.extraction.sources import digest_if_readable
from geojax.extraction.workers import Jobs
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.io.archives import status_of
from geojax.mesh.loading import Loading, Shape, file_of
from geojax.mesh.parts.records import FilePart
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

SIZE = 128

Shown = tuple[str, str | None]  # a shape's name in a result, and that of its part if it is one


@dataclass(frozen=True)
class Thumbnail:
    """A shape's picture as a descriptor, so that workers draw it and the cache keeps it."""

    name: ClassVar[str] = "thumbnail"
    version: ClassVar[int] = 2
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    up: Axis | None = None

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"image": portrait(mesh, SIZE, self.up)}


def thumbnails(
    shown: Iterable[Shown], in_memory: Mapping[str, Shape], up: Axis | None, jobs: Jobs
) -> dict[Shown, np.ndarray]:
    """A grey image of each shape that is `shown`, unless its file is no longer there.

    A name is a path, or that of a shape `in_memory`.
    """
    digest_of_file = cache(digest_if_readable)
    shapes: dict[Shown, Shape] = {}
    for name, part in shown:
        shape = in_memory.get(name, name)
        if (file := file_of(shape)) is None or status_of(file):
            shapes[name, part] = (
                FilePart(Path(shape), part, 1, digest_of_file(shape) or "") if part else shape
            )
    keys, collection = list(shapes), Collection(tuple(map(Member, shapes.values())))
    found = extract(collection, [Thumbnail(up)], Loading(remove_debris=False), jobs)
    drawn = zip(found.indices, found.descriptors, strict=True)
    return {keys[place]: arrays["image"] for place, arrays in drawn}
