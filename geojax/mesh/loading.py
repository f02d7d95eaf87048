"""Whatever a caller holds a shape as → a `Mesh`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from geojax.errors import ShapeError
from geojax.files import PathLike
from geojax.mesh.polygons import make_raw_mesh
from geojax.mesh.reading import parse, read_file
from geojax.mesh.records import Mesh, RawMesh, Repairs
from geojax.mesh.repair import USUAL_MENDING, Mending, Repaired, SoupRule, repair

# A path, a trimesh object, a `Mesh`, `(vertices, faces)` or an array of points.
Shape = Any


@dataclass(frozen=True)
class Inspection:
    """What a shape holds as stored, what was repaired, and the surface that came of it."""

    vertices: int
    faces: int
    repairs: Repairs
    mesh: Mesh

    def as_json(self) -> dict[str, Any]:
        surface = {name: len(getattr(self.mesh, name)) for name in ("vertices", "faces", "links")}
        size = {"area": self.mesh.area, "extent": np.ptp(self.mesh.vertices, axis=0).tolist()}
        held = {"vertices": self.vertices, "faces": self.faces}
        return held | {"repairs": self.repairs.made(), "surface": surface | size}


def load(shape: Shape, *, soups: SoupRule = "auto") -> Mesh:
    """Read and repair a shape: a path, a trimesh object, `(vertices, faces)` or points.

    >>> square = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]], [[0, 1, 2, 3]]
    >>> round(load(square).area, 6)
    4.0
    """
    return inspect(shape, soups=soups).mesh


def inspect(shape: Shape, *, soups: SoupRule = "auto") -> Inspection:
    """Load a shape, and say what it holds and what was repaired."""
    with _naming(shape):
        held = parse(read_file(Path(shape))) if is_path(shape) else from_memory(shape)
        repaired = as_surface(held, Mending(soups=soups))
    return Inspection(len(held.vertices), len(held.faces), repaired.repairs, repaired.mesh)


def is_path(shape: Shape) -> TypeGuard[PathLike]:
    return isinstance(shape, str | os.PathLike)


def as_surface(held: RawMesh | Mesh, mending: Mending = USUAL_MENDING) -> Repaired:
    return Repaired(held, Repairs()) if isinstance(held, Mesh) else repair(held, mending)


def from_memory(shape: Shape) -> RawMesh | Mesh:
    if isinstance(shape, Mesh | RawMesh):
        return shape
    if hasattr(shape, "graph") and hasattr(shape, "geometry"):
        from geojax.mesh.formats.scenes import flatten

        return flatten(shape)
    try:
        if hasattr(shape, "vertices"):
            return make_raw_mesh(shape.vertices, [getattr(shape, "faces", [])])
        if isinstance(shape, tuple | list) and len(shape) == 2:
            return make_raw_mesh(shape[0], _by_corner_count(shape[1]))
        return make_raw_mesh(shape)
    except (TypeError, ValueError) as error:
        raise ShapeError(
            "is not a path, a trimesh object, (vertices, faces) or an array of points"
        ) from error


def _by_corner_count(faces: Any) -> list[Any]:
    if faces is None:
        return []
    if hasattr(faces, "shape"):
        return [np.asarray(faces)]
    return [[face for face in faces if len(face) == size] for size in set(map(len, faces))]


@contextmanager
def _naming(shape: Shape) -> Iterator[None]:
    try:
        yield
    except ShapeError as error:
        raise ShapeError(f"{shape if is_path(shape) else 'the shape'}: {error}") from error
