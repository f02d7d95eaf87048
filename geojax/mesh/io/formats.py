"""The table of supported file formats, and the recognition of a format from a file's name."""

import re
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import PurePath
from typing import NamedTuple


class Format(NamedTuple):
    """The description of a file format and of its reader.

    Functions are given by name, so that a reader's module is imported only when it is needed.

    Attributes:
        name: The format's name in messages.
        parser: `module:function` in this package, which parses the file's bytes into a `RawMesh`.
        revision: The reader's version, which is part of a file's digest. Raise it when a fix
            changes the result for some files, so that their cache entries are renewed.
        has_unit: Whether its files declare their unit of length.
        is_native: Whether compiled code parses it. A damaged file could crash or hang that code, so
            it runs in a separate process.
        references: `module:function` that reads the other files that a file refers to. The parser
            then gets their bytes as a second argument.
        is_plain: Whether its files store the final coordinates, with no transform. The rounding
            error can then be estimated from the digits in the file.
        library: The optional library without which none of its files can be read.
    """

    name: str
    parser: str
    revision: int = 1
    has_unit: bool = False
    is_native: bool = False
    references: str | None = None
    is_plain: bool = False
    library: str | None = None

    @property
    def is_installed(self) -> bool:
        """Whether the optional library that the format needs, if any, can be found."""
        return self.library is None or find_spec(self.library) is not None


_cad_format = partial(Format, has_unit=True, is_native=True, library="cascadio")
_vtk_format = partial(Format, is_native=True, library="vtkmodules")
_brain_format = partial(Format, has_unit=True, library="nibabel")

# The formats that have two extensions.
_GLTF = Format("glTF", "gltf:parse_gltf", 2, has_unit=True, references="gltf_data:read_buffers")
_STEP = _cad_format("STEP", "cad:parse_step", 2, references="step_files:read_parts")
_IGES = _cad_format("IGES", "cad:parse_iges")
_LAS = Format("LAS", "las:parse_las", 2, is_native=True, library="laspy")

# The format of each lower-case extension, as `format_of` gives it.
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
    "fbx": Format("FBX", "fbx:parse_fbx", 2, has_unit=True, is_native=True, library="ufbx"),
    "dae": Format("COLLADA", "collada:parse_collada", 2, has_unit=True),
    "vtk": _vtk_format("VTK", "vtk:parse_legacy", 2, is_plain=True),
    "vtp": _vtk_format("VTP", "vtk:parse_xml", 2),
    "vtu": _vtk_format("VTU", "vtk:parse_xml", 2),
    "gii": _brain_format("GIfTI", "brains:parse_gifti"),
    "freesurfer": _brain_format("FreeSurfer", "brains:parse_freesurfer"),
    "nii": _brain_format("NIfTI", "brains:parse_nifti", 2),
    "mgz": _brain_format("MGZ", "brains:parse_mgz", 2),
    "xyz": Format("XYZ", "xyz:parse_xyz", is_plain=True),
    "pcd": Format("PCD", "pcd:parse_pcd", 2, is_native=True, is_plain=True),
    "las": _LAS,
    "laz": _LAS,
}

# Extensions of shapes and archives that geojax cannot read. A listing counts such files in a note.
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
# Overlays hold per-vertex values for a surface that is in another file, so they are not shapes.
_OVERLAY_NAME = re.compile(
    r".*\.((func|shape|label|time)\.gii|[dp](scalar|label|tseries|conn)\.nii)"
    r"|(.*[._-])?[lr]h\.(area|curv|sulc|thickness|volume|w-g)\.(.*\.)?(pial|white|mgz|nii)"
)


def format_of(path: PurePath | str) -> str:
    """Return the file's extension in lower case, without the dot and ignoring a final `.gz`.

    All the names that FreeSurfer gives its surfaces, such as `lh.pial`, return `freesurfer`.
    A `path` that is text must have forward slashes.
    """
    name = (path.rpartition("/")[2] if isinstance(path, str) else path.name).lower()
    stem, _, extension = (name := name.removesuffix(".gz")).rpartition(".")
    return "freesurfer" if _FREESURFER_NAME.fullmatch(name) else extension if stem else ""


def is_shape_file(path: PurePath) -> bool:
    """Return whether the file's name is that of a shape in a supported format."""
    is_overlay = _OVERLAY_NAME.fullmatch(path.name.lower().removesuffix(".gz"))
    return format_of(path) in FORMATS and not is_overlay


def declares_unit(path: PurePath) -> bool:
    """Return whether files of this one's format declare their unit of length."""
    return is_shape_file(path) and FORMATS[format_of(path)].has_unit
