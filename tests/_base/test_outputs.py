import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shapes import write

from geojax._base.errors import UsageError
from geojax._base.files import decode, replacing
from geojax._base.outputs import Output


def write_atomically(path, text):
    with replacing(path) as scratch:
        scratch.write_text(text)


@pytest.mark.parametrize("text", ["Ærø,ǅ", "+AGE- ~{x~}", "椅子", "x" * 300_000 + "é"], ids=len)
def test_valid_utf_8_is_decoded_unchanged(text):
    assert decode(text.encode()) == decode(text.encode("utf-8-sig")) == text


def test_an_edited_output_is_not_replaced(run, creatures, tmp_path):
    command = ("evaluate", creatures, "--method", "gm", "--splits", "splits.csv")
    run(*command)
    run(*command, "--seed", 1)
    corrected = (tmp_path / "splits.csv").read_text().replace('"test"', '"train"', 1)
    (tmp_path / "splits.csv").write_text(corrected)
    assert "--overwrite" in run(*command, status=2).err
    assert (tmp_path / "splits.csv").read_text() == corrected
    run(*command, "--overwrite")
    run("cluster", creatures, "--method", "gm", "--out", "splits.csv", status=2)


def test_a_users_own_npz_file_is_not_replaced(run, creatures, tmp_path):
    np.savez(tmp_path / "mine.npz", paths=["a"], notes=[1])
    run("describe", creatures, "--method", "gm", "--out", "mine.npz", status=2)
    assert "notes" in np.load(tmp_path / "mine.npz")


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    output = Output(tmp_path / "a.csv", "table", (".csv",), False)
    write(output.path, "mine")
    with pytest.raises(UsageError), output.writing() as scratch:
        scratch.write_text("ours")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_link_is_written_through_and_a_mode_is_kept(tmp_path):
    real = write(tmp_path / "elsewhere" / "real.csv", "old")
    real.chmod(0o640)
    (tmp_path / "link.csv").symlink_to(real)
    with replacing(tmp_path / "link.csv") as scratch:
        assert not scratch.stat().st_mode & stat.S_IROTH
        scratch.write_text("new")
    assert (tmp_path / "link.csv").is_symlink() and real.read_text() == "new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


OUTPUTS = [
    "describe --out {}/a.npz",
    "evaluate --splits {}/a.csv",
    "evaluate --matrix {}/a.npy",
    "evaluate --lists {}/lists",
    "cluster --report {}/a.html",
    "train --out {}/model",
    "index --out {}/index",
]


@pytest.mark.parametrize("parent", ["loop", "file", "/proc/nowhere"])
@pytest.mark.parametrize("command", OUTPUTS)
def test_a_write_error_names_the_users_path(run, creatures, tmp_path, command, parent):
    if parent.startswith("/") and sys.platform != "linux":
        pytest.skip("needs a folder that not even root can write to")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "file").touch()
    words = command.format(parent).split()
    (line,) = (
        line
        for line in run(*words, creatures, "--method", "gm", status=1).err.splitlines()
        if not line.startswith("note")
    )
    assert line.startswith(f"error: {words[-1]}: ")


def test_scratch_files_of_killed_runs_are_cleared_and_those_in_use_are_kept(tmp_path):
    program = (
        "import os, pathlib, sys; from geojax._base.files import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as scratch: scratch.touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.csv"], check=True)
    (left,) = tmp_path.iterdir()
    mine = write(tmp_path / ".geojax-notes.csv", "mine")
    with replacing(tmp_path / "b.csv") as live:
        live.touch()
        write_atomically(tmp_path / "c.csv", "")
        assert live.exists() and mine.exists() and not left.exists()


def test_replacing_works_under_the_rules_of_windows(tmp_path, monkeypatch):
    open_for, replace = [0.1, 0.1], os.replace

    def as_windows(source, target):
        if Path(target).is_dir() or (Path(target).exists() and open_for and open_for.pop()):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", as_windows)
    write_atomically(write(tmp_path / "a.csv", "old"), "new")
    (tmp_path / "empty").mkdir()
    with replacing(tmp_path / "empty") as scratch:
        write(scratch / "list", "made")
    assert (tmp_path / "a.csv").read_text() == "new" and (tmp_path / "empty" / "list").exists()
