import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from shapes import blob, furniture, write_off
from siglip import write_siglip

import geojax
from geojax._base.errors import StorageError
from geojax.pretrained import zero_shot
from geojax.pretrained.references import generic_view_embedding
from geojax.retrieval.rules import PLAIN_RULES, SearchRules

NAMES = ["fan_duct", "knob", "=cmd<b>", "Belt holder", "x", "y"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    for seed, name in enumerate(NAMES):
        write_off(folder / "parts" / f"{name}.off", blob(1, seed))
    geojax.index(folder / "parts", out=folder / "index", text=True)
    sketch = Image.new("L", (300, 300), "white")
    ImageDraw.Draw(sketch).ellipse((40, 90, 260, 210), outline="black", width=3)
    sketch.save(folder / "sketch.png")
    return folder


@pytest.fixture
def library(made, tmp_path):
    return shutil.copytree(made, tmp_path, dirs_exist_ok=True)


def stems(answer):
    return [Path(result["path"]).stem for result in answer["results"]]


def test_each_text_is_a_query_and_names_count(run, library):
    asked = ["--text", "fan duct", "--text", "belt holders", "-k", 3, "--json"]
    found = json.loads(run("search", "index", *asked).out)
    assert [answer["query"] for answer in found] == ["fan duct", "belt holders"]
    assert [stems(answer)[0] for answer in found] == ["fan_duct", "Belt holder"]
    distances = [result["distance"] for result in found[0]["results"]]
    assert len(distances) == 3 and distances == sorted(distances)


def test_without_names_a_renamed_file_keeps_its_place(library):
    before = geojax.open_index(library / "index").search(text="knob", names=False)[0]
    (library / "parts" / "knob.off").rename(library / "parts" / "other.off")
    index = geojax.index(library / "parts", out=library / "index")
    after = index.search(text="knob", names=False)[0]
    assert after.paths == tuple(path.replace("knob.off", "other.off") for path in before.paths)
    np.testing.assert_allclose(after.distances, before.distances, 1e-3)


def test_queries_of_all_kinds_are_answered_in_the_order_asked(run, library):
    (library / "bad.jpg").write_bytes(b"no picture")
    asked = ["parts/x.off", "bad.jpg", "sketch.png", "parts/y.off"]
    printed = run("search", "index", *asked, "--json", "--report", "page.html", status=1)
    found = json.loads(printed.out)
    assert [Path(answer["query"]).name for answer in found] == ["x.off", "sketch.png", "y.off"]
    assert [len(answer["results"]) for answer in found] == [5, 6, 5]
    assert "bad.jpg: is not a picture" in printed.err
    assert "cmd<b>" not in (library / "page.html").read_text("utf-8")


def test_words_are_added_to_each_shape_and_picture(run, library):
    asked = ["parts/x.off", "sketch.png", "--text", "with <i>arms", "--text", "flat"]
    found = json.loads(run("search", "index", *asked, "--json", "--report", "page.html").out)
    assert [Path(answer["query"]).name for answer in found] == [
        f"{name} + {text}" for name in ("x.off", "sketch.png") for text in ("with <i>arms", "flat")
    ]
    assert "x" not in stems(found[0]) and found[0]["results"] != found[1]["results"]
    assert "<i>arms" not in (library / "page.html").read_text("utf-8")


def test_a_plot_shows_words_and_pictures(library):
    index = geojax.open_index(library / "index")
    rankings = [*index.search(text="1/2 inch", k=2), *index.search(library / "sketch.png", k=2)]
    cells = geojax.plot_matches(*rankings).axes
    assert [len(axes.images) for axes in cells] == [0, 1, 1, 1, 1, 1]
    assert cells[0].get_title() == "1/2 inch"


@pytest.mark.parametrize("method", ["fused", "wks"])
def test_words_are_added_to_an_index_and_stay_through_updates(run, library, method):
    run("index", "parts", "--out", "plain", "--method", method)
    for query in (["--text", "knob"], ["sketch.png"]):
        assert "with --text" in run("search", "plain", *query, status=2).err
    run("index", "parts", "--out", "plain", "--text")
    write_off(library / "parts" / "stool.off", furniture("table", 0))
    (library / "parts" / "knob.off").unlink()
    run("index", "parts", "--out", "plain")
    fresh = geojax.index("parts", method, out="fresh", text=True)
    updated = geojax.open_index("plain")
    assert getattr(updated.model.method, "network", "siglip") == "siglip"
    assert updated.gallery.names == fresh.gallery.names
    np.testing.assert_equal(dict(updated.gallery.additions), dict(fresh.gallery.additions))


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ([], "say what to search for"),
        (["--text", " "], "empty"),
        (["--text", "word " * 10_000], "too long"),
        (["--text", "z q " * 90], "too long"),
        (["--text", "knob", "--size-within", 2], "no size"),
    ],
)
def test_a_query_that_cannot_be_answered_says_why(run, library, asked, cause):
    assert cause in run("search", "index", *asked, status=2).err


def test_the_output_says_when_nothing_fits(run, library):
    # Among hundreds of names that mean nothing to this network, no one stands out.
    assert "nothing fits" in run("search", "index", "--text", "giraffe").out
    assert "nothing fits" not in run("search", "index", "--text", "knob").out


def test_other_weights_never_pass_for_those_of_an_index(library, monkeypatch):
    monkeypatch.setenv("GEOJAX_SIGLIP_WEIGHTS", str(write_siglip(library / "other", seed=1)))
    with pytest.raises(StorageError, match="the weights"):
        geojax.open_index(library / "index").search(text="knob")


def test_results_are_drawn_on_the_top_that_the_index_found(library):
    (ranking,) = geojax.open_index(library / "index").search(text="knob", k=1)
    (top,) = np.array(ranking.tops)
    assert np.linalg.norm(top) == pytest.approx(1)
    rows = [geojax.plot_matches(replace(ranking, tops=(tuple(s * top),))) for s in (1, -1)]
    upright, inverted = (row.axes[1].images[0].get_array() for row in rows)
    assert not np.array_equal(upright, inverted)


def test_within_a_kind_the_plain_network_decides_the_order(library):
    index = geojax.open_index(library / "index")
    views, network = index.gallery.additions["views"], geojax.Siglip()

    def order(text, rules):
        ruled = replace(index, gallery=replace(index.gallery, rules=rules))
        return stems(ruled.search(text=text, names=False).as_json()[0])

    plain = zero_shot.class_logits(network, views, ["chair with arms"])[:, 0]
    expected = [Path(index.gallery.names[row]).stem for row in np.argsort(-plain)]
    one_kind, no_details = SearchRules(kind_margin=np.inf), SearchRules(kind_margin=None)
    assert order("a chair with arms", one_kind) == expected
    assert order("a chair", one_kind) == order("chair", no_details)


def test_an_index_without_rules_keeps_the_earlier_ones_through_an_update(library):
    manifest = json.loads((file := library / "index" / "index.json").read_bytes())
    assert SearchRules(**manifest.pop("rules")) == SearchRules()
    file.write_text(json.dumps(manifest))
    (library / "parts" / "knob.off").unlink()
    geojax.index(library / "parts", out=library / "index", prune=True)
    assert geojax.open_index(library / "index").gallery.rules == PLAIN_RULES


def test_the_overlap_of_names_is_one_for_a_view_of_the_shape_itself(library):
    network = geojax.Siglip()
    view, other = (
        geojax.open_index(library / "index").gallery.additions["views"][:2, 0].astype("f4")
    )
    row = view - 0.7 * generic_view_embedding(network)  # a view's logits are corrected by this
    assert zero_shot.name_overlap(network, view[None], row) == pytest.approx(1, abs=1e-3)
    assert zero_shot.name_overlap(network, view[None], -other) < 0.99
