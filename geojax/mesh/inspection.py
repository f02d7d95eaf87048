"""Reporting what a shape holds: its counts, its parts, and what had to be repaired."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geojax._base.files import PathLike
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.loading import Loading, Shape, errors_name_shape, read_shape
from geojax.mesh.parts.records import FilePart
from geojax.mesh.parts.splitting import find_parts
from geojax.mesh.records import Mesh, RawMesh
from geojax.mesh.repair.options import RepairOptions, SoupRule
from geojax.mesh.repair.report import Repairs
from geojax.mesh.units import Unit


@dataclass(frozen=True)
class Inspection:
    """The result of `inspect`: what a shape holds as stored, and how it was repaired.

    Attributes:
        vertices: The number of vertices as stored.
        faces: The number of triangles before repair, with polygons triangulated. It is 0 for a
            point cloud.
        unit: The unit in which it was read, or None if it declares none. Whatever they declare,
            STEP, FBX and COLLADA files are read in metres, and IGES files in millimetres.
        parts: The number of copies of each distinct part, by name. It is empty for a single object.
        repairs: The count of each kind of repair. `repairs.made()` gives those above zero.
        mesh: The repaired surface, as `load` returns it.

    Example:
        >>> import geojax, trimesh
        >>> found = geojax.inspect(trimesh.creation.box(), units="cm")
        >>> found.vertices, found.faces, round(found.mesh.area)
        (8, 12, 600)
    """

    vertices: int
    faces: int
    unit: Unit | None
    parts: Mapping[str, int]
    repairs: Repairs
    mesh: Mesh

    def as_json(self) -> dict[str, Any]:
        """Summarise the inspection in values that `json.dumps` accepts.

        Returns:
            `vertices`, `faces`, `unit`, `parts`, the `repairs` that were made, and the counts, area
            and extent of the repaired `surface`.
        """
        surface = {name: len(getattr(self.mesh, name)) for name in ("vertices", "faces", "links")}
        size = {"area": self.mesh.area, "extent": np.ptp(self.mesh.vertices, axis=0).tolist()}
        stored = {name: getattr(self, name) for name in ("vertices", "faces", "unit", "parts")}
        return stored | {"repairs": self.repairs.made(), "surface": surface | size}


def parts(path: PathLike) -> tuple[FilePart, ...]:
    """List the objects of a print plate, a scene or an assembly. Repeats are listed once.

    Args:
        path: A shape's file.

    Returns:
        Its parts. Any function that takes a shape also takes a part. A file that holds a single
        object has none.

    Raises:
        ShapeError: The file cannot be read.

    Example:
        >>> import geojax, trimesh
        >>> cube, ball = trimesh.creation.box(), trimesh.creation.icosphere()
        >>> _ = (cube + ball.apply_translation([5, 0, 0])).export("plate.stl")
        >>> [(part.name, round(geojax.load(part).area)) for part in geojax.parts("plate.stl")]
        [('part 1', 6), ('part 2', 13)]
    """
    with errors_name_shape(path):
        found = find_parts(parse(file := read_file(Path(path))))
    return tuple(FilePart(Path(path), part.name, part.copies, file.digest) for part in found)


def inspect(
    shape: Shape,
    *,
    units: Unit | None = None,
    soups: SoupRule = "never",
    remove_debris: bool = False,
) -> Inspection:
    """Load a shape as `load` does, and report what it holds and what was repaired.

    Args:
        shape: A path, a trimesh object, a `Mesh`, `(vertices, faces)` or an array of points.
        units: The shape's unit if it declares none. None means millimetres.
        soups: Whether to treat the shape as a polygon soup, in which paths may cross any narrow
            space: `"never"`, `"always"`, or `"auto"` to decide from the shape.
        remove_debris: Whether to drop small pieces that lie far from the rest.

    Returns:
        The stored counts, unit and parts, the repairs, and the repaired mesh.

    Raises:
        ShapeError: The shape cannot be read, or has no surface.

    Example:
        >>> import geojax, trimesh
        >>> _ = trimesh.creation.box().export("box.stl")  # STL stores each corner apart
        >>> found = geojax.inspect("box.stl")
        >>> found.vertices, found.repairs.welded_vertices
        (36, 28)
    """
    options = RepairOptions(soups=soups, remove_debris=remove_debris)
    with errors_name_shape(shape):
        stored = read_shape(shape)
        repaired = Loading(units).repairer(stored)(options)
    unit, found = (stored.unit, find_parts(stored)) if isinstance(stored, RawMesh) else (None, [])
    counts, copies = (len(stored.vertices), len(stored.faces)), {p.name: p.copies for p in found}
    return Inspection(*counts, unit, copies, repaired.repairs, repaired.mesh)
