"""Splitting plates and scenes into parts, and the measures of solids that this uses."""

import igl
import numpy as np
import parts
import pytest
import trimesh
from hypothesis import given
from plates import laid_out, write_plate
from shapes import blob, box, grid, rows, together, unwelded, write
from strategies import quick, seeds, similarities, surfaces

import geojax
from geojax.mesh.io.polygons import make_raw_mesh
from geojax.mesh.parts.splitting import find_parts
from geojax.mesh.solids import consistently_wound, is_inside, volumes
from geojax.mesh.topology import Edges


def placed_at(shape, *position, scale=1):
    return scale * shape[0] + position, shape[1]


def on_floor(shape, x, y=0):
    return shape[0] - shape[0].min(axis=0) + [x, y, 0], shape[1]


def faces_and_copies(*shapes):
    """Merge the `shapes`, and return the number of faces and of copies of each part found."""
    vertices, faces = unwelded(*together(*shapes))
    return [(len(part.faces), part.copies) for part in find_parts(make_raw_mesh(vertices, [faces]))]


def sheet(*position):
    return placed_at(
        grid(np.stack([*np.indices((2, 2)), np.zeros((2, 2))], axis=-1)), *position, scale=10
    )


NUT, DIE, LUMP = parts.nut(12), parts.die(12), placed_at(blob(1), 0, 0, 0, scale=8)
HOLLOW = together(box((20, 20, 20)), (box((9, 9, 9))[0], box()[1][:, ::-1]))
RING = parts.arrays(parts.rod(24, 60, 8) - parts.rod(24, 50, 8))


@pytest.mark.parametrize("suffix", ["3mf", "step", "stl", "glb", "obj"])
def test_a_plate_gives_each_object_once_in_any_format(tmp_path, suffix):
    nut, hollow, lump = (trimesh.Trimesh(*shape) for shape in (NUT, HOLLOW, LUMP))
    placed = laid_out([nut, hollow, nut, lump, nut], np.random.default_rng(0))
    write_plate(path := tmp_path / f"plate.{suffix}", placed)
    listed, unit = geojax.parts(path), 1e6 if suffix == "glb" else 1
    assert [part.copies for part in listed] == [3, 1, 1]
    areas = [geojax.load(part).area / unit for part in listed]
    np.testing.assert_allclose(areas, [nut.area, hollow.area, lump.area], rtol=1e-5)


SINGLE_OBJECTS = {
    "a solid with a cavity": [HOLLOW],
    "pieces that touch": [box((10, 10, 10)), placed_at(LUMP, 9, 0, 0)],
    "loose panels": [sheet(0, 0, 3 * n) for n in range(6)],
    "boards with gaps": [box((30, 10, 1), (0, 0, 6 * n)) for n in range(5)],
    "a frame and a loose board": [parts.plate(12), box((90, 50, 2), (50, 30, 4.5))],
    "a scan with debris": [placed_at(blob(2), 0, 0, 0, scale=20), placed_at(blob(1, 3), 70, 0, 0)],
    "a solid over a backdrop": [LUMP, placed_at(sheet(0, 0, 0), -50, -50, -40, scale=10)],
}


@pytest.mark.parametrize("kind", SINGLE_OBJECTS)
def test_a_single_object_has_no_parts(kind):
    assert faces_and_copies(*SINGLE_OBJECTS[kind]) == []


def test_a_part_inside_a_ring_and_a_small_one_beside_it_are_parts():
    shapes = (
        on_floor(RING, 0),
        on_floor(DIE, 20, 20),
        on_floor(placed_at(NUT, 0, 0, 0, scale=0.4), 62),
    )
    assert sorted(faces_and_copies(*shapes)) == sorted((len(shape[1]), 1) for shape in shapes)


def test_a_mirror_image_is_not_a_copy():
    mirrored = LUMP[0] * [-1, 1, 1] + [40, 0, 0], LUMP[1]
    assert faces_and_copies(LUMP, mirrored, placed_at(LUMP, 80, 0, 0)) in (
        [(80, 2), (80, 1)],
        [(80, 1), (80, 2)],
    )


@quick(8)
@given(surfaces((1,)), similarities(), seeds())
def test_parts_do_not_depend_on_pose_size_or_winding(shape, move, seed):
    vertices, faces = together(
        shape, parts.moved(shape, seed % 99), placed_at(NUT, 0, 30, 0, scale=0.3)
    )
    flipped = np.random.default_rng(seed).random(len(shape[1])) < 0.3
    faces[:160] = np.where(np.tile(flipped, 2)[:, None], faces[:160, ::-1], faces[:160])
    assert sorted(faces_and_copies((move(vertices), faces))) == sorted([(80, 2), (len(NUT[1]), 1)])


def test_named_objects_keep_their_names_and_named_panels_stay_one(tmp_path):
    def obj(**objects):
        starts = np.cumsum([1, *(len(shape[0]) for shape in objects.values())])
        named = zip(objects.items(), starts, strict=False)
        text = "".join(f"o {n}\n{rows(v, 'v ')}{rows(f + s, 'f ')}" for (n, (v, f)), s in named)
        return geojax.inspect(write(tmp_path / "scene.obj", text)).parts

    assert obj(table=DIE, cup=placed_at(LUMP, 10, 10, 22)) == {"table": 1, "cup": 1}
    boards = {f"shelf{n}": box((30, 10, 1), (0, 0, 6 * n)) for n in range(3)}
    assert obj(**boards, side=box((1, 10, 14), (15, 0, 6)), knob=placed_at(blob(1), 0, 5, 6)) == {}
    solids = (trimesh.Trimesh(*shape, metadata={"name": "Left"}) for shape in (NUT, DIE))
    text = "\n".join(map(trimesh.exchange.stl.export_stl_ascii, solids))
    assert list(geojax.inspect(write(tmp_path / "two.stl", text)).parts) == ["Left", "Left (2)"]


def test_few_real_models_of_panels_are_split(real_data):
    files = sorted(real_data.glob("modelnet10-sample/**/*.off"))
    assert len(files) == 200 and sum(map(bool, map(geojax.parts, files))) <= 3


@quick(5)
@given(surfaces(), seeds())
def test_volume_and_inside_agree_with_other_libraries(shape, seed):
    (vertices, faces), rng = shape, np.random.default_rng(seed)
    mixed = np.where(rng.random((len(faces), 1)) < 0.3, faces[:, ::-1], faces)
    np.testing.assert_array_equal(consistently_wound(mixed, Edges.of(mixed)), faces)
    (volume,), (leak,) = volumes(vertices + 100, faces, np.zeros(len(faces), int))
    assert volume == pytest.approx(trimesh.Trimesh(*shape).volume) and leak < 1e-9
    assert volumes(vertices, faces[9:], np.zeros(len(faces) - 9, int))[1] > 0.01
    points = rng.normal(size=(200, 3))
    expected = igl.winding_number(vertices, faces, points) > 0.5
    np.testing.assert_array_equal(is_inside(points, vertices[faces]), expected)
