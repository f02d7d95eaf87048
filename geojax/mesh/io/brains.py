"""Reading the surfaces and masks of medical imaging, through NiBabel."""

import math
import re
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from geojax._base.errors import ShapeError
from geojax.mesh.io.limits import check_counts, check_unpacked_size
from geojax.mesh.io.masks import mask_surface
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh
from geojax.mesh.units import Unit

_UNITS: dict[str, Unit] = {"meter": "m", "mm": "mm", "micron": "um"}
_TRIANGLE_FILE = re.compile(rb"\xff\xff\xfe[^\n]*\n[^\n]*\n(.{4})(.{4})", re.DOTALL)


def parse_gifti(content: bytes) -> RawMesh:
    """Parse the bytes of a GIfTI surface, which is in millimetres."""
    if b"</GIFTI>" not in content:
        raise ShapeError("is not a GIfTI file, or ends early: </GIFTI> is missing")
    if b"NIFTI_INTENT_POINTSET" not in content:
        raise ShapeError("holds values at the vertices of a surface, but not the surface")
    if b'"ExternalFileBinary"' in content:
        raise ShapeError("keeps its data in another file: save it with the data inside")
    for rows in re.findall(rb'Dim0="(\d+)"', content):
        check_counts(vertices=int(rows))
    image = nibabel.GiftiImage.from_bytes(content)
    points, faces = map(image.get_arrays_from_intent, ("pointset", "triangle"))
    if len(points) > 1:
        raise ShapeError(f"holds {len(points)} surfaces: save each in a file of its own")
    return replace(make_raw_mesh(points[0].data, [array.data for array in faces]), unit="mm")


def parse_freesurfer(content: bytes) -> RawMesh:
    """Parse the bytes of a FreeSurfer surface, which is in millimetres."""
    if content.startswith(b"\xff\xff\xff") and content[11:15] == b"\0\0\0\1":
        raise ShapeError("holds values at the vertices of a surface, but not the surface")
    if not (header := _TRIANGLE_FILE.match(content)):
        raise ShapeError("is not a FreeSurfer surface of triangles")
    vertices, faces = (int.from_bytes(count, "big") for count in header.groups())
    check_counts(vertices=vertices, faces=faces)
    if len(content) < header.end() + 12 * (vertices + faces):
        raise ShapeError(f"ends early: {vertices:,} vertices and {faces:,} faces are declared")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "surface")).write_bytes(content)
        points, triangles = nibabel.freesurfer.read_geometry(path)[:2]
    return replace(make_raw_mesh(points, [triangles]), unit="mm")


def parse_nifti(content: bytes) -> RawMesh:
    """The surface of the mask in the bytes of a NIfTI file, at its voxel spacing."""
    if content[344:347] == b"n+1":
        image = _image(nibabel.Nifti1Image, content)
    elif content[4:7] == b"n+2":
        image = _image(nibabel.Nifti2Image, content)
    else:
        raise ShapeError("is not a NIfTI file, or ends early")
    raw = mask_surface(np.asanyarray(image.dataobj), image.affine)
    return replace(raw, unit=_UNITS.get(image.header.get_xyzt_units()[0]))


def parse_mgz(content: bytes) -> RawMesh:
    """The surface of the mask in the bytes of a FreeSurfer volume, in millimetres."""
    image = _image(nibabel.MGHImage, content)
    return replace(mask_surface(np.asanyarray(image.dataobj), image.affine), unit="mm")


def _image(kind: Any, content: bytes) -> Any:
    with warnings.catch_warnings(action="ignore"), nibabel.imageglobals.LoggingOutputSuppressor():
        image = kind.from_bytes(content)
    size = math.prod(map(int, image.shape)) * image.get_data_dtype().itemsize
    check_unpacked_size(size)
    if len(content) < image.dataobj.offset + size:
        raise ShapeError(f"ends early: {' × '.join(map(str, image.shape))} voxels are declared")
    return image
