import shutil
import subprocess
import sys
from pathlib import Path

import geojax

SCRIPTS = Path(__file__).parents[1] / "scripts"


def test_the_results_script_writes_what_it_measured_and_goes_on_from_there(creatures, tmp_path):
    shutil.copytree(creatures, tmp_path / "data" / "SHREC10")

    def run(only):
        options = ["--out", tmp_path / "page.md", "--record", tmp_path / "record", "--only", only]
        command = [sys.executable, SCRIPTS / "results.py", tmp_path / "data", *options]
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
