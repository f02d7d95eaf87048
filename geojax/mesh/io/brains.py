"""Reading the surfaces and masks of medical imaging, through NiBabel."""

import math
import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from geojax._base.errors import ShapeError
from geojax._base.optional import LazyModule
from geojax.mesh.io.limits import check_counts, check_unpacked_size
from geojax.mesh.io.masks import mask_surface
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.records import RawMesh
from geojax.mesh.units import Unit

nibabel = LazyModule("nibabel")

# NiBabel's names for the units of a NIfTI file.
_UNITS: dict[str, Unit] = {"meter": "m", "mm": "mm", "micron": "um"}
# A triangle file's magic number, two lines of comment, and the counts of vertices and faces.
_FREESURFER_HEADER = re.compile(rb"\xff\xff\xfe[^\n]*\n[^\n]*\n(.{4})(.{4})", re.DOTALL)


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
    return make_raw_mesh(points[0].data, [array.data for array in faces], "mm")


def parse_freesurfer(content: bytes) -> RawMesh:
    """Parse the bytes of a FreeSurfer surface, which is in millimetres."""
    if content.startswith(b"\xff\xff\xff") and content[11:15] == b"\0\0\0\1":
        raise ShapeError("holds values at the vertices of a surface, but not the surface")
    if not (header := _FREESURFER_HEADER.match(content)):
        raise ShapeError("is not a FreeSurfer surface of triangles")
    vertices, faces = (int.from_bytes(count, "big") for count in header.groups())
    check_counts(vertices=vertices, faces=faces)
    if len(content) < header.end() + 12 * (vertices + faces):
        raise ShapeError(f"ends early: {vertices:,} vertices and {faces:,} faces are declared")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "surface")).write_bytes(content)
        points, triangles = nibabel.freesurfer.read_geometry(path)[:2]
    return make_raw_mesh(points, [triangles], "mm")


def parse_nifti(content: bytes) -> RawMesh:
    """Parse the bytes of a NIfTI file into the surface of its mask, at its voxel spacing."""
    if content[344:347] == b"n+1":
        image = _load_volume(nibabel.Nifti1Image, content)
    elif content[4:7] == b"n+2":
        image = _load_volume(nibabel.Nifti2Image, content)
    else:
        raise ShapeError("is not a NIfTI file, or ends early")
    unit = _UNITS.get(image.header.get_xyzt_units()[0])
    return mask_surface(np.asanyarray(image.dataobj), image.affine, unit)


def parse_mgz(content: bytes) -> RawMesh:
    """Parse the bytes of a FreeSurfer volume into the surface of its mask, in millimetres."""
    image = _load_volume(nibabel.MGHImage, content)
    return mask_surface(np.asanyarray(image.dataobj), image.affine, "mm")


def _load_volume(image_class: Any, content: bytes) -> Any:
    """Load `content` as a NiBabel `image_class`, and check that all declared voxels are there."""
    with warnings.catch_warnings(action="ignore"), nibabel.imageglobals.LoggingOutputSuppressor():
        image = image_class.from_bytes(content)
    size = math.prod(map(int, image.shape)) * image.get_data_dtype().itemsize
    check_unpacked_size(size)
    if len(content) < image.dataobj.offset + size:
        raise ShapeError(f"ends early: {' × '.join(map(str, image.shape))} voxels are declared")
    return image
