"""The formats that are read, and those that are only known by their extension."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import PurePath
from typing import NamedTuple


class Extra(NamedTuple):
    """An optional dependency: the extra's name, a module that it brings, and pip's arguments."""

    name: str
    module: str
    packages: str


class Format(NamedTuple):
    """How a format is read. Functions are named, so that no format waits for another's library.

    Attributes:
        name: What messages call it.
        parser: `module:function` in this package, from the file's bytes to a `RawMesh`.
        revision: Raised when a fix changes what some files are read as.
        has_unit: Whether its files say what their unit of length is.
        is_native: Whether compiled code parses it, which a damaged file could crash or hang.
        references: `module:function` that reads the other files that one names. The parser is
            then given those too.
        is_plain: Whether its files hold the vertices as they are, with no transform.
        extra: What must be installed for it.
    """

    name: str
    parser: str
    revision: int = 1
    has_unit: bool = False
    is_native: bool = False
    references: str | None = None
    is_plain: bool = False
    extra: Extra | None = None

    @property
    def is_installed(self) -> bool:
        """Whether its library is there."""
        return self.extra is None or find_spec(self.extra.module) is not None


_VTK = Extra("vtk", "vtkmodules", "vtk")
_GLTF = Format("glTF", "gltf:parse_gltf", 2, has_unit=True, references="gltf_data:read_buffers")
_IGES = Format("IGES", "cad:parse_iges", has_unit=True, is_native=True)
_STEP = _IGES._replace(
    name="STEP", parser="cad:parse_step", revision=2, references="step_files:read_parts"
)
_LAS = Format("LAS", "las:parse_las", 2, is_native=True)
_FREESURFER = Format("FreeSurfer", "brains:parse_freesurfer", has_unit=True)

FORMATS: Mapping[str, Format] = {
    "off": Format("OFF", "off:parse_off", 2, is_plain=True),
    "obj": Format("OBJ", "obj:parse_obj", 2, is_plain=True),
    "stl": Format("STL", "stl:parse_stl", is_plain=True),
    "ply": Format("PLY", "ply:parse_ply", 2, is_plain=True),
    "3mf": Format("3MF", "threemf:parse_3mf", 3, has_unit=True),
    "glb": _GLTF,
    "gltf": _GLTF,
    "step": _STEP,
    "stp": _STEP,
    "iges": _IGES,
    "igs": _IGES,
    "fbx": Format("FBX", "fbx:parse_fbx", 2, has_unit=True, is_native=True),
    "dae": Format("COLLADA", "collada:parse_collada", 2, has_unit=True),
    "vtk": Format("VTK", "vtk:parse_legacy", 2, is_native=True, is_plain=True, extra=_VTK),
    "vtp": Format("VTP", "vtk:parse_xml", 2, is_native=True, extra=_VTK),
    "vtu": Format("VTU", "vtk:parse_xml", 2, is_native=True, extra=_VTK),
    "gii": Format("GIfTI", "brains:parse_gifti", has_unit=True),
    "freesurfer": _FREESURFER,
    "nii": Format("NIfTI", "brains:parse_nifti", 2, has_unit=True),
    "mgz": Format("MGZ", "brains:parse_mgz", 2, has_unit=True),
    "xyz": Format("XYZ", "xyz:parse_xyz", is_plain=True),
    "pcd": Format("PCD", "pcd:parse_pcd", 2, is_native=True, is_plain=True),
    "las": _LAS,
    "laz": _LAS,
}

# Shapes and archives that are not read, and that a listing must therefore speak of.
UNREAD = frozenset({
    "3dm", "3ds", "3dxml", "7z", "abc", "amf", "asm", "blend", "brep", "c4d", "catpart",
    "catproduct", "ctm", "drc", "dwg", "dxf", "e57", "f3d", "f3z", "fcstd", "iam", "ifc", "ipt",
    "jt", "lwo", "ma", "max", "mb", "mha", "mhd", "msh", "nrrd", "par", "prt", "pts", "ptx", "rar",
    "sab", "sat", "scad", "skp", "sldasm", "sldprt", "stpz", "tar", "tgz", "u3d", "usd", "usda",
    "usdc", "usdz", "vox", "vrml", "vti", "wrl", "x3d", "x_b", "x_t", "zae", "zip", "ztl",
})  # fmt: skip

# FreeSurfer names a surface by its hemisphere and its kind: lh.pial, rh.sphere.reg.
_FREESURFER_NAME = re.compile(
    r".*\.(pial|white|inflated|smoothwm|midthickness|graymid|surf)"
    r"|(.*[._-])?[lr]h\.(orig|sphere|qsphere|pial|white|inflated|smoothwm)"
    r"(\.(reg|nofix|preaparc|premesh|t1|t2|flair))?"
)
# These hold values at the vertices of a surface that is in another file.
_OVERLAY_NAME = re.compile(
    r".*\.((func|shape|label|time)\.gii|[dp](scalar|label|tseries|conn)\.nii)"
    r"|(.*[._-])?[lr]h\.(area|curv|sulc|thickness|volume|w-g)\.(.*\.)?(pial|white|mgz|nii)"
)


def format_of(path: PurePath) -> str:
    """The extension in lower case, looking through `.gz`. FreeSurfer's many count as one."""
    name = path.name.lower().removesuffix(".gz")
    return "freesurfer" if _FREESURFER_NAME.fullmatch(name) else PurePath(name).suffix[1:]


def is_shape_file(path: PurePath) -> bool:
    """Whether the name is that of a shape in a format that is read."""
    is_overlay = _OVERLAY_NAME.fullmatch(path.name.lower().removesuffix(".gz"))
    return format_of(path) in FORMATS and not is_overlay


def declares_unit(path: PurePath) -> bool:
    """Whether the file's format says what its unit of length is."""
    return is_shape_file(path) and FORMATS[format_of(path)].has_unit
