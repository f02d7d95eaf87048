import json

import numpy as np
import parts
import pytest
import trimesh
from parts import arrays, block, moved, rod
from shapes import blob, box, subdivided, write_off

import geojax
from geojax.api.report.differences import ADDED, REMOVED, paint_difference


def bracket(sides=32):
    holes = rod(sides, 6, 9, (10, 10, -1)) + rod(sides, 4, 9, (45, 22, -1))
    return block((60, 30, 5)) + block((5, 30, 25)) - holes


def laid(found, shape):
    return trimesh.transform_points(shape[0], found.transform)


def painted(picture, colour):
    hues = picture / np.linalg.norm(picture.astype(float), axis=2, keepdims=True).clip(min=1)
    return np.argwhere(hues @ colour / np.linalg.norm(colour) > 0.99)


@pytest.mark.parametrize("sides, seed", [(32, 0), (48, 1), (24, 2)])
def test_a_hole_that_grew_is_found_and_nothing_else(sides, seed):
    before, after = parts.plate(32), parts.plate(sides, hole=3.4)
    found = geojax.diff(before, turned := moved(after, seed))
    assert (found.relation, found.scale, found.mirrored) == ("variant", 1, False)
    np.testing.assert_allclose(laid(found, turned), after[0], atol=0.01)
    assert found.deviation == pytest.approx(0.2, abs=0.02)
    (region,) = found.regions
    assert region.change == "removed"
    np.testing.assert_allclose(
        [region.centre, region.extent], [[20, 12, 1.5], [3.4, 3.4, 3]], atol=0.1
    )
    if sides == 32:
        ring = np.pi * (1.7**2 - 1.5**2)
        assert found.volume_change == pytest.approx(-3 * ring, rel=0.02)
        assert found.area_change == pytest.approx(
            trimesh.Trimesh(*after).area - trimesh.Trimesh(*before).area, abs=0.002
        )
        assert found.mean_deviation == pytest.approx(
            0.2 * np.pi * 3.2 * 3 / found.areas[0], rel=0.1
        )


def test_the_page_paints_only_that_hole():
    whole, _, close_up = paint_difference(geojax.diff(parts.plate(32), moved(parts.plate(24, 3.4))))
    for pair, widest in ((whole, 16), (close_up, 250)):
        for picture in (pair.first, pair.second):
            assert not len(painted(picture, ADDED))
            assert 0 < np.ptp(painted(picture, REMOVED), axis=0).max() < widest


@pytest.mark.parametrize("remesh", [False, True])
def test_large_changes_do_not_pull_the_rest_askew(remesh):
    after = arrays(
        bracket(20 if remesh else 32)
        + block((12, 30, 30), (48, 0, 0))
        - block((9, 8, 9), (22, 11, -1))
    )
    after = subdivided(after) if remesh else after
    found = geojax.diff(arrays(bracket()), turned := moved(after, 3))
    np.testing.assert_allclose(laid(found, turned), after[0], atol=0.02)
    assert [region.change for region in found.regions] == ["added", "removed"]
    assert found.deviation == pytest.approx(25, abs=0.02)
    np.testing.assert_allclose(found.regions[1].centre, [26.5, 15, 2.5], atol=0.3)


@pytest.mark.parametrize(
    "options, relation", [({}, "same"), ({"scale": 25.4}, "scaled"), ({"mirror": True}, "mirrored")]
)
def test_the_same_surface_has_no_regions(options, relation):
    found = geojax.diff(arrays(bracket()), turned := moved(shape := arrays(bracket(20)), **options))
    assert (found.relation, found.regions) == (relation, ())
    assert found.scale == pytest.approx(options.get("scale", 1), rel=1e-3)
    np.testing.assert_allclose(laid(found, turned), shape[0], atol=0.05)


def test_a_symmetric_shape_that_stayed_in_place_is_not_turned():
    assert geojax.diff(box((4, 4, 9)), subdivided(box((4, 4, 9)))).summary()["Transform"] == "none"


def test_a_changed_shape_in_another_unit_is_scaled_too():
    found = geojax.diff(parts.plate(24), moved(parts.plate(24, hole=5), scale=1 / 25.4))
    assert found.as_json()["unit_change"] == "mm to in" and len(found.regions) == 1


def test_noise_is_no_change_but_a_bump_is():
    (vertices, faces), rng = blob(4), np.random.default_rng(0)
    bump = 1 + 0.1 * np.exp(-np.sum((vertices - vertices[0]) ** 2, axis=1) / 0.02)
    scan = vertices * bump[:, None] + rng.normal(0, 1e-3, vertices.shape)
    found = geojax.diff((vertices, faces), moved((scan, faces[:-9])))
    assert found.regions[0].change == "added" and found.volume_change is None
    assert np.linalg.norm(found.regions[0].centre - vertices[0]) < 0.1
    assert sum(region.area for region in found.regions) < 0.05 * found.areas[0]
    assert not geojax.diff((vertices, faces), (scan, faces), ignore_below=1).regions


def test_the_command(run, tmp_path):
    first, second = (write_off(tmp_path / f"<b>{n}.off", s) for n, s in enumerate([box(), blob(1)]))
    assert json.loads(run("diff", first, second, "--json").out)["relation"] == "different"
    assert "same" in run("diff", first, first, "--report", "page.html").out
    assert "<b>" not in (tmp_path / "page.html").read_text()
    assert "absent.stl: no such file" in run("diff", first, "absent.stl", status=1).err
