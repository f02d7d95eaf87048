"""Every public name is documented in full, and every example in a docstring runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import geojax

REFERENCE = Path(__file__).parents[1] / "docs/reference/api"
MODULES = [m.name for m in pkgutil.walk_packages(geojax.__path__, "geojax.")]
MODULES.remove("geojax.__main__")
# The examples of these modules compile JAX programs, or work through whole collections.
SLOW = r"geojax\.(nn|ops|training|api\.(report|analysing|landmarking))\b"
PUBLIC = {
    f"{module.__name__}.{name}": member
    for module in (geojax, geojax.nn, geojax.ops, geojax.training, geojax.learning)
    for name in module.__all__
    if callable(member := getattr(module, name))
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow if re.match(SLOW, name) else ())
        for name in MODULES
        if ">>>" in inspect.getsource(importlib.import_module(name))
    ],
)
def test_the_examples_run(name, tmp_path, monkeypatch):
    examples = [
        t for t in doctest.DocTestFinder().find(importlib.import_module(name)) if t.examples
    ]
    assert examples
    for example in examples:
        (tmp_path / example.name).mkdir()
        monkeypatch.chdir(tmp_path / example.name)
        assert not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_its_arguments_its_result_and_an_example(name):
    member = PUBLIC[name]
    text = inspect.getdoc(member)
    assert "Example:" in text
    if inspect.isclass(member):
        names = vars(member).get("__annotations__", {})
        needed = [
            n for n in names if "ClassVar" not in str(names[n]) and n not in ("parent", "name")
        ]
    else:
        signature = inspect.signature(member)
        needed = [*signature.parameters, *["Returns"] * (signature.return_annotation is not None)]
    assert [word for word in needed if f"{word}:" not in text and word[0] != "_"] == []


def test_every_public_name_is_in_the_api_reference():
    pages = "".join(page.read_text("utf-8") for page in REFERENCE.glob("*.md"))
    checks = [
        f"geojax.testing.{name}"
        for name, member in vars(geojax.testing).items()
        if getattr(member, "__module__", "") == "geojax.testing" and not name.startswith("_")
    ]
    assert {*PUBLIC, *checks} - set(re.findall(r"(?m)^::: (\S+)", pages)) == set()
