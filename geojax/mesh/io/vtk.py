"""Reading VTK's legacy and XML files through VTK itself. Only its readers are imported."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter
from vtkmodules.vtkIOLegacy import vtkDataSetReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from geojax.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_unpacked_size
from geojax.mesh.io.masks import mask_surface
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh

_COUNT = re.compile(
    rb'(?:^POINTS\s+|NumberOfPoints=")(\d+)|(?:^POLYGONS\s+|NumberOfPolys=")(\d+)', re.M
)


def parse_legacy(content: bytes) -> RawMesh:
    """Parse the bytes of a `.vtk` file: a surface, the outside of a volume mesh, or a mask."""
    if sides := re.search(rb"^DIMENSIONS\s+(\d+)\s+(\d+)\s+(\d+)", content[:4096], re.M):
        check_unpacked_size(int(sides[1]) * int(sides[2]) * int(sides[3]))
    raw = _parse(content, vtkDataSetReader())
    # VTK says nothing if the text ends among the points.
    rest = None if len(raw.faces) else re.search(rb"(?s)\nASCII\s.*?\nPOINTS\s(.*)", content)
    if rest and len(rest[1].split()) < 2 + raw.vertices.size:
        raise ShapeError(f"ends early: {len(raw.vertices):,} points are declared")
    return raw


def parse_vtp(content: bytes) -> RawMesh:
    """Parse the bytes of a `.vtp` file into its surface, or its points."""
    return _parse(content, vtkXMLPolyDataReader())


def parse_vtu(content: bytes) -> RawMesh:
    """Parse the bytes of a `.vtu` file into the outside of its cells."""
    return _parse(content, vtkXMLUnstructuredGridReader())


def _parse(content: bytes, reader: Any) -> RawMesh:
    for points, polygons in _COUNT.findall(content):
        check_counts(vertices=int(points or 0), faces=int(polygons or 0))
    # VTK reports damage in its log, and goes on with what it has.
    vtkOutputWindow.SetInstance(log := vtkStringOutputWindow())
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "shape")).write_bytes(content)
        reader.SetFileName(str(path))
        reader.Update()
    if complaint := re.search(r"line \d+\n(?:\w+ \(\w+\): )?(.*)", log.GetOutput()):
        cause = re.sub(rf"( for file:| in)? *\"?{re.escape(str(path))}\"?", "", complaint[1])
        raise ShapeError(f"ends early or is not valid VTK: {cause.strip()}")
    data = reader.GetOutput()
    if data is None or not data.GetNumberOfPoints():
        raise ShapeError("holds no vertices")
    if data.IsA("vtkImageData"):
        return _from_image(data)
    return _from_surface(data if data.IsA("vtkPolyData") else _run(vtkDataSetSurfaceFilter(), data))


def _from_surface(data: Any) -> RawMesh:
    if data.GetNumberOfStrips():
        data = _run(vtkTriangleFilter(), data)
    if data.GetNumberOfLines() and not data.GetNumberOfPolys():
        raise ShapeError("holds only lines and points, which have no area")
    polygons = data.GetPolys()
    starts, corners = map(
        vtk_to_numpy, (polygons.GetOffsetsArray(), polygons.GetConnectivityArray())
    )
    sizes = np.diff(starts)
    groups = [corners[starts[:-1][sizes == n, None] + np.arange(n)] for n in np.unique(sizes)]
    return make_raw_mesh(vtk_to_numpy(data.GetPoints().GetData()).astype(float), groups)


def _from_image(image: Any) -> RawMesh:
    if (values := image.GetPointData().GetScalars()) is None:
        raise ShapeError("holds a grid of voxels without values")
    to_space = np.diag([*image.GetSpacing(), 1.0])
    to_space[:3, 3] = image.GetOrigin()
    return mask_surface(
        vtk_to_numpy(values).reshape(*image.GetDimensions(), -1, order="F"), to_space
    )


def _run(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
