"""Segmentation from end to end: training, scoring, and answers on a file's own faces."""

import json
import shutil

import flax.linen as linen
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from shapes import QUICK, off_text, subdivided, unwelded, write, write_off
from sklearn.metrics import jaccard_score

import geojax
from geojax import learning, nn, training
from geojax._base.errors import UsageError
from geojax.data.generated.creatures import PARTS, segmented_creature

SETTINGS = QUICK["diffusionnet"]
VERTICES, FACES, LABELS = segmented_creature("starfish", np.random.default_rng(9))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    shapes = geojax.write_creatures(tmp_path_factory.mktemp("parts"), poses=8, parts=True)
    return shapes / "starfish"


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("segmenter") / "model"
    options = {"settings": SETTINGS, "validation_fraction": 0.25, "jobs": 1}
    geojax.train(folder, task="segment", out=out, **options)
    return out


def test_a_stored_model_segments_any_meshing_of_a_new_pose_on_its_own_faces(model):
    opened, turned = geojax.load_model(model), Rotation.random(rng=0).apply(VERTICES) * 25.4
    assert opened.classes == PARTS and opened.curves["segmenter/validation accuracy"][-1] > 0.9
    fine, holders = trimesh.remesh.subdivide(VERTICES, FACES, return_index=True)[1:]
    untidy = np.vstack([[[0, 0, 1]], FACES[::-1, ::-1], FACES[:5]])
    cloud, sampled = trimesh.sample.sample_surface(trimesh.Trimesh(VERTICES, FACES), 20_000, seed=0)
    fine_labels = np.empty(len(fine), int)
    fine_labels[np.array(list(holders.values()))] = LABELS[:, None]
    cases = [
        ((VERTICES, FACES), LABELS),
        (unwelded(turned, FACES), LABELS),
        (subdivided((VERTICES, FACES)), fine_labels),
        ((VERTICES, untidy), np.concatenate([[0], LABELS[::-1], LABELS[:5]])),
        (np.array(cloud), LABELS[sampled]),
    ]
    found = opened.predict([shape for shape, _ in cases], jobs=1)
    for given, (_, truth) in zip(found.indices, cases, strict=True):
        assert given.shape == truth.shape and (given == truth).mean() > 0.9
    assert opened.predict(trimesh.creation.box(), jobs=1).unfamiliar == (True,)


def test_the_scores_are_those_of_the_answers_and_leave_out_unlabelled_faces(model):
    names = np.array(PARTS)[LABELS]
    names[:100], names[100:110] = "", "tail"
    result = geojax.evaluate([(VERTICES, FACES)], labels=[names], model=model, jobs=1)
    truth, given = names[100:], result.predicted.labels[0][100:]
    areas = trimesh.Trimesh(VERTICES, FACES, process=False).area_faces[100:]
    assert result.accuracy == pytest.approx((truth == given).mean())
    assert result.area_accuracy == pytest.approx(np.average(truth == given, weights=areas))
    assert result.miou == pytest.approx(jaccard_score(truth, given, average="macro"))
    assert any("no training shape has the part tail" in note for note in result.notes)


def test_predict_writes_labels_that_read_back_and_keeps_the_users_files(model, run, tmp_path):
    for name in ("a/star.off", "b/star.off"):
        write_off(tmp_path / "new" / name, (VERTICES, FACES))
    run("predict", model, "new", "--out", "out", "--report", "page.html")
    numbers = np.loadtxt("out/a/star.seg", int)
    assert (numbers == LABELS).mean() > 0.9
    again = json.loads(run("evaluate", "out/b", "--model", model, "--json").out)
    assert again["accuracy"] == again["miou"] == again["area_accuracy"] == 1
    assert (tmp_path / "page.html").read_text("utf-8").count("data:image/webp") == 4

    assert "is one of the shapes" in run("predict", model, "out/b", "--out", "out/b", status=2).err
    truth = write(tmp_path / "new/a/star.seg", "1\n" * len(FACES))
    assert "--overwrite" in run("predict", model, "new/a", "--out", "new/a", status=2).err
    assert truth.read_text() == "1\n" * len(FACES) and not (tmp_path / "new/a/star.ply").exists()


def test_evaluate_reports_a_misfit_and_paints_the_others(folder, run, tmp_path):
    shutil.copytree(folder, tmp_path / "data")
    write(tmp_path / "data/<b>.off", off_text(VERTICES, FACES))
    write(tmp_path / "data/<b>.seg", "1\n2\n")
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items() if key != "training"]
    settings += [f"--set=training.{key}={value}" for key, value in SETTINGS["training"].items()]
    arguments = "--task", "segment", "--train-per-class", 6, "--json", "--report", "page.html"
    printed = run("evaluate", "data", *arguments, *settings, status=1)
    scores, page = json.loads(printed.out), (tmp_path / "page.html").read_text("utf-8")
    assert min(scores["accuracy"], scores["area_accuracy"]) > 0.9 and scores["miou"] > 0.8
    assert "<b>.seg has 2 labels" in printed.err and "&lt;b&gt;.seg has 2 labels" in page
    assert page.count("<figcaption>Truth") == 2


class Pointwise(linen.Module):
    @linen.compact
    def __call__(self, meshes):
        return linen.relu(linen.Dense(16)(meshes.vertices))


@pytest.mark.slow
def test_an_own_module_is_compared_on_the_same_faces(folder):
    head = learning.MeshNetwork(
        Pointwise(), schedule=training.Schedule(30, 0, 2, 0.02), augment=nn.random_rotation
    )
    built_in = geojax.make_method("diffusionnet", SETTINGS)
    own = geojax.compose(built_in.descriptor, head=head, name="pointwise")
    compared = geojax.compare(folder, [built_in, own], task="segment", train_per_class=4, jobs=1)
    assert compared.methods[0].mean > compared.methods[1].mean + 0.1
    assert compared.pairs[0].p < 0.05 and "mIoU" in compared.table()
    with pytest.raises(UsageError, match="gm describes whole shapes"):
        geojax.evaluate(folder, "gm", task="segment")
