"""A search's choice of aspect and its limits on dimensions, and the tables that commands write."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from shapes import blob, box, table, write_off

import geojax
from geojax.geometry.frames import box_sides
from geojax.learning.block_agreement import orders_disagree
from geojax.learning.neighbour_whitening import NeighbourWhitening
from geojax.training import Run

SIDES = {"long": (100, 20, 5), "cube": (30, 31, 32), "plate": (2, 60, 40), "=1+1": (8, 9, 12)}


@pytest.fixture
def parts(run):
    for number, (name, sides) in enumerate(SIDES.items()):
        vertices, faces = box(sides)
        write_off(
            Path("parts", f"{name}.off"), (Rotation.random(rng=number).apply(vertices), faces)
        )
    run("index", "parts", "--out", "index", "--set", "size=56")


def two_groupings():
    """Return two blocks of 100 rows, which are grouped by the tens and by the units digit."""
    rng = np.random.default_rng(0)
    digits = np.divmod(np.arange(100), 10)
    return [rng.normal(size=(10, 8))[own] + rng.normal(0, 0.1, (100, 8)) for own in digits]


@pytest.mark.parametrize(
    ("shape", "sides"),
    [
        (trimesh.creation.cylinder(2, 30, sections=128), (30, 4, 4)),
        (trimesh.creation.icosphere(4).apply_scale([1, 2, 3]), (6, 4, 2)),
        # The smallest box around this bracket lies along its diagonal.
        (
            trimesh.creation.box(bounds=[[0, 0, 0], [40, 2, 10]])
            + trimesh.creation.box(bounds=[[0, 0, 0], [2, 30, 10]]),
            (40, 30, 10),
        ),
    ],
)
def test_dimensions_are_those_of_the_drawing_in_any_pose(shape, sides):
    for rotation in (Rotation.identity(), Rotation.from_euler("z", 0.03), Rotation.random(rng=1)):
        found = box_sides(rotation.apply(np.array(shape.vertices)), np.array(shape.faces))
        np.testing.assert_allclose(found, sides, rtol=0.005)


def test_a_washer_has_its_diameter_as_drawn_and_its_exact_thickness_in_any_pose():
    washer = trimesh.creation.annulus(2.5, 5, 2)
    vertices, faces = np.array(washer.vertices), np.array(washer.faces)
    np.testing.assert_allclose(box_sides(vertices, faces), [10, 10, 2])
    assert box_sides(Rotation.random(rng=1).apply(vertices), faces)[2] == pytest.approx(2)


@pytest.mark.parametrize(
    ("limits", "names"),
    [
        (["--max-dimensions", "60"], {"cube", "plate", "=1+1"}),
        (["--max-dimensions", "5x100 × 40mm"], {"long", "plate"}),
        (["--min-dimensions", "30x30", "--max-dimensions", "59"], {"cube"}),
        (["--min-dimensions", "101"], set()),
    ],
)
def test_results_are_limited_by_their_dimensions(run, parts, limits, names):
    printed = run("search", "index", "parts/cube.off", "--include-self", "--json", *limits).out
    (answer,) = json.loads(printed)
    found = {Path(result["path"]).stem: result["dimensions"] for result in answer["results"]}
    assert set(found) == names
    for name, sides in found.items():
        np.testing.assert_allclose(sides, sorted(SIDES[name], reverse=True), rtol=1e-4)


@pytest.mark.parametrize("text", ["", "1,5", "1x2x3x4", "-3", "nan", "big"])
def test_a_bad_limit_is_refused(run, parts, text):
    error = run("search", "index", "parts/cube.off", f"--max-dimensions={text}", status=2).err
    assert "one to three lengths" in error


def test_search_duplicates_and_inspect_write_tables(run, parts):
    assert "100 × 20 × 5 mm" in run("search", "index", "parts/cube.off", "--out", "s.csv").out
    header, *rows = table(Path("s.csv"))
    by_name = {Path(row[2]).stem: dict(zip(header, row, strict=True)) for row in rows}
    assert [row[1] for row in rows] == ["1", "2", "3"]
    assert float(by_name["plate"]["width_mm"]) == pytest.approx(40, rel=1e-4)

    write_off(Path("parts/moved.off"), box(SIDES["long"], at=(5, 5, 5)))
    write_off(Path("parts/twice.off"), box(np.multiply(SIDES["plate"], 2)))
    run("duplicates", "parts", "--out", "d.csv")
    rows = [(r[0], Path(r[1]).stem, r[2], Path(r[3]).stem) for r in table(Path("d.csv"))[1:]]
    assert rows == [
        ("1", "long", "first", ""),
        ("1", "moved", "duplicate", "long"),
        ("", "twice", "scaled", "plate"),
    ]

    Path("parts/=1+1.off").rename("=1+1.off")
    run("inspect", "=1+1.off", "parts/moved.off", "--out", "i.csv")
    _, formula, moved = table(Path("i.csv"))
    assert formula[0] == "'=1+1.off" and list(map(float, moved[5:9])) == [100, 20, 5, 5200]


@pytest.mark.parametrize(("by", "share"), [("looks", 0), ("figure", 1)])
def test_an_aspect_ranks_as_an_index_of_that_block_alone(creatures, tmp_path, by, share):
    settings = {"size": 56, "spectra": "fine", "neighbours": 0}
    geojax.index(creatures, out=tmp_path / "both", settings=settings | {"spectral_share": 0.5})
    alone = geojax.index(
        creatures, out=tmp_path / "one", settings=settings | {"spectral_share": share}
    )
    both = geojax.open_index(tmp_path / "both")
    for query in (creatures / "bird" / "bird-00.off", blob()):  # an indexed shape, and a new one
        (found,), (expected,) = both.search(query, by=by), alone.search(query)
        np.testing.assert_allclose(found.distances, expected.distances, atol=2e-3)
        assert found.paths[0] == expected.paths[0]


def test_an_aspect_needs_an_index_that_has_it(creatures, tmp_path):
    index = geojax.index(creatures, "wks", out=tmp_path)
    with pytest.raises(geojax.GeojaxError, match="needs an index of the method fused"):
        index.search(creatures / "bird" / "bird-00.off", by="figure")


def test_two_orders_disagree_only_if_both_form_groups_and_those_differ():
    tens, units = two_groupings()
    noise = np.random.default_rng(1).normal(size=(100, 50))
    assert orders_disagree(tens, units)
    assert not orders_disagree(tens, tens[:, ::-1] ** 3) and not orders_disagree(noise, units)


def test_an_index_with_two_orders_says_so_until_one_is_chosen(creatures, tmp_path, monkeypatch):
    monkeypatch.setattr("geojax.retrieval.aspects.orders_disagree", lambda *_: True)
    made = geojax.index(creatures, out=tmp_path, settings={"size": 56})
    index, query = geojax.open_index(tmp_path), creatures / "bird" / "bird-00.off"
    results = made, index.search(query), index.search(query, by="looks")
    assert [any("two ways" in note for note in r.notes) for r in results] == [True, True, False]


def test_neighbour_whitening_shrinks_what_neighbours_differ_in():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(10, 6)), 5, axis=0)
    rows[:, 0] += rng.normal(0, 0.2, 50)
    factors = NeighbourWhitening().fit(rows, None, Run()).diagonal()
    np.testing.assert_allclose(factors, [7**-0.25] + [1] * 5, atol=1e-3)


def test_a_shape_that_fits_nothing_is_said_to(creatures, tmp_path):
    index = geojax.index(creatures, out=tmp_path, settings={"size": 56})
    bird = geojax.load(creatures / "bird" / "bird-00.off")
    queries = [(bird.vertices * [1, 1, 1.02], bird.faces), trimesh.creation.torus(1, 0.05)]
    assert [ranking.fits for ranking in index.search(queries)] == [True, False]
    assert [index.search(queries, k=1, by=by)[0].fits for by in ("looks", "figure")] == [True] * 2

    manifest = json.loads((tmp_path / "index.json").read_bytes())
    del manifest["rules"]  # as an earlier release stored it
    (tmp_path / "index.json").write_text(json.dumps(manifest))
    assert geojax.index(creatures, out=tmp_path).search(queries)[1].fits


def test_among_a_few_similar_shapes_none_is_said_not_to_fit(tmp_path):
    plates = [trimesh.creation.box(sides) for sides in ((40, 20, 5), (41, 20, 5), (40, 21, 5))]
    index = geojax.index(plates, out=tmp_path, settings={"size": 56})
    assert index.search(trimesh.creation.box((40.5, 20.5, 5)))[0].fits


def test_a_regression_model_can_serve_an_index(creatures, tmp_path):
    files = sorted(creatures.glob("*/*.off"))
    numbers = np.arange(len(files)) // 3
    model = geojax.train(files, "fused", labels=numbers, task="regress", settings={"size": 56})
    index = geojax.index(files, model=model, out=tmp_path)
    assert Path(index.search(files[0], by="figure")[0].paths[0]).parent.name == files[0].parent.name


def test_every_result_has_the_json_that_its_command_prints(run, creatures):
    query, gm = creatures / "bird" / "bird-00.off", ["--method", "gm"]
    commands = {
        ("train", creatures, *gm, "--out", "model"): lambda: geojax.load_model("model"),
        ("index", creatures, *gm, "--out", "index"): lambda: geojax.open_index("index"),
        ("describe", query, *gm, "--out", "rows.npz"): lambda: geojax.describe(query, "gm"),
        ("predict", "model", query): lambda: geojax.predict("model", query),
    }
    for arguments, result in commands.items():
        printed = json.loads(run(*arguments, "--json").out)
        if isinstance(printed, dict):
            del printed["out"]
        assert json.loads(json.dumps(result().as_json())) == printed
