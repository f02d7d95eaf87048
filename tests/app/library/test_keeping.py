"""Which files of a group are suggested to stay."""

import io
import json
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image
from shapes import blob, subdivided, write

import geojax
from geojax.app.library import removal
from geojax.app.library.groups import DuplicateGroup, GroupMember, find_groups
from geojax.app.library.quality import FileQuality
from geojax.data.listing import list_shapes
from geojax.mesh.io.extras import Extra

MESH = trimesh.Trimesh(*blob(2, 1)).apply_scale(20)
STL = MESH.export(file_type="stl")


def suggestion(root, files):
    for name, content in files.items():
        write(root / name, content)
    names = [path.relative_to(root).as_posix() for path in list_shapes(root).shapes]
    (group,) = find_groups(root, names, None, 1).groups
    assert len(group.members) == len(names)
    return group.suggestion


def coloured(kind, colour=(200, 0, 0, 255)):
    return trimesh.Trimesh(MESH.vertices, MESH.faces, vertex_colors=colour).export(file_type=kind)


def three_mf(settings=None):
    vertices = "".join('<vertex x="{}" y="{}" z="{}"/>'.format(*v) for v in MESH.vertices)
    faces = "".join('<triangle v1="{}" v2="{}" v3="{}"/>'.format(*f) for f in MESH.faces)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(
            "3D/3dmodel.model",
            '<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02"><resources>'
            f'<object id="1"><mesh><vertices>{vertices}</vertices><triangles>{faces}</triangles>'
            '</mesh></object></resources><build><item objectid="1"/></build></model>',
        )
        if settings:
            archive.writestr("Metadata/Slic3r_PE.config", settings)
    return content.getvalue()


def textured(folder, colour):
    Image.new("RGB", (2, 2), colour).save(image := io.BytesIO(), "png")
    return {
        f"{folder}/a.obj": "mtllib my look.mtl\nusemtl skin\n" + MESH.export(file_type="obj"),
        f"{folder}/my look.mtl": "newmtl skin\nmap_Kd -s 1 1 1 maps\\the skin.png\n",
        f"{folder}/maps/the skin.png": image.getvalue(),
    }


@pytest.mark.parametrize("kind", ["obj", "ply", "off"])
def test_a_plain_copy_is_dropped_in_favour_of_the_original(tmp_path, kind):
    files = {"z/clip.stl": STL, f"clip (1).{kind}": MESH.export(file_type=kind)}
    assert suggestion(tmp_path, files) == {
        "z/clip.stl": "the other names look like those of copies"
    }


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("longer.ply", coloured("ply"), "colours"),
        ("longer.obj", coloured("obj"), "colours"),
        ("longer.stl", STL[:-2] + b"\x1f\x80\n", "colours"),
        ("longer.3mf", three_mf("; infill = 20"), "print settings"),
        ("longer.stl", trimesh.Trimesh(*subdivided((MESH.vertices, MESH.faces))), "finer mesh"),
    ],
    ids=["ply", "obj", "stl", "3mf", "finer"],
)
def test_a_file_that_holds_more_is_the_one_to_keep(tmp_path, name, content, reason):
    content = content.export(file_type="stl") if isinstance(content, trimesh.Trimesh) else content
    found = suggestion(tmp_path, {"a.stl": STL, name: content})
    assert list(found) == [name] and reason in found[name]


def test_the_repaired_mesh_stays(tmp_path):
    faces = np.vstack([MESH.faces[:5, ::-1], MESH.faces[5:]])
    broken = trimesh.Trimesh(MESH.vertices, faces).export(file_type="stl")
    found = suggestion(tmp_path, {"a.stl": broken, "a fixed.stl": STL})
    assert found == {"a fixed.stl": "it has a mesh with fewer defects"}


def test_files_with_unique_extras_are_all_kept(tmp_path):
    files = {"a.3mf": three_mf(), "b.3mf": three_mf("; petg"), "c.3mf": three_mf("; pla")}
    files |= {"d.ply": coloured("ply"), "e.ply": coloured("ply", (0, 0, 200, 255)), "f.stl": STL}
    files |= {"old/b.3mf": files["b.3mf"], "g.stl": STL, "g.json": json.dumps({"landmarks": [1]})}
    assert set(suggestion(tmp_path, files)) == {"b.3mf", "c.3mf", "d.ply", "e.ply", "g.stl"}


def test_an_obj_is_identical_only_with_its_textures(tmp_path):
    files = textured("blue", "blue") | textured("red", "red") | textured("red2", "red")
    assert set(suggestion(tmp_path, files)) == {"blue/a.obj", "red/a.obj"}
    (group,) = geojax.duplicates(tmp_path).groups
    assert [copy.identical_to for copy in group] == [None, None, str(tmp_path / "red/a.obj")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("arm/urdf/arm.urdf", '<mesh filename="package://arm/meshes/upper%20link.stl"/>'),
        ("arm/urdf/arm.xacro", '<mesh filename="file://$(find arm)/meshes/${name}.stl"/>'),
        ("arm/model.sdf", "<uri>model://arm/meshes/upper link.stl</uri>"),
        ("arm/holder.scad", 'difference() { import("meshes/upper link.stl"); }'),
        ("arm/all.scad", 'import(str("meshes/", part, ".stl"));'),
        ("arm/src/one.scad", 'import(str("../meshes/", f(side), " link.stl"));'),
        ("arm/two.xacro", """<mesh filename="meshes/${cfg['n']} link.${kind}"/>"""),
        ("arm/two.urdf", "<mesh filename='meshes/upper&#32;link.stl'/>"),
        ("arm/plot.py", "mesh = load(ROOT / 'meshes/upper link.stl')"),
    ],
)
def test_a_mesh_that_another_file_names_stays(tmp_path, name, text):
    files = {"a.stl": STL, "upper link.stl": STL, "arm/meshes/upper link.stl": STL, name: text}
    found = suggestion(tmp_path, files)
    assert list(found) == ["arm/meshes/upper link.stl"] and name in next(iter(found.values()))


def test_a_mesh_in_the_mesh_folder_and_one_with_an_apostrophe_stay(tmp_path):
    files = dict.fromkeys(["a.stl", "arm.stl", "assets/arm.stl", "Bob's part.stl"], STL)
    files["x.xml"] = '<compiler meshdir="assets"/><mesh file="arm.stl"/>'
    files["x.scad"] = """import("Bob's part.stl");"""
    assert set(suggestion(tmp_path, files)) == {"arm.stl", "assets/arm.stl", "Bob's part.stl"}


def test_objs_that_take_other_materials_of_one_library_both_stay(tmp_path):
    text = "mtllib ALL.MTL\nusemtl {}\n" + MESH.export(file_type="obj")
    files = {f"{name}.obj": text.format(name) for name in ("red", "blue")}
    assert len(suggestion(tmp_path, files | {"all.mtl": "newmtl red\nnewmtl blue\n"})) == 2


def test_a_mesh_is_not_moved_if_a_urdf_added_after_the_plan_needs_it(tmp_path):
    suggestion(tmp_path, {"a.stl": STL, "link.stl": STL})
    groups = find_groups(tmp_path, ["a.stl", "link.stl"], None, 1).groups
    write(tmp_path / "arm.urdf", '<mesh filename="link.stl"/>')
    outcome = removal.execute_removal(
        removal.make_plan(groups, [("a.stl",)]), removal.new_batch(tmp_path)
    )
    assert outcome == ([], [("link.stl", "arm.urdf needs it")])


def test_step_is_kept_before_iges_and_meshes():
    exact = frozenset([Extra("the exact CAD surfaces")])
    qualities = {
        "a.stl": FileQuality(faces=100),
        "a.igs": FileQuality(exact, faces=np.inf),
        "a.step": FileQuality(exact | {Extra("STEP's solids")}, faces=np.inf),
    }
    group = DuplicateGroup(
        tuple(GroupMember(name, "", "", None, quality) for name, quality in qualities.items())
    )
    assert list(group.suggestion) == ["a.step"]
