"""The notebooks run, and their first cells set up an accelerator image correctly."""

from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize(
    "path",
    [p if p.stem == "tour" else pytest.param(p, marks=pytest.mark.slow) for p in NOTEBOOKS],
    ids=lambda path: path.stem,
)
def test_a_notebook_runs_from_top_to_bottom_and_draws(path, tmp_path, monkeypatch):
    monkeypatch.setenv("GEOJAX_SMALL_NOTEBOOKS", "1")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # a second worker would only add its start-up
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def first_cells(path):
    """Return the code of a notebook's two set-up cells: installing, and checking the devices."""
    return [cell.source for cell in nbformat.read(path, as_version=4).cells[1:3]]


@pytest.fixture
def with_plugin(monkeypatch):
    """Pretend that JAX's CUDA plug-in is installed."""
    plugin = SimpleNamespace(metadata={"Name": "jax_cuda12_plugin"})
    monkeypatch.setattr("importlib.metadata.distributions", lambda: [plugin])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_installing_upgrades_the_plugin_and_asks_for_a_restart(path, with_plugin, monkeypatch):
    commands = []
    monkeypatch.chdir(path.parent)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr("subprocess.check_call", commands.append)
    monkeypatch.setattr("numpy.__version__", "2.1.3")
    with pytest.raises(RuntimeError, match=r"old numpy\. Restart"):
        exec(first_cells(path)[0], {})
    assert commands[0][-2:] == [str(path.parents[1]), "jax[cuda12]"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_an_idle_accelerator_is_an_error(path, with_plugin, monkeypatch):
    monkeypatch.setenv("TPU_ACCELERATOR_TYPE", "v5e-1")
    monkeypatch.setattr("jax.config.update", lambda *_: None)
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    with pytest.raises(RuntimeError, match="not using it"):
        exec("\n".join(first_cells(path)), {})
