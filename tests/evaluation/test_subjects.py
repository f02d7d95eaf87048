"""A study with three scans of each subject, whose labels mean nothing."""

import json
from pathlib import Path

import numpy as np
import pytest
from shapes import blob, write, write_off

import geojax


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    lines = ["file,label,who"]
    for subject in range(24):
        vertices, faces = blob(1, subject)
        for scan in range(3):
            noisy = vertices + 0.01 * rng.normal(size=vertices.shape)
            write_off(folder / f"{subject}-{scan}.off", (noisy, faces))
            lines.append(f"{subject}-{scan}.off,{'abc'[subject % 3]},s{subject}")
    return [folder, "--labels", write(folder / "labels.csv", "\n".join(lines)), "--subject", "who"]


def test_the_mean_probability_matches_the_accuracy(study):
    options = {"labels": study[2], "subject": "who", "repeats": 5}
    result = geojax.evaluate(study[0], "shapedna", **options)
    assert abs(np.mean([p.probability for p in result.predictions]) - result.accuracy) < 0.1


def test_new_subjects_get_low_probabilities_but_are_not_unfamiliar(run, study):
    run("train", *study, "--method", "shapedna", "--out", "model")
    found = geojax.predict("model", [blob(1, seed) for seed in range(100, 130)])
    assert found.probabilities.max(axis=1).mean() < 1 / 3 + 0.1
    assert np.mean(found.unfamiliar) < 0.2


def test_compare_splits_as_evaluate_does_and_takes_its_configuration(run, study, tmp_path):
    text = 'method = "shapedna"\n[protocol]\ntrain_fraction = 0.5\nrepeats = 2\n'
    config = "--config", write(tmp_path / "dna.toml", text)
    compared = json.loads(run("compare", *study, *config, "--method", "gps", "--json").out)
    alone = json.loads(run("evaluate", *study, *config, "--json").out)
    assert [method["name"] for method in compared["methods"]] == ["dna", "gps"]
    assert compared["methods"][0]["mean"] == pytest.approx(alone["accuracy"])
    assert max(method["mean"] for method in compared["methods"]) < 0.6
    other = "--config", write(tmp_path / "other.toml", text.replace("0.5", "0.7"))
    assert "differ in train_fraction" in run("compare", *study, *config, *other, status=2).err


def test_spellings_of_one_subject_are_merged_so_that_no_split_divides_it(study, tmp_path):
    lines = study[2].read_text().splitlines()
    lines[1::3] = [line.replace(",s", ",\u3000S") for line in lines[1::3]]
    labels = write(tmp_path / "labels.csv", "\n".join(lines))
    result = geojax.evaluate(study[0], "shapedna", labels=labels, subject="who", repeats=3)
    for members in result.splits:
        assert len({(Path(m.shape).name.split("-")[0], m.split) for m in members}) == 24
    assert any("merged subjects" in note and "'s0' = " in note for note in result.notes)


@pytest.mark.parametrize("heading", ["group", "subject", "patient"])
def test_a_label_table_merges_the_spellings_of_a_subject(study, tmp_path, heading):
    rows = [f"{n}-{scan}.off,a,{'pP'[scan]}{n}" for n in range(8) for scan in range(2)]
    labels = write(tmp_path / "labels.csv", "\n".join([f"file,label,{heading}", *rows]))
    groups = [member.group for member in geojax.open_collection(study[0], labels).members]
    assert groups == [f"P{n}" for n in range(8) for _ in range(2)]


def test_an_analysis_merges_the_spellings_of_a_subject(study):
    paths = sorted(study[0].glob("*.off"))
    names = [("s{}", "S{}", " s{} ")[n % 3].format(n // 3) for n in range(len(paths))]
    result = geojax.analyse(paths, "shapedna", labels={"subject": names}, permutations=9)
    assert result.subjects == 24 and any("merged subjects" in note for note in result.notes)


def test_a_query_is_not_answered_by_its_own_subject(study):
    options = {"labels": study[2], "task": "retrieve"}
    assert geojax.evaluate(study[0], "shapedna", **options).micro.nn > 0.9
    result = geojax.evaluate(study[0], "shapedna", subject="who", **options)
    assert result.micro.nn < 0.6 and any("own subject" in note for note in result.notes)
    by_person = geojax.evaluate(study[0], "shapedna", label_column="who", subject="who", **options)
    assert by_person.micro.nn > 0.9
