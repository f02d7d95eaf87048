"""The declared dependencies are those that are imported, and the core needs only some of them."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from geojax._base.optional import OPTIONAL_LIBRARIES

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def package_name(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_libraries():
    names = {*OPTIONAL_LIBRARIES, "numba"}  # these are imported on first use, by name
    for path in (ROOT / "geojax").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module.partition(".")[0])
    return names - sys.stdlib_module_names - {"geojax"}


@pytest.fixture
def run_bare(tmp_path, tmp_path_factory):
    """Run Python where no optional library can be imported, in its workers either.

    Only such runs write to its cache, so it holds nothing that those libraries computed.
    """
    cache = tmp_path_factory.getbasetemp() / "bare-cache"
    (site := tmp_path / "site").mkdir()
    blocked = sorted({*OPTIONAL_LIBRARIES, "starlette"})
    (site / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({blocked}))"
    )
    path = os.pathsep.join([str(site), str(ROOT)])

    def run(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": path, "GEOJAX_CACHE": str(cache)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def test_what_is_imported_is_declared_and_nothing_else():
    plain = set(map(package_name, PROJECT["dependencies"]))
    extras = PROJECT["optional-dependencies"]
    for_users = (extras[name] for name in extras if name not in ("dev", "docs"))
    declared = plain.union(*(map(package_name, extra) for extra in for_users))
    providers, used = packages_distributions(), set()
    for library in imported_libraries():
        packages = set(map(package_name, providers[library]))
        assert packages & declared, f"{library} is imported, but not declared"
        used |= packages
    assert plain <= used


def test_the_core_runs_without_the_libraries_of_the_application(run_bare, creatures):
    program = f"""
import importlib, pkgutil, geojax
for module in pkgutil.walk_packages(geojax.__path__, "geojax."):
    if not module.name.startswith(("geojax.app.server.", "geojax.api.report.", "geojax.__main__")):
        importlib.import_module(module.name)
print(geojax.evaluate({str(creatures)!r}, "deepgm", repeats=1).accuracy)
"""
    assert float(run_bare("-c", program).stdout) > 0.9


@pytest.mark.parametrize(
    "network",
    ["autoencoders", *(pytest.param(n, marks=pytest.mark.slow) for n in ("dbn", "graph_cnn"))],
)
def test_a_training_script_learns_without_them(network, run_bare, creatures):
    printed = run_bare(ROOT / "scripts" / f"train_{network}.py", creatures, 200).stdout
    assert float(printed.split()[-1].rstrip("%")) > 70


@pytest.mark.parametrize(
    ("command", "package"),
    [
        (["serve", "--no-browser", "--port", "0"], "fastapi uvicorn"),
        (["describe", "--method", "bovf", "--out", "out.npz"], "opencv-python-headless"),
    ],
)
def test_a_missing_library_gives_its_install_command(command, package, run_bare, creatures):
    done = run_bare("-m", "geojax", *command, creatures / "bird", status=1)
    assert f"pip install {package}" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["plot_map", "plot_matches", "write_report"])
def test_a_plot_or_report_gives_the_install_command(name, run_bare):
    done = run_bare("-c", f"import geojax; geojax.{name}", status=1)
    assert done.stderr.rstrip().endswith("run pip install matplotlib")
