import json

import numpy as np
import pytest
from shapes import table

import geojax
from geojax._base.errors import UsageError


def noise(mesh):
    return np.random.default_rng(int(1e9 * mesh.area)).normal(size=3)


def test_each_method_scores_as_it_does_alone(run, creatures, tmp_path):
    outputs = [f"--out=table.{kind}" for kind in ("csv", "md", "tex")] + ["--plot=plot.png"]
    methods = ["--method=gm", "--method=f2", "--set=moments=2,20", "--repeats=3", "--seed=1"]
    result = json.loads(run("compare", creatures, *methods, *outputs, "--json").out)
    names = [method["name"] for method in result["methods"]]
    assert names == ["gm moments=2", "gm moments=20", "f2"]
    alone = geojax.evaluate(creatures, "gm", settings={"moments": 2}, repeats=3, seed=1)
    first = result["methods"][0]
    assert (
        first["scores"] == list(alone.accuracies) and first["low"] < first["mean"] <= first["high"]
    )
    assert [[pair["a"], pair["b"]] for pair in result["pairs"]] == [
        names[:2],
        names[::2],
        names[1:],
    ]
    header, row, *_ = table(tmp_path / "table.csv")
    assert float(row[header.index("p against f2")]) == result["pairs"][1]["p"]
    for kind in ("md", "tex"):
        assert f"{100 * alone.accuracy:.2f}" in (tmp_path / f"table.{kind}").read_text("utf-8")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("task", ["classify", "retrieve"])
def test_a_real_difference_is_found_and_none_between_equals(creatures, task):
    result = geojax.compare(
        creatures, {"a": "wks", "b": "wks", "noise": noise}, task=task, repeats=4
    )
    equals, *others = result.pairs
    assert (equals.difference, equals.p) == (0, 1)
    assert all(pair.p < 0.01 and 0 < pair.low < pair.difference for pair in others)


def test_a_shape_that_one_method_fails_on_is_left_out_for_all(creatures):
    area = geojax.load(creatures / "bird" / "bird-00.off").area
    methods = {"wks": "wks", "picky": lambda mesh: 1 / (abs(mesh.area - area) > 1e-9)}
    result = geojax.compare(creatures, methods, task="retrieve")
    assert [len(r.rankings) for r in result.results.values()] == [35, 35]
    assert "bird-00" in result.failures[0].path


def test_method_names_are_escaped_in_tables_and_plots(creatures, tmp_path):
    result = geojax.compare(creatures, {r"=a|<b>_\input{x}$": "gm", "wks": "wks"}, repeats=2)
    assert r"\input" not in result.table("latex") and r"\_" in result.table("latex")
    assert r"\|" in result.table() and "<b>" not in result.table()
    result.save(tmp_path / "table.csv")
    assert table(tmp_path / "table.csv")[1][0].startswith("'=")
    geojax.plot_comparison(result).savefig(tmp_path / "plot.png")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"methods": ["gm"]}, "two"),
        ({"methods": ["gm", "wks"], "settings": {"colour": [1, 2]}}, "colour"),
        ({"methods": ["gm", "wks"], "task": "classify", "metric": "ft"}, "no metric"),
    ],
)
def test_an_impossible_comparison_is_refused(creatures, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        geojax.compare(creatures, **arguments)
