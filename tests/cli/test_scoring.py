"""Stored models on other collections, queries, other tools' distances, and what is exported."""

import json
import shutil

import numpy as np
import pytest
from shapes import table

import geojax

METRICS = ("nn", "ft", "st", "e", "dcg", "map")
GM = ("--method=gm", "--json")


@pytest.fixture
def labels(creatures, tmp_path):
    """A label file whose rows are not in the order of the files."""
    paths = np.random.default_rng(0).permutation(sorted(creatures.glob("*/*.off")))
    lines = (f"{path.name},{path.parent.name[0] < 'g'},{path.parent.name}\n" for path in paths)
    (tmp_path / "labels.csv").write_text("file,label,subclass\n" + "".join(lines))
    return tmp_path / "labels.csv"


def scores(printed, keys=METRICS):
    return [json.loads(printed.out)[key] for key in keys]


@pytest.mark.parametrize("name", ["ours.matrix", "ours.npy"])
def test_an_exported_matrix_scores_as_the_evaluation_did(run, creatures, labels, name):
    direct = scores(run("evaluate", creatures, *GM, "--labels", labels, "--matrix", name))
    assert direct[1] < 1
    for listed in (labels, f"{name}.csv"):
        assert scores(run("score", name, "--labels", listed, "--json")) == pytest.approx(direct)
    assert "--overwrite" in run("evaluate", creatures, *GM, "--matrix", name, status=2).err


def test_a_matrix_is_raw_float32_in_the_class_files_order(run, tmp_path):
    (tmp_path / "a.cla").write_text("PSB 1\n2 4\n\nx 0 2\n7\n3\n\ny 0 2\n1\n5\n")
    positions = np.array([0, 1, 1.5, 4])
    np.abs(positions[:, None] - positions).astype("<f4").tofile("a.matrix")
    assert scores(run("score", "a.matrix", "--labels=a.cla", "--json"), ["nn"]) == [0.5]
    assert "by query   50.00" in run("score", "a.matrix", "--labels=a.cla").out


def test_rows_without_a_label_or_of_another_part_are_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id,label,split\n1,x,test\n2,,test\n3,y,train\n4,x,test\n5,y,test\n"
    )
    positions = np.array([0, 1, 2, 3, 9])
    distances = np.abs(positions[:, None] - positions)
    for matrix in (distances, distances[np.ix_([0, 3, 4], [0, 3, 4])]):
        assert geojax.score(matrix, tmp_path / "a.csv", part="test").micro.nn == 1


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("a.matrix", lambda path: np.ones((3, 3), "f4").tofile(path), "3 × 3"),
        ("a.matrix", lambda path: (1 - np.eye(4)).tofile(path), "no square matrix of float32"),
        ("a.matrix", lambda path: np.savetxt(path, np.eye(4), "%3d"), "text"),
        ("a.npy", lambda path: np.save(path, np.full((4, 4), np.nan)), "NaN in row 1"),
        ("a.npy", lambda path: np.save(path, np.eye(4)), "similarities"),
        ("a.npy", lambda path: np.save(path, np.eye(4).astype(object)), "Python objects"),
        ("a.npy", lambda path: None, "no such file"),
    ],
)
def test_a_bad_matrix_gives_a_one_line_error(run, tmp_path, name, save, cause):
    (tmp_path / "a.csv").write_text("id,label\n1,x\n2,x\n3,y\n4,y\n")
    save(name)
    (line,) = run("score", name, "--labels=a.csv", status=1).err.splitlines()
    assert name in line and cause in line


def test_result_files_score_as_the_evaluation_did(run, creatures, labels, tmp_path):
    options = ("--labels", labels, "--json")
    direct = run("evaluate", creatures, "--method=gm", *options, "--list-length=9", "--lists=lists")
    lines = (tmp_path / "lists" / "bird-00").read_text().splitlines()
    assert len(lines) == 9 and lines[0] == "bird-00 0"
    (expected,), (found,) = (
        scores(p, ["shrec16"]) for p in (direct, run("score", "lists", *options))
    )
    assert all(found[kind] == pytest.approx(expected[kind]) for kind in ("micro", "macro"))

    (tmp_path / "lists" / "bird-00").write_text("bird-00 0\nbird-00 0\n")
    (tmp_path / "lists" / "bird-01").unlink()
    faulty = run("score", "lists", *options, status=1)
    assert "bird-00 twice" in faulty.err and "bird-01: no such file" in faulty.err
    assert scores(faulty, ["shrec16"])[0]["micro"]["map"] < found["micro"]["map"]
    run("evaluate", creatures, *GM, "--lists=lists", "--overwrite", status=2)


def test_saved_splits_and_predictions_give_back_the_score(run, creatures, tmp_path):
    saving = ("--repeats=2", "--splits=splits.csv", "--predictions=first.csv")
    (accuracy,) = scores(run("evaluate", creatures, *GM, *saving), ["accuracy"])
    rows, sides = table(tmp_path / "first.csv")[1:], table(tmp_path / "splits.csv")[1:]
    assert np.mean([row[2] == row[3] for row in rows]) == pytest.approx(accuracy)
    for repeat in (1, 2):
        tested = [str(creatures / side[0]) for side in sides if side[2 + repeat] == "test"]
        assert tested == [row[1] for row in rows if row[0] == str(repeat)]
    run("evaluate", creatures, *GM, "--labels=splits.csv", "--predictions=again.csv")
    assert table(tmp_path / "again.csv")[1:] == [row for row in rows if row[0] == "1"]


def test_a_model_is_never_scored_on_the_labels_that_it_learned(run, creatures, tmp_path):
    run("train", creatures, "--method=gm", "--train-fraction=0.5", "--out=half")
    renamed = shutil.copytree(creatures, tmp_path / "renamed")
    direct = geojax.evaluate(creatures, "gm", train_fraction=0.5).predictions
    stored = geojax.evaluate(renamed, model="half")
    assert [p.path.split("/")[-1] for p in stored.predictions] == [
        p.path.split("/")[-1] for p in direct
    ]
    ranked = run("evaluate", renamed, "--model=half", "--task=retrieve", "--json")
    assert scores(ranked, ["test_shapes", "labels_used", "fitted_on_scored_shapes"]) == [
        18,
        True,
        False,
    ]
    assert "left out the 18" in ranked.err
    run("train", creatures, "--method=gm", "--out=whole")
    assert "none can be scored" in run("evaluate", renamed, "--model=whole", status=1).err


def test_a_model_without_labels_ranks_a_whole_collection(run, creatures):
    run("train", creatures, "--method=gm", "--task=retrieve", "--train-fraction=0.5", "--out=m")
    found = run("evaluate", creatures, "--model=m", "--json")
    keys = ["train_shapes", "test_shapes", "labels_used", "fitted_on_scored_shapes", "nn"]
    assert scores(found, keys) == [18, 36, False, True, 1]
    assert "include some of them" in run("evaluate", creatures, "--model=m").out
    for wrong in (
        "--task=classify",
        "--supervised",
        "--repeats=2",
        "--method=gm",
        "--set=moments=5",
    ):
        run("evaluate", creatures, "--model=m", wrong, status=2)


def test_train_and_evaluate_draw_the_same_split_despite_a_bad_file(creatures, tmp_path):
    for path in creatures.glob("*/*.off"):
        folder = tmp_path / path.parent.name / ("test" if path.stem[-1] in "01" else "train")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    (tmp_path / "bird" / "train" / "a.off").write_text("OFF")
    direct = geojax.evaluate(tmp_path, "gm", train_fraction=0.5)
    stored = geojax.evaluate(tmp_path, model=geojax.train(tmp_path, "gm", train_fraction=0.5))
    assert [p.path for p in stored.predictions] == [p.path for p in direct.predictions]


def test_a_shape_in_the_group_of_a_training_shape_is_not_scored(creatures, tmp_path):
    sides = ["train,x", "train,x", "train,y", "test,y", "test,z", "test,z"]
    lines = (
        f"{p.name},{p.parent.name},{sides[int(p.stem[-1])]}\n" for p in creatures.glob("*/*.off")
    )
    (tmp_path / "a.csv").write_text("file,label,split,group\n" + "".join(lines))
    model = geojax.train(creatures, "gm", labels=tmp_path / "a.csv")
    scored = geojax.evaluate(creatures, labels=tmp_path / "a.csv", model=model).predictions
    assert {p.path[-5] for p in scored} == {"4", "5"}


def test_saved_splits_read_back_through_a_symlink_and_with_escaped_labels(run, creatures, tmp_path):
    for label, kind in (("-1", "bird"), ("+1", "human")):
        shutil.copytree(creatures / kind, tmp_path / "real" / label)
    (tmp_path / "link").symlink_to("real")
    run("evaluate", "link", *GM, "--splits=s.csv")
    assert geojax.open_collection("link", "s.csv").classes == ("+1", "-1")
    run("evaluate", "link", *GM, "--labels=s.csv", "--splits=s.csv", "--overwrite", status=2)


def test_score_accepts_an_infinite_diagonal_and_prefixed_ids(tmp_path):
    positions = np.array([0, 1, 5, 6])
    masked = np.where(np.eye(4), np.inf, np.abs(positions[:, None] - positions))
    assert geojax.score(masked, list("aabb")).micro.nn == 1
    (tmp_path / "a.cla").write_text("PSB 1\n2 2\nx 0 1\n7\ny 0 1\n12\n")
    for name in ("T7", "T12"):
        (tmp_path / name).write_text("T7 0\nT12 1\n")
    assert geojax.score(tmp_path, tmp_path / "a.cla").shrec16.micro.map == 0.75


def test_a_query_does_not_find_itself_and_unknown_query_classes_are_noted(creatures, tmp_path):
    queries = shutil.copytree(creatures, tmp_path / "queries")
    own = geojax.evaluate(creatures, "gm", task="retrieve")
    assert geojax.evaluate(creatures, "gm", queries=queries).micro == own.micro
    (queries / "bird").rename(queries / "fowl")
    note = geojax.evaluate(creatures, "gm", queries=queries).notes[-1]
    assert "6 of 36 queries have no score" in note and "fowl" in note


def test_a_classifier_ranks_its_training_shapes_for_unseen_queries(creatures):
    model = geojax.train(creatures, "gm", train_fraction=0.5)
    found = geojax.evaluate(creatures, model=model, queries=creatures).conditions
    assert (found.queries, found.test_shapes, found.fitted_on_scored_shapes) == (18, 36, True)


def test_a_class_that_a_model_does_not_know_counts_as_wrong(creatures):
    paths = sorted(creatures.glob("*/*.off"))
    known = [path for path in paths[::2] if path.parent.name != "bird"]
    model = geojax.train(known, "gm", labels=[path.parent.name for path in known])
    result = geojax.evaluate(creatures, model=model)
    assert result.accuracy == pytest.approx(15 / 21) and "no class bird" in " ".join(result.notes)


def test_separate_queries_are_ranked_against_the_gallery(run, creatures, tmp_path):
    gallery = shutil.copytree(creatures, tmp_path / "gallery")
    (tmp_path / "queries" / "bird").mkdir(parents=True)
    (gallery / "bird" / "bird-00.off").rename(tmp_path / "queries" / "bird" / "bird-00.off")
    found = run("evaluate", "gallery", *GM, "--queries=queries", "--out=ranks.csv")
    assert scores(found, ["queries", "train_shapes", "test_shapes", "ft"]) == [1, 35, 35, 1]
    assert len(table(tmp_path / "ranks.csv")) == 11
    own = [
        scores(run("evaluate", "gallery", *GM, how))
        for how in ("--task=retrieve", f"--queries={gallery}")
    ]
    assert own[0] == own[1]
    assert (
        "also training"
        in run("evaluate", "gallery", *GM, "--queries=gallery", "--supervised", status=1).err
    )
