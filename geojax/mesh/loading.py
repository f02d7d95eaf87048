"""Whatever a caller holds a shape as → a `Mesh`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, TypeGuard

import numpy as np

from geojax.errors import ShapeError, UsageError
from geojax.files import PathLike
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.reading import declares_unit, parse, read_file
from geojax.mesh.records import Mesh, RawMesh, Repairs
from geojax.mesh.repair.options import RepairOptions, SoupRule
from geojax.mesh.repair.pipeline import Repaired, repair
from geojax.mesh.units import MILLIMETRES, Unit
from geojax.settings import Settings

# A path, a trimesh object, a `Mesh`, `(vertices, faces)` or an array of points.
Shape = Any


@dataclass(frozen=True)
class Loading(Settings):
    """How every method takes in a shape.

    `units` is the unit of the files that declare none; unset, it is millimetres. Without
    `convert_units`, coordinates are taken as they stand, whatever a file declares.
    """

    units: Unit | None = None
    convert_units: bool = True
    remove_debris: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.units and not self.convert_units:
            raise UsageError(
                "--units needs convert_units, which models and indexes of format 1 lack: "
                "fit it again with --overwrite"
            )

    def in_millimetres(self, raw: RawMesh) -> RawMesh:
        factor = MILLIMETRES[raw.unit or self.units or "mm"] if self.convert_units else 1
        return raw if factor == 1 else replace(raw, vertices=factor * raw.vertices)

    def completed(self, options: RepairOptions) -> RepairOptions:
        """A descriptor's options, with what is set here for all descriptors."""
        return replace(options, remove_debris=self.remove_debris)

    def surfaces(
        self, held: RawMesh | Mesh, wanted: Iterable[RepairOptions]
    ) -> dict[RepairOptions, Repaired]:
        """A shape in millimetres, repaired under each of the options. A `Mesh` is so already."""
        if isinstance(held, Mesh):
            return dict.fromkeys(wanted, Repaired(held, Repairs()))
        return repair(self.in_millimetres(held), wanted)

    def size_notes(self, names: Iterable[str]) -> tuple[str, ...]:
        """What was assumed in comparing sizes, if only some of these files declare a unit."""
        sorts = {declares_unit(PurePath(name)) for name in names}
        if not self.convert_units and True in sorts:
            return ("sizes are compared as they stand in the files, whatever units these declare",)
        if len(sorts) < 2:
            return ()
        hint = "" if self.units else "; --units states another"
        return (f"files that declare no unit were taken to be in {self.units or 'mm'}{hint}",)


@dataclass(frozen=True)
class Inspection:
    """What a shape holds as stored, what was repaired, and the surface that came of it.

    `unit` is the one that the file declares, and `parts` has the name of each part of a scene.
    """

    vertices: int
    faces: int
    unit: Unit | None
    parts: tuple[str, ...]
    repairs: Repairs
    mesh: Mesh

    def as_json(self) -> dict[str, Any]:
        surface = {name: len(getattr(self.mesh, name)) for name in ("vertices", "faces", "links")}
        size = {"area": self.mesh.area, "extent": np.ptp(self.mesh.vertices, axis=0).tolist()}
        held = {name: getattr(self, name) for name in ("vertices", "faces", "unit", "parts")}
        return held | {"repairs": self.repairs.made(), "surface": surface | size}


def load(
    shape: Shape,
    *,
    units: Unit | None = None,
    soups: SoupRule = "never",
    remove_debris: bool = False,
) -> Mesh:
    """Read and repair a shape, and give it in millimetres.

    `shape` is a path, a trimesh object, `(vertices, faces)` or points, and `units` its unit if it
    declares none. `soups="always"` links narrow spaces, and `remove_debris` drops small far pieces.

    >>> square = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]], [[0, 1, 2, 3]]
    >>> round(load(square).area, 6), round(load(square, units="cm").area, 6)
    (4.0, 400.0)
    """
    return inspect(shape, units=units, soups=soups, remove_debris=remove_debris).mesh


def inspect(
    shape: Shape,
    *,
    units: Unit | None = None,
    soups: SoupRule = "never",
    remove_debris: bool = False,
) -> Inspection:
    """Load a shape, with the arguments of `load`, and say what it holds and what was repaired."""
    options = RepairOptions(soups=soups, remove_debris=remove_debris)
    with naming_shape(shape):
        held = read_shape(shape)
        repaired = Loading(units).surfaces(held, [options])[options]
    unit, parts = (held.unit, held.parts) if isinstance(held, RawMesh) else (None, ())
    counts, names = (len(held.vertices), len(held.faces)), tuple(part.name for part in parts)
    return Inspection(*counts, unit, names, repaired.repairs, repaired.mesh)


def read_shape(shape: Shape) -> RawMesh | Mesh:
    """The vertices and triangles of a file or of a shape in memory, with no repair."""
    return parse(read_file(Path(shape))) if is_path(shape) else from_memory(shape)


def is_path(shape: Shape) -> TypeGuard[PathLike]:
    return isinstance(shape, str | os.PathLike)


def from_memory(shape: Shape) -> RawMesh | Mesh:
    if isinstance(shape, Mesh | RawMesh):
        return shape
    if hasattr(shape, "graph") and hasattr(shape, "geometry"):
        from geojax.mesh.io.scenes import from_trimesh

        return from_trimesh(shape)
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
def naming_shape(shape: Shape) -> Iterator[None]:
    """Put the shape's name in front of a `ShapeError` from the block."""
    try:
        yield
    except ShapeError as error:
        raise ShapeError(f"{shape if is_path(shape) else 'the shape'}: {error}") from error
