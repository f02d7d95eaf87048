"""`landmarks` on generated bones, whose true landmarks are known."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from shapes import blob

import geojax
from geojax._base.errors import DataError
from geojax.data.generated.bones import PROCESSES, bone
from geojax.data.generated.specimens import specimen
from geojax.geometry.registration.templates.transfer import consensus

BONES = [bone(np.random.default_rng(n), n % 2 == 0, 2 * n + 5, is_left=n == 4) for n in range(6)]
# A bone is about 40 mm long, and the vertices of its mesh are 0.8 mm apart.
TOLERANCE = 0.5


def template(made, points=None):
    return made[:2], geojax.Landmarks(
        made.landmarks if points is None else points, tuple(PROCESSES)
    )


def errors(placement, made):
    return np.linalg.norm(placement.landmarks.points - made.landmarks, axis=1)


def export(path, made, header=b""):
    Path(path).parent.mkdir(exist_ok=True)
    content = trimesh.Trimesh(*made[:2], process=False).export(file_type="ply")
    Path(path).write_bytes(content.replace(b"element vertex", header + b"element vertex", 1))


def test_landmarks_are_placed_in_any_pose_size_and_side():
    tiny = BONES[5]._replace(vertices=BONES[5].vertices / 1000)
    shapes = [BONES[3][:2], BONES[4][:2], (tiny.vertices, tiny.faces[:, ::-1])]
    right, left, small = geojax.landmarks(shapes, [template(BONES[0])]).specimens
    assert [own.side for own in (right, left, small)] == ["same", "mirrored", "same"]
    assert max(errors(right, BONES[3]).mean(), errors(left, BONES[4]).mean()) < TOLERANCE
    assert np.linalg.norm(1000 * small.landmarks.points - tiny.landmarks, axis=1).mean() < TOLERANCE
    assert {str(own) for own in (right, left, small)} == {"fits well"}


def test_a_bilateral_specimen_is_never_reflected():
    first, second = (specimen("unicornis", 10, np.random.default_rng(seed)) for seed in range(2))
    marked = first, geojax.Landmarks.of(first[0][:4])
    (placed,) = geojax.landmarks([second], [marked]).specimens
    assert placed.side == "symmetric"
    assert np.linalg.norm(placed.landmarks.points - second[0][:4], axis=1).max() < 4


def test_a_misplaced_template_landmark_is_flagged_and_outvoted():
    wrong, incomplete = BONES[1].landmarks.copy(), BONES[2].landmarks.copy()
    wrong[2], incomplete[0] = BONES[1].site, np.nan
    templates = [template(BONES[0]), template(BONES[1], wrong), template(BONES[2], incomplete)]
    (placed,) = geojax.landmarks([BONES[3][:2]], templates).specimens
    assert placed.flagged == ["heel"] and placed.doubts[2] == "the templates disagree"
    assert errors(placed, BONES[3]).max() < 2 * TOLERANCE


def test_the_consensus_is_the_mean_of_the_trusted_estimates_that_agree():
    estimates = np.array([[[0, 0, 0.0]], [[0.02, 0, 0]], [[5, 5, 5]]])
    points, spreads = consensus(estimates, [True, True, False])
    np.testing.assert_allclose([*points[0], *spreads], [0.01, 0, 0, 0.01])


def test_an_unlike_specimen_is_flagged():
    (placed,) = geojax.landmarks([trimesh.creation.torus(1, 0.3)], [template(BONES[0])]).specimens
    assert placed.problem.startswith("fits badly")


def test_the_command_minds_lps_and_ras_and_writes_the_templates_format(run):
    export("t/one.ply", BONES[0], b"comment SPACE=LPS\n")
    geojax.write_landmarks(
        replace(template(BONES[0])[1], space="LPS").in_space("RAS"), "t/one.fcsv"
    )
    export("scans/a.ply", BONES[3])
    export("scans/b.ply", BONES[4], b"comment SPACE=RAS\n")
    Path("scans/broken.ply").write_text("no mesh")
    arguments = "landmarks", "scans", "--templates", "t", "--out", "out"
    printed = run(*arguments, "--json", "--report", "page.html", status=1)
    assert "broken.ply" in printed.err and "exchanged" not in printed.err
    assert [own["side"] for own in json.loads(printed.out)] == ["same", "mirrored"]
    for name, made, space in (("a", BONES[3], "LPS"), ("b", BONES[4], "RAS")):
        found = geojax.read_landmarks(f"out/{name}.fcsv")
        assert (found.space, found.labels) == (space, tuple(PROCESSES))
        assert np.linalg.norm(found.points - made.landmarks, axis=1).mean() < TOLERANCE
    assert Path("page.html").read_text("utf-8").count("<img") == 6

    edited = Path("out/a.fcsv").read_text().replace("head", "my head")
    Path("out/a.fcsv").write_text(edited)
    Path("out/b.fcsv").unlink()
    assert "kept what was edited" in run(*arguments, status=1).err
    assert Path("out/a.fcsv").read_text() == edited and Path("out/b.fcsv").exists()
    original = Path("t/one.fcsv").read_text()
    assert geojax.landmarks("t", "t").save("t", overwrite=True) == [Path("t/one.fcsv")]
    assert Path("t/one.fcsv").read_text() == original


def test_an_old_scene_in_ras_throughout_is_recognised(tmp_path):
    export(tmp_path / "one.ply", BONES[0])
    geojax.write_landmarks(replace(template(BONES[0])[1], space="RAS"), tmp_path / "one.fcsv")
    result = geojax.landmarks([BONES[3][:2]], tmp_path / "one.ply")
    assert "LPS and RAS exchanged" in result.notes[0]
    assert result.specimens[0].landmarks.space == "RAS"
    assert errors(result.specimens[0], BONES[3]).mean() < TOLERANCE


@pytest.mark.parametrize(
    "templates, message",
    [
        ([template(BONES[0], BONES[1].landmarks)], "landmarks are not on the shape"),
        ([template(BONES[0], BONES[0].landmarks * 10)], "landmarks are not on the shape"),
        ([template(BONES[0]), (BONES[1][:2], geojax.Landmarks.of(np.eye(3)))], "has 3 landmarks"),
        ([template(BONES[0], np.full((6, 3), np.nan))], "no template has a position for head"),
        ([], "there is none"),
        ("absent", "no such file"),
    ],
)
def test_bad_templates_are_refused(templates, message):
    with pytest.raises(DataError, match=message):
        geojax.landmarks([blob()], templates)
