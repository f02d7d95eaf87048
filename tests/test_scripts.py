"""The benchmark scripts write the pages that are committed."""

import pickle
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from stages.page import SECTIONS, fill, introduction

import geojax

SCRIPTS = Path(__file__).parents[1] / "scripts"
BENCHMARKS = SCRIPTS / "benchmarks"
DOCS = SCRIPTS.parent / "docs"


def test_the_results_script_writes_what_it_measured_and_resumes(creatures, tmp_path):
    shutil.copytree(creatures, tmp_path / "data" / "SHREC10")

    def run(only):
        options = ["--out", tmp_path / "page.md", "--record", tmp_path / "record", "--only", only]
        command = [sys.executable, BENCHMARKS / "results.py", tmp_path / "data", *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert run(": shapedna .*retrieve").count(": shapedna") == 1
    again = run(": (shapedna|gps) .*retrieve")
    assert "gps" in again and "shapedna" not in again
    scores = geojax.evaluate(creatures, "gps", task="retrieve").micro
    (row,) = (
        line
        for line in (tmp_path / "page.md").read_text().splitlines()
        if line.startswith("| `gps`")
    )
    assert f"| not run | *87.17 ± 3.60* | {100 * scores.nn:.2f} / {100 * scores.ft:.2f} /" in row


def test_the_results_page_matches_the_record_of_runs(tmp_path):
    subprocess.check_call(
        [sys.executable, BENCHMARKS / "results.py", "--out", tmp_path / "page.md"]
    )
    assert (tmp_path / "page.md").read_text("utf-8") == (DOCS / "reference/results.md").read_text(
        "utf-8"
    )


def test_the_speed_page_has_the_text_that_its_script_prints():
    page = (DOCS / "reference/speed.md").read_text("utf-8")
    sections = re.findall(r"(?s)\n## (.*?)\n\n(.*?)\n\n\|", page)
    assert sections == [(section.title, fill(section.text)) for section in SECTIONS]
    stages = [stage for section in SECTIONS for stage in section.stages]
    _, _machine, general_text = introduction(None, stages).split("\n\n", 2)
    assert general_text in page


def test_the_other_scripts_import():
    names = [path.relative_to(BENCHMARKS).with_suffix("") for path in BENCHMARKS.rglob("*.py")]
    modules = [".".join(n.parts) for n in names if not n.name.startswith(("torch", "_"))]
    subprocess.check_call([sys.executable, "-c", f"import {', '.join(modules)}"], cwd=BENCHMARKS)


def test_the_accelerator_check_finds_differences_and_failures(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(SCRIPTS)
    import check_accelerator

    monkeypatch.setattr(check_accelerator, "_REPEAT_SECONDS", 0)
    check_accelerator.measure(Namespace(record=tmp_path / "CPU", quick=True, only="transforms"))
    *_, on_cpu = pickle.loads((tmp_path / "CPU").read_bytes())
    assert on_cpu and check_accelerator.report(on_cpu, on_cpu) == 0

    def scaled(name, factor):
        return {name: on_cpu[name]._replace(arrays=[factor * a for a in on_cpu[name].arrays])}

    on_device = on_cpu | scaled("learning: PCA", 1.001) | scaled("learning: SVM", float("nan"))
    on_device |= scaled("learning: Whitening", 1.00001)
    del on_device["learning: Normalise"]
    assert check_accelerator.report(on_cpu, on_device) == 3
    verdicts = re.findall(r"learning: (\w+) .*(DIFFERS|NOT RUN)", capsys.readouterr().out)
    assert dict(verdicts) == {"Normalise": "NOT RUN", "PCA": "DIFFERS", "SVM": "DIFFERS"}
