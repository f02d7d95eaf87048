import gzip
import json
import re
from pathlib import Path

import numpy as np
import parts
import pytest
import trimesh
from scenes import plain_3mf, plain_gltf
from scipy.spatial.transform import Rotation
from shapes import blob, box, grid, subdivided, together, write, write_off

import geojax
from geojax.copies import alignments, verifying
from geojax.copies.registration import match_shapes
from geojax.data.generated.creatures import creature
from geojax.descriptors.fingerprint import Fingerprint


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


def test_a_fingerprint_is_exact():
    first, second = (Fingerprint()(geojax.Mesh(*s)) for s in (blob(0), disguised(blob(0), 3, True)))
    np.testing.assert_allclose(first["values"], second["values"], atol=1e-10)
    assert second["radius"] == pytest.approx(3 * first["radius"])
    assert Fingerprint()(geojax.Mesh(*box()))["radius"] == pytest.approx((1 / 4 + 2 / 12) ** 0.5)


def test_only_the_same_size_and_hand_make_a_group():
    shapes = [
        blob(),
        blob(2, 1),
        disguised(blob(), 25.4),
        disguised(blob(), 1, True),
        disguised(blob()),
    ]
    found = geojax.duplicates(shapes)
    assert groups(shapes) == [[0, 4]] and found.groups[0][1].deviation < 1e-4
    assert [(pair.paths, pair.relation, pair.unit_change) for pair in found.related] == [
        (("shape 0", "shape 2"), "scaled", "in to mm"),
        (("shape 0", "shape 3"), "mirrored", None),
        (("shape 2", "shape 3"), "mirrored", "mm to in"),
    ]
    assert groups(shapes, mirrored=True) == [[0, 3, 4]]
    assert groups(shapes, size_within=30) == [[0, 2, 4]]
    assert groups(shapes, mirrored=True, size_within=np.inf) == [[0, 2, 3, 4]]


def test_a_revision_is_a_variant_with_its_deviation():
    found = geojax.duplicates([parts.plate(48), parts.moved(parts.plate(48, hole=3.4))])
    (pair,) = found.related
    assert (found.groups, pair.relation, pair.deviation) == (
        (),
        "variant",
        pytest.approx(0.2, abs=0.01),
    )


def test_a_slightly_wider_plate_is_a_variant_in_either_order():
    plates = [box((width, 30, 3)) for width in (10, 10.1)]
    for shapes in plates, plates[::-1]:
        (pair,) = geojax.duplicates(shapes).related
        assert (pair.relation, pair.deviation) == ("variant", pytest.approx(0.1, abs=1e-3))


def test_a_coarse_mesh_does_not_join_two_that_differ():
    shapes = [parts.arrays(parts.rod(16, 20, 30))] + [
        parts.arrays(parts.rod(96, d, 30)) for d in (20, 19.95)
    ]
    assert groups(shapes[::2]) == [[0, 1]] and not groups(shapes[1:])
    assert groups(shapes) == [[0, 1]]


def test_a_copy_is_found_in_a_crowd_of_sizes_and_revisions():
    shapes = [(size * parts.nut(24)[0], parts.nut(24)[1]) for size in np.linspace(0.8, 1.2, 9)]
    shapes += [parts.nut(24, bore) for bore in (4.8, 4.9, 5.1, 5.2)] + [parts.moved(parts.nut(48))]
    assert groups(shapes) == [[4, 13]]


def test_a_copy_is_found_among_siblings_that_its_meshing_outweighs():
    def tag(sides, number):
        mark = parts.block((0.5, 0.5, 0.3), (30 + number, 5, 2.8))
        return parts.arrays(parts.block((50, 20, 3)) - parts.rod(sides, 12, 9, (10, 10, -1)) - mark)

    shapes = [tag(sides, number) for sides in (16, 64) for number in range(10)]
    assert groups(shapes) == [[number, number + 10] for number in range(10)]


def test_only_the_same_points_make_a_cloud_a_copy():
    points = np.array(trimesh.Trimesh(*blob(3)).triangles_center)
    stray = np.vstack([points, [[2.5, 0, 0]]])
    assert groups([points, points[::-1], stray, blob(3)]) == [[0, 1]]


def test_sizes_are_compared_in_millimetres_and_say_what_was_assumed(tmp_path):
    vertices, faces = blob()
    write(tmp_path / "a.3mf", plain_3mf(blob(), "inch"))
    write(tmp_path / "b.gltf", plain_gltf((0.0254 * vertices, faces)))
    write_off(tmp_path / "c.off", blob())
    assumed, stated = geojax.duplicates(tmp_path), geojax.duplicates(tmp_path, units="in")
    assert [len(found.groups[0]) for found in (assumed, stated)] == [2, 3]
    assert assumed.related[0].unit_change == "mm to in"
    assert "taken to be in mm; --units" in assumed.notes[-1] and stated.notes[-1].endswith("in in")


@pytest.mark.parametrize("seed", range(3))
def test_symmetric_parts_are_found_and_not_called_mirrored(seed):
    cylinder, knob = (
        trimesh.creation.cylinder(1, 5),
        together(box(), box([0.15] * 3, (0.2, 0, 0.55))),
    )
    shapes = [box(), box((1, 2, 3)), gear(12, key=0.2), (cylinder.vertices, cylinder.faces), knob]
    found = geojax.duplicates(shapes + [disguised(s, 1, True, seed) for s in shapes]).groups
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
    bars = [trimesh.creation.cylinder(radius, 1000) for radius in (4, 4.1, 4)]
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
    shapes += [(blob(1)[0] * [1.00001, 1, 1] + shift, blob(1)[1]) for shift in range(7)]
    assert groups(shapes) == [list(range(14))]


def test_the_command_leaves_files_alone_and_aligns_nothing_twice(run, tmp_path, monkeypatch):
    shapes = {
        "a.off": blob(),
        "b.off": blob(2, 1),
        "c/a.off": blob(),
        "c/d.off": disguised(blob(), 2, True),
    }
    files = [write_off(tmp_path / "parts" / name, shape) for name, shape in shapes.items()]
    files.append(write(tmp_path / "parts" / "e.off.gz", gzip.compress(files[0].read_bytes())))
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    found = json.loads(run("duplicates", "parts", "--json").out)
    assert found["groups"] == [["parts/a.off", "parts/c/a.off", "parts/e.off.gz"]]
    assert [copy["identical_to"] for copy in found["alignments"][0]] == [None, "parts/a.off", None]
    assert found["files"]["parts/c/d.off"]["bytes"] == files[3].stat().st_size
    monkeypatch.setattr(alignments, "map_in_workers", lambda _, pairs, jobs: [1 / 0 for _ in pairs])
    (tmp_path / "parts" / "bad.off").touch()
    printed = run("duplicates", "parts", status=1).out
    assert "Related: mirrored, scaled × 2\n" in printed
    assert re.search(r"parts/c/a.off +[\d.]+ kB +\d{4}-\d\d-\d\d \d\d:\d\d +byte for byte", printed)
    assert [(file.read_bytes(), file.stat().st_mtime_ns) for file in files] == before
    run("duplicates", "parts", "--size-within", "0.1", status=2)


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "obj", "ply", "off"])
@pytest.mark.parametrize(
    ("size", "thicknesses", "at"),
    [((0.6, 0.4), (0.003, 0.0032), 0), ((80, 50), (10, 10.05), 3000), ((40, 25), (8, 8.05), 12000)],
    ids=["panels in metres", "blocks far away", "blocks farther"],
)
def test_round_dimensions_are_no_rounding(tmp_path, kind, size, thicknesses, at):
    for number, thickness in enumerate([*thicknesses, thicknesses[0]]):
        mesh = trimesh.Trimesh(*box((*size, thickness), (at, number * size[1], 0)))
        write(tmp_path / f"{number}.{kind[:3]}", mesh.export(file_type=kind))
    (group,) = geojax.duplicates(tmp_path).groups
    assert [Path(copy.path).stem for copy in group] == ["0", "2"]


def test_a_copy_that_was_printed_with_few_digits_is_still_one(tmp_path):
    mesh = trimesh.Trimesh(*disguised(blob(2), 20))
    write(tmp_path / "a.stl", mesh.export(file_type="stl"))
    write(tmp_path / "b.obj", mesh.export(file_type="obj", digits=2))
    assert len(geojax.duplicates(tmp_path).groups) == 1


@pytest.mark.parametrize("corners", [3, 4, 5])
def test_pyramids_have_enough_faces(tmp_path, corners):
    angles = 2 * np.pi * np.arange(corners) / corners
    base = 10 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    pyramid = trimesh.convex.convex_hull(np.vstack([base, [0, 0, 12]]))
    paths = [tmp_path / f"a.{kind}" for kind in ("stl", "obj")]
    for path in paths:
        pyramid.export(path)
    assert len(geojax.duplicates(tmp_path).groups) == 1
    assert geojax.diff(*paths).relation == "same"


def test_a_pair_that_fails_costs_only_that_pair(monkeypatch, empty_cache):
    def fussy(first, second, tolerance):
        if len(first.raw.faces) == 12:
            raise IndexError("odd")
        return match_shapes(first, second, tolerance)

    monkeypatch.setattr(verifying, match_shapes.__name__, fussy)
    monkeypatch.setattr(
        alignments, "map_in_workers", lambda f, tasks, _: [(k, f(t)) for k, t in tasks]
    )
    shapes = [box((1, 2, 3)), box((2, 3, 1)), blob(1), disguised(blob(1))]
    found = geojax.duplicates(shapes)
    assert len(found.groups) == 1 and "IndexError" in found.failures[0].cause


@pytest.mark.parametrize("seed", range(3))
def test_diff_and_duplicates_agree_on_a_variant(seed):
    def plate(sides, hole):
        holes = (parts.rod(sides, hole, 9, (x, y, -1)) for x in (6, 54) for y in (6, 34))
        return parts.arrays(parts.block((60, 40, 3)) - parts.union(list(holes)))

    pair = plate(48, 3), parts.moved(plate(32, 4), seed)
    (related,), found = geojax.duplicates(list(pair)).related, geojax.diff(*pair)
    assert related.deviation == pytest.approx(found.deviation) == pytest.approx(0.5, abs=0.02)
    assert [region.change for region in found.regions] == ["removed"] * 4
