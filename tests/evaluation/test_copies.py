"""Copies of a shape never raise a score without the result saying so."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from parts import moved, plate
from shapes import QUICK, blob, subdivided, write_off

import geojax
from geojax._base.errors import DataError
from geojax.data.records import Member
from geojax.data.splits import random_split


@pytest.fixture(scope="module")
def three_formats(tmp_path_factory):
    """24 shapes with labels that mean nothing, each in three formats."""
    folder = tmp_path_factory.mktemp("thrice")
    for seed in range(24):
        (class_folder := folder / "abc"[seed % 3]).mkdir(exist_ok=True)
        for suffix in ("obj", "stl", "ply"):
            trimesh.Trimesh(*blob(1, seed)).export(class_folder / f"{seed}.{suffix}")
    return folder


def test_random_splits_keep_copies_on_one_side(three_formats):
    result = geojax.evaluate(three_formats, "gm", repeats=5)
    for sides in result.splits:
        assert len({(Path(member.shape).stem, member.split) for member in sides}) == 24
    assert result.accuracy < 0.7 and result.copied == 0


def test_a_copy_may_be_moved_scaled_mirrored_divided_and_rounded():
    shapes = [blob(2, seed) for seed in range(8)]
    copies = [moved(subdivided(shape), scale=25.4, mirror=True) for shape in shapes[:4]]
    copies += [((512 * vertices).round() / 512, faces) for vertices, faces in shapes[4:]]
    for sides in geojax.evaluate(shapes + copies, "gm", labels=list("ab" * 8), repeats=3).splits:
        assert [member.split for member in sides[:8]] == [member.split for member in sides[8:]]


@pytest.mark.parametrize("seed", range(20))
def test_no_split_divides_copies_or_groups(seed):
    rng = np.random.default_rng(seed)
    copies, groups = rng.integers(45, size=60), rng.integers(200, size=60)
    members = [Member(n, "abc"[n % 3], group=f"g{groups[n]}") for n in range(60)]
    split = random_split(members, 0.6, rng, copies.tolist())
    assert len(split.test) and len(split.train) + len(split.test) == 60
    for keys in (copies, groups):
        assert not set(keys[split.train]) & set(keys[split.test])


def test_a_class_of_one_shape_in_several_files_is_not_tested():
    shapes = [blob(1, seed) for seed in range(6)] + [moved(blob(1, 9), seed) for seed in range(3)]
    result = geojax.evaluate(shapes, "gm", labels=list("aaabbbccc"))
    assert "class c has no distinct shape to test on" in result.notes
    with pytest.raises(DataError, match="only copies of one shape"):
        geojax.evaluate([blob(1), moved(blob(1)), *shapes[6:]], "gm", labels=list("aaccc"))


def test_copies_across_an_own_split_are_reported(run, tmp_path):
    for seed in range(12):
        side = "train" if seed < 8 else "test"
        write_off(tmp_path / "data" / "ab"[seed % 2] / side / f"{seed}.off", blob(1, seed))
    clean = geojax.evaluate(tmp_path / "data", "gm")
    for seed in range(3):
        write_off(tmp_path / "data" / "ab"[seed % 2] / "test" / f"{seed}.off", moved(blob(1, seed)))
    found = json.loads(run("evaluate", "data", "--method", "gm", "--json").out)
    assert (found["copied"], found["without_copies"]) == (3, {"accuracy": clean.accuracy})
    assert "3 scored shapes have a copy" in run("evaluate", "data", "--method", "gm").out
    assert geojax.evaluate(tmp_path / "data", "gm", supervised=True).copied == 3


def test_retrieval_is_also_scored_without_each_querys_copies(three_formats, run):
    result = geojax.evaluate(three_formats, "gm", task="retrieve")
    once = geojax.evaluate(
        paths := sorted(three_formats.glob("*/*.obj")),
        model=geojax.train(three_formats, "gm", task="retrieve"),
        labels=[path.parent.name for path in paths],
    )
    assert (result.micro.nn, result.copied, once.copied) == (1, 72, 0)
    assert result.without_copies.nn == pytest.approx(once.micro.nn)
    assert "without copies" in run("evaluate", three_formats, "--method=gm", "--task=retrieve").out


def test_a_model_knows_its_training_shapes_in_another_format(three_formats):
    def labelled(pattern):
        paths = sorted(three_formats.glob(pattern))
        return {"data": paths, "labels": [path.parent.name for path in paths]}

    model = geojax.train(method="gm", **labelled("*/?.obj"))
    scored = geojax.evaluate(model=model, **labelled("*/*.stl")).predictions
    assert sorted(int(Path(p.path).stem) for p in scored) == list(range(10, 24))


def test_a_model_recognises_a_rounded_copy_but_not_a_close_revision():
    shapes = [blob(2, seed) for seed in range(4)] + [plate(24, x=20 + 5 * n) for n in range(4)]
    model = geojax.train(shapes, "gm", labels=list("aaaabbbb"))
    asked = [(v.round(3), f) for v, f in shapes[:4]] + [plate(24, x=22), blob(2, 9)]
    scored = geojax.evaluate(asked, labels=list("aaaaba"), model=model).predictions
    assert [prediction.label for prediction in scored] == ["b", "a"]


def test_evaluate_gives_the_probabilities_of_predict():
    shapes = [(blob(1, seed)[0] * [1 + seed % 2 / 3, 1, 1], blob(1)[1]) for seed in range(110)]
    arguments = {"labels": list("ab" * 55), "settings": QUICK["deepgm"], "train_fraction": 0.8}
    scored = geojax.evaluate(shapes, "deepgm", **arguments).predictions
    model = geojax.train(shapes, "deepgm", **arguments)
    found = model.predict([shapes[int(p.path.split()[1])] for p in scored])
    assert model.inverse_temperature != 1
    np.testing.assert_allclose([p.probability for p in scored], found.probabilities.max(1), 1e-5)
