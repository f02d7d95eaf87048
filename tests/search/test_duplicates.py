import json

import igl
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from shapes import blob, box, grid, subdivided, together, write_off

import geojax
from geojax.demo.creatures import creature
from geojax.descriptors.fingerprint import Fingerprint
from geojax.geometry.closest import BoxTree
from geojax.search import duplicates


def disguised(shape, scale=1.0, mirror=False, seed=0):
    vertices, faces = subdivided(shape)
    turned = Rotation.random(rng=seed).apply(vertices * [-1 if mirror else 1, 1, 1])
    return scale * turned + 7, faces


def gear(teeth, key=0.0):
    """A ring with teeth, and a keyway of that depth."""
    angles = np.linspace(0, 2 * np.pi, 8 * teeth, endpoint=False)
    outer = 1 + 0.15 * (np.arange(len(angles)) % 8 < 4)
    inner = 0.4 + key * (angles < 0.4)
    rims = [(inner, 0), (outer, 0), (outer, 0.3), (inner, 0.3), (inner, 0)]
    points = [np.column_stack([r * np.cos(angles), r * np.sin(angles), z + 0 * r]) for r, z in rims]
    return grid(np.array(points), wrap=True)


def groups(shapes, **options):
    found = geojax.duplicates(shapes, **options)
    assert not found.failures
    return [[int(copy.path.split()[1]) for copy in group] for group in found.groups]


@pytest.mark.parametrize("shape", [blob(2), box((1, 1, 300)), gear(7), (np.eye(3), [[0, 1, 2]])])
def test_closest_points_agree_with_libigl(shape):
    vertices, faces = np.array(shape[0]), np.array(shape[1])
    points = np.random.default_rng(0).normal(size=(500, 3))
    squares = igl.point_mesh_squared_distance(points, vertices, faces)[0]
    offsets = BoxTree.of(vertices, faces).offsets(points)
    np.testing.assert_allclose((offsets**2).sum(axis=1), squares, atol=1e-10)


def test_a_fingerprint_is_exact():
    first, second = (Fingerprint()(geojax.Mesh(*s)) for s in (blob(0), disguised(blob(0), 3, True)))
    np.testing.assert_allclose(first["values"], second["values"], atol=1e-10)
    assert second["radius"] == pytest.approx(3 * first["radius"])
    assert Fingerprint()(geojax.Mesh(*box()))["radius"] == pytest.approx((1 / 4 + 2 / 12) ** 0.5)


def test_copies_come_with_their_scale_and_handedness():
    shapes = [
        blob(),
        blob(2, 1),
        disguised(blob(), 25.4),
        disguised(blob(), 1, mirror=True),
        blob(),
    ]
    ((first, larger, mirrored, same),) = geojax.duplicates(shapes).groups
    assert (first.path, same) == ("shape 0", ("shape 4", 1, 0, False))
    assert (larger.scale, larger.mirrored) == (pytest.approx(25.4, rel=1e-4), False)
    assert mirrored.mirrored and max(larger.residual, mirrored.residual) < 1e-4
    assert groups(shapes, mirrored=False) == [[0, 2, 4]]
    assert groups(shapes, size_within=1.01) == [[0, 3, 4]]


@pytest.mark.parametrize("seed", range(3))
def test_symmetric_parts_are_found_and_not_called_mirrored(seed):
    cylinder, knob = (
        trimesh.creation.cylinder(1, 5),
        together(box(), box([0.15] * 3, (0.2, 0, 0.55))),
    )
    parts = [box(), box((1, 2, 3)), gear(12, key=0.2), (cylinder.vertices, cylinder.faces), knob]
    found = geojax.duplicates(parts + [disguised(part, 2, True, seed) for part in parts]).groups
    assert [[copy.path[-1] for copy in group] for group in found] == [
        [str(place), str(place + 5)] for place in range(5)
    ]
    assert not any(group[1].mirrored for group in found)


def test_a_curved_part_may_be_cut_more_finely():
    assert groups([trimesh.creation.cylinder(1, 3, sections=n) for n in (24, 100)]) == [[0, 1]]


def test_similar_parts_and_other_poses_are_no_duplicates():
    poses = [creature("bird", np.random.default_rng(seed)) for seed in range(3)]
    nuts = [trimesh.creation.cylinder(1, 1, sections=n) for n in (6, 8, 64)]
    plates = [box((10, 5, 2)), box((10, 5, 2.1)), box((10.3, 5, 2))]
    assert not groups([*poses, *nuts, *plates, gear(12), gear(13), gear(12, key=0.2)])


def test_slender_parts_differ_by_their_thickness():
    bars = [trimesh.creation.cylinder(radius, 1000) for radius in (4, 5, 4.001)]
    assert groups([*bars, box((8, 8, 1000))]) == [[0, 2]]


def test_a_link_is_no_duplicate(tmp_path):
    real = write_off(tmp_path / "v2" / "a.off", blob())
    (tmp_path / "latest").symlink_to(real.parent)
    (tmp_path / "link.off").symlink_to(real)
    assert not geojax.duplicates(tmp_path).groups
    copy = write_off(tmp_path / "z.off", blob())
    assert geojax.duplicates(tmp_path).as_json()["groups"] == [[str(real), str(copy)]]


def test_many_copies_make_one_group():
    shapes = [disguised(blob(1), seed=seed) for seed in range(7)]
    shapes += [(blob(1)[0] * [1.001, 1, 1] + shift, blob(1)[1]) for shift in range(7)]
    assert groups(shapes) == [list(range(14))]


def test_the_command_leaves_files_alone_and_aligns_nothing_twice(run, tmp_path, monkeypatch):
    shapes = {"a.off": blob(), "b.off": blob(2, 1), "c/d.off": disguised(blob(), 2, True)}
    files = [write_off(tmp_path / "parts" / name, shape) for name, shape in shapes.items()]
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    assert json.loads(run("duplicates", "parts", "--json").out)["groups"] == [
        ["parts/a.off", "parts/c/d.off"]
    ]
    monkeypatch.setattr(duplicates, "map_in_workers", lambda _, pairs, jobs: [1 / 0 for _ in pairs])
    (tmp_path / "parts" / "bad.off").touch()
    assert "scale 2  residual 0.00 %  mirrored" in run("duplicates", "parts", status=1).out
    assert [(file.read_bytes(), file.stat().st_mtime_ns) for file in files] == before
    run("duplicates", "parts", "--size-within", "0.1", status=2)
