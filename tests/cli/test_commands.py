import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from shapes import QUICK, blob, table, unwelded, write_off

import geojax
from geojax._base.optional import OPTIONAL_LIBRARIES
from geojax._base.settings import leaves
from geojax.mesh.repair.report import Repairs, summarise_repairs, without_repair_details

GEOJAX = [sys.executable, "-m", "geojax"]
SMALL = [f"--set={name}={json.dumps(value)}" for name, value in leaves(QUICK["deepgm"])]
SMALL += ["--method=deepgm"]


def test_the_version_is_printed(run):
    assert run("--version").out == f"geojax {geojax.__version__}\n"


def test_repairs_take_one_line_unless_the_detail_is_asked_for(run, tmp_path):
    for seed in range(4):
        write_off(tmp_path / "data" / "ab"[seed % 2] / f"{seed}.off", unwelded(*blob(1, seed)))
    command, detail = ("evaluate", "data", "--method=gm", "--json"), "welded in 4 of 4 shapes"
    brief, verbose = run(*command), run(*command, "--verbose")
    assert brief.err == "note: 4 of 4 shapes were repaired; --verbose lists how\n"
    assert detail in verbose.err and "--verbose" not in verbose.err
    assert detail in brief.out and detail in run("inspect", "data").err


def test_the_line_on_repairs_claims_no_more_than_is_known_and_hides_no_warning():
    gallery = summarise_repairs([Repairs(specks=1)] * 1200 + [Repairs(debris=1), Repairs()])
    queries = [f"queries: {note}" for note in summarise_repairs([Repairs(specks=3), Repairs()])]
    warning = "found copies in 3 of 1,202 shapes"
    assert without_repair_details([*gallery, warning, *queries]) == [
        "1,201 of 1,202 shapes were repaired; --verbose lists how",
        warning,
        "queries: 1 of 2 shapes were repaired; --verbose lists how",
    ]


def test_a_report_that_lacks_a_library_is_refused_before_the_work(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "pip install opencv" in run("duplicates", "absent", "--report=a.html", status=1).err


def test_the_demo_classifies_and_finds_giraffes(run):
    lines = run("demo").out.splitlines()
    assert float(next(line for line in lines if "Accuracy" in line).split()[1]) > 90
    assert sum(line.startswith("giraffe-") for line in lines) == 5


def test_describe_writes_the_good_files_and_reports_the_bad_one(run, creatures, tmp_path):
    (tmp_path / "bad.off").write_text("OFF\n9 9 0\n")
    for out in ("a.npz", "a.csv", "a.csv"):
        printed = run(
            "describe", creatures / "bird", "bad.off", "--method=gm", "--out", out, status=1
        )
        assert "error: bad.off: ends early" in printed.err
        assert "6 of 6 shapes were repaired" in printed.err
    stored, rows = np.load("a.npz"), table(tmp_path / "a.csv")[1:]
    assert stored["paths"].tolist() == [row[0] for row in rows]
    np.testing.assert_array_equal(stored["descriptors"], [list(map(float, r[1:])) for r in rows])
    assert stored["descriptors"].shape == (6, 400)


def test_an_output_never_replaces_another_kind_of_file(run, creatures, tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\n")
    run("describe", creatures, "--out", "labels.csv", status=2)
    run("evaluate", creatures, "--out", "labels.csv", status=2)
    assert (tmp_path / "labels.csv").read_text() == "path,label\n"
    run("describe", creatures, "--out", "labels.csv", "--overwrite", "--method=gm")


def test_a_file_that_only_contains_our_header_is_not_replaced(run, creatures, tmp_path):
    (tmp_path / "notes.csv").write_text(text := "x" * 70 + '\n"path","d0"\n')
    run("describe", creatures, "--out", "notes.csv", status=2)
    assert (tmp_path / "notes.csv").read_text() == text


def test_evaluate_prints_one_json_document(run, creatures):
    classified = json.loads(run("evaluate", creatures, *SMALL, "--repeats=2", "--json").out)
    assert classified["accuracy"] == np.mean(classified["accuracies"]) > 0.9
    ranked = json.loads(run("evaluate", creatures, "--method=gm", "--task=retrieve", "--json").out)
    assert all(0.2 < ranked[name] <= 1 for name in ("nn", "ft", "st", "e", "dcg", "map"))


def test_formulas_and_control_characters_are_escaped_in_tables_and_on_the_terminal(run, tmp_path):
    labels = ["=1+1", "@[red]x\x1b[2J"]
    for seed in range(6):
        write_off(tmp_path / "-data" / labels[seed % 2] / f"+{seed}.off", blob(1, seed))
    run("describe", "--method=gm", "--out=describe.csv", "--", "-data")
    run("evaluate", "--method=gm", "--out=confusion.csv", "--", "-data")
    run("evaluate", "--method=gm", "--task=retrieve", "--out=ranks.csv", "--", "-data")
    run("train", "--method=gm", "--out=model", "--", "-data")
    printed = run("predict", "--out=predict.csv", "--", "model", "-data").out
    assert "@[red]x\\x1b[2J" in printed and "\x1b" not in printed
    for name in ("describe", "confusion", "ranks", "predict"):
        cells = [cell for row in table(tmp_path / f"{name}.csv") for cell in row]
        assert any(cell.startswith("'") for cell in cells)
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_inspect_reports_counts_and_repairs(run, tmp_path):
    write_off(tmp_path / "soup.off", unwelded(*blob(1)))
    assert "coincident vertices welded: 198" in run("inspect", "soup.off").out
    (report,) = json.loads(run("inspect", "soup.off", "gone.off", "--json", status=1).out)
    assert (report["vertices"], report["faces"]) == (240, 80)


def test_datasets_are_listed_with_their_credit(run):
    assert "Wu et al." in run("datasets", "list").out


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["describe", "gone.off", "--out=a.npz"], 1, "gone.off: no such file"),
        (["describe", "data", "--out=a.txt"], 2, ".csv or .npz"),
        (["evaluate", "gone"], 1, "gone: no such folder"),
        (["evaluate", "data", "--labels=gone.csv"], 1, "gone.csv: no such file"),
        (["evaluate", "data/bird"], 1, "no labels"),
        (["evaluate", "data"], 1, "class lone is too small to split"),
        (["evaluate", "data", "--set=colour=red"], 2, "unknown setting 'colour'"),
        (["evaluate", "data", "--set=colour"], 2, "key=value"),
        (["evaluate", "data", "--method=magic"], 2, "unknown method"),
        (["evaluate", "data", "--train-fraction=70"], 2, "train_fraction"),
        (["evaluate", "data", "--config=gone.toml"], 2, "gone.toml: no such file"),
        (
            ["train", "data", "--out=m", "--method=deepgm", "--set=pretraining.learning_rate=1e30"],
            1,
            "NaN",
        ),
        (["predict", "gone", "data"], 1, "gone: no such model"),
        (["datasets", "get", "magic"], 2, "unknown data set"),
    ],
)
def test_errors_are_one_line_that_names_the_cause(
    run, creatures, tmp_path, arguments, status, cause
):
    write_off(shutil.copytree(creatures, tmp_path / "data") / "lone" / "a.off", blob(1))
    printed = run(*arguments, status=status)
    (line,) = printed.err.splitlines()
    assert cause in line and not printed.out


@pytest.mark.slow
def test_resumed_training_gives_the_same_model_as_uninterrupted_training(run, creatures, tmp_path):
    arguments = ["train", str(creatures), *SMALL, "--out"]
    with subprocess.Popen([*GEOJAX, *arguments, "killed"]) as process:
        while not (tmp_path / "killed/checkpoints/autoencoder-2").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert (
        "unfinished run that differs in the seed:"
        in run(*arguments, "killed", "--seed=1", status=2).err
    )
    assert "last checkpoint" in run(*arguments, "killed").err
    run(*arguments, "unbroken")
    killed, unbroken = (geojax.load_model(name).state for name in ("killed", "unbroken"))
    np.testing.assert_equal(killed, unbroken)


def test_a_moved_model_predicts_the_same_in_a_new_process(creatures, tmp_path):
    model = geojax.train(creatures, "deepgm", settings=QUICK["deepgm"], out=tmp_path / "model")
    expected = model.predict(creatures / "human")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "model").rename(tmp_path / "elsewhere" / "moved")
    printed = subprocess.check_output(
        [*GEOJAX, "predict", "moved", creatures / "human", "--json"],
        cwd=tmp_path / "elsewhere",
        env=os.environ | {"GEOJAX_CACHE": "cache", "JAX_NUM_CPU_DEVICES": "3"},
    )
    assert json.loads(printed) == [
        {
            "path": path,
            "label": "human",
            "probability": pytest.approx(probabilities.max(), abs=1e-6),
            "unfamiliar": False,
        }
        for path, probabilities in zip(expected.paths, expected.probabilities, strict=True)
    ]


def test_a_second_run_of_each_command_parses_no_mesh(run, creatures, tmp_path, monkeypatch):
    def without_work(function, tasks, *options):
        assert not list(tasks)
        return iter(())

    data = shutil.copytree(creatures, tmp_path / "data")
    write_off(data / "bird" / "copy.off", blob(1))
    write_off(data / "bird" / "unwelded.off", unwelded(*blob(1)))
    commands = [
        "describe data --out rows.npz",
        "evaluate data",
        "train data --out model --overwrite",
        "predict model data/bird/copy.off",
        "index data --out index --overwrite",
        "search index data/bird --report page.html",
        "duplicates data",
        "cluster data -k 3",
    ]
    first = [run(*command.split()).out for command in commands]
    monkeypatch.setattr("geojax.data.extraction.sources.parse_once", None)
    for module in ("data.extraction.extract", "copies.alignments"):
        monkeypatch.setattr(f"geojax.{module}.map_in_workers", without_work)
    assert [run(*command.split()).out for command in commands] == first


def test_describing_does_not_import_jax():
    code = "import sys, geojax; geojax.describe([]); print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "jax", "numba", *OPTIONAL_LIBRARIES}
    code = f"import sys, geojax.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
