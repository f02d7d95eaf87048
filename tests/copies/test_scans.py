"""`diff` of a part and a scan of it."""

import numpy as np
import pytest
import trimesh
from parts import arrays, block, rod
from scanner import scan_of
from shapes import blob

import geojax
from geojax.api.report.differences import ADDED, NOT_SEEN, paint_difference


def bracket(*more):
    holes = rod(32, 6, 9, (15, 10, -1)) + rod(32, 4, 9, (45, 22, -1))
    return trimesh.Trimesh(*arrays(sum(more, block((60, 30, 3)) + block((3, 30, 25))) - holes))


def pose_error(found, scan):
    placed = trimesh.transform_points(scan.true_points, found.transform @ scan.pose)
    return np.linalg.norm(placed - scan.true_points, axis=1).max()


@pytest.mark.parametrize("sides", [1, 3, None])
def test_an_unchanged_part_has_no_region_and_its_walls_are_not_mistaken(sides):
    scan = scan_of(part := bracket(), sides, 1, count=10_000)
    found = geojax.diff(part, scan.points)
    assert pose_error(found, scan) < 0.03 and found.scale == 1
    assert not found.regions and not found.scan.ambiguous
    assert found.scan.noise == pytest.approx(0.05, rel=0.1)
    assert found.scan.seen < 0.6 if sides == 1 else found.scan.seen > 0.6


def test_a_bump_is_the_only_region_and_the_rest_is_not_seen():
    scan = scan_of(part := bracket(), 1, 2, count=10_000, bump=0.8)
    found = geojax.diff(part, scan.points)
    (region,) = found.regions
    assert region.change == "added" and region.deviation == pytest.approx(0.8, abs=0.15)
    np.testing.assert_allclose(region.centre, scan.bump, atol=1)
    front, back = (pair.first.reshape(-1, 3) + 1.0 for pair in paint_difference(found)[:2])
    for pixels, colour in ((front, ADDED), (back, NOT_SEEN)):
        hues = pixels / np.linalg.norm(pixels, axis=1, keepdims=True)
        assert np.sum(hues @ colour / np.linalg.norm(colour) > 0.9995) > 100


def test_the_scan_may_come_first_in_metres_and_with_stray_points():
    scan = scan_of(part := bracket(), 3, 3, count=10_000, bump=0.8)
    strays = np.random.default_rng(0).uniform(scan.points.min(0), scan.points.max(0), (100, 3))
    found = geojax.diff(np.vstack([scan.points, strays]) / 1000, part)
    assert found.scale == pytest.approx(1000) and found.scan.which == 0
    assert [region.change for region in found.regions] == ["removed"]


def test_two_clouds_differ_only_by_the_bump():
    first = scan_of(bracket(), None, 4, count=20_000)
    second = scan_of(bracket(), 3, 5, count=10_000, bump=1.5)
    assert [region.change for region in geojax.diff(first.points, second.points).regions] == [
        "added"
    ]


def test_points_that_lie_closer_than_their_noise_are_not_rescaled():
    scan = scan_of(part := bracket().apply_scale(0.15), 3, 6)
    found = geojax.diff(part, scan.points)
    assert found.scale == 1 and pose_error(found, scan) < 0.1 and not found.regions


def test_a_flat_piece_could_lie_anywhere():
    rng = np.random.default_rng(0)
    patch = rng.uniform(0, 1, (3000, 3)) * [12, 12, 0] + rng.normal(0, 0.05, (3000, 3))
    found = geojax.diff(bracket(), patch)
    assert found.scan.ambiguous and not found.scan.symmetric and "ambiguous" in found.notes[-1]


def test_a_symmetric_part_says_so():
    part = trimesh.creation.box((40, 25, 10))
    found = geojax.diff(part, scan_of(part, 3, 0, count=5000).points)
    assert found.scan.ambiguous and found.scan.symmetric and not found.regions


def test_a_partial_mesh_has_nothing_removed():
    part = trimesh.Trimesh(*blob(3, 1)).apply_scale(30)
    fine = part.subdivide().subdivide()
    noisy = fine.vertices + np.random.default_rng(0).normal(0, 0.05, fine.vertices.shape)
    found = geojax.diff(part, (noisy + 5, fine.faces[fine.triangles_center[:, 2] > 0]))
    assert not found.regions and 0.3 < found.scan.seen < 0.7
    np.testing.assert_allclose(found.transform[:3, 3], -5, atol=0.05)
