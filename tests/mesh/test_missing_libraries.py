"""Reading without the optional libraries: common formats work, and rare ones name the remedy."""

import json
import os
import subprocess
import sys

import laspy
import nibabel
import numpy as np
import pytest
import trimesh
from scenes import Gltf
from shapes import box, write

COMMON = ("a.off", "a.obj", "a.stl", "a.ply", "a.glb", "a.3mf", "a.dae", "text.pcd")
# A file's name, the module that reading it lacks, and what pip must install.
RARE = [
    ("draco.gltf", "DracoPy", "dracopy"),
    ("a.step", "cascadio", "cascadio"),
    ("a.igs", "cascadio", "cascadio"),
    ("a.fbx", "ufbx", "ufbx"),
    ("a.las", "laspy", "'laspy[lazrs]'"),
    ("packed.pcd", "lzf", "python-neo-lzf"),
    ("a.nii", "nibabel", "nibabel"),
    ("a.mgz", "nibabel", "nibabel"),
    ("a.gii", "nibabel", "nibabel"),
    ("lh.pial", "nibabel", "nibabel"),
    ("a.vtk", "vtkmodules", "vtk"),
    ("a.vtp", "vtkmodules", "vtk"),
]
# These are needed only once the format's main library has read the file.
SECONDARY = [("a.las", "pyproj", "pyproj"), ("a.nii", "skimage", "scikit-image")]

READ_EACH = """
import json, sys
from geojax._base.errors import ShapeError
from geojax.mesh.loading import read_shape

def outcome(name):
    try:
        return len(read_shape(name).vertices)
    except ShapeError as error:
        return f"{type(error).__name__}: {error}"

print(json.dumps({name: outcome(name) for name in sys.argv[1:]}))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Write a file of each format, valid at least up to where its library is needed."""
    folder = tmp_path_factory.mktemp("formats")
    vertices, faces = box()
    for name in COMMON[:-1]:
        trimesh.Trimesh(vertices, faces).export(folder / name)
    header = "FIELDS x y z\nPOINTS 1\nDATA"
    write(folder / "text.pcd", f"{header} ascii\n1 2 3\n")
    write(folder / "packed.pcd", f"{header} binary_compressed\n".encode() + bytes(8))

    gltf = Gltf()
    draco = {"KHR_draco_mesh_compression": {"bufferView": 0, "attributes": {"POSITION": 0}}}
    write(folder / "draco.gltf", gltf.text(gltf.primitive(vertices, faces, extensions=draco)))
    write(folder / "a.step", "ISO-10303-21; END-ISO-10303-21;")
    write(folder / "a.igs", f"{'':72}S{1:7}\n{'':72}T{1:7}\n")
    write(folder / "a.fbx", "; FBX 7.4.0 project file")
    write(folder / "a.vtk", "# vtk DataFile Version 4.2")
    write(folder / "a.vtp", '<VTKFile type="PolyData"/>')
    write(folder / "a.gii", "<GIFTI>NIFTI_INTENT_POINTSET</GIFTI>")
    laspy.create(point_format=0).write(folder / "a.las")
    mask = np.pad(np.ones((3, 3, 3), "u1"), 1)
    nibabel.Nifti1Image(mask, np.eye(4)).to_filename(folder / "a.nii")
    nibabel.MGHImage(mask, np.eye(4)).to_filename(folder / "a.mgz")
    nibabel.freesurfer.write_geometry(folder / "lh.pial", vertices, faces)
    return folder


def read_without(modules, folder, names, stubs):
    """Read the files in a new process, and return each one's number of vertices or its error.

    The `modules` are shadowed on the path, so the isolated reader process lacks them too.
    """
    for module in modules:
        write(stubs / f"{module}.py", f"raise ModuleNotFoundError('{module}')")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(stubs), *sys.path])}
    command = [sys.executable, "-c", READ_EACH, *names]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def assert_install_commands(outcomes, cases):
    """Check that each error gives its command, and is transient, so that no file is blamed."""
    for name, _, package in cases:
        assert outcomes[name].startswith("TransientError: "), name
        assert outcomes[name].endswith(f"run pip install {package}"), name


def test_common_formats_are_read_and_rare_ones_give_the_install_command(folder, tmp_path):
    blocked = [module for _, module, _ in RARE + SECONDARY]
    outcomes = read_without(blocked, folder, [*COMMON, *(name for name, _, _ in RARE)], tmp_path)
    assert [outcomes[name] for name in COMMON] == [8, 8, 36, 8, 8, 8, 8, 1]
    assert_install_commands(outcomes, RARE)


def test_a_missing_secondary_library_gives_its_own_install_command(folder, tmp_path):
    names, blocked, _ = zip(*SECONDARY, strict=True)
    assert_install_commands(read_without(blocked, folder, names, tmp_path), SECONDARY)
