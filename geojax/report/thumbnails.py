"""A small picture of each shape. Workers draw them, and the cache keeps them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from geojax.datasets.records import Collection, Member
from geojax.descriptors.contract import Arrays
from geojax.descriptors.shaded import portrait
from geojax.extraction.extract import extract
from geojax.extraction.workers import Jobs
from geojax.geometry.rendering.cameras import Axis
from geojax.mesh.loading import Loading, Shape, is_path
from geojax.mesh.records import Mesh
from geojax.mesh.repair.options import FOR_RENDERING, RepairOptions

SIZE = 128


@dataclass(frozen=True)
class Thumbnail:
    """A shape's picture as a descriptor, so that workers draw it and the cache keeps it."""

    name: ClassVar[str] = "thumbnail"
    version: ClassVar[int] = 2
    repair_options: ClassVar[RepairOptions] = FOR_RENDERING

    up: Axis | None = None

    def __call__(self, mesh: Mesh) -> Arrays:
        return {"image": portrait(mesh, SIZE, self.up)}


def thumbnails(shapes: Mapping[str, Shape], up: Axis | None, jobs: Jobs) -> dict[str, np.ndarray]:
    """A grey image under each name. A file that is no longer there has none."""
    names = [name for name, shape in shapes.items() if not is_path(shape) or Path(shape).is_file()]
    collection = Collection(tuple(Member(shapes[name]) for name in names))
    found = extract(collection, [Thumbnail(up)], Loading(remove_debris=False), jobs)
    drawn = zip(found.indices, found.descriptors, strict=True)
    return {names[place]: arrays["image"] for place, arrays in drawn}
