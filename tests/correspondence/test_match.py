"""`match` on a figure whose true map is known, since it is one shape, bent and meshed anew."""

import json
from functools import cache

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from shapes import blob, subdivided, unwelded, write_off
from skimage.measure import marching_cubes

import geojax
from geojax._base.errors import DataError, UsageError
from geojax.data.generated.bones import bone
from geojax.mesh.repair.simplification import simplify
from geojax.mesh.topology import drop_unused

# The ends and the radius of each capsule of the right half. Only a nose and toes tell its front.
LIMBS = [
    ((0, 0, 0), (0, 0, 0.5), 0.17),
    ((0, 0, 0.5), (0, 0, 0.85), 0.07),
    ((0, 0, 0.85), (0, 0, 0.88), 0.12),
    ((0, 0, 0.85), (0, 0.16, 0.83), 0.04),
    ((0, 0, 0.52), (0.75, 0, 0.52), 0.055),
    ((0.08, 0, 0), (0.25, 0, -0.85), 0.075),
    ((0.25, 0, -0.87), (0.25, 0.16, -0.87), 0.055),
]


@cache
def figure():
    """Return a figure with an exact plane of symmetry, which is nearly the same from behind."""
    step, corner = 0.02, np.array([-0.9, -0.3, -1.05])
    points = corner + step * np.moveaxis(np.indices((91, 31, 107)), 0, -1)
    points[..., 0], gaps = np.abs(points[..., 0]), []
    for start, end, radius in LIMBS:
        along = np.subtract(end, start)
        shares = ((points - start) @ along / (along @ along)).clip(0, 1)
        gaps.append(np.linalg.norm(points - start - shares[..., None] * along, axis=-1) - radius)
    vertices, faces, *_ = marching_cubes(-np.log(np.exp(-50 * np.array(gaps)).sum(axis=0)), 0)
    return corner + step * vertices, faces.astype(np.int64)


@cache
def posed(seed, face_count=3000):
    """Return the figure bent, turned, scaled and meshed by a `seed`, and its vertices at rest."""
    rng = np.random.default_rng(seed)
    rest, faces = simplify(*figure(), face_count + 50 * seed)
    order = rng.permutation(len(rest))
    rest, faces = rest[order], np.argsort(order)[faces]
    vertices = rest.copy()
    for side in (-1, 1):
        elbow, shares = [side * 0.42, 0, 0.52], ((side * rest[:, :1] - 0.32) / 0.2).clip(0, 1)
        turns = Rotation.from_rotvec(shares * (rest[:, 2:] > 0) * [0, *rng.uniform(-0.8, 0.8, 2)])
        vertices = turns.apply(vertices - elbow) + elbow
    return (Rotation.random(rng=rng).apply(vertices) * rng.uniform(1, 50), faces), rest


@cache
def matched(first=0, second=1):
    return geojax.match(posed(first)[0], posed(second)[0])


def misses(point_map, first=0, second=1):
    """Return how far each vertex is mapped from its place, on the figure of height 2 at rest."""
    return np.linalg.norm(posed(second)[1][point_map] - posed(first)[1], axis=1)


@pytest.mark.parametrize("pair", [(0, 1), (2, 3), (4, 5)])
def test_left_and_right_and_front_and_back_are_kept(pair):
    result = matched(*pair)
    assert (result.verdict, result.mirrored) == ("corresponding", False)
    assert misses(result.point_map, *pair).mean() < 0.03
    assert misses(result.reverse_map, *pair[::-1]).mean() < 0.03
    assert result.confident_share > 0.9


def test_the_functional_map_carries_functions_as_the_point_map_does():
    result = matched()
    first, second = result.basis("first"), result.basis("second")
    coefficients = np.random.default_rng(0).normal(size=64) * (np.arange(64) < 20)
    carried = first @ result.functional_map @ coefficients
    assert np.corrcoef(carried, (second @ coefficients)[result.point_map])[0, 1] > 0.99


def test_values_and_labels_are_carried_both_ways():
    result, ((_, faces_a), rest_a), ((_, faces_b), rest_b) = matched(), posed(0), posed(1)
    assert np.abs(result.transfer(rest_a) - rest_b).mean() < 0.02
    assert np.abs(result.transfer(rest_b, to="first") - rest_a).mean() < 0.02
    names_a, names_b = (
        np.where(rest[faces, 0].mean(axis=1) > 0.4, "right hand", "rest")
        for rest, faces in ((rest_a, faces_a), (rest_b, faces_b))
    )
    assert np.mean(result.transfer(names_a) == names_b) > 0.98
    with pytest.raises(UsageError, match="do not fit shape 0"):
        result.transfer([1, 2, 3])


def test_the_maps_are_in_the_order_of_files_that_are_unwelded_fine_or_have_spare_vertices():
    ((vertices, faces), rest), (second, other_rest) = posed(0), posed(1)
    soup, corners = unwelded(vertices, faces)
    soup = np.vstack([soup, [np.nan] * 3, vertices[0]])
    fine, fine_rest = subdivided(second, 2), subdivided((other_rest, second[1]), 2)[0]
    result = geojax.match((soup, corners[:, ::-1]), fine)
    assert result.point_map[-2:].tolist() == [-1, -1] and not result.confidence[-2:].any()
    steps = fine_rest[result.point_map[:-2]] - unwelded(rest, faces)[0]
    assert np.linalg.norm(steps, axis=1).mean() < 0.03


def test_landmarks_overrule_the_shape():
    rest_a, rest_b = posed(0)[1], posed(1)[1]
    tips = np.array([[0.8, 0, 0.52], [-0.8, 0, 0.52], [0.25, 0, -0.93], [-0.25, 0, -0.93]])
    turn = [-1, -1, 1]
    pairs = np.column_stack([KDTree(rest_a).query(tips)[1], KDTree(rest_b).query(tips * turn)[1]])
    result = geojax.match(posed(0)[0], posed(1)[0], landmarks=pairs)
    assert result.point_map[pairs[:, 0]].tolist() == pairs[:, 1].tolist()
    assert np.linalg.norm(rest_b[result.point_map] * turn - rest_a, axis=1).mean() < 0.08


def test_a_mirror_image_is_matched_on_request():
    result = geojax.match(posed(0)[0], posed(1)[0], mirror=True)
    steps = posed(1)[1][result.point_map] * [-1, 1, 1] - posed(0)[1]
    assert result.mirrored and np.linalg.norm(steps, axis=1).mean() < 0.03


@pytest.mark.parametrize("axis, limit", [(0, 0.45), (2, 0.1)], ids=["forearm", "half"])
def test_a_part_is_said_to_be_one(axis, limit):
    (vertices, faces), rest = posed(1)
    part = drop_unused(vertices, faces[rest[faces, axis].max(axis=1) < limit])
    result = geojax.match(posed(0)[0], part)
    assert (result.verdict, result.part) == ("partial", "second")
    assert np.median(result.confidence[posed(0)[1][:, axis] > limit + 0.1]) < 0.5


def test_a_left_and_a_right_bone_are_not_confidently_matched_without_mirroring():
    right, left = (bone(np.random.default_rng(n), False, is_left=n == 1) for n in range(2))
    result = geojax.match(right[:2], left[:2])
    assert result.verdict == "ambiguous" and "--mirror" in result.notes[0]
    assert result.confidence.max() < 0.5


def test_a_whole_cloud_is_no_part():
    cloud, faces = trimesh.sample.sample_surface(
        trimesh.Trimesh(*posed(1)[0], process=False), 8000, seed=0
    )
    result = geojax.match(posed(0)[0], np.array(cloud))
    rest = posed(1)[1][posed(1)[0][1][faces]].mean(axis=1)
    assert result.verdict == "corresponding"
    assert np.linalg.norm(rest[result.point_map] - posed(0)[1], axis=1).mean() < 0.05


def test_unlike_shapes_do_not_correspond():
    result = geojax.match(posed(0)[0], blob(3))
    assert result.verdict == "different" and result.confidence.max() < 0.5


@pytest.mark.parametrize("sides", [(1, 2, 3), (1, 1.5, 5)])
def test_a_symmetric_shape_is_ambiguous(sides):
    box = trimesh.creation.box(sides)
    result = geojax.match(
        box, box.subdivide().apply_transform(trimesh.transformations.euler_matrix(1, 2, 3))
    )
    assert result.verdict == "ambiguous" and result.confident_share < 0.5


def test_the_geodesic_error_is_the_arc_on_a_sphere_of_unit_area():
    sphere, rng = trimesh.creation.icosphere(4), np.random.default_rng(0)
    mapped, truth = rng.integers(len(sphere.vertices), size=(2, 300))
    cosines = np.vecdot(sphere.vertices[mapped], sphere.vertices[truth]).clip(-1, 1)
    arcs = 100 * np.arccos(cosines) / np.sqrt(4 * np.pi)
    found = geojax.geodesic_error(sphere, mapped, truth)
    np.testing.assert_allclose(
        found.errors, arcs, rtol=0.05
    )  # paths in a graph are a little longer
    assert found.mean == pytest.approx(arcs.mean(), rel=0.015)
    assert found.curve[-1].tolist() == [25, pytest.approx(np.mean(arcs <= 25), abs=0.01)]


@pytest.mark.parametrize(
    "pairs, message",
    [
        ([[0, 10**6]], "1,000,000 is no vertex"),
        ([[0.5, 1]], "whole numbers"),
        ([[0, 1, 2]], "two vertex numbers"),
        ([[0, 1], [2]], "equally many"),
        ([[0, 0], [0, 9]], "two partners"),
        ([], "rows of vertex numbers"),
    ],
)
def test_bad_pairs_are_refused(pairs, message):
    with pytest.raises(DataError, match=message):
        geojax.match(blob(), blob(), landmarks=pairs)


def test_the_command_writes_the_map_the_parts_the_error_and_the_page(run, tmp_path):
    (first, rest_a), (second, rest_b) = posed(0), posed(1)
    write_off(tmp_path / "a.off", first), write_off(tmp_path / "b&.off", second)
    np.savetxt("truth.txt", KDTree(rest_b).query(rest_a)[1], "%d")
    np.savetxt("a.seg", 3 + 4 * (rest_a[first[1], 2].mean(axis=1) > 0), "%d")
    for name, shape, rest in (("a.fcsv", first, rest_a), ("b.csv", second, rest_b)):
        nose = shape[0][KDTree(rest).query([[0, 0.2, 0.83]])[1]]
        geojax.write_landmarks(geojax.Landmarks.of(nose), name)
    printed = run(
        *("match", "a.off", "b&.off", "--out", "map.txt", "--truth", "truth.txt", "--json"),
        *("--transfer", "a.seg", "--transfer-out", "b.seg", "--report", "page.html"),
        *("--landmarks", "a.fcsv", "--landmarks", "b.csv"),
    )
    assert misses(np.loadtxt("map.txt", int)).mean() < 0.03
    assert json.loads(printed.out)["error"]["mean"] < 2
    assert np.mean(np.loadtxt("b.seg") == 3 + 4 * (rest_b[second[1], 2].mean(axis=1) > 0)) > 0.97
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<img") == 10 and "b&amp;.off" in page
    assert (
        "of an input"
        in run("match", "a.off", "b&.off", "--truth", "map.txt", "--out", "map.txt", status=2).err
    )


def test_the_command_carries_lines_of_text_and_writes_all_arrays(run, tmp_path):
    write_off(tmp_path / "a.off", posed(0)[0]), write_off(tmp_path / "b.off", posed(1)[0])
    np.savetxt("a.csv", posed(0)[1], delimiter=",", header="x,y,z", comments="")
    run(
        "match",
        "a.off",
        "b.off",
        "--out",
        "m.npz",
        "--transfer",
        "a.csv",
        "--transfer-out",
        "b.csv",
    )
    arrays, carried = np.load("m.npz"), np.loadtxt("b.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(carried, posed(0)[1][arrays["reverse_map"]])
    assert arrays["confidence"].shape == arrays["first_basis"].shape[:1] == (len(posed(0)[1]),)
