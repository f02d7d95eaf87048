"""Reading VTK's legacy and XML files through VTK itself. Only its readers are imported."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.optional import LazyModule, require
from geojax.mesh.io.limits import check_counts, check_unpacked_size
from geojax.mesh.io.masks import mask_surface
from geojax.mesh.io.polygons import group_by_corner_count, make_raw_mesh
from geojax.mesh.records import RawMesh

vtk_core = LazyModule("vtkmodules.vtkCommonCore")
vtk_filters = LazyModule("vtkmodules.vtkFiltersCore")

# A declared number of points (group 1) or of polygons (group 2), in a legacy or an XML file.
_COUNT = re.compile(
    rb'(?:^POINTS\s+|NumberOfPoints=")(\d+)|(?:^POLYGONS\s+|NumberOfPolys=")(\d+)', re.M
)
# The text of an error or a warning in VTK's log.
_LOG_MESSAGE = re.compile(r"line \d+\n(?:\w+ \(\w+\): )?(.*)")
# The one message that is ignored. It concerns an array's annotation, and not the geometry.
_HARMLESS = re.compile("Could not locate key")
# Points of a volume mesh are merged within this share of its diagonal, which is float32's
# precision.
_WELD_RADIUS = 1e-7


def parse_legacy(content: bytes) -> RawMesh:
    """Parse the bytes of a `.vtk` file: a surface, the outside of a volume mesh, or a mask."""
    if dimensions := re.search(rb"^DIMENSIONS\s+(\d+)\s+(\d+)\s+(\d+)", content[:4096], re.M):
        check_unpacked_size(int(dimensions[1]) * int(dimensions[2]) * int(dimensions[3]))
    if re.search(rb"(?im)^(ASCII|BINARY)\s+FIELD\s", content[:1024]):
        raise ShapeError("holds a table of values, but no geometry")
    raw = _parse_with(content, require("vtkmodules.vtkIOLegacy").vtkDataSetReader())
    # VTK reports no error if a text file ends in the middle of its points.
    rest = None if len(raw.faces) else re.search(rb"(?s)\nASCII\s.*?\nPOINTS\s(.*)", content)
    if rest and len(rest[1].split()) < 2 + raw.vertices.size:
        raise ShapeError(f"ends early: {len(raw.vertices):,} points are declared")
    return raw


def parse_xml(content: bytes) -> RawMesh:
    """Parse the bytes of a `.vtp` or `.vtu` file: a surface, points, or the outside of cells."""
    if not (kind := re.search(rb"<VTKFile[^>]*\stype\s*=\s*[\"'](\w+)", content[:4096])):
        raise ShapeError("is not a VTK XML file, or ends early")
    if kind[1] not in (b"PolyData", b"UnstructuredGrid"):
        raise ShapeError(f"holds a {kind[1].decode()}, not one mesh: merge it, and save it again")
    readers = require("vtkmodules.vtkIOXML")
    return _parse_with(content, getattr(readers, f"vtkXML{kind[1].decode()}Reader")())


def _parse_with(content: bytes, reader: Any) -> RawMesh:
    """Read a file's `content` with a VTK `reader`, and convert the data set to a `RawMesh`."""
    for points, polygons in _COUNT.findall(content):
        check_counts(vertices=int(points or 0), faces=int(polygons or 0))
    # VTK raises no error for a damaged file, but writes a message to its log and continues.
    vtk_core.vtkOutputWindow.SetInstance(log := vtk_core.vtkStringOutputWindow())
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "shape")).write_bytes(content)
        reader.SetFileName(str(path))
        reader.Update()
    for message in _LOG_MESSAGE.findall(log.GetOutput()):
        if not _HARMLESS.match(message):
            cause = re.sub(rf"( for file:| in)? *\"?{re.escape(str(path))}\"?", "", message)
            raise ShapeError(f"ends early or is not valid VTK: {cause.strip()}")
    data = reader.GetOutput()
    if data is None or not data.GetNumberOfPoints():
        raise ShapeError("holds no vertices")
    if data.IsA("vtkImageData"):
        return _from_image(data)
    if not data.GetNumberOfCells():
        return make_raw_mesh(_to_numpy(data.GetPoints().GetData()))
    return _from_surface(data if data.IsA("vtkPolyData") else _outer_surface(data))


def _outer_surface(grid: Any) -> Any:
    """Return the outer surface of a `grid`: the faces that belong to only one cell.

    The pieces of a parallel run, and the cells of discontinuous elements, have separate copies of
    shared points. Those are merged first, or the walls between them would count as surface.
    """
    has_volume_cells = grid.IsA("vtkUnstructuredGrid") and grid.GetMaxSpatialDimension() == 3
    if grid.IsA("vtkStructuredGrid") or has_volume_cells:
        merging = vtk_filters.vtkStaticCleanUnstructuredGrid(tolerance=_WELD_RADIUS)
        grid = _apply_filter(merging, _apply_filter(vtk_filters.vtkAppendFilter(), grid))
    return _apply_filter(require("vtkmodules.vtkFiltersGeometry").vtkDataSetSurfaceFilter(), grid)


def _from_surface(data: Any) -> RawMesh:
    """Convert the polygons and triangle strips of a `vtkPolyData` to a `RawMesh`."""
    if data.GetNumberOfStrips():
        data = _apply_filter(vtk_filters.vtkTriangleFilter(), data)
    if data.GetNumberOfLines() and not data.GetNumberOfPolys():
        raise ShapeError("holds only lines and points, which have no area")
    polygons = data.GetPolys()
    starts, corners = map(_to_numpy, (polygons.GetOffsetsArray(), polygons.GetConnectivityArray()))
    groups = group_by_corner_count(corners, starts[:-1], np.diff(starts))
    return make_raw_mesh(_to_numpy(data.GetPoints().GetData()).astype(float), groups)


def _from_image(image: Any) -> RawMesh:
    """Return the surface of the mask in an `image`, with a value at each point or in each cell."""
    dimensions, to_space = np.array(image.GetDimensions()), np.diag([*image.GetSpacing(), 1.0])
    to_space[:3, 3] = image.GetOrigin()
    if (values := _first_array(image.GetPointData())) is None:
        values, dimensions = _first_array(image.GetCellData()), np.maximum(dimensions - 1, 1)
        to_space[:3, 3] += np.array(image.GetSpacing()) / 2
    if values is None:
        raise ShapeError("holds a grid of voxels without values")
    voxels = _to_numpy(values).reshape(*dimensions[::-1], -1).transpose(2, 1, 0, 3)
    return mask_surface(voxels, to_space)


def _first_array(attributes: Any) -> Any:
    """Return the active scalars of VTK point or cell data, or else its first array, or None."""
    return attributes.GetArray(0) if attributes.GetScalars() is None else attributes.GetScalars()


def _to_numpy(array: Any) -> np.ndarray:
    """Return a VTK data `array` as a NumPy array."""
    return require("vtkmodules.util.numpy_support").vtk_to_numpy(array)


def _apply_filter(algorithm: Any, data: Any) -> Any:
    """Run a VTK filter on a data set, and return its output."""
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
