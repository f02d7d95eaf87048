import sqlite3
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from geojax._base.errors import UsageError
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.app.library.classes import second_spellings
from geojax.app.library.review import LabelChange, Review


def catalogue(text):
    """`a=1` is a file named a, whose content is 1."""
    pairs = (pair.split("=") for pair in text.split())
    return Catalogue(
        Path(), {name: CatalogueEntry(name, name, content=content) for name, content in pairs}
    )


@pytest.mark.parametrize(
    ("states", "labelled"),
    [
        (["a=1", "a=2", "b=2"], "b"),
        (["a=1", "b=1", "b=2", "a=3 b=2"], "b"),
        (["a=1", "a=3 b=1"], "b"),
        (["a=1 b=1", "a=2 b=1"], "ab"),
        (["a=1 b=2", "a=2 b=1"], "b"),
        (["a=1", "a=1 b=1", "b=1", "b=2"], "b"),
        (["a=1 b=2", "b=2", "a=1 b=2"], "a"),
        (["a=1 b=2", "b=2", "a=3 b=2"], ""),
        (["a=1", "a=2 a-old=1"], ["a", "a-old"]),
    ],
    ids=[
        "edit, rename",
        "rename, edit",
        "name reused",
        "twin",
        "swap",
        "copy",
        "away and back",
        "name freed",
        "backup",
    ],
)
def test_a_label_follows_its_file(tmp_path, states, labelled):
    review, (first, *later) = Review(tmp_path / "review.sqlite"), map(catalogue, states)
    review.set_labels(first, [LabelChange(first["a"], "x", None)])
    for state in later:
        review.follow(state)
    assert review.labels(later[-1]) == dict.fromkeys(labelled, "x")


@pytest.mark.parametrize(
    ("states", "labelled"),
    [
        (["a=1.1"], "a"),
        (["a=1.2"], ""),
        (["a=5 a.bak=1"], ["a", "a.bak"]),
        (["a=5 bar=1"], ["bar"]),
        (["b=9", "a=1.001"], "a"),
        (["b=9", "a=1.1"], ""),
    ],
    ids=["edit", "other shape", "backup", "no backup", "exported again", "similar newcomer"],
)
def test_new_content_keeps_a_label_by_how_far_its_shape_moved(
    tmp_path, monkeypatch, states, labelled
):
    """A file's content is its fingerprint here."""
    monkeypatch.setattr(Catalogue, "fingerprint", lambda _, e: np.array([float(e.content)]))
    test_a_label_follows_its_file(tmp_path, ["a=1", *states], labelled)


def test_undoing_and_merging_reach_edits_backups_and_absent_files_but_no_strangers(tmp_path):
    review, first = Review(tmp_path / "review.sqlite"), catalogue("a=1 b=2")
    review.set_labels(first, [LabelChange(first[name], "x", None) for name in "ab"])
    review.follow(later := catalogue("a=3 a-old=1"))
    review.rename_class(later, "x", "y")
    assert review.labels(back := catalogue("a=3 a-old=1 b=2")) == dict.fromkeys(back.entries, "y")
    assert review.set_undone(later, 1, True) == 2 and not review.changes(1, 1)[0].is_undone
    assert (review.set_undone(later, 2, True), review.set_undone(later, 1, True)) == (0, 0)
    assert review.labels(back) == {}
    review.set_undone(replaced := catalogue("a=1 b=9"), 1, False)
    assert review.labels(replaced) == {"a": "x"}
    assert review.labels(catalogue("a= b=")) == {}  # before there is an index


def test_a_file_of_format_1_is_read_unchanged_and_migrated_by_a_change(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "review.sqlite")) as database:
        database.executescript(
            """CREATE TABLE labels (content TEXT, name TEXT, label TEXT NOT NULL,
                PRIMARY KEY (content, name));
            CREATE TABLE decisions (number INTEGER PRIMARY KEY, members TEXT, kept TEXT);
            CREATE TABLE batches (folder TEXT PRIMARY KEY);
            INSERT INTO labels VALUES ('1', '"a"', '"x"');
            INSERT INTO decisions VALUES (1, '{"a": "1", "b": "2"}', '["a"]');
            PRAGMA user_version = 1"""
        )
    review, files, before = Review(path), catalogue("a=1 b=2"), path.read_bytes()
    assert review.labels(files) == {"a": "x"} and path.read_bytes() == before
    review.set_labels(files, [LabelChange(files["b"], "y", None)])
    assert review.labelling(files).labels == {"a": ("x", "unknown"), "b": ("y", "typed")}
    assert review.decisions([{"a": "1", "b": "2"}]) == [("a",)]


def test_second_spellings_are_pointed_out_and_other_sizes_are_not():
    classes = ["Bracket", "brackets", "braket", "M3 nut", "M4 nut", "m3-nut", "nut", "cut"]
    classes += ["bar 1.5", "bar 15"]
    assert set(map(frozenset, second_spellings(classes))) == {
        *map(frozenset, combinations(classes[:3], 2)),
        frozenset(["M3 nut", "m3-nut"]),
    }


def test_identical_files_take_one_label_and_lose_it_together(tmp_path):
    review, files = Review(tmp_path / "review.sqlite"), catalogue("a=1 b=1")
    with pytest.raises(UsageError, match="different labels"):
        review.set_labels(files, [LabelChange(files[name], name, None) for name in "ab"])
    review.set_labels(files, [LabelChange(files["a"], "x", None)])
    review.set_labels(files, [LabelChange(files["b"], None, "x")])
    assert review.labels(files) == {}
