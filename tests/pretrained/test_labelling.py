"""Zero-shot labelling. The random test network knows no words, so text embeddings are faked."""

import csv
import json

import numpy as np
import pytest
from shapes import blob, furniture, write_off

import geojax
from geojax._base.errors import UsageError
from geojax.pretrained import labelling, zero_shot
from geojax.pretrained.references import generic_view_embedding
from geojax.pretrained.upright import UprightViews

UP = {"up": "z"}


def shape(kind, seed):
    return blob(2, seed) if kind == "stone" else furniture(kind, seed)


@pytest.fixture
def collection(tmp_path):
    for kind in ("Table", "stone"):
        for seed in range(4):
            write_off(tmp_path / "things" / kind / f"{seed}.off", shape(kind.lower(), seed))
    return tmp_path / "things"


@pytest.fixture
def meaningful_names(monkeypatch):
    """Replace the embeddings of the two names by directions that separate the two classes."""
    network = geojax.Siglip()
    views = UprightViews(network, "z")
    meshes = [geojax.load(shape(kind, seed)) for kind in ("table", "stone") for seed in range(4)]
    rows = np.vstack(
        [*(views(mesh)["features"] for mesh in meshes), 100 * generic_view_embedding(network)]
    )
    apart = np.linalg.lstsq(rows, np.repeat([1, -1, 0], [48, 48, 1]) / 20, rcond=1e-4)[0]
    known = {"table": np.float32(apart), "stone": np.float32(-apart)}
    monkeypatch.setattr(
        zero_shot, "name_rows", lambda _, names: np.array([known[n] for n in names])
    )


def test_shapes_are_named_with_no_training(run, collection, meaningful_names):
    options = ["--classes", "stone, Table", "--set", "up=z", "--out", "names.csv", "--json"]
    found = json.loads(run("label", collection, *options).out)
    assert [row["label"] for row in found] == ["Table"] * 4 + ["stone"] * 4
    assert all(0.5 < row["probability"] <= 1 for row in found)
    rows = csv.DictReader((collection.parent / "names.csv").read_text("utf-8-sig").splitlines())
    assert [row["label"] for row in rows] == [row["label"] for row in found]


def test_a_zero_shot_score_uses_no_labels(run, collection, meaningful_names):
    options = ["--zero-shot", "--set", "up=z", "--json"]
    found = json.loads(run("evaluate", collection, *options, "--report", "page.html").out)
    assert (found["accuracy"], found["labels_used"], found["test_shapes"]) == (1, False, 8)
    for old, new in (("stone", "spare"), ("Table", "stone"), ("spare", "Table")):
        (collection / old).rename(collection / new)
    assert json.loads(run("evaluate", collection, *options).out)["accuracy"] == 0


def test_labelled_shapes_are_not_scored(collection, meaningful_names):
    found = geojax.evaluate(collection, zero_shot=True, shots=1, repeats=3, settings=UP).as_json()
    assert (found["train_shapes"], found["test_shapes"], found["labels_used"]) == (2, 6, True)
    assert found["accuracies"] == (1, 1, 1)


def test_examples_teach_classes_with_meaningless_names(collection, monkeypatch):
    monkeypatch.setattr(zero_shot, "name_rows", lambda _, names: np.zeros((len(names), 32), "f4"))
    (collection.parent / "some.csv").write_text("name,label\nTable/0.off,K-1\nstone/0.off,K-2\n")
    found = geojax.label(collection, labels=collection.parent / "some.csv", settings=UP)
    assert found.labels == ("K-1",) * 4 + ("K-2",) * 4


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ("chair", "two classes"),
        ("chair,,", "two classes"),
        ("desk_lamp,DeskLamp", "same words"),
        ("chair,???", "empty"),
    ],
)
def test_classes_that_cannot_be_told_apart_are_refused(classes, cause):
    with pytest.raises(UsageError, match=cause):
        geojax.label(blob(1), classes)


def test_a_bad_file_does_not_stop_the_others(run, collection):
    (collection / "bad.off").write_text("OFF\n3 1 0\n")
    printed = run("label", collection, "--classes", "a,b", "--json", status=1)
    assert len(json.loads(printed.out)) == 8 and "bad.off" in printed.err


def test_an_uncertain_shape_takes_its_neighbours_label(monkeypatch):
    rng, kinds = np.random.default_rng(0), np.arange(120) % 2
    views = (rng.normal(size=(2, 1, 32))[kinds] + rng.normal(0, 0.3, (120, 12, 32))).astype("f4")
    logits = 3 * np.eye(2)[kinds]
    logits[0] = [0, 0.5]
    monkeypatch.setattr(zero_shot, "centred_logits", lambda _, own, __: logits[: len(own)])
    network = geojax.Siglip()
    many, few = (labelling.name_probabilities(network, ["a", "b"], views[:n]) for n in (120, 20))
    assert many.argmax(axis=1).tolist() == kinds.tolist() and few[0].argmax() == 1
    np.testing.assert_allclose(many.sum(axis=1), 1)
