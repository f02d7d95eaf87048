import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
import trimesh
from depth_camera import INTRINSICS, depth_image
from parts import cross_drilled, keyed, knob, ring
from PIL import Image
from scipy.spatial.transform import Rotation
from shapes import blob, furniture, write_off

import geojax
from geojax._base.errors import UsageError
from geojax.retrieval.scans.intrinsics import camera_of, read_cameras

SHAPES = {
    "chair": furniture("chair", 0),
    "table": furniture("table", 0),
    "knob": knob(24),
    "ring": ring(24),
    "pin": cross_drilled(24),
    "wheel": keyed(24),
    **{f"stone{seed}": blob(3, seed) for seed in range(3)},
}
FX, FY, CX, CY = INTRINSICS
MATRIX = np.array([[FX, 0, CX], [0, FY, CY], [0, 0, 1]])


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    for name, shape in SHAPES.items():
        write_off(folder / "shapes" / f"{name}.off", shape)
    geojax.index(folder / "shapes", "gm", out=folder / "index", scans=True, parts=False)
    return folder / "index"


def first(index, query, **options):
    found = geojax.open_index(index).search(query, **options)
    return Path(found[0].paths[0]).stem, found[0].fits, found.notes


def cloud(name, seed):
    """As a scanner exports it: in metres, and in no known pose."""
    rows, columns = np.nonzero(depths := depth_image(*SHAPES[name], seed))
    points = np.column_stack([(columns - CX) / FX, (rows - CY) / FY, np.ones(len(rows))])
    return Rotation.random(rng=seed).apply(points * depths[rows, columns, None] / 1000)


@pytest.mark.parametrize("wall", [False, True])
@pytest.mark.parametrize("name", ["chair", "knob", "ring", "stone1"])
def test_a_depth_image_finds_its_shape(index, name, wall):
    image = Image.fromarray(depth_image(*SHAPES[name], 1, wall=wall))
    assert first(index, image, intrinsics=INTRINSICS) == (name, True, ())


def test_the_camera_is_found_beside_the_image_or_guessed_with_a_note(run, index, tmp_path):
    Image.fromarray(depth_image(*SHAPES["stone2"], 2)).save(tmp_path / "depth.png")
    assert "--intrinsics" in run("search", index, "depth.png").err
    given = run("search", index, "depth.png", "--intrinsics", "290,290,159.5,119.5", "--json")
    (tmp_path / "depth.json").write_text(json.dumps({"fx": FX, "fy": FY, "ppx": CX, "ppy": CY}))
    beside = run("search", index, "depth.png", "--json", "--report", "page.html")
    assert given.out == beside.out and "--intrinsics" not in beside.err
    assert json.loads(beside.out)[0]["results"][0]["path"].endswith("stone2.off")
    wrong = run("search", index, "depth.png", "--intrinsics", "900,900,640,360", status=1)
    assert "320 × 240 pixels" in wrong.err


@pytest.mark.parametrize(
    "given",
    [
        "290, 290, 159.5, 119.5",
        [[FX, 0, CX], [0, FY, CY], [0, 0, 1]],
        {"width": 320, "intrinsic_matrix": [FX, 0, 0, 0, FY, 0, CX, CY, 1]},
        {"fx": FX, "fy": FY, "cx": CX, "cy": CY},
        {"cam_K": [FX, 0, CX, 0, FY, CY, 0, 0, 1]},
        {"extrinsic": [1] * 16, "intrinsic": {"intrinsic_matrix": [FX, 0, 0, 0, FY, 0, CX, CY, 1]}},
        {"3": {"cam_K": [9, 0, 1, 0, 9, 1, 0, 0, 1]}, "8": {"cam_K": MATRIX.ravel().tolist()}},
        {"color": {"K": [9, 0, 1, 0, 9, 1, 0, 0, 1]}, "depth": {"K": MATRIX.tolist()}},
    ],
)
def test_a_camera_is_read_in_the_usual_layouts(given):
    assert camera_of(Path("000008.png"), read_cameras(given)) == INTRINSICS


@pytest.mark.parametrize("suffix", ["json", "yml", "xml", "ros.yaml"])
def test_a_camera_is_read_as_opencv_and_ros_write_it(tmp_path, suffix):
    file = cv2.FileStorage(str(path := tmp_path / f"camera.{suffix}"), cv2.FILE_STORAGE_WRITE)
    file.write("distortion_coefficients", np.zeros((1, 5)))
    file.write("camera_matrix", MATRIX)
    file.release()
    if suffix == "ros.yaml":
        path.write_text(f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {MATRIX.ravel().tolist()}")
    assert camera_of(None, read_cameras(path)) == INTRINSICS


def test_a_depth_image_of_float64_finds_its_camera_in_a_bop_scene(index, tmp_path):
    (tmp_path / "depth").mkdir()
    path = tmp_path / "depth" / "000008.tif"
    tifffile.imwrite(path, (depths := depth_image(*SHAPES["knob"], 0)) / 1000)
    cameras = {"3": {"cam_K": [9, 0, 1, 0, 9, 1, 0, 0, 1]}, "8": {"cam_K": MATRIX.ravel().tolist()}}
    (tmp_path / "scene_camera.json").write_text(json.dumps(cameras))
    Image.fromarray(depths).save(tmp_path / "same.png")
    assert first(index, path) == first(index, tmp_path / "same.png", intrinsics=INTRINSICS)


def test_a_depth_image_of_8_bits_is_refused_as_such(run, index, tmp_path):
    Image.fromarray((depth_image(*SHAPES["chair"], 0) // 8).astype("u1")).save(tmp_path / "a.png")
    printed = run("search", index, "a.png", "--intrinsics", "290,290,159.5,119.5", status=1)
    assert "has 8 bits or colours" in printed.err


@pytest.mark.parametrize("given", ["1,2,3", "0,0,1,1", "absent.json", {"f": 1}, [[1], [2, 3]]])
def test_a_wrong_camera_is_refused(given):
    with pytest.raises(UsageError, match="fx,fy,cx,cy"):
        read_cameras(given)


@pytest.mark.parametrize("depth", [0, 1500])
def test_a_depth_image_of_nothing_is_refused(run, index, tmp_path, depth):
    Image.fromarray(np.full((120, 160), depth, np.uint16)).save(tmp_path / "wall.png")
    assert "shows nothing" in run("search", index, "wall.png", status=1).err


@pytest.mark.parametrize("name", ["chair", "knob", "stone0"])
def test_a_cloud_of_one_side_is_taken_for_a_scan(index, name, tmp_path):
    trimesh.PointCloud(cloud(name, 1)).export(tmp_path / "scan.ply")
    found, _, (note,) = first(index, tmp_path / "scan.ply")
    assert found == name and "--whole" in note


def test_a_mesh_of_one_side_is_taken_for_a_scan_and_a_whole_one_is_not(index):
    vertices, faces = SHAPES["stone1"]
    mesh = trimesh.Trimesh(Rotation.random(rng=4).apply(vertices) * 30, faces)
    half = mesh.submesh([mesh.face_normals[:, 0] > 0.2], append=True)
    found, _, (note,) = first(index, half)
    assert found == "stone1" and "one side" in note
    assert first(index, half, one_side=True) == ("stone1", True, ())
    found, _, notes = first(index, mesh)
    assert found == "stone1" and "one side" not in "".join(notes)


def test_a_scan_of_something_else_fits_nothing(index):
    arms = [trimesh.creation.box(np.roll([8, 1, 1], n)) for n in range(3)]
    cross = trimesh.util.concatenate(arms)
    image = Image.fromarray(depth_image(np.array(cross.vertices), np.array(cross.faces), 0))
    assert not first(index, image, intrinsics=INTRINSICS)[1]
