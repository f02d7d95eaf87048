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
from geojax.mesh.io.scenes import from_trimesh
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
        """Return the shape scaled to millimetres, or unchanged if `convert_units` is off."""
        factor = MILLIMETRES[raw.unit or self.units or "mm"] if self.convert_units else 1
        if factor == 1:
            return raw
        return replace(raw, vertices=factor * raw.vertices, rounding=factor * raw.rounding)

    def completed(self, options: RepairOptions) -> RepairOptions:
        """Return a descriptor's repair `options` with `remove_debris` taken from these settings."""
        return replace(options, remove_debris=self.remove_debris)

    def repairer(self, stored: RawMesh | Mesh) -> Callable[[RepairOptions], Repaired]:
        """Return a function that repairs the `stored` shape with given options, in millimetres.

        A `Mesh` is already repaired, so the function then returns it unchanged.
        """
        if isinstance(stored, Mesh):
            return lambda _: Repaired(stored, Repairs())
        return repairer(self.in_millimetres(stored))

    def loaded(self, stored: RawMesh, options: RepairOptions) -> tuple[LoadedMesh, Repairs]:
        """Convert a `stored` shape to millimetres and repair it with these `options`.

        Returns:
            The mesh, which can map its vertices to the file's, and the counts of the repairs.
        """
        raw = self.in_millimetres(stored)
        mesh, repairs = repairer(raw)(options)
        return LoadedMesh.of(mesh, raw), repairs

    def size_notes(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return notes for the user on the units assumed when these files' sizes are compared.

        There is a note if only some of the files declare a unit, or if declared units are ignored.
        """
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
    separate pieces. It renumbers the vertices, and the result's `vertex_map` gives the new
    index of each vertex of the file. A point cloud is triangulated first.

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
    with errors_name_shape(shape):
        if isinstance(stored := read_shape(shape), Mesh):
            return stored
        return Loading(units).loaded(stored, options)[0]


def read_shape(shape: Shape) -> RawMesh | Mesh:
    """Return the vertices and triangles of a file, a part or a shape in memory, unrepaired."""
    if isinstance(shape, FilePart):
        raw = parse(read_file(shape.path))
        return part_named(raw, {part.name: part for part in find_parts(raw)}, shape.name)
    return parse(read_file(Path(shape))) if is_path(shape) else from_memory(shape)


def is_path(shape: Shape) -> TypeGuard[PathLike]:
    """Return whether the shape is given as a path, and not as an object in memory."""
    return isinstance(shape, str | os.PathLike)


def file_of(shape: Shape) -> Path | None:
    """Return the path of a shape's file, also for a part of one. A shape in memory gives None."""
    return Path(shape) if is_path(shape) else shape.path if isinstance(shape, FilePart) else None


def from_memory(shape: Shape) -> RawMesh | Mesh:
    """Return the vertices and triangles of a trimesh object, `(vertices, faces)` or points.

    Nothing is repaired. A `Mesh` or `RawMesh` is returned as it is.
    """
    if isinstance(shape, Mesh | RawMesh):
        return shape
    if hasattr(shape, "graph") and hasattr(shape, "geometry"):
        return from_trimesh(shape)
    try:
        if hasattr(shape, "vertices"):
            return make_raw_mesh(shape.vertices, [getattr(shape, "faces", [])])
        if isinstance(shape, tuple | list) and len(shape) == 2:
            groups, sizes = _group_faces(shape[1])
            return make_raw_mesh(shape[0], groups, sizes=sizes)
        return make_raw_mesh(shape)
    except (TypeError, ValueError) as error:
        accepted = "a path, a trimesh object, (vertices, faces) or an array of points"
        raise ShapeError(f"is not {accepted}") from error


def _group_faces(faces: Any) -> tuple[list[Any], np.ndarray | None]:
    """Split `faces` (None, an array or a ragged list) into groups with equal numbers of corners.

    For a list, each face's number of corners is returned too.
    """
    if faces is None:
        return [], None
    if hasattr(faces, "shape"):
        return [np.asarray(faces)], None
    sizes = list(map(len, faces))
    return [[f for f in faces if len(f) == size] for size in set(sizes)], np.array(sizes, int)


@contextmanager
def errors_name_shape(shape: Shape) -> Iterator[None]:
    """Prefix the shape's name to the message of any `ShapeError` that the block raises."""
    try:
        yield
    except ShapeError as error:
        raise type(error)(f"{shape if file_of(shape) else 'the shape'}: {error}") from error
