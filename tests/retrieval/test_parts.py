"""Parts, exclusions and known failures in an index, and parts among duplicates."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from plates import laid_out, write_plate
from shapes import QUICK, blob, write, write_off

import geojax
from geojax.mesh.io import formats


def lump(seed):
    return trimesh.Trimesh(*blob(1, seed)).apply_scale(10)


def plate(path, *seeds):
    path.parent.mkdir(parents=True, exist_ok=True)
    meshes = {seed: lump(seed) for seed in seeds}
    write_plate(path, laid_out([meshes[seed] for seed in seeds], np.random.default_rng(len(seeds))))
    return path


@pytest.fixture
def library(tmp_path):
    plate(tmp_path / "library" / "first.3mf", 0, 1, 1, 2)
    plate(tmp_path / "library" / "second.step", 3, 4)
    plate(tmp_path / "library" / "third.stl", 5, 6, 7)
    plate(tmp_path / "library" / "single.stl", 8)
    return tmp_path / "library"


def first(index, query, **options):
    (ranking,) = index.search(query, **options)
    return Path(ranking.paths[0]).name, ranking.parts[0]


@pytest.mark.parametrize("method", ["fused", "gm"])
def test_a_part_finds_its_plate_and_so_does_a_file_of_two(library, tmp_path, method):
    made = geojax.index(library, method, settings=QUICK[method], out=tmp_path / "index")
    assert repr(made) == f"<{method} index of 4 shapes and 8 parts>"
    index = geojax.open_index(tmp_path / "index")
    assert first(index, lump(4)) == ("second.step", "object 1")
    assert first(index, lump(5)) == ("third.stl", "part 1")
    assert first(index, lump(8)) == ("single.stl", None)
    assert first(index, plate(tmp_path / "pair.stl", 2, 0))[0] == "first.3mf"
    assert first(index, shutil.copy(library / "third.stl", tmp_path)) == ("third.stl", None)


def test_a_remeshed_copy_of_the_same_size_comes_before_an_exact_one_of_another(tmp_path):
    shapes = [lump(seed).subdivide() for seed in range(1, 6)]
    fine, coarse = (trimesh.creation.annulus(2, 5, 1, sections=count) for count in (96, 24))
    shapes += [fine.copy().apply_scale(2), coarse]
    index = geojax.index(shapes, settings=QUICK["fused"], out=tmp_path / "index")
    (ranking,) = index.search(fine, k=3)
    assert ranking.paths[:2] == ("shape 6", "shape 5")
    assert list(ranking.distances) == sorted(ranking.distances)


def test_a_query_does_not_find_its_own_file_or_its_parts(library, tmp_path):
    index = geojax.index(library, "gm", out=tmp_path / "index")
    (link := tmp_path / "link.stl").symlink_to(own := library / "third.stl")
    for query in (own, link, geojax.parts(own)[1]):
        (ranking,) = index.search(query, k=20)
        assert len(ranking.paths) == 8 and str(own) not in ranking.paths
    assert first(index, geojax.parts(own)[1], include_self=True) == ("third.stl", "part 2")


def test_the_command_names_the_file_and_the_part(run, library, tmp_path):
    assert "4 shapes, and 8 parts" in run("index", library, "--method", "gm", "--out", "index").out
    query = plate(tmp_path / "query.stl", 3)
    assert "second.step [object 0]" in run("search", "index", query, "--report", "page.html").out
    assert (tmp_path / "page.html").read_text().count("data:image/webp") == 11
    (found,) = json.loads(run("search", "index", query, "-k", 1, "--json").out)
    assert (found["results"][0]["path"], found["results"][0]["part"]) == (
        str(library / "second.step"),
        "object 0",
    )
    assert len(geojax.describe(library, "gm").paths) == 4


def test_an_update_follows_the_parts_of_a_file(library, tmp_path):
    geojax.index(library, "gm", out=(out := tmp_path / "index"), parts=False)
    assert not geojax.index(library, out=out).gallery.parts
    assert len(geojax.index(library, out=out, parts=True).gallery.parts) == 8
    (library / "first.3mf").rename(library / "renamed.3mf")
    plate(library / "third.stl", 5, 9)
    index = geojax.index(library, out=out)
    assert (len(index), len(index.gallery.parts)) == (4, 7)
    assert first(index, lump(2))[0] == "renamed.3mf"
    assert first(index, lump(9)) == ("third.stl", "part 2")


def test_duplicates_says_which_files_are_parts_of_others(run, library):
    plate(library / "loose.stl", 4)
    plate(library / "pair.stl", 7, 5)
    plate(library / "stray.stl", 6, 0, 9)
    plate(library / "twice.stl", 2, 2)
    lump(3).apply_scale(1.01).export(library / "larger.stl")
    found = json.loads(run("duplicates", library, "--json").out)
    pairs = {
        (*(Path(path).name for path in pair["paths"]), *sorted(pair["part"].split(" + ")))
        for pair in found["related"]
        if pair["relation"] == "part"
    }
    assert pairs == {
        ("loose.stl", "second.step", "object 1"),
        ("pair.stl", "third.stl", "part 1", "part 3"),
    }
    assert not found["groups"]


def test_exclusions_are_remembered_added_to_and_undone(run, tmp_path):
    for seed in range(12):
        write_off(
            tmp_path / "library" / ("old" if seed > 3 else "new") / f"{seed}.off", blob(1, seed)
        )
    write(tmp_path / "library" / "drafts" / "bad.off", "x")

    def size(*options):
        return json.loads(run("index", "library", "--out", "index", "--json", *options).out)[
            "shapes"
        ]

    assert size("--method", "gm", "--exclude", "drafts") == size() == 12
    assert size("--exclude", "library/old") == size() == 4
    assert size("--exclude", "!old") == 12


def test_a_bad_file_fails_once_and_again_when_something_changes(run, tmp_path, monkeypatch):
    for seed in range(3):
        write_off(tmp_path / "library" / f"{seed}.off", blob(1, seed))
    for name, content in {
        "cut.off": "OFF 9 9",
        "empty.stl": "",
        "cut.zip": "PK",
        "a.vtp": "x",
    }.items():
        write(tmp_path / "library" / name, content)
    command = "index", "library", "--method", "gm", "--out", "index"
    assert run(*command, status=1).err.count("error:") == 4
    for _ in range(2):
        assert "left out 4 unchanged files" in run(*command).err
    write(tmp_path / "library" / "cut.off", "OFF 8 8")
    assert run(*command, status=1).err.count("error:") == 1
    write_off(tmp_path / "library" / "cut.off", blob(1, 9))
    assert "Indexed 4 shapes" in run(*command).out
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    assert "a.vtp" in run(*command, status=1).err
