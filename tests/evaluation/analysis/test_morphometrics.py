"""Procrustes analysis of dense points and of landmarks, its mean shapes and its maps."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy import stats
from scipy.spatial import procrustes
from scipy.spatial.transform import Rotation
from shapes import blob

import geojax
from geojax._base.errors import UsageError
from geojax.data.generated.bones import bone
from geojax.data.landmarks.files import read_specimens
from geojax.data.landmarks.tps import tps_text
from geojax.evaluation.analysis.permutation import Design, pointwise_test
from geojax.geometry.registration.procrustes import generalised_procrustes

COUNT = 14
HAS_TUBERCLE, IS_LEFT = np.arange(COUNT) % 2 == 1, np.arange(COUNT) % 5 == 2
BONES = [bone(np.random.default_rng(n), HAS_TUBERCLE[n], is_left=IS_LEFT[n]) for n in range(COUNT)]
BASE = np.random.default_rng(0).normal(size=(12, 3)) * [3, 2, 1]


def configurations(count, seed=0):
    """Return landmarks in random poses and sizes. Every other specimen has its first moved."""
    rng = np.random.default_rng(seed)
    points = BASE + rng.normal(0, 0.03, (count, *BASE.shape))
    points[1::2, 0] += 1
    turns = Rotation.random(count, rng=rng).as_matrix() * rng.uniform(1, 2, (count, 1, 1))
    return points @ turns + rng.normal(0, 9, (count, 1, 3))


@pytest.fixture(scope="module")
def dense():
    columns = {"kind": np.where(HAS_TUBERCLE, "with", "plain"), "site": ["a", "a", "b", "b"] * 4}
    return geojax.analyse([b[:2] for b in BONES], labels={k: v[:COUNT] for k, v in columns.items()})


def test_two_configurations_are_as_far_apart_as_scipy_finds():
    pair = configurations(2)
    first, second = generalised_procrustes(pair).coordinates
    assert 1 - np.vdot(first, second) ** 2 == pytest.approx(procrustes(*pair)[2])


def test_procrustes_coordinates_do_not_depend_on_the_given_poses():
    points, turns = configurations(8), Rotation.random(8, rng=1).as_matrix()
    found = generalised_procrustes(points)
    np.testing.assert_allclose(
        generalised_procrustes(3 * points @ turns).coordinates, found.coordinates, atol=1e-8
    )
    np.testing.assert_allclose(found.poses(points), found.coordinates, atol=1e-12)


def test_one_point_has_the_p_value_and_the_effect_of_a_t_test():
    rng, groups = np.random.default_rng(0), np.arange(40) % 2
    values = rng.normal(0.5 * groups)[:, None]
    design = Design(values, np.eye(2)[groups], values[:, :0])
    coefficients, p = pointwise_test(design, 1, 19999, rng)
    assert p[0] == pytest.approx(stats.ttest_ind(values[::2, 0], values[1::2, 0]).pvalue, abs=0.01)
    assert np.diff(coefficients.ravel()) == pytest.approx(values[1::2].mean() - values[::2].mean())


def test_meaningless_groups_mark_some_point_in_one_study_of_twenty():
    rng, marks = np.random.default_rng(0), []
    for _ in range(600):
        size = rng.normal(size=(20, 1))
        values = rng.normal(size=(20, 30)).cumsum(axis=1) + 3 * size
        design = Design(values, np.eye(2)[np.arange(20) % 2], size)
        marks.append(pointwise_test(design, 30, 99, rng).p.min() <= 0.05)
    assert stats.binomtest(sum(marks), len(marks), 0.05).pvalue > 0.01


def test_specimens_that_fit_one_template_get_dense_points_and_their_sides(dense):
    assert dense.method == "procrustes" and "14 of 14 specimens fit" in dense.reason
    is_mirrored = np.array(dense.morphometrics.sides) == "mirrored"
    assert is_mirrored.tolist() in (IS_LEFT.tolist(), (~IS_LEFT).tolist())
    assert dense.shape_table()[0][-1] == "side"


def test_a_planted_tubercle_is_found_at_its_place_and_nowhere_else(dense):
    shapes, (kind, site, _) = dense.morphometrics, dense.maps
    tips = shapes.poses(np.array([b.site for b in BONES])[:, None])[:, 0]
    tip = shapes.size * (tips / shapes.centroid_sizes[:, None]).mean(axis=0)
    distances = np.linalg.norm(shapes.mean() - tip, axis=1)
    assert kind.marked[distances.argmin()] and distances[kind.marked].max() < 6  # of 40 mm
    assert kind.effect[distances.argmin()] == pytest.approx(1.5, rel=0.2)
    assert not site.marked.any()
    means = dense.group_means("kind")
    assert distances[np.linalg.norm(means["with"] - means["plain"], axis=1).argmax()] < 2


def test_the_shape_along_an_axis_lies_on_that_axis(dense):
    shapes, step = dense.morphometrics, dense.shape_along(2, 2) - dense.morphometrics.mean()
    assert np.linalg.norm(step) / shapes.size == pytest.approx(2 * dense.coordinates[:, 1].std())
    scores = np.tensordot(shapes.coordinates, step, 2)
    assert np.corrcoef(scores, dense.coordinates[:, 1])[0, 1] == pytest.approx(1)


def test_the_aligned_meshes_carry_the_written_coordinates(dense, tmp_path):
    dense.save_aligned(tmp_path / "out")
    sets = read_specimens(tmp_path / "out" / "coordinates.tps")
    again = generalised_procrustes(np.array([own.points for own in sets])).coordinates
    np.testing.assert_allclose(again, dense.morphometrics.coordinates, atol=1e-8)
    for row in (0, 2):  # one of each side
        mesh = trimesh.load(tmp_path / "out" / "meshes" / f"shape {row}.ply")
        points = geojax.read_landmarks(
            tmp_path / "out" / "landmarks" / f"shape {row}.mrk.json"
        ).points
        assert mesh.volume == pytest.approx(trimesh.Trimesh(*BONES[row][:2]).volume, rel=1e-4)
        assert trimesh.proximity.closest_point(mesh, points[:50])[1].max() < 1e-3
    with pytest.raises(UsageError, match="new or empty"):
        dense.save_aligned(tmp_path / "out")


def test_the_page_shows_the_shapes_and_outlines_the_groups(dense, browser, tmp_path):
    geojax.write_report(dense, tmp_path / "page.html")
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "page.html").as_uri())
    headings = page.locator("h2").all_inner_texts()
    assert {"The mean shape", "Where kind makes a difference", "The mean shapes by kind"} < {
        *headings
    }
    assert page.locator("#strips img").count() > 10 and not errors
    assert len(geojax.plot_morphospace(dense, "kind").axes[0].patches) == 2


def test_unlike_shapes_keep_morpho_and_say_why():
    result = geojax.analyse([(v * [1 + n, 1, 1], f) for n in range(10) for v, f in [blob(1, n)]])
    assert result.method == "morpho" and "do not fit one template" in result.reason
    with pytest.raises(UsageError, match="no points that correspond: the specimens do not fit"):
        geojax.plot_axis(result)


@pytest.mark.parametrize("form", ["folder", "tps"])
def test_landmark_files_are_analysed_with_their_table(form, run):
    points = configurations(17)
    points[3, :, 0] *= -1
    sets = [geojax.Landmarks(p, tuple("abcdefghijkl"), name=f"s{n}") for n, p in enumerate(points)]
    sets[16] = geojax.Landmarks(points[16, :11], tuple("abcdefghijk"), name="s16")
    Path("all.tps").write_text(tps_text(sets))
    for own in sets:
        geojax.write_landmarks(own, f"folder/{own.name}.mrk.json")
    rows = [f"s{n}.ply,{'xy'[n % 2]}" for n in reversed(range(17))]
    Path("folder/table.csv").write_text("\n".join(["file,kind", *rows]))
    data, outputs = (
        {"tps": "all.tps"}.get(form, form),
        ["--aligned", "out", "--report", "page.html"],
    )
    printed = run("analyse", data, "--labels", "folder/table.csv", "--json", *outputs, status=1)
    assert "s16" in printed.err and "has 11 landmarks, and most specimens have 12" in printed.err
    found = json.loads(printed.out)
    assert found["method"] == "landmarks" and found["tests"][0]["p"] < 0.01
    mirrored = [
        path for path, side in zip(found["paths"], found["sides"], strict=True) if side != "same"
    ]
    assert len(mirrored) == 1 and "s3" in mirrored[0]
    assert found["maps"][0]["marked"] == [True] + [False] * 11
    assert {path.name for path in Path("out/landmarks").iterdir()} == {
        f"s{n}.mrk.json" for n in range(16)
    }


def test_museum_numbers_other_formats_units_and_exclusions(tmp_path):
    points = configurations(14)
    sets = [
        geojax.Landmarks(p, tuple("abcdefghijkl"), name=f"N {n}/1") for n, p in enumerate(points)
    ]
    (tmp_path / "many.tps").write_text(tps_text(sets[:12]))
    geojax.write_landmarks(sets[12], tmp_path / "twelve.csv")
    markups = {
        "coordinateUnits": "um",
        "controlPoints": [{"position": p} for p in points[13].tolist()],
    }
    (tmp_path / "last.mrk.json").write_text(json.dumps({"markups": [markups]}))
    (tmp_path / "results.csv").write_text("path,PC1,PC2\na,1,2\n")
    names = [*(own.name for own in sets[:12]), "twelve.ply", "last"]
    rows = [f"{name},{'xy'[n % 2]}" for n, name in enumerate(names)]
    (tmp_path / "table.csv").write_text("\n".join(["file,kind", *rows]))
    result = geojax.analyse(tmp_path, labels=tmp_path / "table.csv", units="um", exclude="N 3_1")
    assert not result.failures and result.tests[0].shapes == 13 and result.tests[0].p < 0.01
    assert 0.003 < result.sizes.min() < result.sizes.max() < 0.01
    assert "excluded by N 3_1: N 3_1" in result.notes and "results.csv" in " ".join(result.notes)
    assert str(result.maps[0]).endswith("(1)")
