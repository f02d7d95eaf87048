import json

import pytest
from filelock import FileLock
from shapes import QUICK, blob

import geojax
from geojax._base.errors import StorageError, TrainingError, UsageError


@pytest.fixture
def folder(creatures, tmp_path):
    geojax.train(creatures, "gm", out=tmp_path / "model")
    return tmp_path / "model"


def edit(folder, **changes):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | changes))


def test_only_the_same_run_or_overwrite_may_use_a_models_folder(folder, creatures):
    assert "already holds" in geojax.train(creatures, "gm", out=folder).notes[-1]
    with pytest.raises(UsageError, match="--overwrite"):
        geojax.train(creatures, "gm", task="retrieve", out=folder)
    with pytest.raises(UsageError, match="--overwrite"):
        geojax.load_model(folder).save(folder)
    assert geojax.load_model(folder).classes
    geojax.train(creatures, "gm", task="retrieve", out=folder, overwrite=True)
    assert not geojax.load_model(folder).classes
    assert len(list(folder.glob("[!.]*"))) == 2


def test_other_files_are_never_removed(creatures, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="holds other files"):
        geojax.train(creatures, "gm", out=tmp_path)
    geojax.train(creatures, "gm", out=tmp_path, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_run_that_fails_leaves_the_old_model(folder, creatures):
    wild = QUICK["deepgm"] | {"pretraining.learning_rate": 1e30}
    with pytest.raises(TrainingError):
        geojax.train(creatures, "deepgm", settings=wild, out=folder, overwrite=True)
    assert geojax.load_model(folder).method.name == "gm"


def test_two_runs_cannot_train_into_one_folder(folder, creatures):
    with FileLock(folder / ".lock"), pytest.raises(StorageError, match="another process"):
        geojax.train(creatures, "gm", out=folder, overwrite=True)


def test_a_wrong_version_checksum_or_format_is_refused(folder):
    edit(folder, descriptors={"geodesic-moments": 0})
    with pytest.raises(StorageError, match="version 0"):
        geojax.load_model(folder).predict(blob())
    arrays = next(folder.glob("*.npz"))
    arrays.write_bytes(arrays.read_bytes()[:-1])
    with pytest.raises(StorageError, match="damaged"):
        geojax.load_model(folder)
    edit(folder, format=2)
    with pytest.raises(StorageError, match="format 2, which no release wrote"):
        geojax.load_model(folder)
    edit(folder, format=99)
    with pytest.raises(StorageError, match="newer geojax"):
        geojax.load_model(folder)
