"""An update never loses what it only cannot see."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from scenes import plain_3mf
from shapes import blob, write, write_off

import geojax
from geojax._base.errors import DataError, UsageError


@pytest.fixture
def library(tmp_path):
    """Two shapes of its own, and eight in the folder `disk`."""
    for seed in range(10):
        write_off(
            tmp_path / "library" / ("own" if seed < 2 else "disk") / f"{seed}.off", blob(1, seed)
        )
    return tmp_path / "library"


def update(library, **options):
    return geojax.index(library, "gm", out=library.parent / "index", **options)


def unplug_link(disk, monkeypatch):
    disk.rename(disk.parent.parent / "away")
    disk.symlink_to(disk.parent.parent / "nowhere")


def leave_empty(disk, monkeypatch):
    disk.rename(disk.parent.parent / "away")
    disk.mkdir()


def unmount(disk, monkeypatch):
    disk.rename(disk.parent.parent / "away")
    monkeypatch.setattr(os.path, "ismount", lambda path: False)


def deny(disk, monkeypatch):
    """The tests may run as root, whom no mode keeps out."""

    def guarded(function):
        def call(path=".", *arguments, **options):
            if not isinstance(path, int) and Path(path).is_relative_to(disk):
                raise PermissionError(13, "Permission denied", str(path))
            return function(path, *arguments, **options)

        return call

    for name in ("scandir", "stat"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


@pytest.mark.parametrize("lose", [unplug_link, leave_empty, unmount, deny])
def test_what_is_out_of_reach_is_kept(library, monkeypatch, lose):
    if lose is unmount:
        monkeypatch.setattr(os.path, "ismount", lambda path: path.name == "disk")
    before = update(library)
    lose(library / "disk", monkeypatch)
    write_off(library / "own" / "new.off", blob(1, 50))
    for _ in range(2):
        after = update(library)
        assert (
            after.gallery.names == [*before.gallery.names, "own/new.off"]
            and "kept 8 shapes" in after.notes[-1]
        )
    found = after.search(blob(1, 5), k=1)
    assert found.stale == {str(library / "disk" / "5.off"): "missing"}
    assert len(update(library, prune=True)) == 3


def test_a_large_loss_is_asked_about(library, run):
    update(library)
    (library / "disk" / "2.off").unlink()
    assert len(update(library)) == 9
    shutil.rmtree(library / "disk")
    assert "7 of the index's 9" in run("index", library, "--out", "index", status=2).err
    with pytest.raises(UsageError, match="--prune"):
        update(library, prune=lambda question: False)
    assert len(geojax.open_index(library.parent / "index")) == 9
    assert len(update(library, prune=lambda question: "Drop them?" in question)) == 2


def test_an_absent_backup_is_kept_and_a_moved_folder_is_not(library):
    shutil.copytree(library / "own", library / "backup")
    update(library)
    leave_empty(library / "backup", None)
    (library / "disk").rename(library / "renamed")
    (library / "disk").mkdir()
    folders = [name.split("/")[0] for name in update(library).gallery.names]
    assert folders == ["backup"] * 2 + ["own"] * 2 + ["renamed"] * 8


def test_a_library_may_move_while_a_disk_is_away(library):
    before = update(library)
    unplug_link(library / "disk", None)
    after = update(moved := library.rename(library.parent / "moved"))
    assert (after.gallery.root, after.gallery.names) == (moved, before.gallery.names)


def test_damaged_files_count_as_a_loss(library):
    update(library)
    for path in (library / "disk").iterdir():
        path.write_text(path.read_text()[:200])
    with pytest.raises(UsageError, match="8 of the index's 10 shapes are gone or damaged"):
        update(library)


def test_edited_files_are_no_loss(library):
    update(library)
    for path in library.rglob("*.off"):
        path.write_text(f"{path.read_text()}# checked\n")
    assert len(update(library)) == 10


def test_an_update_keeps_to_the_label_file(library):
    labels = write(library.parent / "labels.csv", "file,label\n0.off,a\n1.off,a\n5.off,b\n")
    update(library, labels=labels)
    assert len(update(library)) == 3
    labels.write_text(f"{labels.read_text()}6.off,b\n")
    assert len(update(library)) == 4
    labels.unlink()
    with pytest.raises(DataError, match="selects this index's shapes"):
        update(library)


def test_a_search_marks_files_that_moved_or_changed(library, run):
    update(library)
    (library / "own" / "0.off").unlink()
    write_off(library / "own" / "1.off", blob(1, 50))
    query = ("search", "index", library / "disk" / "2.off")
    (found,) = json.loads(run(*query, "--json").out)
    marks = {Path(r["path"]).name: r["stale"] for r in found["results"] if "stale" in r}
    assert marks == {"0.off": "missing", "1.off": "changed"}
    assert re.search(r"0\.off .* mm +moved or missing", run(*query).out)


def test_an_index_remembers_its_units(library, tmp_path):
    update(library, units="in")
    index, declared = update(library), write(tmp_path / "q.3mf", plain_3mf(blob(1, 4), "inch"))
    for query, units, count in ((declared, None, 1), (blob(1, 4), None, 1), (blob(1, 4), "mm", 0)):
        assert len(index.search(query, k=1, size_within=1.1, units=units)[0].paths) == count
    assert "taken to be in in" in index.search(declared, size_within=2).notes[-1]
    with pytest.raises(UsageError, match="--overwrite"):
        update(library, units="cm")


def test_what_a_killed_update_left_is_cleared(library):
    update(library)
    left = write(library.parent / "index" / f"state-{'0' * 32}" / "vectors.npy", "half")
    update(library)
    assert not left.parent.exists()
