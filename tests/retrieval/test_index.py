import json
import shutil
import subprocess
import sys
import time
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from shapes import QUICK, blob, write_off

import geojax
from geojax._base.errors import StorageError, UsageError
from geojax.learning.neighbours import ranker
from geojax.retrieval import storage

FUSED = QUICK["fused"]


@pytest.fixture
def parts(tmp_path):
    for seed in range(10):
        write_off(tmp_path / "library" / "parts" / f"{seed}.off", blob(1, seed))
    return tmp_path / "library" / "parts"


def vectors(index):
    return index.gallery.ranker.gallery.vectors


def names(index, query, **options):
    (ranking,) = geojax.open_index(index).search(query, **options).rankings
    return [Path(path).name for path in ranking.paths]


def test_two_commands_find_what_the_model_does(run, parts):
    run("index", parts, "--out", "index", "--set", "size=56")
    (found,) = json.loads(run("search", "index", parts / "3.off", "-k", 4, "--json").out)
    model = geojax.train(parts, task="retrieve", settings=FUSED)
    (expected,) = model.search(parts / "3.off", parts, k=4)
    assert [result["path"] for result in found["results"]] == list(expected.paths)
    np.testing.assert_allclose([r["distance"] for r in found["results"]], expected.distances, 1e-4)
    assert str(parts / "3.off") not in expected.paths
    printed = run("search", "index", parts / "3.off", "x", "--include-self", status=1).out
    assert "0.000  library/parts/3.off" in printed


def test_an_update_describes_only_what_changed(parts, tmp_path, empty_cache):
    first = geojax.index(parts, "gm", out=tmp_path / "index")
    shutil.rmtree(empty_cache)
    (parts / "0.off").rename(parts / "renamed.off")
    write_off(parts / "1.off", blob(1, 50))
    second = geojax.index(parts, out=tmp_path / "index")
    assert second.model.seen == first.model.seen
    assert len(list(empty_cache.rglob("*.zip"))) == 4  # moments, size, dimensions and parts
    assert names(tmp_path / "index", blob(1, 0))[0] == "renamed.off"
    assert names(tmp_path / "index", blob(1, 50))[0] == "1.off"
    (parts / "2.off").unlink()
    third = geojax.index(parts, out=tmp_path / "index")
    assert len(third) == len(third.model.seen) == 9
    fresh = geojax.index(parts, "gm", out=tmp_path / "fresh")
    np.testing.assert_allclose(vectors(third), vectors(fresh), atol=1e-4)


def test_an_index_shrinks_with_its_folder_but_not_to_a_subfolder(parts, tmp_path):
    last = write_off(parts.parent / "last.off", blob())
    geojax.index(parts.parent, "gm", out=tmp_path / "index")
    with pytest.raises(UsageError, match="lose 1 shapes"):
        geojax.index(parts, out=tmp_path / "index")
    shutil.rmtree(parts)
    geojax.index(parts.parent, out=tmp_path / "index", prune=True)
    assert names(tmp_path / "index", blob(1)) == [last.name]


def test_the_weights_may_move(parts, tmp_path, small_network):
    first = shutil.copytree(small_network, tmp_path / "first")
    made = geojax.index(parts, settings=FUSED | {"weights": str(first)}, out=tmp_path / "index")
    second = first.rename(tmp_path / "second")
    assert names(tmp_path / "index", blob(1, 4))[0] == "4.off"  # through GEOJAX_WEIGHTS
    geojax.index(parts, settings={"weights": str(second)}, out=tmp_path / "index")
    again = geojax.open_index(tmp_path / "index")
    assert again.model.method.descriptor.encoder.weights == str(second)
    np.testing.assert_array_equal(vectors(again), vectors(made))
    with pytest.raises(StorageError, match="needs the config"):
        geojax.describe(parts, settings={"weights": str(first)})


def test_a_given_model_is_never_fitted_again(parts, tmp_path, creatures):
    model = geojax.train(creatures, "gm")
    geojax.index(parts, model=model, out=tmp_path / "index")
    for file in list(parts.iterdir())[:6]:
        file.unlink()
    for again in (None, model):
        assert (
            geojax.index(parts, model=again, out=tmp_path / "index", prune=True).model.seen
            == model.seen
        )


def test_an_index_moves_alone_or_with_its_shapes(parts, tmp_path):
    geojax.index(parts, "gm", out=parts.parent / "index")
    shutil.copytree(parts.parent / "index", tmp_path / "alone")
    assert geojax.open_index(tmp_path / "alone").gallery.path(0) == str(parts / "0.off")
    moved = parts.parent.rename(tmp_path / "moved")
    (moved / "parts" / "0.off").unlink()
    assert geojax.open_index(moved / "index").gallery.path(0) == str(moved / "parts" / "0.off")
    assert names(tmp_path / "alone", blob(1, 4))[0] == "4.off"
    assert geojax.index(moved / "parts", out=tmp_path / "alone").gallery.root == moved / "parts"


def test_results_can_keep_to_the_querys_size(parts, tmp_path):
    write_off(parts / "large.off", (10 * blob(1, 1)[0], blob(1)[1]))
    geojax.index(parts, "gm", out=tmp_path / "index")
    assert names(tmp_path / "index", (9 * blob(1)[0], blob(1)[1]), size_within=1.5) == ["large.off"]
    assert names(tmp_path / "index", (99 * blob(1)[0], blob(1)[1]), size_within=1.5) == []


def test_nothing_is_replaced_unasked(parts, tmp_path, creatures):
    out = tmp_path / "index"
    geojax.index(parts, "gm", out=out)
    for changes in ({"method": "wks"}, {"settings": {"moments": 9}}, {"seed": 1}):
        with pytest.raises(UsageError, match="--overwrite"):
            geojax.index(parts, out=out, **changes)
    with pytest.raises(UsageError, match="another collection"):
        geojax.index(creatures, out=out)
    (parts / "index.json").write_text("{}")
    with pytest.raises(UsageError, match="holds other files"):
        geojax.index(parts, "gm", out=parts)
    with FileLock(out / ".lock"), pytest.raises(StorageError, match="another process"):
        geojax.index(parts, out=out)
    assert len(geojax.open_index(out)) == 10
    next(out.glob("*/vectors.npy")).write_bytes(b"")
    with pytest.raises(StorageError, match="--overwrite"):
        geojax.open_index(out)
    assert len(geojax.index(creatures, "gm", out=out, overwrite=True)) == 36


def test_faiss_is_stored_with_a_large_index(creatures, tmp_path, monkeypatch):
    exact = geojax.index(creatures, settings=FUSED, out=tmp_path / "exact")
    monkeypatch.setattr(ranker, "LARGE", 10)
    geojax.index(creatures, settings=FUSED, out=tmp_path / "quick")
    quick, query = geojax.open_index(tmp_path / "quick"), creatures / "bird" / "bird-00.off"
    assert quick.gallery.ranker.faiss_index.ntotal == 36
    assert quick.search(query).rankings[0].paths == exact.search(query).rankings[0].paths


def test_an_update_in_the_middle_of_opening(parts, tmp_path, monkeypatch):
    before = geojax.index(parts, "gm", out=tmp_path / "index")
    held, load = geojax.open_index(tmp_path / "index"), storage.load_model

    def overtaken(state, method):
        monkeypatch.setattr(storage, "load_model", load)
        (parts / "0.off").unlink()
        geojax.index(parts, out=tmp_path / "index")
        return load(state, method)

    monkeypatch.setattr(storage, "load_model", overtaken)
    assert len(geojax.open_index(tmp_path / "index")) == 9
    assert held.search(blob(1)).rankings == before.search(blob(1)).rankings


def test_kills_at_random_moments_leave_the_old_index_or_the_new(parts, tmp_path):
    """The child does nothing but update, to one collection and back, while this searches."""
    out, files = tmp_path / "index", sorted(parts.iterdir())
    answers = [
        geojax.index(chosen, "gm", out=out).search(files[0]).rankings
        for chosen in (files[:6], files)
    ]
    program = (
        "import geojax, pathlib, sys; files = sorted(pathlib.Path(sys.argv[1]).iterdir())\n"
        "while True:\n"
        "    for some in files[:6], files: print(geojax.index(some, out=sys.argv[2]), flush=True)"
    )
    for delay in np.random.default_rng(0).uniform(0, 0.3, 4):
        command = [sys.executable, "-c", program, parts, out]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            try:
                assert child.stdout.readline()
                stop = time.monotonic() + delay
                while time.monotonic() < stop:
                    assert geojax.open_index(out).search(files[0]).rankings in answers
            finally:
                child.kill()
        assert geojax.open_index(out).search(files[0]).rankings in answers
    geojax.index(files[:5], out=out, prune=True)
    assert len(list(out.glob("[!.]*"))) == 2


def test_a_model_searches_a_gallery_as_its_index_does(parts, tmp_path):
    index = geojax.index(parts, settings=FUSED, out=tmp_path / "index")
    queries = [blob(1, 50), parts / "3.off"]
    indexed = tuple(replace(ranking, dimensions=()) for ranking in index.search(queries, 5))
    assert index.model.search(queries, parts, 5).rankings == indexed


def test_a_query_in_the_index_or_the_cache_needs_no_jax(parts, tmp_path, empty_cache):
    def search(query):
        code = "import geojax, sys; print(geojax.open_index('index').search(sys.argv[1])[0]);"
        code += "assert not {'jax', 'sklearn'} & set(sys.modules)"
        return subprocess.check_output([sys.executable, "-c", code, query], cwd=tmp_path, text=True)

    index = geojax.index(parts, settings=FUSED, out=tmp_path / "index")
    other = write_off(tmp_path / "other.off", blob(1, 50))
    (own,), (new,) = index.search(parts / "3.off"), index.search(other)
    assert search(other) == f"{new}\n"
    shutil.rmtree(empty_cache)
    assert str(own.paths) in search(parts / "3.off") and not empty_cache.exists()


@pytest.mark.parametrize("is_warm", [False, True])
def test_indexing_reads_each_cache_entry_once(
    is_warm, creatures, tmp_path, empty_cache, monkeypatch
):
    if is_warm:
        geojax.index(creatures / "bird", "wks", out=tmp_path / "first", scans=True)
    reads, open_zip = Counter(), zipfile.ZipFile

    def counting(path, mode="r", **options):
        archive = open_zip(path, mode, **options)
        reads[path] += mode == "r"
        return archive

    monkeypatch.setattr(zipfile, "ZipFile", counting)
    geojax.index(creatures / "bird", "wks", out=tmp_path / "index", scans=True)
    entries = list((empty_cache / "descriptors").rglob("*.zip"))
    assert len(entries) == 6 * 5  # parts, spectrum, fingerprint, dimensions and scan template
    assert [reads[entry] for entry in entries] == [1] * len(entries)
