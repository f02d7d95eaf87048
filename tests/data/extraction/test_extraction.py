import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from shapes import QUICK, blob, descriptor, write_off

import geojax
from geojax._base.errors import StorageError
from geojax._base.processes.workers import map_in_workers
from geojax.data.collection import gather
from geojax.data.extraction import sources
from geojax.data.extraction.extract import extract
from geojax.mesh.loading import Loading


@pytest.fixture
def files(tmp_path):
    return [write_off(tmp_path / "shapes" / f"{seed}.off", blob(1, seed)) for seed in range(3)]


def entries(cache):
    files = (path for path in cache.rglob("[!.]*.zip") if "receipts" not in path.parts)
    return {path: path.stat().st_ino for path in files}


def test_a_batch_goes_on_past_bad_files(files, tmp_path, empty_cache, caplog):
    files[1].write_text("OFF\n3 1 0\n")
    found = geojax.describe([*files, tmp_path / "gone.off", blob(1, 2)], "gm", jobs=2)
    assert found.indices == (0, 2, 4)
    assert [failure.cause[:10] for failure in found.failures] == ["ends early", "no such fi"]
    assert "gone.off" in caplog.text
    np.testing.assert_allclose(
        found.descriptors[1:], [descriptor(files[2]).ravel()] * 2, rtol=1e-12
    )


def test_the_cache_goes_by_content_settings_and_version(files, empty_cache, monkeypatch):
    first = geojax.describe(files[0], "gm")
    monkeypatch.setattr(sources, "parse_once", None)  # a miss now fails
    moved = files[0].rename(files[0].with_name("moved.off"))
    np.testing.assert_array_equal(geojax.describe(moved, "gm").descriptors, first.descriptors)
    assert geojax.describe(moved, "gm").repairs == first.repairs
    assert geojax.describe(moved, "gm", settings={"sources": 64}).failures
    assert geojax.describe(write_off(files[0], blob(1, 9)), "gm").failures
    monkeypatch.setattr(geojax.GeodesicMoments, "version", 99)
    assert geojax.describe(moved, "gm").failures


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:2000] + b"x" * 8 + b[2008:]])
def test_a_damaged_entry_is_computed_again(files, empty_cache, damage):
    first = geojax.describe(files[0], "gm")
    (entry,) = entries(empty_cache)
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_array_equal(geojax.describe(files[0], "gm").descriptors, first.descriptors)


def test_a_cache_emptied_in_mid_run_costs_only_time(files, empty_cache):
    stored = extract(gather(files), [geojax.GeodesicMoments()], Loading(), None).descriptors
    before = list(stored)
    shutil.rmtree(empty_cache)
    np.testing.assert_allclose(*([a["scatter"] for a in run] for run in (stored, before)))
    shutil.rmtree(empty_cache)
    write_off(files[1], blob(1, 9))
    with pytest.raises(StorageError, match="changed while it was in use"):
        list(stored)


@pytest.mark.parametrize(
    "runs",
    [
        [("bovf", QUICK["bovf"]), ("bovf", QUICK["bovf"] | {"words": 7}), ("dbn", QUICK["dbn"])],
        [
            ("shapedna", {}),
            ("f2", {"eigenvalues": 10}),
            ("wks", {}),
            ("gm", {"distance": "biharmonic"}),
        ],
        [("snf", {}), ("snf", {"nodes": "orders"}), ("deepsnf", {})],
    ],
)
def test_methods_share_what_is_costly(files, empty_cache, runs):
    for method, settings in runs:
        assert not geojax.describe(files, method, settings=settings).failures
        assert len(entries(empty_cache)) == len(files)


def test_a_cache_that_cannot_be_written_says_what_to_do(files, empty_cache):
    empty_cache.touch()
    with pytest.raises(StorageError, match="GEOJAX_CACHE"):
        geojax.describe(files, "gm")


def test_only_the_task_that_kills_its_worker_is_lost(tmp_path):
    def work(task):
        once = tmp_path / "died"
        if task == 3 or (task == 6 and not once.exists()):
            if task == 6:
                once.touch()
            os.kill(os.getpid(), 9)
        return task * 10

    results = dict(map_in_workers(work, enumerate(range(9)), jobs=2))
    assert results == {task: None if task == 3 else task * 10 for task in range(9)}


def describing(folder, out):
    command = [sys.executable, "-m", "geojax", "describe", folder, "--method", "gm", "--out", out]
    # A shell's background jobs ignore Ctrl-C, and would pass that on.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed
    )


@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_an_interruption_loses_no_finished_descriptor(tmp_path, empty_cache, stop):
    for seed in range(60):
        write_off(tmp_path / "shapes" / f"{seed}.off", blob(4, seed))
    process = describing(tmp_path / "shapes", tmp_path / "out.npz")
    while len(entries(empty_cache)) < 3 and process.poll() is None:
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT) if stop == "ctrl-c" else process.kill()
    # This returns only when the workers have let go of the pipe, so none is left behind.
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == (130 if stop == "ctrl-c" else -signal.SIGKILL)

    finished = entries(empty_cache)
    assert len(geojax.describe(tmp_path / "shapes", "gm").paths) == 60
    assert 3 <= len(finished) < 60
    assert finished.items() <= entries(empty_cache).items()


def test_two_runs_share_a_cache(creatures, tmp_path, empty_cache):
    outs = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for process in [describing(creatures, out) for out in outs]:
        process.communicate()
        assert process.returncode == 0
    np.testing.assert_array_equal(*(np.load(out)["descriptors"] for out in outs))
    assert len(entries(empty_cache)) == 36


def test_a_fit_that_finds_no_soups_uses_the_entries_of_describe(files, empty_cache):
    geojax.describe(files, "gm")
    before = entries(empty_cache)
    geojax.describe(files, "gm", settings={"soups": "never"})
    assert entries(empty_cache) == before
    geojax.describe(files, "gm", settings={"soups": "always"})
    assert len(entries(empty_cache)) == 2 * len(before)
