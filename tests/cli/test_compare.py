import json

import numpy as np
import pytest
from shapes import table

import geojax
from geojax._base.errors import UsageError
from geojax.evaluation.variants import variants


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


def test_the_table_and_the_plot_show_each_setting_that_varies(creatures):
    settings = {"moments": [20, 2], "keep_size": [False, True], "floor": 0.1}
    result = geojax.compare(creatures, ["gm", noise], settings=settings, repeats=3)
    header, _, *rows = (line[2:-2].split(" | ") for line in result.table().splitlines()[:-2])
    assert header == ["Method", "moments", r"keep\_size", "Accuracy", "p"]
    assert rows[1][:3] == ["gm", "20", "true"] and rows[-1][:2] == ["noise", "–"]
    best = max(method.mean for method in result.methods)
    for row, method in zip(rows, result.methods, strict=True):
        cell = f"{100 * method.mean:.2f} ± {100 * np.std(method.scores, ddof=1):.2f}"
        assert row[3] == (f"**{cell}**" if method.mean == pytest.approx(best) else cell)
    assert result.table("latex").isascii()
    assert result.table("latex").count(r"\textbf") == result.table().count("**") // 2

    line = geojax.plot_comparison(result).axes[0].lines[0]
    means = [100 * result.methods[row].mean for row in (2, 0)]
    assert line.get_xydata().T.tolist() == [[2, 20], means]
    with pytest.raises(UsageError, match="varies: moments"):
        geojax.plot_comparison(result, "keep_size")


def test_methods_of_one_name_get_a_column_for_what_tells_them_apart():
    named = variants([geojax.make_method("gm", {"moments": count}) for count in (3, 5)], None)
    assert [(row.title, row.varied) for row in named.values()] == [
        ("gm", {"moments": count}) for count in (3, 5)
    ]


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
