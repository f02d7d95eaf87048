"""Loading a shape from a path, a trimesh object or arrays, as a repaired `Mesh`."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, TypeGuard

import numpy as np

from geojax._base.errors import ShapeError, UsageError
from geojax._base.files import PathLike
from geojax._base.settings import Settings
from geojax.mesh.io.formats import declares_unit
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.loaded import LoadedMesh
from geojax.mesh.parts.records import FilePart
from geojax.mesh.parts.splitting import find_parts, part_named
from geojax.mesh.records import Mesh, RawMesh
from geojax.mesh.repair.options import RepairOptions, SoupRule
from geojax.mesh.repair.pipeline import Repaired, repairer
from geojax.mesh.repair.report import Repairs
from geojax.mesh.units import MILLIMETRES, Unit

# A path, a part of a file, a trimesh object, a `Mesh`, `(vertices, faces)` or an array of points.
Shape = Any


@dataclass(frozen=True)
class Loading(Settings):
    """The settings for loading shapes, which every method has.

    Attributes:
        units: The unit of the files that declare none. None means millimetres.
        convert_units: Whether to convert to millimetres. If false, coordinates are taken as they
            stand, whatever a file declares.
        remove_debris: Whether small pieces far from the rest are dropped.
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
        """The shape scaled to millimetres, or as it is if `convert_units` is off."""
        factor = MILLIMETRES[raw.unit or self.units or "mm"] if self.convert_units else 1
        if factor == 1:
            return raw
        return replace(raw, vertices=factor * raw.vertices, rounding=factor * raw.rounding)

    def completed(self, options: RepairOptions) -> RepairOptions:
        """A descriptor's repair options, with `remove_debris` taken from these settings."""
        return replace(options, remove_debris=self.remove_debris)

    def repairer(self, stored: RawMesh | Mesh) -> Callable[[RepairOptions], Repaired]:
        """A function from repair options to a `stored` shape's surface, in millimetres.

        A `Mesh` is already repaired, and is left as it is.
        """
        if isinstance(stored, Mesh):
            return lambda _: Repaired(stored, Repairs())
        return repairer(self.in_millimetres(stored))

    def loaded(self, stored: RawMesh, options: RepairOptions) -> tuple[LoadedMesh, Repairs]:
        """Repair a `stored` shape with these `options`, and keep its map to the file."""
        raw = self.in_millimetres(stored)
        repaired = repairer(raw)(options)
        mesh = repaired.mesh
        return LoadedMesh(mesh.vertices, mesh.faces, mesh.links, stored=raw), repaired.repairs

    def size_notes(self, names: Iterable[str]) -> tuple[str, ...]:
        """Notes on the units assumed in comparing the sizes of the files with these names."""
        declared = {declares_unit(PurePath(name)) for name in names}
        if not self.convert_units and True in declared:
            return ("sizes are compared as they stand in the files, whatever units these declare",)
        if len(declared) < 2:
            return ()
        hint = "" if self.units else "; --units states another"
        return (f"files that declare no unit were taken to be in {self.units or 'mm'}{hint}",)


def load(
    shape: Shape,
    *,
    units: Unit | None = None,
    soups: SoupRule = "never",
    remove_debris: bool = False,
) -> Mesh:
    """Read a shape and repair it into one connected surface, in millimetres.

    Repair welds vertices, drops degenerate and repeated faces, divides long edges and links
    separate pieces. It renumbers the vertices, and the result's `vertex_map` leads from the
    file's numbers to its own. A point cloud is triangulated first.

    Args:
        shape: A path, a trimesh object, `(vertices, faces)` or an array of points. A `Mesh` is
            returned as it is.
        units: The shape's unit if it declares none: `"um"`, `"mm"`, `"cm"`, `"m"`, `"in"` or
            `"ft"`. None means millimetres.
        soups: Whether to treat the shape as a polygon soup, in which paths may cross any narrow
            space: `"never"`, `"always"`, or `"auto"` to decide from the shape.
        remove_debris: Whether to drop small pieces that lie far from the rest.

    Returns:
        The repaired mesh, as a `LoadedMesh`.

    Raises:
        ShapeError: The shape cannot be read, or has no surface.

    Example:
        >>> import geojax
        >>> square = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]], [[0, 1, 2, 3]]
        >>> round(geojax.load(square).area, 6), round(geojax.load(square, units="cm").area, 6)
        (4.0, 400.0)
    """
    options = RepairOptions(soups=soups, remove_debris=remove_debris)
    with naming_shape(shape):
        if isinstance(stored := read_shape(shape), Mesh):
            return stored
        return Loading(units).loaded(stored, options)[0]


def read_shape(shape: Shape) -> RawMesh | Mesh:
    """The vertices and triangles of a file or of a shape in memory, with no repair."""
    if isinstance(shape, FilePart):
        raw = parse(read_file(shape.path))
        return part_named(raw, {part.name: part for part in find_parts(raw)}, shape.name)
    return parse(read_file(Path(shape))) if is_path(shape) else from_memory(shape)


def is_path(shape: Shape) -> TypeGuard[PathLike]:
    """Whether the shape is given as a path, and not as an object in memory."""
    return isinstance(shape, str | os.PathLike)


def file_of(shape: Shape) -> Path | None:
    """The file that a shape is, or is a part of. None for a shape in memory."""
    return Path(shape) if is_path(shape) else shape.path if isinstance(shape, FilePart) else None


def from_memory(shape: Shape) -> RawMesh | Mesh:
    """The vertices and triangles of a trimesh object, `(vertices, faces)` or points.

    Nothing is repaired. A `Mesh` or `RawMesh` is returned as it is.
    """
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
        raise type(error)(f"{shape if file_of(shape) else 'the shape'}: {error}") from error
