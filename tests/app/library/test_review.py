from pathlib import Path

import pytest

from geojax._base.errors import UsageError
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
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


def test_identical_files_take_one_label_and_lose_it_together(tmp_path):
    review, files = Review(tmp_path / "review.sqlite"), catalogue("a=1 b=1")
    with pytest.raises(UsageError, match="different labels"):
        review.set_labels(files, [LabelChange(files[name], name, None) for name in "ab"])
    review.set_labels(files, [LabelChange(files["a"], "x", None)])
    review.set_labels(files, [LabelChange(files["b"], None, "x")])
    assert review.labels(files) == {}
