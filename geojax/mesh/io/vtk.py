"""Reading VTK's legacy and XML files through VTK itself. Only its readers are imported."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkFiltersCore import (
    vtkAppendFilter,
    vtkStaticCleanUnstructuredGrid,
    vtkTriangleFilter,
)
from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_unpacked_size
from geojax.mesh.io.masks import mask_surface
from geojax.mesh.io.polygons import by_corner_count, make_raw_mesh
from geojax.mesh.records import RawMesh

_COUNT = re.compile(
    rb'(?:^POINTS\s+|NumberOfPoints=")(\d+)|(?:^POLYGONS\s+|NumberOfPolys=")(\d+)', re.M
)
_XML_READERS = {
    b"PolyData": vtkXMLPolyDataReader,
    b"UnstructuredGrid": vtkXMLUnstructuredGridReader,
}
_COMPLAINT = re.compile(r"line \d+\n(?:\w+ \(\w+\): )?(.*)")
_HARMLESS = re.compile("Could not locate key")  # an array's annotation, from a module not loaded
_WELD_RADIUS = 1e-7  # of the diagonal: what float32 leaves between two copies of a point


def parse_legacy(content: bytes) -> RawMesh:
    """Parse the bytes of a `.vtk` file: a surface, the outside of a volume mesh, or a mask."""
    if sides := re.search(rb"^DIMENSIONS\s+(\d+)\s+(\d+)\s+(\d+)", content[:4096], re.M):
        check_unpacked_size(int(sides[1]) * int(sides[2]) * int(sides[3]))
    if re.search(rb"(?im)^(ASCII|BINARY)\s+FIELD\s", content[:1024]):
        raise ShapeError("holds a table of values, but no geometry")
    raw = _parse(content, vtkDataSetReader())
    # VTK says nothing if the text ends among the points.
    rest = None if len(raw.faces) else re.search(rb"(?s)\nASCII\s.*?\nPOINTS\s(.*)", content)
    if rest and len(rest[1].split()) < 2 + raw.vertices.size:
        raise ShapeError(f"ends early: {len(raw.vertices):,} points are declared")
    return raw


def parse_xml(content: bytes) -> RawMesh:
    """Parse the bytes of a `.vtp` or `.vtu` file: a surface, points, or the outside of cells."""
    if not (kind := re.search(rb"<VTKFile[^>]*\stype\s*=\s*[\"'](\w+)", content[:4096])):
        raise ShapeError("is not a VTK XML file, or ends early")
    if kind[1] not in _XML_READERS:
        raise ShapeError(f"holds a {kind[1].decode()}, not one mesh: merge it, and save it again")
    return _parse(content, _XML_READERS[kind[1]]())


def _parse(content: bytes, reader: Any) -> RawMesh:
    for points, polygons in _COUNT.findall(content):
        check_counts(vertices=int(points or 0), faces=int(polygons or 0))
    # VTK reports damage in its log, and goes on with what it has.
    vtkOutputWindow.SetInstance(log := vtkStringOutputWindow())
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "shape")).write_bytes(content)
        reader.SetFileName(str(path))
        reader.Update()
    for complaint in _COMPLAINT.findall(log.GetOutput()):
        if not _HARMLESS.match(complaint):
            cause = re.sub(rf"( for file:| in)? *\"?{re.escape(str(path))}\"?", "", complaint)
            raise ShapeError(f"ends early or is not valid VTK: {cause.strip()}")
    data = reader.GetOutput()
    if data is None or not data.GetNumberOfPoints():
        raise ShapeError("holds no vertices")
    if data.IsA("vtkImageData"):
        return _from_image(data)
    if not data.GetNumberOfCells():
        return make_raw_mesh(vtk_to_numpy(data.GetPoints().GetData()))
    return _from_surface(data if data.IsA("vtkPolyData") else _outside(data))


def _outside(grid: Any) -> Any:
    """Return the faces of a `grid` that only one cell has.

    Pieces of a parallel run, and cells of discontinuous elements, have points of their own. Those
    are merged first, or the walls between them would count as surface.
    """
    if grid.IsA("vtkStructuredGrid") or _has_volume_cells(grid):
        merging = vtkStaticCleanUnstructuredGrid(tolerance=_WELD_RADIUS)
        grid = _run(merging, _run(vtkAppendFilter(), grid))
    return _run(vtkDataSetSurfaceFilter(), grid)


def _has_volume_cells(grid: Any) -> bool:
    return grid.IsA("vtkUnstructuredGrid") and grid.GetMaxSpatialDimension() == 3


def _from_surface(data: Any) -> RawMesh:
    if data.GetNumberOfStrips():
        data = _run(vtkTriangleFilter(), data)
    if data.GetNumberOfLines() and not data.GetNumberOfPolys():
        raise ShapeError("holds only lines and points, which have no area")
    polygons = data.GetPolys()
    starts, corners = map(
        vtk_to_numpy, (polygons.GetOffsetsArray(), polygons.GetConnectivityArray())
    )
    groups = by_corner_count(corners, starts[:-1], np.diff(starts))
    return make_raw_mesh(vtk_to_numpy(data.GetPoints().GetData()).astype(float), groups)


def _from_image(image: Any) -> RawMesh:
    """Return the surface of the mask in an `image`, with a value at each point or in each cell."""
    sides, to_space = np.array(image.GetDimensions()), np.diag([*image.GetSpacing(), 1.0])
    to_space[:3, 3] = image.GetOrigin()
    if (values := _first_array(image.GetPointData())) is None:
        values, sides = _first_array(image.GetCellData()), np.maximum(sides - 1, 1)
        to_space[:3, 3] += np.array(image.GetSpacing()) / 2
    if values is None:
        raise ShapeError("holds a grid of voxels without values")
    voxels = vtk_to_numpy(values).reshape(*sides[::-1], -1).transpose(2, 1, 0, 3)
    return mask_surface(voxels, to_space)


def _first_array(attributes: Any) -> Any:
    return attributes.GetArray(0) if attributes.GetScalars() is None else attributes.GetScalars()


def _run(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
