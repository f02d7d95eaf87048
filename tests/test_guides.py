"""The examples in the manual run, and give the known answers of the generated shapes."""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import typer.main
from scipy.stats import binomtest

import geojax
from geojax.cli import app
from geojax.geometry.spectral.matrices import stiffness_matrix

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
SPECIES = ["bird", "giraffe", "human", "octopus", "starfish", "tadpole"]


def code_blocks(page):
    """Return the language and the code of each Python and shell block of a page."""
    return re.findall(r"```(python|sh)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def commands_in(code):
    """Return the arguments of each geojax command in a shell block."""
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^geojax (.*)", code)]


@pytest.fixture
def run_python(tmp_path, monkeypatch):
    """A function that runs a page's Python blocks in turn, and returns their variables."""
    monkeypatch.chdir(tmp_path)

    def run_blocks(page):
        variables = {}
        for language, code in code_blocks(page):
            if language == "python":
                exec(code, variables)
        return variables

    return run_blocks


@pytest.fixture
def run_tutorial(run):
    """A function that runs a page's code and commands in turn, and returns each one's output."""

    def run_blocks(page):
        outputs = {}
        for language, code in code_blocks(page):
            if language == "python":
                exec(code, {})
            for arguments in commands_in(code):
                if arguments[0] != "serve":  # it runs until it is interrupted
                    outputs[arguments[0]] = run(*arguments).out
        return outputs

    return run_blocks


@pytest.fixture
def as_script(tmp_path):
    """A function that saves the block that has some word, and returns the command to run it."""

    def write(page, word):
        (code,) = (code for kind, code in code_blocks(page) if kind == "python" and word in code)
        assert len(code.splitlines()) <= 25
        (tmp_path / "example.py").write_text(code, "utf-8")
        return [sys.executable, str(tmp_path / "example.py")]

    return write


def output_of(command, folder):
    """Run a command in a folder, and return what it printed."""
    folder.mkdir(exist_ok=True)
    return subprocess.check_output(command, cwd=folder, text=True, encoding="utf-8")


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    commands = typer.main.get_command(app).commands
    for page in [ROOT / "README.md", *DOCS.rglob("*.md")]:
        for name, *arguments in commands_in("".join(code for _, code in code_blocks(page))):
            if command := commands.get(name):
                command = getattr(command, "commands", {}).get("".join(arguments[:1]), command)
                known = {option for p in command.params for option in p.opts + p.secondary_opts}
                assert {word for word in arguments if word.startswith("-")} <= known, page


def test_the_classifying_tutorial_names_new_creatures_and_flags_the_box(run_tutorial):
    outputs = run_tutorial("tutorials/classify.md")
    assert "Accuracy 100.00" in outputs["evaluate"]
    assert re.search(r"fused +gm +\+0\.00 .* 1\.000", outputs["compare"])
    predictions = {Path(line.split()[0]).stem: line for line in outputs["predict"].splitlines()}
    assert [predictions[f"{name}-00"].split()[1] for name in SPECIES] == SPECIES
    assert "unlike all training shapes" in predictions["box"]


def test_the_parts_tutorial_finds_the_washers_the_duplicate_and_the_revision(run_tutorial):
    outputs = run_tutorial("tutorials/parts.md")
    assert re.findall(r"(\w+)-\w+\.stl", outputs["search"]) == ["washer"] * 4
    group, scaled, variant = outputs["duplicates"].split("Related: ")
    assert re.findall(r"[\w-]+\.(?:stl|obj)", group) == ["download.obj", "pin-10.stl"]
    assert "mm to in" in scaled and "washer-inches.stl" in scaled
    assert "off by up to 0.1 mm" in variant and "plate-10-v2.stl" in variant
    assert "added: up to 0.1 mm, over 0.1 × 30 × 3 mm" in outputs["diff"]


@pytest.mark.slow
def test_the_specimens_tutorial_finds_the_effects_the_outliers_and_the_age(run_tutorial):
    outputs = run_tutorial("tutorials/specimens.md")
    p = dict(re.findall(r"(?m)^(\w+) +R² \S+ p \S+ +R² \S+ p (\S+)", outputs["analyse"]))
    assert float(p["species"]) < 0.01 and float(p["age"]) < 0.01 and float(p["site"]) > 0.05
    # The tests' small random network may miss the mildest of the three deformed specimens.
    assert sorted(re.findall(r"(?m)^\S+-(\d+)\.ply", outputs["analyse"])[:2]) == ["28", "30"]
    assert float(re.search(r"R² ([\d.]+)", outputs["evaluate"])[1]) > 0.8
    assert float(outputs["predict"].split()[1]) == pytest.approx(13.1, abs=1.5)


@pytest.mark.slow
def test_the_real_network_ranks_the_three_deformed_specimens_first(run_tutorial, real_network):
    printed = run_tutorial("tutorials/specimens.md")["analyse"]
    assert sorted(re.findall(r"(?m)^\S+-(\d+)\.ply", printed)[:3]) == ["28", "29", "30"]


@pytest.mark.slow
def test_the_morphometrics_tutorial_finds_the_sides_the_tubercle_and_the_growth(run_tutorial):
    outputs = run_tutorial("tutorials/morphometrics.md")
    assert (
        re.findall(r"(\w+) +\S+ +fits well", outputs["landmarks"])
        == ["same", "same", "mirrored"] * 8
    )
    assert re.findall(r"(?m)^(\w+): \d+ of 2,000 points differ", outputs["analyse"]) == [
        "population",
        "age",
    ]
    assert len(list(Path().glob("*.pdf"))) == 3 and Path("aligned/mean.ply").exists()


def test_the_guides_to_matching_and_landmarks_run(run_python):
    assert run_python("guides/match.md")["result"].verdict == "corresponding"
    assert [own.side for own in run_python("guides/landmarks.md")["result"].specimens] == [
        "same",
        "same",
        "mirrored",
    ]
    assert len(list(Path("placed").glob("*.tps"))) == 3


def test_the_network_tutorial_classifies_every_test_shape(run_python):
    variables = run_python("tutorials/network.md")
    assert variables["moments"].descriptors.shape == (48, 400)
    assert variables["accuracy"] == variables["result"].accuracy == 1


@pytest.mark.slow
def test_a_new_descriptor_is_compared_with_p_values(as_script, tmp_path):
    output = output_of(as_script("guides/own-methods.md", "def distances"), tmp_path)
    p = {pair: float(value) for pair, value in re.findall(r"(.* against .*): p = (.*)", output)}
    assert list(p) == ["distances against gm", "distances against wks", "gm against wks"]
    # Distances in space change when a creature bends, and the two intrinsic methods do not.
    first_tiers = dict(re.findall(r"(?m)^(\w+) +[\d.]+ +([\d.]+) ", output))
    assert float(first_tiers["distances"]) < min(float(first_tiers[m]) for m in ("gm", "wks"))
    assert max(p["distances against gm"], p["distances against wks"]) < 0.05


@pytest.mark.slow
def test_a_new_module_is_trained_on_four_devices_killed_and_resumed(as_script, tmp_path):
    command = as_script("guides/own-methods.md", "class Residual")
    code = Path(command[1]).read_text("utf-8").replace("steps=3000", "steps=1000")
    Path(command[1]).write_text(f"{code}print(jax.device_count(), model.notes)\n", "utf-8")
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while not list(tmp_path.glob("model/checkpoints/classifier/*/[0-9]*[0-9]/_CHECK*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "model" / "model.json").exists()
    labels, about = output_of(command, tmp_path).splitlines()
    assert labels == str(("bird",) * 8) and about.startswith("4 ") and "last checkpoint" in about
    output_of(command, tmp_path / "unbroken")
    arrays = [next(f.glob("model/arrays-*.npz")) for f in (tmp_path, tmp_path / "unbroken")]
    np.testing.assert_equal(*(dict(np.load(file)) for file in arrays))


@pytest.mark.slow
def test_an_index_of_an_own_method_reopens_in_a_new_process(as_script, tmp_path):
    command, query = as_script("guides/own-methods.md", "def spread"), "shapes/bird/bird-03.off"
    output_of(command, tmp_path)
    (tmp_path / "copy.off").write_bytes((tmp_path / query).read_bytes())
    first = output_of([*command, "copy.off"], tmp_path).split(",")[0]
    assert first.endswith(f"{os.sep}bird-03.off'")
    with pytest.raises(geojax.GeojaxError, match="pass that again"):
        geojax.open_index(tmp_path / "index")


@pytest.mark.slow
def test_the_networks_guide_learns_digits_differentiates_a_loss_and_fuses_networks(run_python):
    variables = run_python("guides/networks.md")
    assert variables["stack"].apply(variables["x"]).shape == (1500, 50)
    assert variables["trained"].validation["accuracy"].max() > 0.88
    assert variables["longer"].resumed_from == 100 and variables["loaded"].step == 200
    assert variables["loaded"].metrics["accuracy"][-20:].mean() > 0.95

    start, gradients = variables["variables"], variables["gradients"]
    stepped = variables["jax"].tree.map(lambda value, slope: value - 0.01 * slope, start, gradients)
    assert variables["loss"](stepped) < variables["value"]

    fused = np.asarray(variables["fused"])
    np.testing.assert_allclose(fused, fused.T, atol=1e-6)
    np.testing.assert_allclose(fused.diagonal(), 0.5, atol=1e-6)


@pytest.mark.slow
def test_the_python_guide_tells_the_creatures_apart(run_python):
    variables = run_python("guides/python.md")
    assert variables["result"].accuracy > 0.95
    assert variables["model"].predict(variables["shapes"] / "human").labels == ("human",) * 8
    for ranking in (variables["ranking"], variables["matches"][0]):
        assert {Path(path).parent.name for path in ranking.paths} == {"bird"}
    assert not variables["found"].groups
    assert variables["direct"].mean() > 0.95 and variables["embedded"].mean() > 0.95
    raw, scored = (geojax.score(variables[kind]).micro.ft for kind in ("raw", "scored"))
    assert scored > raw + 0.05 > 0.6
    assert geojax.length_error(variables["fast"], variables["full"]) < 0.005
    assert variables["distances"][[0, 1], [0, 5]].tolist() == [0, 0]
    assert variables["images"].shape == (12, 256, 256)
    assert variables["shaded"].shape == (20, 112, 112)
    gradient = np.asarray(variables["gradient"])  # moving the whole bird changes nothing
    assert np.abs(gradient.sum(axis=0)).max() < 1e-3 * np.abs(gradient).sum()


def test_the_ops_guide_finds_the_curvature_reaches_a_spectrum_and_pads_a_batch(run_python):
    variables = run_python("guides/ops.md")
    vertices, faces = variables["vertices"], variables["faces"]
    curvatures = stiffness_matrix(vertices, faces) @ vertices
    np.testing.assert_allclose(variables["area_gradient"], curvatures, atol=1e-5)
    reached = geojax.laplace_spectrum(geojax.Mesh(np.array(variables["moved"]), faces), 8)
    np.testing.assert_allclose(reached.values, variables["target"], rtol=0.01)
    assert float(variables["distances"].max()) == pytest.approx(np.pi, rel=0.03)
    for padded, mesh in zip(variables["spectra"], variables["meshes"], strict=True):
        alone = geojax.laplace_spectrum(geojax.Mesh(mesh.vertices, mesh.faces), 8)
        np.testing.assert_allclose(padded, alone.values, rtol=1e-4)


def test_the_reports_guide_writes_a_plot_and_a_page(run_python, tmp_path):
    left, right, _ = run_python("guides/reports.md")["figure"].axes
    assert left.collections and len(right.get_legend().get_texts()) == 2
    assert (tmp_path / "confusion.pdf").read_bytes().startswith(b"%PDF")
    assert all(name in (tmp_path / "accuracy.html").read_text("utf-8") for name in SPECIES)


def test_the_statistics_guide_finds_the_effects_and_a_deformed_specimen(run_python):
    result = run_python("guides/statistics.md")["result"]
    p = {test.column: test.p for test in result.tests}
    assert p["species"] < 0.01 and p["age"] < 0.01 and p["site"] > 0.05
    assert Path(result.outliers[0].path).stem in ("specimen-28", "specimen-29", "specimen-30")


def test_the_regression_guide_estimates_the_ages_of_unseen_specimens(run_python):
    variables = run_python("guides/regression.md")
    print(variables["estimates"], variables["ages"][24:27])
    np.testing.assert_allclose(variables["estimates"], variables["ages"][24:27], atol=2)


# In the tests SigLIP has random weights, so only what does not depend on them has a known answer.
def test_the_guide_on_words_finds_shapes_by_their_names(run_python):
    (ranking,) = run_python("guides/words-and-pictures.md")["index"].search(text="giraffe", k=3)
    assert {Path(path).parent.name for path in ranking.paths} == {"giraffe"}


def test_the_guide_on_labelling_gives_every_shape_one_of_the_classes(run_python):
    variables = run_python("guides/label.md")
    named, scored = variables["named"], variables["scored"]
    assert named.classes == ("bird", "person", "spider")
    assert named.labels == tuple(named.classes[best] for best in named.probabilities.argmax(axis=1))
    assert np.sum(scored.confusion, axis=1).tolist() == [4] * len(SPECIES)


@pytest.mark.slow
def test_the_segmentation_guide_labels_unseen_poses(run_python, tmp_path):
    variables = run_python("guides/segment.md")
    assert variables["scores"].accuracy > 0.9 and (tmp_path / "parts.png").exists()
    assert set(variables["found"].labels[0]) == {"body", "inner limb", "outer limb"}


def test_the_guide_on_explanations_marks_what_makes_a_bird(run_python, tmp_path):
    bird = run_python("guides/explain.md")["bird"]
    assert bird.label == "bird" and bird.probability_without < bird.probability
    assert (tmp_path / "why.png").exists()


@pytest.mark.slow
def test_the_guide_on_mesh_networks_compares_a_pointnet_and_trains_on_a_batch(run_python):
    assert len(code_blocks("guides/mesh-networks.md")[0][1].splitlines()) <= 30
    variables = run_python("guides/mesh-networks.md")
    pointnet, deepgm = variables["result"].methods
    assert deepgm.mean > 0.9 and pointnet.mean > 0.4
    answers = (
        [p.predicted == p.label for p in r.outcomes] for r in variables["result"].results.values()
    )
    differences = np.subtract(*(np.array(own, int) for own in answers))
    exact = binomtest((differences > 0).sum(), max(np.count_nonzero(differences), 1))
    assert variables["result"].pairs[0].p == pytest.approx(exact.pvalue)
    assert variables["trained"].metrics["accuracy"][-1] > 0.9


def test_the_readmes_gradient_is_blind_to_shifting_and_scaling():
    exec(code_blocks(ROOT / "README.md")[0][1], variables := {})
    gradient, vertices = np.array(variables["gradient"]), variables["mesh"].vertices
    scale = np.abs(gradient).sum()
    assert (
        scale > 1
        and np.abs([*gradient.sum(axis=0), np.vdot(gradient, vertices)]).max() < 1e-3 * scale
    )
