"""Reading the common formats in their many dialects, and refusing damaged files."""

import gzip
import io
import json
import os
import re
import struct
import zipfile
from itertools import product

import numpy as np
import pytest
import trimesh
from shapes import assert_same_triangles, blob, off_text, rows, write

import geojax
from geojax._base.errors import ShapeError
from geojax.mesh.io import limits
from geojax.mesh.io.reading import parse, read_file
from geojax.mesh.loading import from_memory

VERTICES, FACES = blob(1)
MESH = trimesh.Trimesh(VERTICES, FACES, process=False)
OFF = off_text(VERTICES, FACES)
OBJ = rows(VERTICES, "v ") + rows(FACES + 1, "f ")
STL, TEXT_STL = MESH.export(file_type="stl"), MESH.export(file_type="stl_ascii")
PLY = MESH.export(file_type="ply")
TEXT_PLY = MESH.export(file_type="ply", encoding="ascii").decode()


def binary_ply(vertices, faces, order):
    """Return a binary PLY file with an extra property before x and another after each face."""
    header = (
        f"ply\nformat binary_{'big' if order == '>' else 'little'}_endian 1.0\n"
        f"comment pi\xe8ce\nelement vertex {len(vertices)}\nproperty uchar red\n"
        "property double x\nproperty double y\nproperty double z\n"
        f"element face {len(faces)}\nproperty list ushort int vertex_index\n"
        "property float quality\nend_header\n"
    )
    return b"".join(
        [
            header.encode("latin-1"),
            *(struct.pack(f"{order}B3d", 10, *vertex) for vertex in vertices),
            *(struct.pack(f"{order}H{len(face)}if", len(face), *face, 0.5) for face in faces),
        ]
    )


def scene():
    """Return the shape as a scene of two halves, one of which its node's transform moves."""
    move = trimesh.transformations.compose_matrix([2, 2, 2], None, [0.3, 1, 2], [5, 0, 1])
    stored = trimesh.transform_points(VERTICES, np.linalg.inv(move))
    result = trimesh.Scene(trimesh.Trimesh(VERTICES, FACES[:40], process=False))
    result.add_geometry(trimesh.Trimesh(stored, FACES[40:], process=False), transform=move)
    return result


def scene_with_camera(kind):
    """Return the scene as glTF, with one half on a camera's node and the other on its child."""

    def add_camera(tree):
        tree["cameras"] = [{"type": "orthographic"}]
        holder, child = (i for i, node in enumerate(tree["nodes"]) if "mesh" in node)
        tree["nodes"][holder] |= {"camera": 0, "children": [child]}
        tree["scenes"][0]["nodes"] = [holder]

    if kind == "glb":
        return scene().export(file_type="glb", tree_postprocessor=add_camera)
    files = scene().export(file_type="gltf", embed_buffers=True, tree_postprocessor=add_camera)
    return files["model.gltf"]


def read(folder, name, content):
    return parse(read_file(write(folder / name, content)))


def with_undeclared_face_values(text):
    """Give a text PLY file's face rows more values than its header declares."""
    declared = text.replace("end_header", "property uchar red\nend_header")
    return re.sub(r"(?m)^(3 \d+ \d+ \d+)$", r"\1 6 0 0 1 0 1 1", declared)


def with_windows_nan_normals(text):
    declared = text.replace("float z", "float z\nproperty float nx\nproperty float ny")
    return re.sub(r"(?m)^(\S+\.\S+ \S+ \S+)$", r"\1 -1.#IND00 -nan(ind)", declared)


EQUIVALENT_FILES = {
    "UPPER.OFF": OFF,
    "windows.off": b"\xef\xbb\xbf" + OFF.replace("\n", "\r\n").encode(),
    "utf16.off": OFF.encode("utf-16"),
    "glued.off": OFF.replace("OFF\n", "OFF"),
    "one-line-header.off": OFF.replace("OFF\n", "OFF "),
    "no-keyword.off": OFF.removeprefix("OFF\n"),
    "comments.off": "# made 2020\n" + OFF.replace("\n", " # so\n\n"),
    "coloured.off": "C" + re.sub(r"(?m)^(.*\..*|3 .*)$", r"\1 200 30 30 255", OFF),
    "gzipped.off.GZ": gzip.compress(OFF.encode()),
    "unzipped-by-a-browser.off.gz": OFF,
    "tabs.obj": OBJ.replace(" ", "\t"),
    "indented.obj": re.sub(r"(?m)^", "  ", OBJ),
    "bom.obj": b"\xef\xbb\xbf" + OBJ.encode(),
    "latin.obj": ("# pi\xe8ce n\xb01\nmtllib gone.mtl\n" + OBJ).encode("latin-1"),
    "continued.obj": re.sub(r"(?m)^(f \d+) ", "\\1 \\\\\n", OBJ),
    "folder-comment.obj": "# C:\\parts\\\n" + OBJ,
    "no-last-newline.obj": OBJ.rstrip(),
    "textured.obj": rows(VERTICES, "v ")
    + "vt 0 0\nvn 0 0 1\nl 1 2\n"
    + "".join(f"f {a}/1/1 {b}//1 {c}/1\n" for a, b, c in FACES + 1),
    "relative.obj": "".join(f"g\n{rows(corners, 'v ')}f -3 -2 -1\n" for corners in MESH.triangles),
    "decimal-commas.obj": OBJ.replace(".", ","),
    "decimal-commas.off": OFF.replace(".", ","),
    "decimal-commas.stl": TEXT_STL.replace(".", ","),
    "decimal-commas.ply": re.sub(r"\.(?=\d\d)", ",", TEXT_PLY),
    "end-loop.stl": TEXT_STL.replace("endloop", "end loop").replace("endfacet", "end facet"),
    "longer-rows.ply": with_undeclared_face_values(TEXT_PLY),
    "windows-nan.ply": with_windows_nan_normals(TEXT_PLY),
    "binary.stl": STL,
    "padded.stl": STL + bytes(512),
    "uncounted.stl": STL[:80] + bytes(4) + STL[84:],
    "text.stl": TEXT_STL,
    "shouting.stl": TEXT_STL.upper().replace("SOLID", "SOLID solid vertex part"),
    "binary.ply": PLY,
    "trailing-newline.ply": PLY + b"\n",
    "text.ply": TEXT_PLY,
    "windows.ply": b"\xef\xbb\xbf" + TEXT_PLY.replace("\n", "\r\n\r\n").encode(),
    "big.ply": binary_ply(VERTICES, FACES, ">"),
    "scene.glb": scene().export(file_type="glb"),
    "scene.3mf": scene().export(file_type="3mf"),
    "filmed.glb": scene_with_camera("glb"),
    "filmed.gltf": scene_with_camera("gltf"),
    "embedded.gltf": scene().export(file_type="gltf", embed_buffers=True)["model.gltf"],
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_every_form_holds_the_same_triangles(tmp_path, name):
    assert_same_triangles(read(tmp_path, name, EQUIVALENT_FILES[name]), (VERTICES, FACES))


def test_gltf_buffers_are_read_and_belong_to_the_digest(tmp_path):
    for name, content in scene().export(file_type="gltf", merge_buffers=True).items():
        (tmp_path / name).write_bytes(content)
    before = read_file(tmp_path / "model.gltf")
    assert_same_triangles(parse(before), (VERTICES, FACES))
    buffer = next(tmp_path.glob("*.bin"))
    buffer.write_bytes(buffer.read_bytes()[::-1])
    assert read_file(tmp_path / "model.gltf").digest != before.digest


@pytest.mark.parametrize("start", range(6))
@pytest.mark.parametrize("name", ["l.off", "l.obj", "little.ply", "big.ply"])
def test_concave_polygons_among_others_keep_their_area(tmp_path, name, start):
    corners = [[0, 0, 0], [2, 0, 0], [2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 1]]
    faces = [np.roll(range(6), start).tolist(), [0, 1, 6]]
    content = {
        "l.off": off_text(corners, faces),
        "l.obj": rows(corners, "v ") + "".join(rows([np.add(f, 1)], "f ") for f in faces),
        "little.ply": binary_ply(corners, faces, "<"),
        "big.ply": binary_ply(corners, faces, ">"),
    }[name]
    raw = read(tmp_path, name, content)
    assert trimesh.Trimesh(raw.vertices, raw.faces).area == pytest.approx(4)
    assert raw.polygons == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_twisted_polygon_is_cut_where_its_area_is_least(seed):
    def areas(polygon):
        if len(polygon) < 3:
            yield 0
        for apex in range(1, len(polygon) - 1):
            own = trimesh.triangles.area(polygon[None, [0, apex, -1]])[0]
            for left, right in product(areas(polygon[: apex + 1]), areas(polygon[apex:])):
                yield own + left + right

    corners = np.random.default_rng(seed).normal(size=(4 + seed % 4, 3))
    raw = from_memory((corners, [list(range(len(corners)))]))
    assert trimesh.triangles.area(raw.vertices[raw.faces]).sum() == pytest.approx(
        min(areas(corners))
    )


def test_ply_strips(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 5\nproperty float x\nproperty float y\n"
    header += "property float z\nelement tristrips 1\nproperty list int int vertex_indices\n"
    body = "end_header\n0 0 0\n1 0 0\n0 1 0\n1 1 0\n0 0 1\n8 0 1 2 3 -1 0 1 4\n"
    assert read(tmp_path, "a.ply", header + body).faces.tolist() == [
        [0, 1, 2],
        [1, 2, 3],
        [0, 1, 4],
    ]


CLOUDS = {
    "plain.xyz": rows(VERTICES),
    "commas.xyz": "x,y,z\n" + rows(VERTICES).replace(" ", ","),
    "spaced-commas.xyz": rows(VERTICES).replace(" ", ", "),
    "german.xyz": "X;Y;Z\n" + rows(VERTICES).replace(" ", ";").replace(".", ","),
    "counted.xyz": f"{len(VERTICES)}\n" + rows(np.hstack([VERTICES, VERTICES])),
    "named.xyz": "time x y z\n" + rows(VERTICES, "7 "),
    "pandas.xyz": ",x,y,z\n" + rows(np.c_[range(42), VERTICES]).replace(" ", ","),
    "cloud.obj": rows(VERTICES, "v "),
    "cloud.ply": trimesh.PointCloud(VERTICES).export(file_type="ply"),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_point_clouds(tmp_path, name):
    raw = read(tmp_path, name, CLOUDS[name])
    np.testing.assert_allclose(raw.vertices, VERTICES, atol=1e-6)
    assert len(raw.faces) == 0


REFUSED = {
    "empty.stl": ("", "is empty"),
    "pointer.obj": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "page.off": ("<!DOCTYPE html>\n<html>", "web page"),
    "part.STEP": ("ISO-10303-21;", "ends early"),
    "part.igs": ("S      1", "not an IGES file"),
    "part.fbx": ("Kaydara", "not valid FBX"),
    "part.sldprt": ("x", "not read: export it as STEP"),
    "part.doc": ("x", "known format"),
    "billions.off": ("OFF\n2000000000 4000000000 0\n0 0 0\n", "past the limit"),
    "billions.stl": (STL[:80] + b"\xff" * 4 + STL[84:], "past the limit"),
    "billions.ply": (TEXT_PLY.replace("face 80", "face 4000000000"), "past the limit"),
    "more.off": (OFF.replace("42 80", "42 40"), "more than the 40 faces"),
    "more.stl": (STL[:80] + b"\7\0\0\0" + STL[84:], "more than the 7 faces"),
    "unfinished.stl": (STL[:2000].ljust(len(STL), b"\0"), "zero bytes"),
    "unfinished.ply": (PLY[:-390].ljust(len(PLY), b"\0"), "zero bytes"),
    "unfinished.obj": (OBJ[:-200].ljust(len(OBJ), "\0"), "zero bytes"),
    "second-object.obj": (OBJ + "o next\nv 1 2 3.1", "ends early"),
    "short.xyz": ("//X Y Z\n99\n" + rows(VERTICES), "ends early"),
    "more.ply": (TEXT_PLY.replace("face 80", "face 40"), "more than its header"),
    "index.off": (off_text(VERTICES, [[0, 1, 99]]), "index 99, out of range"),
    "negative.off": (off_text(VERTICES, [[0, 1, -1]]), "out of range"),
    "zero.obj": (OBJ + "f 0 1 2\n", "out of range"),
    "nan.off": (OFF.replace(str(VERTICES[0, 0]), "nan", 1), "not a finite number"),
    "commas.obj": (OBJ.replace(".", ",", 5), "decimal points"),
    "windows-nan.obj": (OBJ.replace(str(VERTICES[0, 2]), "-1.#IND", 1), "not a finite number"),
    "no-faces.stl": (bytes(84), "no vertices"),
    "flat.off": (off_text(VERTICES * [1, 0, 0], FACES), "no area"),
    "point.off": (off_text(VERTICES * 0, FACES), "no area"),
    "huge.off": (off_text(VERTICES * 1e200, FACES), "too large"),
    "vertices.obj": (rows(VERTICES, "v ") + "vt 0 0\n", "no faces, and seems to end early"),
    "wires.obj": (rows(VERTICES, "v ") + "l 1 2\n", "only lines"),
    "few.xyz": ("0 0 0\n1 0 0\n0 1 0\n", "only 3 distinct points"),
    "line.xyz": (rows(np.arange(99)[:, None] * [1, 2, 3]), "on a line"),
    "molecule.xyz": ("2\nwater\nO 0 0 0\nH 1 0 0\n", "not an XYZ point cloud"),
    "noise.obj": (np.random.default_rng(0).bytes(4000), "decode|no vertex"),
    "outside.gltf": (json.dumps({"buffers": [{"uri": "../x.bin", "byteLength": 1}]}), "outside"),
    "lost.gltf": (json.dumps({"buffers": [{"uri": "x.bin", "byteLength": 1}]}), "no such file"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    content, cause = REFUSED[name]
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(ShapeError, match=f"{name}: .*({cause})") as caught:
        geojax.load(tmp_path / name)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.6, 0.95])
@pytest.mark.parametrize(
    "name", [name for name in EQUIVALENT_FILES if not name.endswith((".obj", "uncounted.stl"))]
)
def test_a_file_that_ends_early_is_refused(tmp_path, name, share):
    content = EQUIVALENT_FILES[name] if name != "padded.stl" else STL
    with pytest.raises(ShapeError):
        read(tmp_path, name, content[: int(share * len(content))])


@pytest.mark.parametrize("tail", ["f 1 2", "f 1 2 3", "f"])
def test_an_obj_that_stops_in_a_line_is_refused(tmp_path, tail):
    with pytest.raises(ShapeError, match="ends early"):
        read(tmp_path, "a.obj", rows(VERTICES, "v ") + rows(FACES[:20] + 1, "f ") + tail)


@pytest.mark.parametrize("name", ["UPPER.OFF", "tabs.obj", "text.stl", "big.ply", "scene.glb"])
def test_random_damage_gives_no_unexpected_error(tmp_path, name):
    rng = np.random.default_rng(0)
    original = (
        EQUIVALENT_FILES[name].encode()
        if isinstance(EQUIVALENT_FILES[name], str)
        else EQUIVALENT_FILES[name]
    )
    for _ in range(25):
        content = np.frombuffer(original, np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        (tmp_path / name).write_bytes(content.tobytes())
        found = geojax.describe(tmp_path / name, "gm")
        assert np.isfinite(found.descriptors).all()
        assert not any("could not be described" in failure.cause for failure in found.failures)


@pytest.mark.parametrize("kind", ["off", "obj", "ply"])
def test_a_last_index_that_lost_a_digit_is_refused(tmp_path, kind):
    options = {"encoding": "ascii"} if kind == "ply" else {}
    text = trimesh.Trimesh(*blob(3), process=False).export(file_type=kind, **options).rstrip()
    assert len(read(tmp_path, f"a.{kind}", text).faces) == 1280
    with pytest.raises(ShapeError, match="last index"):
        read(tmp_path, f"a.{kind}", text[:-1])


def test_files_past_the_size_limits_are_refused(tmp_path, monkeypatch):
    with (tmp_path / "large.stl").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(ShapeError, match="past the limit"):
        geojax.load(tmp_path / "large.stl")

    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(ShapeError, match="unpacks to more"):
        read(tmp_path, "a.off.gz", gzip.compress(bytes(20_000)))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("3D/3dmodel.model", bytes(20_000))
    with pytest.raises(ShapeError, match="unpacks to more"):
        read(tmp_path, "a.3mf", packed.getvalue())


def test_a_named_pipe_is_refused_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "pipe.off")
    with pytest.raises(ShapeError, match="not a regular file"):
        geojax.load(tmp_path / "pipe.off")


def test_shapes_in_memory():
    for shape in (MESH, scene(), (VERTICES, FACES), (VERTICES.tolist(), FACES.tolist())):
        assert geojax.load(shape).area == pytest.approx(MESH.area)
    with pytest.raises(ShapeError, match="is not a path"):
        geojax.load({"no": "mesh"})
    with pytest.raises(ValueError, match="read-only"):
        geojax.load(MESH).vertices[0] = 0
