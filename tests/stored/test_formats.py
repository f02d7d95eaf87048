"""What a release stored must answer as it did. A change that breaks this needs a migration."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from stored.examples import OWN, predictions, rankings, reviewed

import geojax
from geojax._base.settings import leaves
from geojax.methods.models.migration import added_settings

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


def each_stored(kind):
    """Run a test on every example of a kind, in every archive that has any."""
    examples = [
        pytest.param(archive, name, id=f"{archive.stem}-{name}")
        for archive in ARCHIVES
        for name in json.loads(zipfile.Path(archive, "answers.json").read_text())
        if name.startswith(kind)
    ]
    return pytest.mark.parametrize(("stored", "name"), examples, indirect=["stored"])


def pin_precision(folder, precision):
    """Replace `precision=auto` by what it meant on the processor that wrote the examples.

    The tiny random networks magnify rounding, so their answers hold only in the same precision.
    """
    for path in folder.rglob("model.json"):
        manifest = json.loads(path.read_text())
        if manifest["settings"].get("descriptor.encoder.precision") == "auto":
            manifest["settings"]["descriptor.encoder.precision"] = precision
            path.write_text(json.dumps(manifest))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda p: p.stem)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(request.param, folder)
    if request.param.stem == "format-3":
        pin_precision(folder, "bfloat16")
    return folder, json.loads((folder / "answers.json").read_text())


def assert_predicts(stored, name):
    folder, answers = stored
    found = predictions(folder / name, folder)
    numbers = "estimates" if "estimates" in found else "probabilities"
    np.testing.assert_allclose(found[numbers], answers[name][numbers], atol=5e-3)
    assert found["unfamiliar"] == answers[name]["unfamiliar"]


@each_stored("models/")
def test_a_model_predicts_as_it_did(stored, name):
    assert_predicts(stored, name)


def test_a_model_on_the_pretrained_weights_predicts_as_it_did(stored, real_network):
    assert_predicts(stored, "pretrained")


@each_stored("indexes/")
def test_an_index_searches_as_it_did(stored, name):
    folder, answers = stored
    for ranking, expected in zip(rankings(folder / name, folder), answers[name], strict=True):
        assert ranking["names"] == expected["names"]
        np.testing.assert_allclose(ranking["distances"], expected["distances"], 0.02, 2e-3)


@each_stored("review")
def test_labels_and_decisions_open_and_outlast_an_update(stored, name, tmp_path):
    folder = shutil.copytree(stored[0], tmp_path / "moved")
    expected = stored[1][name]
    assert len(expected["labels"]) == 17 and all(expected["decisions"])
    assert reviewed(folder / "indexes" / "scans") == expected
    geojax.index(folder / "library", out=folder / "indexes" / "scans")
    assert reviewed(folder / "indexes" / "scans") == expected


@pytest.mark.parametrize("stored", ARCHIVES[:1], indirect=True)
def test_an_update_renews_what_is_now_read_otherwise_without_fitting_again(stored, tmp_path):
    folder = shutil.copytree(stored[0], tmp_path / "moved")
    before = geojax.open_index(folder / "indexes" / "gm")
    assert not before.search(folder / "queries").stale
    after = geojax.index(folder / "shapes", out=folder / "indexes" / "gm")
    assert "12 shapes are new or changed, and 0 are gone" in after.notes
    assert after.model.seen == before.model.seen
    np.testing.assert_allclose(
        *(i.gallery.ranker.gallery.vectors for i in (after, before)), atol=1e-2
    )


def test_a_model_still_knows_its_training_files(stored):
    with pytest.raises(geojax.GeojaxError, match="learned the labels of all"):
        geojax.evaluate(stored[0] / "shapes", model=stored[0] / "models" / "gm")


@pytest.mark.parametrize("name", ["fused-upright", "fused-sized", "deepsnf", "fisher", "dbn"])
def test_a_model_stored_again_in_todays_format_still_predicts_as_it_did(stored, name):
    folder, answers = stored
    geojax.load_model(folder / "models" / name).save(folder / "again" / name)
    assert_predicts((folder, {f"again/{name}": answers[f"models/{name}"]}), f"again/{name}")


def test_an_update_of_the_default_index_keeps_its_fit_and_its_answers(stored, tmp_path):
    folder = shutil.copytree(stored[0], tmp_path / "moved")
    after = geojax.index(folder / "shapes", out=folder / "indexes" / "fused")
    assert not any("fitted" in note for note in after.notes)
    found, expected = rankings(folder / "indexes" / "fused", folder), stored[1]["indexes/fused"]
    assert found[1]["names"] == expected[1]["names"]
    np.testing.assert_allclose(found[1]["distances"], expected[1]["distances"], 0.02, 2e-3)


@pytest.mark.parametrize("stored", ARCHIVES[1:2], indirect=True)
def test_every_setting_that_format_3_lacks_is_pinned(stored):
    for folder in (stored[0] / "models").iterdir():
        method = geojax.load_model(folder, OWN.get(folder.name)).method
        known = json.loads((folder / "model.json").read_text())["settings"]
        assert method.settings.keys() - known <= dict(leaves(added_settings(method))).keys()


@pytest.mark.parametrize("stored", ARCHIVES[1:2], indirect=True)
def test_editing_the_defaults_changes_no_stored_answer(stored):
    folder, names = stored[0], ["indexes/fused", "models/regress-gm"]
    for name in ("fused-upright", "composed", "evd"):  # each in format 3, and in today's
        geojax.load_model(folder / "models" / name, OWN.get(name)).save(folder / "new" / name)
        names += [f"models/{name}", f"new/{name}"]
    here = Path(__file__).parent
    path = os.pathsep.join([str(here.parent), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, here / "other_defaults.py", folder, *names]
    found = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}))
    assert found.pop("gamma") != geojax.learning.KernelRidge().kernel_gamma
    for name in names:
        expected = (rankings if "indexes" in name else predictions)(folder / name, folder)
        assert found[name] == json.loads(json.dumps(expected, default=list)), name
