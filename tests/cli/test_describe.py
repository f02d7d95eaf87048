import json
from collections import Counter

import numpy as np
import pytest
import trimesh
from shapes import QUICK, blob, box, reordered, table, together, unwelded, write_off

import geojax
from geojax.data.extraction import sources
from geojax.mesh.repair import pipeline


@pytest.mark.parametrize("method", ["gm", "fused", "fisher"])
def test_scored_rows_score_as_evaluate_does(method, creatures, tmp_path):
    geojax.describe(creatures, method, scored=True, settings=QUICK[method]).save(tmp_path / "a.npz")
    expected = geojax.evaluate(creatures, method, task="retrieve", settings=QUICK[method])
    found = geojax.score(tmp_path / "a.npz")
    assert found.micro == expected.micro
    for own, theirs in zip(found.rankings, expected.rankings, strict=True):
        np.testing.assert_allclose(own.distances, theirs.distances, 1e-4, 1e-6)


def test_describe_says_whether_its_rows_are_raw_or_scored(run, creatures):
    raw = run("describe", creatures, "--method=gm", "--out=raw.npz")
    assert "raw descriptors" in raw.out and "--scored" in raw.err
    scored = run("describe", creatures, "--method=gm", "--scored", "--out=scored.csv")
    assert "scored descriptors" in scored.out and "cityblock" in scored.out
    low, high = (
        run("score", "raw.npz", "--json"),
        run("score", "scored.csv", "--metric=cityblock", "--json"),
    )
    assert "--scored" in low.err and json.loads(low.out)["ft"] < json.loads(high.out)["ft"]
    assert json.loads(high.out)["ft"] == geojax.evaluate(creatures, "gm", task="retrieve").micro.ft


@pytest.mark.parametrize("name", ["hks", "wks", "gm"])
def test_signatures_follow_the_files_own_vertices(name, tmp_path):
    vertices, faces = blob(2)
    mesh = geojax.load((vertices, faces))
    own = [np.linalg.norm(mesh.vertices - vertex, axis=1).argmin() for vertex in vertices]
    expected = geojax.point_signatures(mesh, name)[own]
    np.testing.assert_allclose(geojax.point_signatures((vertices, faces), name), expected)

    order = np.random.default_rng(0).permutation(len(vertices))
    shuffled = write_off(tmp_path / "a.off", reordered(vertices, faces, np.random.default_rng(0)))
    np.testing.assert_allclose(geojax.point_signatures(shuffled, name), expected[order], 1e-6)
    trimesh.Trimesh(*unwelded(vertices, faces), process=False).export(tmp_path / "a.stl")
    in_stl = geojax.point_signatures(tmp_path / "a.stl", name, units="in")
    np.testing.assert_allclose(in_stl, expected[faces.ravel()], 0.01)


def test_vertices_off_the_surface_get_nan(run, tmp_path):
    vertices, faces = together(blob(1), box((0.01, 0.01, 0.01), at=(9, 0, 0)))
    write_off(tmp_path / "data" / "a.off", (np.vstack([vertices, [[0, 0, 0]]]), faces))
    write_off(tmp_path / "data" / "b.off", blob(1))
    assert "9 vertices" in run("describe", "data", "--per-vertex", "--out=a.npz").err
    run("describe", "data", "--per-vertex", "--out=a.csv")
    stored, (header, *rows) = np.load(tmp_path / "a.npz"), table(tmp_path / "a.csv")
    assert stored["counts"].tolist() == [51, 42] and header[:3] == ["path", "vertex", "d0"]
    first, off, second = np.split(stored["descriptors"], [42, 51])
    assert np.isnan(off).all() and np.allclose(first, second)
    np.testing.assert_allclose([float(row[2]) for row in rows], stored["descriptors"][:, 0])
    assert "each shape" in run("score", "a.npz", status=1).err


@pytest.mark.parametrize("method", ["fused", "gm"])
def test_a_shape_is_read_and_welded_once(method, tmp_path, empty_cache, monkeypatch):
    calls = Counter()

    def count(module, name):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a: calls.update([name]) or original(*a))

    count(sources, "read_file"), count(sources, "parse_once"), count(pipeline, "_weld")
    here = lambda function, tasks, *_: ((key, function(task)) for key, task in tasks)  # noqa: E731
    monkeypatch.setattr("geojax.data.extraction.extract.map_in_workers", here)
    for seed in range(6):
        write_off(tmp_path / "data" / "ab"[seed % 2] / f"{seed}.off", blob(1, seed))
    geojax.train(tmp_path / "data", method, settings=QUICK[method])
    assert calls == {"read_file": 6, "parse_once": 6, "_weld": 6}
